"""Finding the dsh homes to watch, and the folder in which each keeps its session logs.

That folder, the session root, is normally `sessions` in the home, but dsh can be configured to use
another. An engine records the one that its dsh really uses (see `dsh_facts`). Until an engine has
run, we work it out from dsh's patch files, which list changes to its plugins. The plugin that saves
the sessions is the store, and we can read only what the default one, `LOG_STORE`, writes.
"""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, facts_path, read_facts
from ctxtray.connection.old_plugins import is_disabled, patch_rows
from ctxtray.files import read_bytes
from ctxtray.paths import DshHome, dsh_homes

# It finds `session-persistence-sqlite` in `@deepseek-ai/dsh-session-persistence-sqlite`.
_STORE_PLUGIN = re.compile(r"session-persistence-\w+")
# The one expression in a patch file that we can resolve ourselves: dshHomePath("logs")
_HOME_PATH_EXPRESSION = re.compile(r"""dshHomePath\(["']([^"']+)["']\)""")


def find_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """Return the configured homes, or else the usual ones, each with its session root."""
    return [with_session_root(home, facts_of(home)) for home in dsh_homes(configured)]


def facts_of(home: DshHome) -> DshFacts:
    """Return the facts that an engine last recorded, or else those that the patch files imply."""
    facts = read_facts(home)
    if facts is None:
        return _facts_from_patches(home)
    if facts.session_root and _belongs_to_another_home(Path(facts.session_root), home):
        return replace(facts, session_root=_facts_from_patches(home).session_root)
    return facts


def with_session_root(home: DshHome, facts: DshFacts) -> DshHome:
    """Return the home with its sessions in the folder that the facts name."""
    usual = DshHome(home.root)
    if facts.store != LOG_STORE or not facts.session_root:
        return usual
    root = Path(facts.session_root)
    if root.resolve() == usual.sessions.resolve():
        return usual
    return DshHome(home.root, moved_sessions=root)


def may_move_sessions(home: DshHome, changed: Path) -> bool:
    """Return whether `find_homes` should be asked again after this file has changed."""
    return changed in (facts_path(home), home.patch)


def _belongs_to_another_home(root: Path, home: DshHome) -> bool:
    """Return whether a recorded session root is out of date, because the home was copied or moved.

    We assume so if the root is outside this home, and its parent is gone or is in another home.
    """
    if root.is_relative_to(home.root) or root.resolve().is_relative_to(home.root.resolve()):
        return False
    # A home is known by its `profiles` folder, or by the facts that an engine recorded in it.
    if not root.parent.is_dir() or DshHome(root.parent).profiles.is_dir():
        return True
    return any(facts_path(DshHome(folder)).exists() for folder in root.parents)


def _facts_from_patches(home: DshHome) -> DshFacts:
    """Return the session store and the session root that the home's patch files configure."""
    facts = DshFacts()
    # YAML is slow to import, and few people change the store.
    if not any(_mentions_store(path) for path in home.patches()):
        return facts
    # A later row overrides an earlier one, and the home's own file overrides those of its profiles.
    rows_by_file = defaultdict(list)
    for path, row in patch_rows(home):  # the home's own file comes first here
        rows_by_file[path].append(row)
    for row in chain.from_iterable(reversed(rows_by_file.values())):
        store = _STORE_PLUGIN.search(f"{row.get('name', '')} {row.get('id', '')}")
        if not store or is_disabled(row):
            continue
        root = _configured_root(home, row.get("config"))
        facts = DshFacts(store=store[0], session_root=root or facts.session_root)
        if facts.store != LOG_STORE:
            break  # once another store is on, the logs are not what dsh uses
    return facts


def _mentions_store(patch: Path) -> bool:
    try:
        return b"session-persistence-" in read_bytes(patch)
    except OSError:
        return False


def _configured_root(home: DshHome, config: object) -> str | None:
    """Return the session root that a store's row sets.

    Return None for a relative path or an unknown expression, which only a running dsh can resolve.
    """
    if not isinstance(config, dict):
        return None
    root = str(config.get("root", ""))
    in_home = _HOME_PATH_EXPRESSION.fullmatch(root)
    if in_home:
        return str(home.root / in_home[1])
    return root if Path(root).is_absolute() else None

"""Finding the dsh homes to watch, and where each keeps its sessions."""

import re
from pathlib import Path

from msgspec.structs import replace

from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, facts_path, read_facts
from ctxtray.connection.old_plugins import is_disabled, patch_rows
from ctxtray.files import read_bytes
from ctxtray.paths import DshHome, dsh_homes

_STORE = re.compile(r"session-persistence-\w+")
# The one expression in a patch file that we can resolve ourselves: dshHomePath("logs")
_IN_HOME = re.compile(r"""dshHomePath\(["']([^"']+)["']\)""")


def find_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """Return the configured homes, or else the usual ones, each with its session root."""
    return [with_session_root(home, facts_of(home)) for home in dsh_homes(configured)]


def facts_of(home: DshHome) -> DshFacts:
    """Return what dsh last said or, until it has run connected, what its patch files say."""
    facts = read_facts(home)
    if facts is None:
        return _facts_from_patches(home)
    if facts.session_root and _is_of_another_home(Path(facts.session_root), home):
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


def _is_of_another_home(root: Path, home: DshHome) -> bool:
    """Tell whether a session root lies in the home from which this one was copied or moved."""
    if root.is_relative_to(home.root) or root.resolve().is_relative_to(home.root.resolve()):
        return False
    if not root.parent.is_dir() or DshHome(root.parent).profiles.is_dir():
        return True
    return any(facts_path(DshHome(folder)).exists() for folder in root.parents)


def _facts_from_patches(home: DshHome) -> DshFacts:
    facts = DshFacts()
    # YAML is slow to import, and few people change the store.
    if not any(_mentions_store(path) for path in home.patches()):
        return facts
    # The home's own file comes first, and has the last word.
    for _path, row in reversed(patch_rows(home)):
        store = _STORE.search(f"{row.get('name', '')} {row.get('id', '')}")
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
    in_home = _IN_HOME.fullmatch(root)
    if in_home:
        return str(home.root / in_home[1])
    return root if Path(root).is_absolute() else None

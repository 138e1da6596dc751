"""Finding the dsh homes to watch, and where each keeps its sessions."""

import re
from contextlib import suppress
from pathlib import Path

from ctxtray.connection.dsh_facts import LOG_STORE, DshFacts, facts_path, read_facts
from ctxtray.connection.old_plugins import patch_rows
from ctxtray.files import read_bytes
from ctxtray.paths import DshHome, dsh_homes

_STORE = re.compile(r"session-persistence-\w+")
_IN_HOME = re.compile(r"""dshHomePath\(["']([^"']+)["']\)""")


def find_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """The homes of the `homes` setting, else the usual ones, each with its session root."""
    return [with_session_root(home, facts_of(home)) for home in dsh_homes(configured)]


def facts_of(home: DshHome) -> DshFacts:
    """What dsh last said. Until it has run connected, what its patch files say."""
    return read_facts(home) or _from_patches(home)


def with_session_root(home: DshHome, facts: DshFacts) -> DshHome:
    usual = DshHome(home.root)
    if facts.store != LOG_STORE or not facts.session_root:
        return usual
    root = Path(facts.session_root)
    return (
        usual
        if root.resolve() == usual.sessions.resolve()
        else DshHome(home.root, moved_sessions=root)
    )


def may_move_sessions(home: DshHome, changed: Path) -> bool:
    """Whether `find_homes` should be asked again after this file has changed."""
    return changed in (facts_path(home), home.patch)


def _from_patches(home: DshHome) -> DshFacts:
    if not any(
        map(_mentions_store, home.patches())
    ):  # YAML is slow to import, and few people change the store
        return DshFacts()
    facts = DshFacts()
    for _path, row in reversed(
        patch_rows(home)
    ):  # the home's own file, which comes first, has the last word
        store = _STORE.search(f"{row.get('name', '')} {row.get('id', '')}")
        if (
            store
            and str(row.get("disabled")).lower() != "true"
            and facts.store in (None, LOG_STORE)
        ):
            facts = DshFacts(
                store=store[0], session_root=_root_in(home, row.get("config")) or facts.session_root
            )
    return facts


def _mentions_store(patch: Path) -> bool:
    with suppress(OSError):
        return b"session-persistence-" in read_bytes(patch)
    return False


def _root_in(home: DshHome, config: object) -> str | None:
    """None for a relative path or any other expression, which only a running dsh can resolve."""
    root = str(config.get("root", "")) if isinstance(config, dict) else ""
    if in_home := _IN_HOME.fullmatch(root):
        return str(home.root / in_home[1])
    return root if Path(root).is_absolute() else None

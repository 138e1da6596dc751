"""Facts about the dsh that last ran on a home: its version, and where it stores sessions.

A home is dsh's data folder. Only code inside dsh can know these facts, so the engine saves them to
`dsh.json` for the tray and the command line.
"""

import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.files import read_json, write_json
from ctxtray.i18n import _
from ctxtray.paths import DshHome

NEWEST_TESTED = "0.2.1-rc.2"
LOG_STORE = "session-persistence-jsonl"
"""dsh's name for the store that writes the logs that we read."""


class DshFacts(Struct, frozen=True, rename="camel"):
    """What dsh says about itself. A field is None where dsh does not tell."""

    version: int = 1
    """The format of `dsh.json`."""
    dsh_version: str | None = None
    store: str | None = None
    """The name of the plugin that stores dsh's sessions."""
    session_root: str | None = None
    """The folder of the session logs."""

    def store_warning(self) -> str | None:
        """Return a warning if dsh keeps its sessions where we cannot read them."""
        if self.store in (None, LOG_STORE):
            return None
        return _(
            "dsh keeps its sessions in {store}, which Context Tray cannot read. "
            "Notes work, but there is no gauge, rollover or archive. "
            "Switch dsh back to session-persistence-jsonl to get them."
        ).format(store=self.store)

    def version_warning(self) -> str | None:
        """Return a warning if dsh is newer than any that we were tested with."""
        if self.dsh_version is None:
            return None
        if _version_key(self.dsh_version) <= _version_key(NEWEST_TESTED):
            return None
        return _(
            "dsh {version} is newer than {newest}, "
            "the newest that this Context Tray has been run with. "
            "If anything misbehaves, update Context Tray or run `ctxtray disconnect`."
        ).format(version=self.dsh_version, newest=NEWEST_TESTED)


def read_facts(home: DshHome) -> DshFacts | None:
    return read_json(facts_path(home), DshFacts)


def save_facts(home: DshHome, facts: DshFacts) -> None:
    """Store what dsh has said, unless that is stored already.

    The usual session root is left out, so that the file stays true if the home is copied or moved.
    """
    usual_root = DshHome(home.root).sessions  # `home.sessions` may be a configured folder
    if facts.session_root and Path(facts.session_root).resolve() == usual_root.resolve():
        facts = replace(facts, session_root=None)
    if facts != read_facts(home):
        write_json(facts_path(home), facts, durable=False)


def facts_path(home: DshHome) -> Path:
    return home.shared / "dsh.json"


def _version_key(version: str) -> tuple[object, ...]:
    """Return a key that sorts as semantic versions do: 1.0-alpha.3, 1.0-rc.2, 1.0-rc.10, 1.0."""
    without_build, _plus, _build = version.partition("+")
    release, _dash, prerelease = without_build.partition("-")
    numbers = [int(number) for number in re.findall("[0-9]+", release)]
    is_final = not prerelease
    # Numbers sort by their value, and before words.
    parts = [(0, int(part)) if part.isdecimal() else (1, part) for part in prerelease.split(".")]
    return numbers, is_final, parts

"""A session's notes: Markdown files that outlive its windows, one for each title."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from ctxtray.clock import now_ms
from ctxtray.errors import CtxtrayError
from ctxtray.files import locked, read_bytes, retry_read, utf8_path, utf8_text, write_atomic
from ctxtray.logs.discovery import folder_name, id_of_folder
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.text import well_formed

Freshness = Literal["none", "fresh", "stale"]

DEFAULT_TITLE = "notes"
MAX_NOTE_BYTES = 4 << 20

_LEGACY_TITLE = "smart-compact notes"
_FORMAT = b"1\n"
_MAX_NAME_BYTES = 200
_UNSAFE_ON_WINDOWS = re.compile(
    r'[<>:"|?*%]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE
)


class Note(Struct, frozen=True):
    """One note's file."""

    title: str
    path: Path
    modified_at: int
    size: int

    def text(self) -> str:
        if self.size > MAX_NOTE_BYTES:
            return f"[{self.path} is larger than the limit of 4 MiB]"
        return retry_read(lambda: self.path.read_text("utf-8-sig", "replace"))


def notes_root(home: DshHome, settings: Settings) -> Path:
    return Path(settings.notes_dir).expanduser() if settings.notes_dir else home.shared / "notes"


def mark_format(root: Path, version: bytes) -> None:
    """Record which format the sessions' folders under this root have, unless that is recorded already."""
    marker = root / ".format-version"
    if not marker.exists():
        write_atomic(marker, version)


def sessions_with_notes(home: DshHome, settings: Settings) -> list[str]:
    roots = (notes_root(home, settings), _legacy_root(home))
    return sorted(
        {id_of_folder(path.parent.name) for root in roots for path in root.glob("*/*.md")}
    )


class Notebook:
    """Reads and writes one session's notes."""

    def __init__(self, home: DshHome, settings: Settings, session_id: str) -> None:
        self.folder = notes_root(home, settings) / folder_name(session_id)
        self._legacy = _legacy_root(home) / re.sub(r"[^A-Za-z0-9_-]", "_", session_id) / "notes.md"

    def notes(self) -> list[Note]:
        """Newest first, with any that dsh-smart-compact left."""
        titled = [
            (well_formed(unquote(utf8_text(path.stem))), path) for path in self.folder.glob("*.md")
        ]
        notes = [
            note
            for title, path in [*titled, (_LEGACY_TITLE, self._legacy)]
            if (note := _note(title, path))
        ]
        return sorted(notes, key=lambda note: (-note.modified_at, note.title))

    def find(self, title: str) -> Note | None:
        return next(
            (
                note
                for note in self.notes()
                if note.title.casefold() == clean_title(title).casefold()
            ),
            None,
        )

    def write(
        self, title: str, text: str, *, append: bool = False, time: int | None = None
    ) -> Note:
        """`time` is when it counts as written: by default, now."""
        known = self.find(
            title
        )  # Windows and macOS keep "Plan" and "plan" in one file, so they are one note
        title = known.title if known else clean_title(title)
        name = _UNSAFE_ON_WINDOWS.sub(lambda found: f"%{ord(found[0]):02X}", title) + ".md"
        if len(name.encode()) > _MAX_NAME_BYTES:
            raise CtxtrayError("The title is too long: use a few words.")
        path = (
            known.path
            if known and known.path.parent == self.folder
            else self.folder / utf8_path(name)
        )
        with locked(self.folder):
            earlier = read_bytes(path) if append and path.exists() else b""
            data = (
                earlier
                + (b"\n" if earlier and not earlier.endswith(b"\n") else b"")
                + well_formed(text).encode()
            )
            if len(data) > MAX_NOTE_BYTES:
                raise CtxtrayError("A note holds at most 4 MiB: shorten it, or use another title.")
            return self._store(Note(title, path, time or now_ms(), len(data)), data)

    def _store(self, note: Note, data: bytes) -> Note:
        mark_format(self.folder.parent, _FORMAT)
        write_atomic(note.path, data)
        # A file system's own clock lags by milliseconds, which would make a new note look older than the work.
        os.utime(note.path, ns=(note.modified_at * 1_000_000,) * 2)
        return note


def as_one_text(notes: Sequence[Note]) -> str:
    return (
        notes[0].text()
        if len(notes) == 1
        else "\n\n".join(f"## {note.title}\n{note.text()}" for note in notes)
    )


def freshness(notes: list[Note], worked_at: int) -> Freshness:
    if not notes:
        return "none"
    return "fresh" if notes[0].modified_at >= worked_at else "stale"


def _legacy_root(home: DshHome) -> Path:
    return home.root / "dsh-smart-compact" / "notes"


def _note(title: str, path: Path) -> Note | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return (
        Note(title, path, found.st_mtime_ns // 1_000_000, found.st_size)
        if found.st_size and path.is_file()
        else None
    )


def clean_title(title: str) -> str:
    title = title.strip().removesuffix(".md") or DEFAULT_TITLE
    if "/" in title or "\\" in title or title.startswith(".") or not title.isprintable():
        raise CtxtrayError(
            'A title is a plain name such as "plan": no slashes, line breaks or leading dot.'
        )
    return title

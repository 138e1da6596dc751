"""A session's notes: Markdown files that the model writes, to read them after a rollover.

Each note is stored as `<notes root>/<session id>/<title>.md`, where the user may edit it too. The
notes of the older plugin dsh-smart-compact ("legacy" below) are read, but never written.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from ctxtray.clock import now_ms
from ctxtray.errors import CtxtrayError
from ctxtray.files import locked, read_bytes, retry_read, utf8_path, utf8_text, write_atomic
from ctxtray.logs.discovery import find_logs, folder_name, id_of_folder
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.text import well_formed

Freshness = Literal["none", "fresh", "stale"]

DEFAULT_TITLE = "notes"
MAX_NOTE_BYTES = 4 << 20

_LEGACY_ROOT = "dsh-smart-compact/notes"
_LEGACY_TITLE = "smart-compact notes"
_FORMAT = b"1\n"
_MAX_NAME_BYTES = 200
# A character that Windows forbids in a name, or the first letter of a device's name such as "con".
# It is escaped as in a URL, so % must be too.
_UNSAFE_ON_WINDOWS = re.compile(
    r'[<>:"|?*%]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.IGNORECASE
)


class Note(Struct, frozen=True):
    """A note on disk. `modified_at` is in milliseconds since the epoch, and `size` in bytes."""

    title: str
    path: Path
    modified_at: int
    size: int

    def text(self) -> str:
        """Read the note. If it is too large, return a message that says so instead."""
        if self.size > MAX_NOTE_BYTES:
            return f"[{self.path} is larger than the limit of 4 MiB]"
        try:
            return retry_read(lambda: self.path.read_text("utf-8-sig"))
        except UnicodeError:
            readable = retry_read(lambda: self.path.read_text("utf-8-sig", "replace"))
            return f"[{self.path} must be saved as UTF-8: some of it cannot be read]\n{readable}"


def notes_root(home: DshHome, settings: Settings) -> Path:
    """Return the folder that holds every session's notes and keeps."""
    if settings.notes_dir:
        return Path(settings.notes_dir).expanduser()
    return home.shared / "notes"


def mark_format(root: Path, version: bytes) -> None:
    """Write the version of the storage format into `root`, unless it already has one."""
    marker = root / ".format-version"
    if not marker.exists():
        write_atomic(marker, version)


def sessions_with_notes(home: DshHome, settings: Settings) -> list[str]:
    """Return the ids of the sessions that have notes, sorted."""
    ids = set()
    for root in (notes_root(home, settings), home.root / _LEGACY_ROOT):
        for path in root.glob("*/*.md"):
            ids.add(id_of_folder(path.parent.name))
    return sorted(ids)


def deleted_sessions_with_notes(home: DshHome, settings: Settings) -> list[str]:
    """Return the ids of the sessions that have notes and no log in this home, sorted."""
    with_notes = sessions_with_notes(home, settings)
    with_log = {log.guessed_id for log in find_logs(home.sessions)} if with_notes else set()
    return [session_id for session_id in with_notes if session_id not in with_log]


class Notebook:
    """Reads and writes one session's notes."""

    def __init__(self, home: DshHome, settings: Settings, session_id: str) -> None:
        self.folder = notes_root(home, settings) / folder_name(session_id)
        legacy_folder = re.sub(r"[^A-Za-z0-9_-]", "_", session_id)
        self._legacy_file = home.root / _LEGACY_ROOT / legacy_folder / "notes.md"

    def notes(self) -> list[Note]:
        """Return the non-empty notes, newest first, including the legacy note if there is one."""
        titles = {self._legacy_file: _LEGACY_TITLE}
        for path in self.folder.glob("*.md"):
            titles[path] = well_formed(unquote(utf8_text(path.stem)))
        notes = []
        for path, title in titles.items():
            with suppress(OSError):
                info = path.stat()
                if info.st_size and path.is_file():
                    notes.append(Note(title, path, info.st_mtime_ns // 1_000_000, info.st_size))
        return sorted(notes, key=lambda note: (-note.modified_at, note.title))

    def find(self, title: str) -> Note | None:
        """Return the note with this title, ignoring case, or None if there is none."""
        # Windows and macOS keep "Plan" and "plan" in one file, so they are one note.
        for note in self.notes():
            if note.title.casefold() == clean_title(title).casefold():
                return note
        return None

    def write(
        self, title: str, text: str, *, append: bool = False, time: int | None = None
    ) -> Note:
        """Create or replace a note, or add to its end if `append` is true.

        `time` sets its modification time in milliseconds, and defaults to now. Raises CtxtrayError
        if the title is invalid or the note would be too large.
        """
        existing = self.find(title)
        title = existing.title if existing else clean_title(title)
        name = _UNSAFE_ON_WINDOWS.sub(lambda match: f"%{ord(match[0]):02X}", title) + ".md"
        if len(name.encode()) > _MAX_NAME_BYTES:
            raise CtxtrayError("The title is too long: use a few words.")
        if existing and existing.path.parent == self.folder:
            path = existing.path
        else:
            path = self.folder / utf8_path(name)

        with locked(self.folder):
            data = read_bytes(path) if append and path.exists() else b""
            if data and not data.endswith(b"\n"):
                data += b"\n"
            data += well_formed(text).encode()
            if len(data) > MAX_NOTE_BYTES:
                raise CtxtrayError("A note holds at most 4 MiB: shorten it, or use another title.")
            written_at = time or now_ms()
            mark_format(self.folder.parent, _FORMAT)
            write_atomic(path, data)
            # A file system's clock lags, which would make a new note look older than the work.
            nanoseconds = written_at * 1_000_000
            os.utime(path, ns=(nanoseconds, nanoseconds))
        return Note(title, path, written_at, len(data))


def as_one_text(notes: Sequence[Note]) -> str:
    """Join the notes into one text. If there are several, each gets its title as a heading."""
    if len(notes) == 1:
        return notes[0].text()
    return "\n\n".join(f"## {note.title}\n{note.text()}" for note in notes)


def freshness(notes: list[Note], worked_at: int) -> Freshness:
    """Return whether the newest note was written after `worked_at`, the time of the last work.

    `notes` must be sorted newest first, as `Notebook.notes` returns them.
    """
    if not notes:
        return "none"
    return "fresh" if notes[0].modified_at >= worked_at else "stale"


def clean_title(title: str) -> str:
    """Return the title as it is stored. Raise CtxtrayError if it cannot be a file name."""
    title = title.strip().removesuffix(".md") or DEFAULT_TITLE
    if "/" in title or "\\" in title or title.startswith(".") or not title.isprintable():
        raise CtxtrayError(
            'A title is a plain name such as "plan": no slashes, line breaks or leading dot.'
        )
    return title

"""The stored keeps: the person's standing instructions for a session or for a project."""

import hashlib
import ntpath
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ctxtray.clock import day, now_ms
from ctxtray.errors import CtxtrayError
from ctxtray.files import locked, read_bytes, remove, retry_read, write_atomic
from ctxtray.i18n import _
from ctxtray.logs.discovery import find_log, folder_name
from ctxtray.logs.follow import read_header
from ctxtray.notes.notebook import mark_format, notes_root
from ctxtray.paths import DshHome
from ctxtray.rules.carry.keeps import Keep, KeepScope, listing
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings
from ctxtray.text import well_formed

MAX_KEEP_CHARACTERS = 1_000_000

_FORMAT = b"1\n"
_FILE_PATTERN = "[!.]*.txt"
_MOST_FILES = 1000
_MOST_COPIED_CHARACTERS = 250_000  # more than can be added, under the default settings
_NAME_LENGTH = 40
_TIME_DIGITS = 13  # of a time in milliseconds, which is how we name a keep's file


class _Shelf(NamedTuple):
    """A folder of keeps. Its owner is a session's id or a project's directory, as dsh spells it."""

    scope: KeepScope
    owner: str
    folder: Path


class Keeps:
    """Reads and writes the keeps that hold in one session.

    They are its own, then for a subagent those of the sessions above it, and then the project's.
    Each is a text file, named by the time at which it was added. A fork shows its parent's keeps
    until it has a folder of its own.
    """

    def __init__(self, home: DshHome, settings: Settings, session: Session) -> None:
        self._root = notes_root(home, settings) / "keeps"
        self._copies = home.shared / "keeps"
        self.folder = self._root / folder_name(session.id)
        """The folder of the session's own keeps."""
        self._forked_from: Path | None = None
        if session.parent and session.top_level and session.inherited_until is not None:
            self._forked_from = self._root / folder_name(session.parent)
        self._forked_at = session.created_at

        session_ids, self.project = _owners_and_project(home, session)
        self._shelves = [
            _Shelf("session", owner, self._root / folder_name(owner)) for owner in session_ids
        ]
        if self.project:
            folder = self._root / _project_folder_name(self.project)
            self._shelves.append(_Shelf("project", self.project, folder))

    @property
    def folders(self) -> list[Path]:
        """Every folder that may hold one of the keeps."""
        return [shelf.folder for shelf in self._shelves]

    def all(self) -> list[Keep]:
        """Return the keeps in the order of their numbers. An empty file is no keep."""
        return list(self._by_file().values())

    def add(self, text: str, scope: KeepScope = "session") -> None:
        """Add a keep after the others of its scope."""
        shelf = next((shelf for shelf in self._shelves if shelf.scope == scope), None)
        if shelf is None:
            raise CtxtrayError(_("This session began in no folder, so it has no project."))
        with locked(self._root):
            self.inherit()
            newest = max((_added_at(path) for path in self._read(shelf)), default=0)
            added_at = max(now_ms(), newest + 1)  # last, even if the clock was set back
            self._store(shelf.folder / f"{added_at}.txt", text)
            self.publish()

    def replace(self, number: int, text: str) -> None:
        """Give the keep with this number, counted from 1, a new text."""
        with locked(self._root):
            path, _keep = self._numbered(number)
            self._store(path, text)
            self.publish()

    def remove(self, number: int) -> Keep:
        """Remove the keep with this number, counted from 1, and return it."""
        with locked(self._root):
            path, keep = self._numbered(number)
            remove(path)
            self.publish()
        return keep

    def inherit(self) -> None:
        """Give a fork its own copy of the keeps that its parent had when it was forked, once."""
        if self._forked_from and not self.folder.exists():
            for path, keep in self._read(self._shelves[0]).items():
                self._store(self.folder / path.name, keep.text)

    def publish(self) -> None:
        """Bring up to date the copies that the bridge reads when the engine does not answer.

        A copy is emptied and never deleted, so that the bridge can tell that keeps were withdrawn.
        """
        for shelf in self._shelves:
            keeps = self._read(shelf).values()
            text = listing([keep for keep in keeps if len(keep.text) <= _MOST_COPIED_CHARACTERS])
            # The bridge makes the same name.
            path = self._copies / f"{shelf.scope}-{_digest(shelf.owner)}.txt"
            with suppress(OSError):  # the keep is stored all the same, and the engine reads that
                if text or path.exists() or shelf.folder.exists():
                    self._update_copy(path, text.encode())

    def _update_copy(self, path: Path, content: bytes) -> None:
        if not path.exists() or read_bytes(path) != content:
            mark_format(self._copies, _FORMAT)
            write_atomic(path, content, durable=False)

    def _numbered(self, number: int) -> tuple[Path, Keep]:
        self.inherit()
        files = list(self._by_file().items())
        if not 1 <= number <= len(files):
            message = _("There is no keep {number}. `ctxtray keep list` numbers them.")
            raise CtxtrayError(message.format(number=number))
        return files[number - 1]

    def _by_file(self) -> dict[Path, Keep]:
        return {path: keep for shelf in self._shelves for path, keep in self._read(shelf).items()}

    def _read(self, shelf: _Shelf) -> dict[Path, Keep]:
        if shelf.folder == self.folder and self._forked_from and not self.folder.exists():
            of_parent = self._forked_from.glob(_FILE_PATTERN)
            paths = [path for path in of_parent if _added_at(path) <= self._forked_at]
        else:
            paths = list(shelf.folder.glob(_FILE_PATTERN))
        keeps = {path: _read_keep(path, shelf.scope) for path in sorted(paths)[:_MOST_FILES]}
        return {path: keep for path, keep in keeps.items() if keep.text}

    def _store(self, path: Path, text: str) -> None:
        mark_format(self._root, _FORMAT)
        write_atomic(path, f"{well_formed(text)}\n".encode())


def _owners_and_project(home: DshHome, session: Session) -> tuple[list[str], str | None]:
    """Return a session's id with those of the agents above it, and where the topmost began."""
    session_ids = [session.id]
    project = session.project
    parent = None if session.top_level else session.parent
    while parent and parent not in session_ids:
        session_ids.append(parent)
        log = find_log(home.sessions, parent)
        header = read_header(log) if log else None
        if header is None:
            break
        project = header.cwd or project
        parent = header.parent if header.origin == "subagent" else None
    return session_ids, project


def _project_folder_name(directory: str) -> str:
    """Name the folder of a project's keeps, the same for each spelling of its directory.

    The name starts with an @, so that it cannot be a session's.
    """
    if Path(directory).is_absolute() and os.path.isdir(directory):  # noqa: PTH112  # never raises
        directory = os.path.realpath(directory)
    if PureWindowsPath(directory).drive:
        directory = ntpath.normcase(directory)
    directory = directory.rstrip("/\\")
    name = folder_name(ntpath.basename(directory))[:_NAME_LENGTH]
    return f"@{name}-{_digest(directory)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _added_at(path: Path) -> int:
    return int(path.stem) if path.stem.isdecimal() else 0


def _read_keep(path: Path, scope: KeepScope) -> Keep:
    """Read a keep. In place of one that cannot be read comes a line that names the cause."""
    name = well_formed(str(path))
    added_at = _added_at(path)
    try:
        if not path.is_file():
            return Keep("")
        if len(str(added_at)) != _TIME_DIGITS:  # it was named by hand
            added_at = path.stat().st_mtime_ns // 1_000_000
        text = retry_read(lambda: _read_text(path))
    except FileNotFoundError:
        return Keep("")
    except UnicodeError:
        text = f"(This keep cannot be read: {name} must be saved as UTF-8.)"
    except OSError as error:
        return Keep(f"(This keep cannot be read: {name}: {error.strerror}.)", scope)
    return Keep(text, scope, day(added_at))


def _read_text(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_KEEP_CHARACTERS + 1).strip()
    if "\0" in text:  # UTF-16 with no byte order mark
        raise UnicodeError
    return text

"""Storage for keeps, the user's standing instructions to the model.

A keep belongs to one session or to a whole project. Each is a UTF-8 text file whose name is the
time at which it was added, in milliseconds:

    <notes root>/keeps/<session id>/1767000000000.txt
    <notes root>/keeps/@<project name>-<digest>/1767000000000.txt

Users may also create and edit these files by hand.
"""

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
from ctxtray.logs.discovery import folder_name
from ctxtray.logs.follow import read_ancestors
from ctxtray.notes.notebook import mark_format, notes_root
from ctxtray.paths import DshHome
from ctxtray.rules.carry.keeps import Keep, KeepScope, listing
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings
from ctxtray.text import well_formed

MAX_KEEP_CHARACTERS = 1_000_000

_FORMAT = b"1\n"
_FILE_PATTERN = "[!.]*.txt"  # a glob, which leaves out hidden files
_MAX_FILES = 1000
_MAX_PUBLISHED_CHARACTERS = 250_000  # more than can be added, under the default settings
_NAME_LENGTH = 40
_TIME_DIGITS = 13  # of a time in milliseconds, which is how we name a keep's file


class _KeepFolder(NamedTuple):
    """A folder of keeps. `owner` is a session's id, or a project's directory as dsh spells it."""

    scope: KeepScope
    owner: str
    path: Path


class Keeps:
    """Reads and writes the keeps that apply to one session.

    In order, these are the session's own keeps, those of its ancestors if it is a subagent, and
    those of its project. Users refer to a keep by its position in that order, counted from 1. A
    fork reads its parent's keeps until `inherit` gives it a folder of its own.
    """

    def __init__(self, home: DshHome, settings: Settings, session: Session) -> None:
        self._root = notes_root(home, settings) / "keeps"
        self._published_root = home.shared / "keeps"
        self.folder = self._root / folder_name(session.id)
        """The folder of the session's own keeps."""
        self._parent_folder: Path | None = None
        is_fork = session.top_level and session.inherited_until is not None
        if is_fork and session.parent:
            self._parent_folder = self._root / folder_name(session.parent)
        self._forked_at = session.created_at

        self._own = _KeepFolder("session", session.id, self.folder)
        self._keep_folders = [self._own]
        self.project = session.project
        """The directory in which the top-level session began, if known."""
        if session.parent and not session.top_level:
            for owner, header in read_ancestors(home.sessions, session.id, session.parent).items():
                path = self._root / folder_name(owner)
                self._keep_folders.append(_KeepFolder("session", owner, path))
                if header and header.cwd:
                    self.project = header.cwd
        if self.project:
            path = self._root / _project_folder_name(self.project)
            self._keep_folders.append(_KeepFolder("project", self.project, path))

    @property
    def folders(self) -> list[Path]:
        """The folders that may contain these keeps. They need not exist."""
        return [folder.path for folder in self._keep_folders]

    def all(self) -> list[Keep]:
        """Return the keeps in order. Empty files are ignored."""
        return list(self._by_file().values())

    def add(self, text: str, scope: KeepScope = "session") -> None:
        """Add a keep after the others of its scope."""
        folder = next((folder for folder in self._keep_folders if folder.scope == scope), None)
        if folder is None:
            raise CtxtrayError(_("This session began in no folder, so it has no project."))
        with locked(self._root):
            self.inherit()
            newest = max((_added_at(path) for path in self._read(folder)), default=0)
            added_at = max(now_ms(), newest + 1)  # last, even if the clock was set back
            self._store(folder.path / f"{added_at}.txt", text)
            self.publish()

    def replace(self, number: int, text: str) -> None:
        with locked(self._root):
            path, _keep = self._find(number)
            self._store(path, text)
            self.publish()

    def remove(self, number: int) -> Keep:
        with locked(self._root):
            path, keep = self._find(number)
            remove(path)
            self.publish()
        return keep

    def inherit(self) -> None:
        """If this is a fork with no folder yet, copy the keeps that it reads from its parent."""
        if self._parent_folder and not self.folder.exists():
            for path, keep in self._read(self._own).items():
                self._store(self.folder / path.name, keep.text)

    def publish(self) -> None:
        """Write each folder's keeps to a single file for the bridge, our plugin inside dsh.

        The bridge falls back to these files when the engine does not answer. A file is emptied
        rather than deleted, so that the bridge can tell that its keeps were withdrawn.
        """
        for folder in self._keep_folders:
            keeps = self._read(folder).values()
            text = listing([keep for keep in keeps if len(keep.text) <= _MAX_PUBLISHED_CHARACTERS])
            # The bridge computes the same file name.
            path = self._published_root / f"{folder.scope}-{_digest(folder.owner)}.txt"
            with suppress(OSError):  # only the fallback is lost: the engine reads the originals
                if text or path.exists() or folder.path.exists():
                    self._write_if_changed(path, text.encode())

    def _write_if_changed(self, path: Path, content: bytes) -> None:
        if not path.exists() or read_bytes(path) != content:
            mark_format(self._published_root, _FORMAT)
            write_atomic(path, content, durable=False)

    def _find(self, number: int) -> tuple[Path, Keep]:
        """Return the file and the keep with this number, or raise CtxtrayError."""
        self.inherit()  # so that a fork never changes its parent's file
        files = list(self._by_file().items())
        if not 1 <= number <= len(files):
            message = _("There is no keep {number}. `ctxtray keep list` numbers them.")
            raise CtxtrayError(message.format(number=number))
        return files[number - 1]

    def _by_file(self) -> dict[Path, Keep]:
        keeps = {}
        for folder in self._keep_folders:
            keeps.update(self._read(folder))
        return keeps

    def _read(self, folder: _KeepFolder) -> dict[Path, Keep]:
        """Return the keeps in one folder in name order, by the path of their file."""
        # A fork with no folder yet reads the keeps that its parent had when it was forked.
        if folder.path == self.folder and self._parent_folder and not self.folder.exists():
            parent_paths = self._parent_folder.glob(_FILE_PATTERN)
            paths = [path for path in parent_paths if _added_at(path) <= self._forked_at]
        else:
            paths = list(folder.path.glob(_FILE_PATTERN))
        keeps = {path: _read_keep(path, folder.scope) for path in sorted(paths)[:_MAX_FILES]}
        return {path: keep for path, keep in keeps.items() if keep.text}

    def _store(self, path: Path, text: str) -> None:
        mark_format(self._root, _FORMAT)
        write_atomic(path, f"{well_formed(text)}\n".encode())


def _project_folder_name(directory: str) -> str:
    """Return the name of the folder for a project's keeps.

    Different spellings of one directory give the same name. It starts with @, so that it cannot
    clash with a session's folder.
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
    """Return the time in a keep's file name, or 0 if the name is not a number."""
    return int(path.stem) if path.stem.isdecimal() else 0


def _read_keep(path: Path, scope: KeepScope) -> Keep:
    """Read one keep. Its text is empty if the file is gone.

    If the file cannot be read, the text is a message that explains why.
    """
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

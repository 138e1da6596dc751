"""Finding session logs on disk, without opening them.

dsh keeps each session in a folder of its own, under a root that is usually `~/.dsh/sessions`:

    <root>/<project>/<session id>/session[.vN].jsonl[.zstd]

N is the format version. When dsh converts a session to a newer format, it leaves the old log in the
folder. The "current" log is the one with the highest version.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

FILE_TIME_LAG_MS = 2000  # some file systems round a file's time down by this much

_LOG_NAME = re.compile(r"session(?:\.v(?P<version>\d{1,6}))?\.jsonl(?P<zstd>\.zstd)?")
_UNSAFE_IN_FOLDER_NAME = r"[^A-Za-z0-9._-]|\A\.\.?\Z"  # also the whole names "." and ".."
_INODE_MASK = 2**63 - 1  # Windows has larger inode numbers, which msgpack cannot cache


class Stamp(NamedTuple):
    """The file attributes that show whether a log has changed since it was last read."""

    size: int
    modified_ns: int
    inode: int


class LogFile(Struct, frozen=True):
    """One session's log on disk."""

    path: Path
    version: int
    """The format version that the file's name gives."""
    compressed: bool

    @property
    def folder(self) -> Path:
        """The session's folder."""
        return self.path.parent

    @property
    def root(self) -> Path:
        """The folder that holds all of its home's logs."""
        return self.path.parents[2]

    @property
    def guessed_id(self) -> str:
        """The session's id according to its folder's name. Use it if the header is unreadable."""
        return id_of_folder(self.folder.name)

    def stamp(self) -> Stamp:
        """Return the file's size, modification time and inode. Raise OSError if it is gone."""
        stat = self.path.stat()
        return Stamp(stat.st_size, stat.st_mtime_ns, stat.st_ino & _INODE_MASK)

    def size_and_time(self) -> tuple[int, int] | None:
        """Return the size and the time of the last write in ms, or None if the file is gone."""
        return _size_and_time(self.path)

    def modified_ms(self) -> int:
        """Return the time of the last write, or 0 if the file is gone."""
        _size, modified_ms = self.size_and_time() or (0, 0)
        return modified_ms


def log_in(folder: str | Path) -> LogFile | None:
    """Return the current log in a session's folder, or None if there is none."""
    found = _current_log(folder)
    if found is None:
        return None
    version, compressed, path = found
    return LogFile(Path(path), version, compressed)


def size_and_time(folder: str) -> tuple[int, int] | None:
    """Return the size and the modification time in ms of a folder's current log, or None.

    This is faster than going through `log_in`, which matters when thousands of folders are scanned.
    """
    try:
        found = _current_log(folder)
    except OSError:
        return None
    if found is None:
        return None
    _version, _compressed, path = found
    return _size_and_time(path)


def session_folders(root: Path) -> Iterator[str]:
    """Yield the folder of every session of every project."""
    for project in _entries(root):
        for session in _entries(project.path):
            yield session.path


def folders_beside(log: LogFile) -> Iterator[str]:
    """Yield the folders of the other sessions of a log's project."""
    own = log.folder.name
    return (session.path for session in _entries(log.folder.parent) if session.name != own)


def session_folder(root: Path, path: Path) -> str | None:
    """Return the session folder at or above `path`, or None for a root or a project folder."""
    parts = path.relative_to(root).parts
    return str(root.joinpath(*parts[:2])) if len(parts) > 1 else None


def find_logs(root: Path) -> list[LogFile]:
    """Return the current log of every session."""
    return logs_in(session_folders(root))


def find_log(root: Path, session_id: str) -> LogFile | None:
    """Return the log of the session with this id, or None. Of several, the latest wins."""
    name = folder_name(session_id)
    logs = logs_in(Path(project.path, name) for project in _entries(root))
    return max(logs, key=LogFile.modified_ms, default=None)


def folder_name(session_id: str) -> str:
    """Return the name that dsh gives to the folder of a session with this id.

    Each unsafe character becomes "~" and its UTF-16 code in hex, so "a/b" becomes "a~002Fb".
    """

    def escape(found: re.Match[str]) -> str:
        code_units = found[0].encode("utf-16-be", "surrogatepass")
        return "~" + code_units.hex(sep="~", bytes_per_sep=2).upper()

    return re.sub(_UNSAFE_IN_FOLDER_NAME, escape, session_id)


def id_of_folder(name: str) -> str:
    """Return the id that a folder is named after: the reverse of `folder_name`."""
    units = re.sub("~([0-9A-F]{4})", lambda found: chr(int(found[1], 16)), name)
    # A round trip through UTF-16 joins each surrogate pair into one character.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def logs_in(folders: Iterable[str | Path]) -> list[LogFile]:
    """Return the current log of each folder that has one."""
    return [log for log in map(log_in, folders) if log is not None]


def _size_and_time(path: str | Path) -> tuple[int, int] | None:
    """Return a file's size and its modification time in ms, or None if it does not exist."""
    try:
        # Making a Path for each of thousands of logs would double the time of a scan.
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns // 1_000_000


def _current_log(folder: str | Path) -> tuple[int, bool, str] | None:
    """Return the newest log's format version, whether it is compressed, and its path."""
    logs = []
    for entry in _entries(folder):
        name = _LOG_NAME.fullmatch(entry.name)
        if name and entry.is_file():
            logs.append((int(name["version"] or 0), bool(name["zstd"]), entry.path))
    return max(logs, default=None)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []

"""Finding logs: `<root>/<project>/<id>/session[.vN].jsonl[.zstd]`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

FILE_TIME_LAG_MS = 2000  # some file systems round a file's time down by this much

_LOG_NAME = re.compile(r"session(?:\.v(?P<version>\d{1,6}))?\.jsonl(?P<zstd>\.zstd)?")
_LARGEST_INODE = 2**63 - 1  # larger ones, which Windows has, would not fit into a cache


class Stamp(NamedTuple):
    """What tells whether a file has changed. While it stays the same, the file is not read."""

    size: int
    modified_ns: int
    inode: int


class LogFile(Struct, frozen=True):
    """One session's log on disk."""

    path: Path
    version: int
    compressed: bool

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def root(self) -> Path:
        """The folder that holds all of its home's logs."""
        return self.path.parents[2]

    @property
    def guessed_id(self) -> str:
        """The session's id as its folder spells it, for a log whose header cannot be read."""
        return id_of_folder(self.folder.name)

    def stamp(self) -> Stamp:
        """Return the file's size, modification time and inode. Raise OSError if it is gone."""
        stat = self.path.stat()
        return Stamp(stat.st_size, stat.st_mtime_ns, stat.st_ino & _LARGEST_INODE)

    def size_and_time(self) -> tuple[int, int] | None:
        """Return the size and the time of the last write in ms, or None if the file is gone."""
        return _size_and_time(self.path)

    def modified_ms(self) -> int:
        """Return the time of the last write, or 0 if the file is gone."""
        _size, modified_ms = self.size_and_time() or (0, 0)
        return modified_ms


def log_in(folder: str | Path) -> LogFile | None:
    """Return a session's current log. A migration leaves the older ones beside it."""
    found = _current_log(folder)
    if found is None:
        return None
    version, compressed, path = found
    return LogFile(Path(path), version, compressed)


def size_and_time(folder: str) -> tuple[int, int] | None:
    """Return the size of a session's current log and the time of its last write in ms."""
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
    """Return the session's folder that holds or is `path`, or None for the folders above it."""
    parts = path.relative_to(root).parts
    return str(root.joinpath(*parts[:2])) if len(parts) > 1 else None


def find_logs(root: Path) -> list[LogFile]:
    """Return the current log of every session."""
    return logs_in(session_folders(root))


def find_log(root: Path, session_id: str) -> LogFile | None:
    """Return the newest log in a folder that dsh would name after this id."""
    name = folder_name(session_id)
    logs = logs_in(Path(project.path, name) for project in _entries(root))
    return max(logs, key=LogFile.modified_ms, default=None)


def logs_beside(log: LogFile) -> list[LogFile]:
    """Return the logs of the other sessions of a log's project."""
    return logs_in(folders_beside(log))


def folder_name(session_id: str) -> str:
    """Spell an id as one safe path segment, as dsh does: "a/b" becomes "a~002Fb"."""

    def escape(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]|\A\.\.?\Z", escape, session_id)


def id_of_folder(name: str) -> str:
    """Return the id that a folder is named after: the reverse of `folder_name`."""
    units = re.sub("~([0-9A-F]{4})", lambda found: chr(int(found[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def logs_in(folders: Iterable[str | Path]) -> list[LogFile]:
    """Return the current log of each folder that has one."""
    return [log for log in map(log_in, folders) if log is not None]


def _size_and_time(path: str | Path) -> tuple[int, int] | None:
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

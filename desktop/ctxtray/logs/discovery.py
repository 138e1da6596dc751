"""Finding logs: `<root>/<project>/<id>/session[.vN].jsonl[.zstd]`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(\.zstd)?")

Stamp = tuple[int, int, int]
"""Size, modification time and inode: while they hold, the file is not read."""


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
        """From the folder's name, for a log whose header cannot be read."""
        return id_of_folder(self.folder.name)

    def stamp(self) -> Stamp:
        found = self.path.stat()
        return found.st_size, found.st_mtime_ns, found.st_ino & (2**63 - 1)

    def size_and_time(self) -> tuple[int, int] | None:
        """The time is in milliseconds. None if the file is gone."""
        return _size_and_time(self.path)

    def modified_ms(self) -> int:
        return (self.size_and_time() or (0, 0))[1]


def log_in(folder: str | Path) -> LogFile | None:
    """A session's current log. A migration leaves the older ones beside it."""
    found = _current_log(folder)
    return LogFile(Path(found[2]), *found[:2]) if found else None


def size_and_time(folder: str) -> tuple[int, int] | None:
    """The size of a session's current log, and when it was last written, in milliseconds."""
    with suppress(OSError):
        if found := _current_log(folder):
            return _size_and_time(found[2])
    return None


def session_folders(root: Path) -> Iterator[str]:
    return (session.path for project in _entries(root) for session in _entries(project.path))


def folders_beside(log: LogFile) -> Iterator[str]:
    """Those of the other sessions of its project."""
    own = log.folder.name
    return (session.path for session in _entries(log.folder.parent) if session.name != own)


def session_folder(root: Path, path: Path) -> str | None:
    """The session's folder that holds or is `path`. None for the folders above."""
    parts = path.relative_to(root).parts
    return str(root.joinpath(*parts[:2])) if len(parts) > 1 else None


def find_logs(root: Path) -> list[LogFile]:
    return [log for folder in session_folders(root) if (log := log_in(folder))]


def find_log(root: Path, session_id: str) -> LogFile | None:
    """The log in the folder that dsh would name after this id."""
    name = folder_name(session_id)
    logs = [log for project in _entries(root) if (log := log_in(Path(project.path, name)))]
    return max(logs, key=LogFile.modified_ms, default=None)


def logs_beside(log: LogFile) -> list[LogFile]:
    """The logs of the other sessions of its project."""
    return [found for folder in folders_beside(log) if (found := log_in(folder))]


def folder_name(session_id: str) -> str:
    """dsh's spelling of an id as one safe path segment."""

    def escape(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]|\A\.\.?\Z", escape, session_id)


def id_of_folder(name: str) -> str:
    units = re.sub("~([0-9A-F]{4})", lambda found: chr(int(found[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _size_and_time(path: str | Path) -> tuple[int, int] | None:
    try:
        facts = os.stat(path)  # noqa: PTH116 - a Path for each of thousands of logs doubles a scan's time
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns // 1_000_000


def _current_log(folder: str | Path) -> tuple[int, bool, str] | None:
    """Its version, whether it is compressed, and its path."""
    names = ((_LOG_NAME.fullmatch(entry.name), entry) for entry in _entries(folder))
    logs = (
        (int(name[1] or 0), bool(name[2]), entry.path)
        for name, entry in names
        if name and entry.is_file()
    )
    return max(logs, default=None)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []

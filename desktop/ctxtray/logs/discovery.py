"""Finding logs: `<root>/<project>/<id>/session[.vN].jsonl[.zstd]`."""

import os
import re
from pathlib import Path

from msgspec import Struct

_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(\.zstd)?")

Stamp = tuple[int, int, int]
"""Size, modification time and inode: while they hold, the file is not read."""


class LogFile(Struct, frozen=True):
    path: Path
    version: int
    compressed: bool

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def guessed_id(self) -> str:
        """From the folder's name, for a log whose header cannot be read."""
        return id_of_folder(self.folder.name)

    def stamp(self) -> Stamp:
        found = self.path.stat()
        return found.st_size, found.st_mtime_ns, found.st_ino & (2**63 - 1)

    def modified_ms(self) -> int:
        try:
            return self.stamp()[1] // 1_000_000
        except OSError:
            return 0


def is_log_name(name: str) -> bool:
    return _LOG_NAME.fullmatch(name) is not None


def log_in(folder: str | Path) -> LogFile | None:
    """A session's current log. A migration leaves the older ones beside it."""
    found = [
        (int(match[1] or 0), bool(match[2]), entry.path)
        for entry in _entries(folder)
        if (match := _LOG_NAME.fullmatch(entry.name)) and entry.is_file()
    ]
    if not found:
        return None
    version, compressed, path = max(found)
    return LogFile(Path(path), version, compressed)


def find_logs(root: Path) -> list[LogFile]:
    folders = (session.path for project in _entries(root) for session in _entries(project.path))
    return [log for folder in folders if (log := log_in(folder))]


def find_log(root: Path, session_id: str) -> LogFile | None:
    """The log in the folder that dsh would name after this id."""
    name = folder_name(session_id)
    logs = [log for project in _entries(root) if (log := log_in(Path(project.path, name)))]
    return max(logs, key=LogFile.modified_ms, default=None)


def folder_name(session_id: str) -> str:
    """dsh's spelling of an id as one safe path segment."""

    def escape(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]|\A\.\.?\Z", escape, session_id)


def id_of_folder(name: str) -> str:
    units = re.sub("~([0-9A-F]{4})", lambda found: chr(int(found[1], 16)), name)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []

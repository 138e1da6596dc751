"""Cache files, which hold what was computed from a log so that it need not be read again.

A log can have one file of each `kind`, such as "state", "outline" or "index". Each dsh home has its
own folder in the user's cache directory:

    sessions/<home>/root              the path of the home's logs
    sessions/<home>/<session>.<kind>  a checksum, followed by the content

The files can be deleted at any time, and failing to write one is not an error. They can contain
text from a session, so only the user can read them, and they are deleted once the log is gone.
"""

# Paths are mostly strings here. Path objects are several times slower, which matters for thousands
# of logs.
# ruff: noqa: PTH118, PTH120, PTH123, PTH208

import os
import shutil
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ctxtray import __version__
from ctxtray.files import private_dir, remove, replacing, write_atomic
from ctxtray.logs.discovery import LogFile, session_folders
from ctxtray.paths import cache_dir, own_program

_CHECKSUM_BYTES = 4
_TEMP_FILE_SECONDS = 60
_ROOT_FILE = "root"
_DERIVING_PACKAGES = ("archive", "logs", "rules")  # their code computes what is cached


def _code_checksum() -> int:
    """Return a checksum of the code that computes what the caches hold."""
    checksum = zlib.crc32(__version__.encode())
    if getattr(sys, "frozen", False):  # a bundle has no source files: the code is in its program
        program = Path(own_program()).stat()
        return zlib.crc32(f"{program.st_size} {program.st_mtime_ns}".encode(), checksum)

    root = Path(__file__).parents[1]
    sources = [os.path.join(root, "text.py")]
    for package in _DERIVING_PACKAGES:
        for folder, subfolders, names in os.walk(root / package):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            sources += [os.path.join(folder, name) for name in names if name.endswith(".py")]
    for source in sorted(sources):
        # An editor's lock file can be a broken link whose name ends in .py.
        with suppress(OSError), open(source, "rb", buffering=0) as file:
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


# Every cache's checksum starts from this value, so a cache written by other code is rejected. It is
# computed on import, because the source files can change while a process runs for days.
_CODE_CHECKSUM = _code_checksum()


def load(log: LogFile, kind: str) -> bytes | None:
    """Return a cache's content, or None if it is missing, damaged or made by other code."""
    try:
        with open(_path(log, kind), "rb", buffering=0) as file:
            checksum = int.from_bytes(file.read(_CHECKSUM_BYTES))
            data = file.read()
    except OSError:
        return None
    return data if checksum == zlib.crc32(data, _CODE_CHECKSUM) else None


def missing(logs: Iterable[LogFile], kind: str) -> list[LogFile]:
    """Return the logs that have no cache of this kind."""
    return [log for log in logs if not os.access(_path(log, kind), os.F_OK)]


def has_folder_for(log: LogFile) -> bool:
    """Return whether the log's home has a cache folder, which means that it was read before."""
    return os.access(os.path.dirname(_path(log, "")), os.F_OK)


def make_folder_for(log: LogFile) -> None:
    """Create the cache folder of the log's home, unless it exists or cannot be created."""
    root_file = Path(_path(log, "")).with_name(_ROOT_FILE)
    with suppress(OSError):
        if not root_file.exists():
            private_dir(root_file.parent)
            write_atomic(root_file, os.fsencode(log.root), durable=False)


def store(log: LogFile, kind: str, pieces: Iterable[bytes]) -> bool:
    """Write a cache, and return whether that succeeded.

    The content is given in `pieces`, so that a large cache need not be in memory all at once.
    """
    make_folder_for(log)
    checksum = _CODE_CHECKSUM
    try:
        with replacing(Path(_path(log, kind))) as file:
            file.seek(_CHECKSUM_BYTES)
            for piece in pieces:
                checksum = zlib.crc32(piece, checksum)
                file.write(piece)
            file.seek(0)
            file.write(checksum.to_bytes(_CHECKSUM_BYTES))
    except OSError:
        return False
    return True


def forget(log: LogFile, kind: str = "*") -> None:
    """Delete one kind of cache for a log, or by default all of its caches."""
    pattern = Path(_path(log, kind))
    with suppress(OSError):
        for path in pattern.parent.glob(pattern.name):
            remove(path, missing_ok=True)


def forget_others(root: Path, folders: Iterable[str | Path]) -> None:
    """Delete the caches of sessions that no longer exist.

    `root` is a home's folder of logs, and `folders` are the session folders that are still in it.
    The caches of all other homes are checked too, since nothing else would clean up after a home
    that was moved or deleted.
    """
    this_home = Path(_cache_folder(root))
    _keep_only(this_home, folders)
    with suppress(OSError):
        for other_home in this_home.parent.iterdir():
            if other_home != this_home:
                _keep_only(other_home, _existing_sessions(other_home))


def _existing_sessions(cache_folder: Path) -> list[str]:
    """Return the session folders that now exist in the home that this cache folder belongs to."""
    try:
        root = os.fsdecode((cache_folder / _ROOT_FILE).read_bytes())
        return list(session_folders(Path(root)))
    except (OSError, ValueError):  # a damaged file need not hold a path
        return []


def _keep_only(cache_folder: Path, folders: Iterable[str | Path]) -> None:
    """Delete every file in a cache folder, except the caches of these session folders."""
    kept = set(map(_short_name, folders))
    if not kept:
        shutil.rmtree(cache_folder, ignore_errors=True)
        return
    kept.add(_ROOT_FILE)
    with suppress(OSError):
        for name in os.listdir(cache_folder):
            if name.partition(".")[0] in kept:
                continue
            path = cache_folder / name
            # A recent temporary file is still being written. An old one is from a killed process.
            is_temporary = path.suffix == ".tmp"
            if not is_temporary or time.time() - path.stat().st_mtime > _TEMP_FILE_SECONDS:
                path.unlink(missing_ok=True)


def _path(log: LogFile, kind: str) -> str:
    session_folder = os.path.dirname(log.path)
    root = os.path.dirname(os.path.dirname(session_folder))
    return f"{_cache_folder(root)}{os.sep}{_short_name(session_folder)}.{kind}"


@lru_cache
def _cache_folder(root: str | Path) -> str:
    return str(cache_dir() / "sessions" / _short_name(root))


def _short_name(path: str | Path) -> str:
    """Return a hash of a path, for use as a file name.

    A collision does no harm. Each cache records the inode of its log, and is rebuilt if that
    differs.
    """
    name = os.fsencode(path)
    return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"

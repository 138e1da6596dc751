"""Files derived from a log, which save reading it again and can be deleted at any time.

A log has one file of each `kind`, such as its state or its outline. The file begins with a checksum
of the rest, only the user can read it, and it is deleted once the log is gone. Each dsh home has a
folder of these files, in which one named `root` says where the home's logs are.
"""

# Strings are several times faster than Paths, and this runs for each of thousands of logs.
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
_DRAFT_SECONDS = 60
_ROOT_FILE = "root"
_DERIVING_PACKAGES = ("archive", "logs", "rules")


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


# Every cache's checksum starts from this, so a cache that other code wrote fails its check. It is
# computed on import, since the sources can change under a process that runs for days.
_CHECK_SEED = _code_checksum()


def load(log: LogFile, kind: str) -> bytes | None:
    """Return a cache's content, or None if it is missing, damaged or made by other code."""
    try:
        with open(_path(log, kind), "rb", buffering=0) as file:
            check = int.from_bytes(file.read(_CHECKSUM_BYTES))
            data = file.read()
    except OSError:
        return None
    return data if check == zlib.crc32(data, _CHECK_SEED) else None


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
    """Write a cache, and say whether that worked. A full or read-only disk only costs time.

    It comes in pieces, so that a large one is never in memory twice.
    """
    make_folder_for(log)
    check = _CHECK_SEED
    try:
        with replacing(Path(_path(log, kind))) as file:
            file.seek(_CHECKSUM_BYTES)
            for piece in pieces:
                check = zlib.crc32(piece, check)
                file.write(piece)
            file.seek(0)
            file.write(check.to_bytes(_CHECKSUM_BYTES))
    except OSError:
        return False
    return True


def forget(log: LogFile, kind: str = "*") -> None:
    """Delete a log's caches, or one kind of them."""
    pattern = Path(_path(log, kind))
    with suppress(OSError):
        for path in pattern.parent.glob(pattern.name):
            remove(path, missing_ok=True)


def forget_others(root: Path, folders: Iterable[str | Path]) -> None:
    """Delete the caches of sessions that are gone, given the folders of those left in this root.

    The caches of all other homes are checked too, since nobody would ask for a home that has moved.
    """
    own = Path(_folder(root))
    _keep_only(own, folders)
    with suppress(OSError):
        for other in own.parent.iterdir():
            if other != own:
                _keep_only(other, _sessions_cached_in(other))


def _sessions_cached_in(cache_folder: Path) -> list[str]:
    """Return the folders of the sessions that are still in the home that these caches are of."""
    try:
        return list(session_folders(Path(os.fsdecode((cache_folder / _ROOT_FILE).read_bytes()))))
    except (OSError, ValueError):  # a damaged file need not hold a path
        return []


def _keep_only(cache_folder: Path, folders: Iterable[str | Path]) -> None:
    """Delete every cache in this folder that is not of one of these sessions' folders."""
    kept = set(map(_digest, folders))
    if not kept:
        shutil.rmtree(cache_folder, ignore_errors=True)
        return
    kept.add(_ROOT_FILE)
    with suppress(OSError):
        for name in os.listdir(cache_folder):
            if name.partition(".")[0] in kept:
                continue
            path = cache_folder / name
            # An older draft was left by a process that was killed, as a cancelled search is.
            if path.suffix != ".tmp" or time.time() - path.stat().st_mtime > _DRAFT_SECONDS:
                path.unlink(missing_ok=True)


def _path(log: LogFile, kind: str) -> str:
    session_folder = os.path.dirname(log.path)
    root = os.path.dirname(os.path.dirname(session_folder))
    return f"{_folder(root)}{os.sep}{_digest(session_folder)}.{kind}"


@lru_cache
def _folder(root: str | Path) -> str:
    return str(cache_dir() / "sessions" / _digest(root))


def _digest(path: str | Path) -> str:
    """Return a short name for a path. A clash only costs time: a cache holds its log's inode."""
    name = os.fsencode(path)
    return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"

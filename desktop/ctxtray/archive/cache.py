"""Disposable files derived from a log. They are private, checked on load, and go when their log goes."""

# Strings are several times faster than Paths, and this runs for each of thousands of logs.
# ruff: noqa: PTH120, PTH123, PTH208

import os
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ctxtray import __version__
from ctxtray.files import private_dir, remove, replacing
from ctxtray.logs.discovery import LogFile
from ctxtray.paths import cache_dir, own_program

_DRAFT_SECONDS = 60
_DERIVING_CODE = ("archive/**/*.py", "logs/**/*.py", "rules/**/*.py", "text.py")


def _code_checksum() -> int:
    """Identifies the code that derives caches from logs. It seeds their checksums, so other code's caches fail."""
    checksum = zlib.crc32(__version__.encode())
    if getattr(sys, "frozen", False):  # a bundle has no sources: its program holds the code
        program = Path(own_program()).stat()
        return zlib.crc32(f"{program.st_size} {program.st_mtime_ns}".encode(), checksum)
    package = Path(__file__).parents[1]
    for source in sorted(str(path) for pattern in _DERIVING_CODE for path in package.glob(pattern)):
        with (
            suppress(OSError),
            open(source, "rb", buffering=0) as file,
        ):  # an editor's lock file is a dead link
            checksum = zlib.crc32(file.read(), checksum)
    return checksum


_CHECK_SEED = (
    _code_checksum()
)  # taken now, since the sources can change under a process that runs for days


def load(log: LogFile, kind: str) -> bytes | None:
    try:
        with _path(log, kind).open("rb", buffering=0) as file:
            check, data = file.read(4), file.read()
    except OSError:
        return None
    return data if check == _check(data) else None


def missing(logs: Iterable[LogFile], kind: str) -> list[LogFile]:
    return [log for log in logs if not os.access(_path(log, kind), os.F_OK)]


def store(log: LogFile, kind: str, data: bytes | Iterable[bytes]) -> bool:
    """A large cache can come in pieces, so that it is never in memory twice."""
    with suppress(OSError):  # a full or read-only disk only costs time
        path, check = _path(log, kind), _CHECK_SEED
        with replacing(private_dir(path.parent) / path.name) as file:
            file.seek(4)
            for piece in [data] if isinstance(data, bytes) else data:
                check = zlib.crc32(piece, check)
                file.write(piece)
            file.seek(0)
            file.write(check.to_bytes(4))
        return True
    return False


def reserve(log: LogFile, kind: str) -> bool:
    """Leave an empty file as a note that this cache would have been of use. False if there was a file already."""
    path = _path(log, kind)
    if os.access(path, os.F_OK):
        return False
    with suppress(OSError):
        private_dir(path.parent)
        path.touch(0o600)
    return True


def discard(log: LogFile, kind: str) -> None:
    with suppress(OSError):
        _path(log, kind).unlink()


def forget(log: LogFile) -> None:
    every = _path(log, "*")
    with suppress(OSError):
        for path in every.parent.glob(every.name):
            remove(path, missing_ok=True)


def forget_others(root: Path, folders: Iterable[str | Path]) -> None:
    """Delete every cache of this sessions root that belongs to none of these sessions' folders."""
    kept, place = set(map(_digest, folders)), _folder(root)
    with suppress(OSError):
        for name in os.listdir(place):
            if name.partition(".")[0] not in kept and not _being_written(place / name):
                (place / name).unlink(missing_ok=True)


def _being_written(path: Path) -> bool:
    """An older draft was left by a process that was killed, as a cancelled search is."""
    return path.suffix == ".tmp" and time.time() - path.stat().st_mtime < _DRAFT_SECONDS


def _path(log: LogFile, kind: str) -> Path:
    folder = os.path.dirname(log.path)
    return _folder(os.path.dirname(os.path.dirname(folder))) / f"{_digest(folder)}.{kind}"


@lru_cache
def _folder(root: str | Path) -> Path:
    return cache_dir() / f"sessions/{_digest(root)}"


def _digest(path: str | Path) -> str:
    """A clash only costs time, since a cache holds its log's inode."""
    name = os.fsencode(path)
    return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"


def _check(data: bytes) -> bytes:
    return zlib.crc32(data, _CHECK_SEED).to_bytes(4)

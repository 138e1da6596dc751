"""Private folders, atomic writes, locks, and small versioned JSON files."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

T = TypeVar("T")

_RETRY_PAUSES = (0.005, 0.02, 0.1, 0.3)
_LOCK_SECONDS = 5


def private_dir(path: Path) -> Path:
    """Create a folder and any missing parents, for this user alone. A link is followed."""
    if not path.is_dir():
        target = path.resolve()
        private_dir(target.parent)
        target.mkdir(mode=0o700, exist_ok=True)
    return path


def utf8_path(text: str) -> Path:
    """The file whose name is this text in UTF-8. That is how dsh names files, whatever the locale."""
    return Path(os.fsdecode(text.encode()))


def utf8_text(name: str) -> str:
    """The reverse of `utf8_path`. A name that is not UTF-8 is left as the locale reads it."""
    try:
        return os.fsencode(name).decode()
    except UnicodeError:
        return name


def rename(source: Path, target: Path) -> None:
    _patiently(lambda: source.replace(target))


def remove(path: Path, *, missing_ok: bool = False) -> None:
    _patiently(lambda: path.unlink(missing_ok=missing_ok))


def read_bytes(path: Path) -> bytes:
    return retry_read(path.read_bytes)


def retry_read(read: Callable[[], T]) -> T:
    """Windows also refuses a reader for the moment in which a file is being replaced."""
    return _patiently(read) if sys.platform == "win32" else read()


def _patiently(action: Callable[[], T]) -> T:
    """Windows refuses while another process has the file open; ours never hold one for long."""
    for pause in _RETRY_PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def new_draft_name() -> str:
    return f".{os.urandom(6).hex()}.tmp"


@contextmanager
def replacing(path: Path, draft_name: str | None = None) -> Iterator[BinaryIO]:
    """Readers see the old content or all of the new. The new file is private to the user."""
    draft = path.with_name(draft_name or new_draft_name())
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
        rename(draft, path)
    except BaseException as error:
        with suppress(OSError):
            draft.chmod(0o600)  # Windows deletes no read-only file
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError) and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomic(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A link is followed, missing folders are made, and an existing file keeps its mode."""
    path = path.resolve()
    private_dir(path.parent)
    with replacing(path) as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            Path(file.name).chmod(path.stat().st_mode)


def write_json(path: Path, value: object, *, durable: bool = True) -> None:
    write_atomic(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", durable=durable)


def read_json(path: Path, shape: type[T]) -> T | None:
    """None if the file is missing or unusable: for files that we can do without."""
    try:
        return msgspec.json.decode(read_bytes(path), type=shape)
    except (OSError, ValueError, RecursionError):
        return None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes and threads out while `path` is read, changed and written."""
    from filelock import FileLock  # slow to import, and most commands never lock

    with FileLock(private_dir(path.parent) / f".{path.name}.lock", timeout=_LOCK_SECONDS):
        yield


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)

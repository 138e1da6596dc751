"""File operations that are safe when several processes share the files.

The tray, the command line and the engines all read and write the same small files. So writes are
atomic, changes are made under a lock, and an operation is retried while Windows reports that the
file is in use. New files and folders are readable only by the user.
"""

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
    """Return the path whose name is this text in UTF-8, as dsh names files in any locale."""
    return Path(os.fsdecode(text.encode()))


def utf8_text(name: str) -> str:
    """Return a file's name read as UTF-8, or as the locale reads it if it is not UTF-8."""
    try:
        return os.fsencode(name).decode()
    except UnicodeError:
        return name


def rename(source: Path, target: Path) -> None:
    """Move a file over another, waiting a moment if either is in use."""
    _retry_while_in_use(lambda: source.replace(target))


def remove(path: Path, *, missing_ok: bool = False) -> None:
    """Delete a file, waiting a moment if it is in use."""
    _retry_while_in_use(lambda: path.unlink(missing_ok=missing_ok))


def read_bytes(path: Path) -> bytes:
    """Read a file that another process may be replacing."""
    return retry_read(path.read_bytes)


def retry_read(read: Callable[[], T]) -> T:
    """Call `read`, and retry on Windows, which refuses a file while it is being replaced."""
    return _retry_while_in_use(read) if sys.platform == "win32" else read()


def _retry_while_in_use(action: Callable[[], T]) -> T:
    """Call `action`, and retry it briefly if permission is denied.

    Windows denies it while another process has the file open. Ours never hold one for long.
    """
    for pause in _RETRY_PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def new_draft_name() -> str:
    """Return a random name for a file that is still being written."""
    return f".{os.urandom(6).hex()}.tmp"


@contextmanager
def replacing(path: Path, draft_name: str | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file for writing, which replaces `path` when the block ends.

    Readers see either the old content or all of the new. If the block raises, the temporary file is
    deleted and `path` is unchanged. `draft_name` is the temporary file's name, by default a random
    one.
    """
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
        # Name the real file in the error, since the temporary name means nothing to the user.
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_atomic(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace a file's content in one step. If `durable`, wait until it is on the disk.

    A link is followed, missing folders are made, and an existing file keeps its mode.
    """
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
    """Replace a file's content with indented JSON, in one step."""
    write_atomic(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", durable=durable)


def read_json(path: Path, shape: type[T]) -> T | None:
    """Read a JSON file as the type `shape`. Return None if it is missing, unreadable or invalid."""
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


def is_locked(path: Path) -> bool:
    """Return whether some process holds the lock on this lock file."""
    from filelock import FileLock, Timeout

    if not path.exists():
        return False
    try:
        # We test the lock by taking it. So does any other caller, which is why we wait a little.
        # On Windows, filelock deletes the file on release. It must stay, since a lock file that
        # nobody holds shows that its owner was killed.
        with FileLock(path, preserve_lock_file=True).acquire(timeout=0.002, poll_interval=0.001):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def explain(error: Exception) -> str:
    """Return an error's message for the user. For a file error, that is "path: cause"."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)

"""Reading a log from where the last read stopped. Logs are only ever opened for reading."""

from collections.abc import Iterator
from typing import BinaryIO

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.logs.decode import Unreadable, decode
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Event, Header, Other
from ctxtray.logs.frames import Gap, compressed_batches, plain_batches

MAX_BREAKS = 1000

_SEAL_BYTES = 32
_BUFFER_BYTES = 64 << 10


class Cursor(Struct):
    """A place in a log. While a row is being handled, `offset` is where a new read would find that row again."""

    offset: int = 0
    seal: bytes = b""
    """The bytes before `offset`, to notice a file that was rewritten."""
    next_seq: int | None = None
    """None at the start and after lost bytes, where any seq may follow."""
    breaks: int = 0
    bad_tail: Break | None = None
    """Damage with nothing good after it. It is not passed, since dsh may still cut it and write again."""
    line: int = 0
    """How many lines have been read since `offset`."""


def still_valid(log: LogFile, cursor: Cursor) -> bool:
    """Whether the bytes already read are still there."""
    with log.path.open("rb", buffering=0) as file:
        return _seal(file, cursor.offset) == cursor.seal


def read_rows(log: LogFile, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Each new event with its line, and each break in its place. To use the cursor again, read to the end."""
    if log.version > NEWEST_FORMAT:
        cursor.bad_tail = _too_new(log.version)
        return
    if cursor.breaks >= MAX_BREAKS:
        return
    cursor.bad_tail = None
    with log.path.open("rb", buffering=_BUFFER_BYTES) as file:
        for batch in (compressed_batches if log.compressed else plain_batches)(file, cursor.offset):
            if not isinstance(batch, Gap):
                yield from _rows(batch.data, cursor)
            elif batch.resume is None:
                cursor.bad_tail = _damage(batch.offset, batch.cause)
            else:
                yield _lose(cursor, _damage(batch.offset, batch.cause))
            if cursor.breaks >= MAX_BREAKS:
                cursor.bad_tail = cursor.bad_tail or _damage(cursor.offset, _("too much is unreadable to go on"))
                break
            if batch.resume is not None:
                cursor.offset, cursor.line = batch.resume, 0
        cursor.seal = _seal(file, cursor.offset)


def read_header(log: LogFile) -> Header | None:
    try:
        first = next(read_rows(log, Cursor()), None)
    except OSError:
        return None
    return first[0] if first and isinstance(first[0], Header) else None


def _rows(data: bytes, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    for line in data.removesuffix(b"\n").split(b"\n") if data else ():
        if cursor.breaks >= MAX_BREAKS:
            return
        cursor.line += 1
        try:
            event = decode(line)
        except Unreadable as error:
            yield _lose(cursor, _damage(cursor.offset, str(error)))
            continue
        if event.seq == cursor.next_seq:
            cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
            yield event, line
        else:
            yield from _irregular(event, line, cursor)


def _irregular(event: Event, line: bytes, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    if isinstance(event, Break):
        yield _lose(cursor, event)[0], line
    elif isinstance(event, Header) and cursor.next_seq is None:
        cursor.next_seq = 0
        yield event, line
        if event.version > NEWEST_FORMAT:
            cursor.bad_tail, cursor.breaks = _too_new(event.version), MAX_BREAKS
    elif isinstance(event, Header):
        yield _lose(cursor, _damage(cursor.offset, _("a second header follows")))
    else:
        if cursor.next_seq is not None:
            cause = _("seq {found} stands where {expected} should").format(found=event.seq, expected=cursor.next_seq)
            yield _lose(cursor, _damage(cursor.offset, cause))
        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
        yield event, line


def _lose(cursor: Cursor, fault: Break) -> tuple[Break, bytes]:
    cursor.next_seq = None
    cursor.breaks += 1
    return fault, b""


def _seal(file: BinaryIO, offset: int) -> bytes:
    start = max(0, offset - _SEAL_BYTES)
    file.seek(start)
    return file.read(offset - start)


def _damage(offset: int, cause: str) -> Break:
    note = _(
        "The log is damaged at byte {offset}: {cause}. The rest is shown, but dsh will refuse to resume it; "
        "restore it from a backup, or hand off to a new session."
    )
    return Break(-1, 0, "damaged", note.format(offset=offset, cause=cause))


def _too_new(version: int) -> Break:
    note = _("The log has format {version}, and this version reads up to {newest}. Update Context Tray.")
    return Break(-1, 0, "unsupported", note.format(version=version, newest=NEWEST_FORMAT))

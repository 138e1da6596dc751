"""Reading a log from where the last read stopped. Logs are only ever opened for reading."""

from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.logs.decode import TooComplex, Unreadable, decode
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Event, Header, Other
from ctxtray.logs.frames import Batch, Gap, compressed_batches, plain_batches
from ctxtray.logs.limits import MAX_BREAKS, MAX_LINE_BYTES, OverLimit

_FRAME_SEAL_BYTES = 32  # these hold the frame's own checksum
_PLAIN_SEAL_BYTES = 16 << 10  # lines often end alike
_BYTES_PER_BREAK = (
    MAX_LINE_BYTES // MAX_BREAKS
)  # so that huge unreadable lines end the reading sooner


class Cursor(Struct):
    """A place in a log. While a row is being handled, `offset` is where a new read would find that row again."""

    offset: int = 0
    seal: int = 0
    """A checksum of the bytes just before `offset`, to notice a file that was rewritten."""
    next_seq: int | None = None
    """None at the start and after lost bytes, where any seq may follow."""
    breaks: int = 0
    bad_tail: Break | None = None
    """Damage with nothing good after it. It is not passed, since dsh may still cut it and write again."""
    line: int = 0
    """How many lines have been read since `offset`."""
    seed_length: int = 0
    """The header's, until that many events have been read."""


def still_valid(log: LogFile, cursor: Cursor) -> bool:
    """Whether the bytes already read are still there."""
    with log.path.open("rb", buffering=0) as file:
        return _seal(log, file, cursor.offset) == cursor.seal


def read_rows(log: LogFile, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Each new event with its line, and each break in its place. To use the cursor again, read to the end."""
    if log.version > NEWEST_FORMAT:
        cursor.bad_tail = _too_new(log.version)
        return
    if cursor.breaks >= MAX_BREAKS:
        return
    cursor.bad_tail = None
    with log.path.open("rb") as file:
        try:
            yield from _rows(
                (compressed_batches if log.compressed else plain_batches)(file, cursor.offset),
                cursor,
            )
        except OverLimit as error:
            cursor.bad_tail = _refusal(cursor.offset, str(error))
        if cursor.breaks >= MAX_BREAKS:
            cursor.bad_tail = cursor.bad_tail or _damage(
                cursor.offset, _("too much is unreadable to go on")
            )
        cursor.seal = _seal(log, file, cursor.offset)


def read_header(log: LogFile) -> Header | None:
    try:
        first = next(read_rows(log, Cursor()), None)
    except OSError:
        return None
    return first[0] if first and isinstance(first[0], Header) else None


def _rows(batches: Iterator[Batch | Gap], cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    for batch in batches:
        if isinstance(batch, Gap):
            fault = _damage(batch.offset, _("a frame is corrupt"))
            if batch.resume is None:
                cursor.bad_tail = fault
            else:
                yield _lose(cursor, fault)
        else:
            for line in BytesIO(batch.data):  # several times faster than `split`
                cursor.line += 1
                try:
                    event = decode(line)
                except Unreadable as error:
                    cursor.breaks += len(line) // _BYTES_PER_BREAK
                    word = _refusal if isinstance(error, TooComplex) else _damage
                    yield _lose(cursor, word(cursor.offset, str(error)))
                else:
                    if event.seq == cursor.next_seq:
                        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
                        yield event, line
                        continue
                    yield from _irregular(event, line, cursor)
                if cursor.breaks >= MAX_BREAKS:
                    return
        if cursor.breaks >= MAX_BREAKS:
            return
        if batch.resume is not None:
            cursor.offset, cursor.line = batch.resume, 0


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
            cause = _("seq {found} stands where {expected} should").format(
                found=event.seq, expected=cursor.next_seq
            )
            yield _lose(cursor, _damage(cursor.offset, cause))
        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
        yield event, line


def _lose(cursor: Cursor, fault: Break) -> tuple[Break, bytes]:
    cursor.next_seq = None
    cursor.breaks += 1
    return fault, b""


def _seal(log: LogFile, file: BinaryIO, offset: int) -> int:
    start = max(0, offset - (_FRAME_SEAL_BYTES if log.compressed else _PLAIN_SEAL_BYTES))
    file.seek(start)
    return crc32(file.read(offset - start))


def _damage(offset: int, cause: str) -> Break:
    note = _(
        "The log is damaged at byte {offset}: {cause}. The rest is shown, but dsh will refuse to resume it; "
        "restore it from a backup, or hand off to a new session."
    )
    return Break(-1, 0, "damaged", note.format(offset=offset, cause=cause))


def _refusal(offset: int, cause: str) -> Break:
    note = _(
        "The log is past Context Tray's limits at byte {offset}: {cause}. The numbers are incomplete; "
        "hand off to a new session."
    )
    return Break(-1, 0, "unsupported", note.format(offset=offset, cause=cause))


def _too_new(version: int) -> Break:
    note = _(
        "The log has format {version}, and this version reads up to {newest}. Update Context Tray."
    )
    return Break(-1, 0, "unsupported", note.format(version=version, newest=NEWEST_FORMAT))

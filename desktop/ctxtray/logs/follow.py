"""Reading a log from where the last read stopped. Logs are only ever opened for reading."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct
from zstandard import FRAME_HEADER

from ctxtray.i18n import _
from ctxtray.logs.decode import TooComplex, Unreadable, decode
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Event, Header, Other
from ctxtray.logs.frames import Batch, Gap, compressed_batches, plain_batches
from ctxtray.logs.limits import MAX_BREAKS, MAX_LINE_BYTES, OverLimit

# How many bytes before a cursor go into its checksum, `Cursor.seal`.
_FRAME_SEAL_BYTES = 32  # few are enough, since a frame ends with its own checksum
_PLAIN_SEAL_BYTES = 16 << 10  # many are needed, since different lines often end alike

# A huge unreadable line counts as several breaks, so that such lines end the reading sooner.
_BYTES_PER_BREAK = MAX_LINE_BYTES // MAX_BREAKS

_SEARCHED_BYTES = 16 << 10  # the end of a log in which its last frame is looked for
_TAIL_GROWTH = 8  # how much more of the end is read each time that no event is found


class Cursor(Struct):
    """A place in a log.

    While a row is being handled, `offset` is where a new read would find that row again.
    """

    offset: int = 0
    seal: int = 0
    """A checksum of the bytes just before `offset`, to notice a file that was rewritten."""
    next_seq: int | None = None
    """The seq that is due. None at the start and after lost bytes, where any may follow."""
    breaks: int = 0
    """How many damaged places have been met. Reading ends at MAX_BREAKS."""
    bad_tail: Break | None = None
    """Damage with nothing good after it. We stop before it: dsh may cut it and write again."""
    line: int = 0
    """How many lines have been read since `offset`."""
    seed_length: int = 0
    """How many events a fork inherited, as its header says. It is 0 once they have been read."""


def still_valid(log: LogFile, cursor: Cursor) -> bool:
    """Return whether the bytes that were already read are still there."""
    with log.path.open("rb", buffering=0) as file:
        return _seal(log, file, cursor.offset) == cursor.seal


def read_rows(log: LogFile, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Yield each new event with its line, and each break in its place.

    The cursor moves along. To use it again, read to the end.
    """
    if log.version > NEWEST_FORMAT:
        cursor.bad_tail = _too_new(log.version)
        return
    if cursor.breaks >= MAX_BREAKS:
        return
    cursor.bad_tail = None
    with log.path.open("rb") as file:
        read_batches = compressed_batches if log.compressed else plain_batches
        try:
            yield from _rows(read_batches(file, cursor.offset), cursor)
        except OverLimit as error:
            cursor.bad_tail = _refusal(cursor.offset, str(error))
        if cursor.breaks >= MAX_BREAKS and not cursor.bad_tail:
            cursor.bad_tail = _damage(cursor.offset, _("too much is unreadable to go on"))
        cursor.seal = _seal(log, file, cursor.offset)


def read_header(log: LogFile) -> Header | None:
    """Return a log's header, or None if its first row is unreadable or no header."""
    try:
        first, _line = next(read_rows(log, Cursor()))
    except (OSError, StopIteration):
        return None
    return first if isinstance(first, Header) else None


def last_event_time(log: LogFile) -> int | None:
    """Return the time of a log's last event, or None if nothing is readable.

    Ever longer ends of the log are read, until one holds a whole event. A start inside a frame or
    a line does no harm: the reader takes it for damage, which has no time, and goes on after it.
    """
    with suppress(OSError):
        size = log.path.stat().st_size
        with log.path.open("rb", buffering=0) as file:
            file.seek(max(0, size - _SEARCHED_BYTES))
            end = file.read(_SEARCHED_BYTES)
        # Begin with the last frame, which is enough unless it is long or torn, or the log is plain.
        tail = len(end) - end.rfind(FRAME_HEADER) if FRAME_HEADER in end else _SEARCHED_BYTES
        while True:
            rows = read_rows(log, Cursor(offset=max(0, size - tail)))
            time = max((event.time for event, _line in rows), default=0)
            if time or tail >= size:
                return time or None
            tail *= _TAIL_GROWTH
    return None


def _rows(batches: Iterator[Batch | Gap], cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Decode the batches' lines, check their order, and move the cursor past each batch."""
    for batch in batches:
        if isinstance(batch, Gap):
            fault = _damage(batch.offset, _("a frame is corrupt"))
            if batch.resume is None:
                cursor.bad_tail = fault
            else:
                yield _count_break(cursor, fault), b""
        else:
            for line in BytesIO(batch.data):  # several times faster than `split`
                cursor.line += 1
                try:
                    event = decode(line)
                except Unreadable as error:
                    cursor.breaks += len(line) // _BYTES_PER_BREAK
                    describe = _refusal if isinstance(error, TooComplex) else _damage
                    yield _count_break(cursor, describe(cursor.offset, str(error))), b""
                else:
                    if event.seq == cursor.next_seq:
                        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
                        yield event, line
                        continue
                    yield from _out_of_sequence(event, line, cursor)
                if cursor.breaks >= MAX_BREAKS:
                    return
        if cursor.breaks >= MAX_BREAKS:
            return
        if batch.resume is not None:
            cursor.offset = batch.resume
            cursor.line = 0


def _out_of_sequence(event: Event, line: bytes, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Handle a row that does not have the seq that is due, as a header or a break never has."""
    if isinstance(event, Break):
        yield _count_break(cursor, event), line
    elif isinstance(event, Header) and cursor.next_seq is None:
        cursor.next_seq = 0
        yield event, line
        if event.version > NEWEST_FORMAT:
            cursor.bad_tail = _too_new(event.version)
            cursor.breaks = MAX_BREAKS  # this ends the reading
    elif isinstance(event, Header):
        yield _count_break(cursor, _damage(cursor.offset, _("a second header follows"))), b""
    else:
        if cursor.next_seq is not None:
            message = _("seq {found} stands where {expected} should")
            cause = message.format(found=event.seq, expected=cursor.next_seq)
            yield _count_break(cursor, _damage(cursor.offset, cause)), b""
        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
        yield event, line


def _count_break(cursor: Cursor, fault: Break) -> Break:
    """Record a break in the cursor, after which any seq may follow, and return the break."""
    cursor.next_seq = None
    cursor.breaks += 1
    return fault


def _seal(log: LogFile, file: BinaryIO, offset: int) -> int:
    """Return a checksum of the bytes just before `offset`."""
    start = max(0, offset - (_FRAME_SEAL_BYTES if log.compressed else _PLAIN_SEAL_BYTES))
    file.seek(start)
    return crc32(file.read(offset - start))


def _damage(offset: int, cause: str) -> Break:
    message = _(
        "The log is damaged at byte {offset}: {cause}. "
        "The rest is shown, but dsh will refuse to resume it; "
        "restore it from a backup, or hand off to a new session."
    )
    return Break(seq=-1, time=0, health="damaged", note=message.format(offset=offset, cause=cause))


def _refusal(offset: int, cause: str) -> Break:
    message = _(
        "The log is past Context Tray's limits at byte {offset}: {cause}. "
        "The numbers are incomplete; hand off to a new session."
    )
    return Break(
        seq=-1, time=0, health="unsupported", note=message.format(offset=offset, cause=cause)
    )


def _too_new(version: int) -> Break:
    message = _(
        "The log has format {version}, and this version reads up to {newest}. Update Context Tray."
    )
    return Break(
        seq=-1,
        time=0,
        health="unsupported",
        note=message.format(version=version, newest=NEWEST_FORMAT),
    )

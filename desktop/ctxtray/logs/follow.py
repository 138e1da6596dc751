"""Reading the events of a log, resuming where the last read stopped.

    cursor = Cursor()
    for event, line in read_rows(log, cursor):  # the whole log
        ...
    for event, line in read_rows(log, cursor):  # only what was appended since
        ...

A compressed log is a series of Zstandard "frames", each of which holds some lines of JSON.

Damage does not raise an error. A corrupt frame, an unreadable line or a gap in the sequence numbers
is reported as a `Break` event, and reading goes on after it. Logs are only ever opened for reading.
"""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct
from zstandard import FRAME_HEADER

from ctxtray.i18n import _
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile, Stamp, find_log
from ctxtray.logs.events import Break, Event, Header, Other
from ctxtray.logs.frames import Batch, Gap, compressed_batches, plain_batches
from ctxtray.logs.limits import MAX_BREAKS, MAX_LINE_BYTES, OverLimit

# How many bytes before a cursor's offset its checksum covers.
_COMPRESSED_CHECKSUM_BYTES = 32  # few are enough, since a frame ends with its own checksum
_PLAIN_CHECKSUM_BYTES = 16 << 10  # many are needed, since different lines often end alike

# A huge unreadable line counts as several breaks, so that such lines end the reading sooner.
_BYTES_PER_BREAK = MAX_LINE_BYTES // MAX_BREAKS

_SEARCHED_BYTES = 16 << 10  # the end of a log in which its last frame is looked for
_TAIL_GROWTH = 8  # how much more of the end is read each time that no event is found

_Rows = Iterator[tuple[Event, bytes]]  # events, each with its line


class Cursor(Struct):
    """A reading position in a log.

    While `read_rows` is yielding an event, `offset` and `line` say where that event can be found
    again.
    """

    offset: int = 0
    checksum: int = 0
    """A checksum of the bytes just before `offset`, to notice a file that was rewritten."""
    next_seq: int | None = None
    """The seq that the next event should have. None at the start and after a break."""
    breaks: int = 0
    """How many damaged places have been met. Reading ends at MAX_BREAKS."""
    bad_tail: Break | None = None
    """A problem at which reading has stopped. It is read again next time, as dsh may repair it."""
    line: int = 0
    """How many lines have been read since `offset`."""
    seed_length: int = 0
    """How many events a fork inherited, as its header says. It is 0 once they have been read."""


def only_appended(log: LogFile, before: Stamp, now: Stamp, cursor: Cursor) -> bool:
    """Return whether a changed log still holds what `cursor` has read, so that reading can resume.

    `before` is the file's stamp at the last read, and `now` is its current one. A log does not
    always just grow: after a crash, dsh cuts off a half-written last frame and writes it again.
    """
    if now.inode != before.inode or now.size == before.size:  # replaced, or rewritten in place
        return False
    with log.path.open("rb", buffering=0) as file:
        return _checksum_before(log, file, cursor.offset) == cursor.checksum


def read_rows(log: LogFile, cursor: Cursor) -> Iterator[tuple[Event, bytes]]:
    """Yield each event after `cursor`, together with its line, and advance the cursor.

    The cursor can be used again only if the iteration was run to its end. A problem that stops the
    reading is not yielded, but left in `cursor.bad_tail`. Raise OSError if the file cannot be read.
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
            yield from _decode_batches(read_batches(file, cursor.offset), cursor)
        except OverLimit as error:
            cursor.bad_tail = _over_limit(cursor.offset, str(error))
        if cursor.breaks >= MAX_BREAKS and not cursor.bad_tail:
            cursor.bad_tail = _damaged(cursor.offset, _("too much is unreadable to go on"))
        cursor.checksum = _checksum_before(log, file, cursor.offset)


def read_header(log: LogFile) -> Header | None:
    """Return a log's header, or None if the log does not begin with a readable one."""
    try:
        first, _line = next(read_rows(log, Cursor()))
    except (OSError, StopIteration):
        return None
    return first if isinstance(first, Header) else None


def read_ancestors(sessions: Path, subagent_id: str, parent_id: str) -> dict[str, Header | None]:
    """Return the headers of the sessions above a subagent by their ids, nearest first.

    The last one is the top-level session, or None if a log is missing or unreadable.
    """
    headers: dict[str, Header | None] = {}
    # Damaged logs can form a cycle.
    while parent_id != subagent_id and parent_id not in headers:
        log = find_log(sessions, parent_id)
        header = read_header(log) if log else None
        headers[parent_id] = header
        if header is None or header.origin != "subagent" or not header.parent:
            break
        parent_id = header.parent
    return headers


def last_event_time(log: LogFile) -> int | None:
    """Return the time of a log's last event, or None if it has no readable event.

    Only the end of the file is read, and more of it until an event is found. Starting in the middle
    of a frame or a line does no harm: the reader reports a Break, which has no time, and goes on
    after it.
    """
    with suppress(OSError):
        file_bytes = log.path.stat().st_size
        tail_bytes = _last_frame_bytes(log, file_bytes)
        while True:
            rows = read_rows(log, Cursor(offset=max(0, file_bytes - tail_bytes)))
            time = max((event.time for event, _line in rows), default=0)
            if time or tail_bytes >= file_bytes:
                return time or None
            tail_bytes *= _TAIL_GROWTH
    return None


def _last_frame_bytes(log: LogFile, file_bytes: int) -> int:
    """Return the size of a log's last frame, or _SEARCHED_BYTES if its start is not in sight."""
    with log.path.open("rb", buffering=0) as file:
        file.seek(max(0, file_bytes - _SEARCHED_BYTES))
        end = file.read(_SEARCHED_BYTES)
    return len(end) - end.rfind(FRAME_HEADER) if FRAME_HEADER in end else _SEARCHED_BYTES


def _decode_batches(batches: Iterator[Batch | Gap], cursor: Cursor) -> _Rows:
    """Yield the events in these batches with their lines, and move the cursor past each batch."""
    # Slow to import, and a command that finds everything in the cache never gets here.
    from ctxtray.logs.decode import TooComplex, Unreadable, decode

    for batch in batches:
        if isinstance(batch, Gap):
            yield from _report_gap(batch, cursor)
        else:
            for line in BytesIO(batch.data):  # several times faster than `split`
                cursor.line += 1
                try:
                    event = decode(line)
                except Unreadable as error:
                    cursor.breaks += len(line) // _BYTES_PER_BREAK
                    describe = _over_limit if isinstance(error, TooComplex) else _damaged
                    event = describe(cursor.offset, str(error))
                    line = b""
                if event.seq == cursor.next_seq:  # nearly every line takes this branch
                    cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
                    yield event, line
                    continue
                yield from _out_of_sequence(event, line, cursor)
                if cursor.breaks >= MAX_BREAKS:
                    break
        if cursor.breaks >= MAX_BREAKS:
            return
        if batch.resume is not None:
            cursor.offset = batch.resume
            cursor.line = 0


def _report_gap(gap: Gap, cursor: Cursor) -> _Rows:
    """Yield a Break for a corrupt part. If no valid frame follows, make it the `bad_tail`."""
    fault = _damaged(gap.offset, _("a frame is corrupt"))
    if gap.resume is None:
        cursor.bad_tail = fault
    else:
        yield _count_break(cursor, fault), b""


def _out_of_sequence(event: Event, line: bytes, cursor: Cursor) -> _Rows:
    """Yield what to report for an event that does not have the expected seq.

    That is normal for the header, which has no seq, and for the first event after a break.
    Otherwise a Break is yielded.
    """
    if isinstance(event, Break):
        yield _count_break(cursor, event), line
    elif isinstance(event, Header) and cursor.next_seq is None:
        cursor.next_seq = 0
        yield event, line
        if event.version > NEWEST_FORMAT:
            cursor.bad_tail = _too_new(event.version)
            cursor.breaks = MAX_BREAKS  # this ends the reading
    elif isinstance(event, Header):
        yield _count_break(cursor, _damaged(cursor.offset, _("a second header follows"))), b""
    else:
        if cursor.next_seq is not None:
            message = _("seq {found} stands where {expected} should")
            cause = message.format(found=event.seq, expected=cursor.next_seq)
            yield _count_break(cursor, _damaged(cursor.offset, cause)), b""
        cursor.next_seq = event.seq + (event.span if type(event) is Other else 1)
        yield event, line


def _count_break(cursor: Cursor, fault: Break) -> Break:
    """Count a break in the cursor, allow any seq to follow it, and return the break."""
    cursor.next_seq = None
    cursor.breaks += 1
    return fault


def _checksum_before(log: LogFile, file: BinaryIO, offset: int) -> int:
    length = _COMPRESSED_CHECKSUM_BYTES if log.compressed else _PLAIN_CHECKSUM_BYTES
    start = max(0, offset - length)
    file.seek(start)
    return crc32(file.read(offset - start))


def _damaged(offset: int, cause: str) -> Break:
    message = _(
        "The log is damaged at byte {offset}: {cause}. "
        "The rest is shown, but dsh will refuse to resume it; "
        "restore it from a backup, or hand off to a new session."
    )
    return Break(seq=-1, time=0, health="damaged", note=message.format(offset=offset, cause=cause))


def _over_limit(offset: int, cause: str) -> Break:
    message = _(
        "The log is past Context Tray's limits at byte {offset}: {cause}. "
        "The numbers are incomplete; hand off to a new session."
    )
    note = message.format(offset=offset, cause=cause)
    return Break(seq=-1, time=0, health="unsupported", note=note)


def _too_new(version: int) -> Break:
    message = _(
        "The log has format {version}, and this version reads up to {newest}. Update Context Tray."
    )
    note = message.format(version=version, newest=NEWEST_FORMAT)
    return Break(seq=-1, time=0, health="unsupported", note=note)

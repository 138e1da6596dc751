"""Telling a fork's parent and the end of what it inherited, however its dsh recorded them.

Format 0 gives the end only as a count in the header. dsh 0.2.2 leaves the parent out of the header.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from ctxtray.logs.discovery import LogFile, logs_beside
from ctxtray.logs.events import Event, Header, SeedEnd
from ctxtray.logs.follow import Cursor, read_rows

_FILE_TIME_LAG_MS = 2000


def read_events(log: LogFile, cursor: Cursor) -> Iterator[Event]:
    """The events of `read_rows`, in which every fork names its parent and has an inherited `SeedEnd`."""
    for event, _line in read_rows(log, cursor):
        if type(event) is Header:
            cursor.seed_length = event.seed_length
            event = replace(event, parent=parent_of(log, event))
        yield event
        if cursor.seed_length and cursor.next_seq and cursor.next_seq >= cursor.seed_length:
            yield SeedEnd(cursor.next_seq - 1, event.time, inherited=True)
            cursor.seed_length = 0


def parent_of(log: LogFile, header: Header) -> str | None:
    """Where the header does not say, the session of the same project that wrote the last event that both hold."""
    if header.parent or not header.is_fork or not (start := _start(log)):
        return header.parent
    first = start[1]
    recent = (
        other for other in logs_beside(log) if other.modified_ms() >= first.time - _FILE_TIME_LAG_MS
    )
    relatives = [
        (other, found[0]) for other in recent if (found := _start(other)) and found[1] == first
    ]
    older = [(other, theirs) for other, theirs in relatives if theirs.time <= header.time]
    if len(older) == 1 and not older[0][1].is_fork:  # the usual case needs no further reading
        return older[0][1].id
    writers = [
        (last.seq, theirs.id) for other, theirs in older if (last := _last_shared(log, other))
    ]
    return max(writers)[1] if writers else None


def _start(log: LogFile) -> tuple[Header, Event] | None:
    with suppress(OSError, ValueError):
        (header, _line), (first, _line) = islice(read_rows(log, Cursor()), 2)
        if isinstance(header, Header):
            return header, first
    return None


def _last_shared(fork: LogFile, other: LogFile) -> Event | None:
    """The last event that the fork has from `other`. None if `other` has only inherited it too."""
    last, is_own = None, True
    with suppress(OSError):
        for (ours, _line), (theirs, _line) in zip(
            read_rows(fork, Cursor()), read_rows(other, Cursor()), strict=False
        ):
            if type(theirs) is Header:
                created, is_fork = theirs.time, theirs.is_fork
            elif ours == theirs:
                last, is_own = ours, not is_fork or ours.time >= created
            else:
                break
    return last if is_own else None

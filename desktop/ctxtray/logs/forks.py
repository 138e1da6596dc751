"""Finding a fork's parent, and where the events that it inherited end.

A fork is a session whose log begins with a copy of another's events, which dsh calls the seed.
Usually the header names the parent and a `SeedEnd` event ends the seed. But format 0 gives only the
seed's length, and dsh 0.2.2 leaves the parent out. This module fills in what is missing.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from ctxtray.logs.discovery import FILE_TIME_LAG_MS, LogFile, folders_beside, logs_in
from ctxtray.logs.events import Event, Header, SeedEnd
from ctxtray.logs.follow import Cursor, read_rows


def read_events(log: LogFile, cursor: Cursor, *, find_parent: bool = True) -> Iterator[Event]:
    """Yield a log's new events, with a fork's missing parent and `SeedEnd` filled in.

    Finding the parent can mean reading other logs. Pass `find_parent=False` if it is not needed.
    """
    for event, _line in read_rows(log, cursor):
        if type(event) is Header:
            cursor.seed_length = event.seed_length
            if find_parent:
                event = replace(event, parent=parent_of(log, event))
        yield event
        # Format 0 has no event that ends the seed, so add one after the seed's last event.
        if cursor.seed_length and cursor.next_seq and cursor.next_seq >= cursor.seed_length:
            yield SeedEnd(cursor.next_seq - 1, event.time, inherited=True)
            cursor.seed_length = 0


def parent_of(log: LogFile, header: Header) -> str | None:
    """Return the id of a session's parent, or None if it has none or it cannot be found.

    If a fork's header does not name its parent, the other logs of the project are compared with it.
    The parent is the session that wrote the last event that the fork inherited.
    """
    if header.parent or not header.is_fork:
        return header.parent
    relatives = _older_relatives(log, header)
    if len(relatives) == 1:
        _other, other_header = relatives[0]
        if not other_header.is_fork:  # the usual case, which needs no further reading
            return other_header.id

    candidates = []
    for other, other_header in relatives:
        last = _last_shared_event(log, other)
        if last:
            candidates.append((last.seq, other_header.id))
    _seq, parent_id = max(candidates, default=(0, None))
    return parent_id


def _older_relatives(log: LogFile, header: Header) -> list[tuple[LogFile, Header]]:
    """Return the project's logs that could be a fork's parent, each with its header.

    They have the same first event as the fork, and were not created after it.
    """
    start = _header_and_first_event(log)
    if start is None:
        return []
    _header, first_event = start
    relatives = []
    for other in logs_in(folders_beside(log)):
        if other.modified_ms() < first_event.time - FILE_TIME_LAG_MS:
            continue  # it was last written before that event, so it cannot contain it
        other_start = _header_and_first_event(other)
        if other_start is None:
            continue
        other_header, other_event = other_start
        if other_event == first_event and other_header.time <= header.time:
            relatives.append((other, other_header))
    return relatives


def _header_and_first_event(log: LogFile) -> tuple[Header, Event] | None:
    """Return a log's header and first event, or None if it does not have both."""
    with suppress(OSError, ValueError):
        (header, _line), (first, _line) = islice(read_rows(log, Cursor()), 2)
        if isinstance(header, Header):
            return header, first
    return None


def _last_shared_event(fork: LogFile, other: LogFile) -> Event | None:
    """Return the last event of the common beginning of two logs.

    Return None if they share nothing, or if `other` only inherited that event from a third session.
    """
    last = None
    other_wrote_it = True
    pairs = zip(read_rows(fork, Cursor()), read_rows(other, Cursor()), strict=False)
    with suppress(OSError):
        for (ours, _line), (theirs, _line) in pairs:
            if type(theirs) is Header:
                header = theirs
            elif ours == theirs:
                last = ours
                # A fork's inherited events are older than its header.
                other_wrote_it = not header.is_fork or ours.time >= header.time
            else:
                break
    return last if other_wrote_it else None

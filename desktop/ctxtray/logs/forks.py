"""Finding a fork's parent, and where the events that it inherited end.

A fork is a session whose log begins with a copy of another's events, which dsh calls the seed.
Usually the header names the parent and a `SeedEnd` event ends the seed. But format 0 gives only the
seed's length, and dsh 0.2.2 leaves the parent out. This module fills in what is missing.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ctxtray.logs.discovery import FILE_TIME_LAG_MS, LogFile, folders_beside, logs_in
from ctxtray.logs.events import Event, Header, SeedEnd
from ctxtray.logs.follow import Cursor, read_rows


class _Start(NamedTuple):
    """How a log begins."""

    log: LogFile
    header: Header
    first_event: Event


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
    if len(relatives) == 1 and not relatives[0].header.is_fork:  # this needs no further reading
        return relatives[0].header.id

    candidates = []
    for relative in relatives:
        last = _last_shared_event(log, relative.log)
        if last and not _is_inherited(last, relative.header):
            candidates.append((last.seq, relative.header.id))
    _seq, parent_id = max(candidates, default=(0, None))
    return parent_id


def _older_relatives(log: LogFile, header: Header) -> list[_Start]:
    """Return the project's logs that have the same first event as a fork, and are not younger."""
    fork = _start_of(log)
    if fork is None:
        return []
    relatives = []
    for other_log in logs_in(folders_beside(log)):
        if other_log.modified_ms() < fork.first_event.time - FILE_TIME_LAG_MS:
            continue  # it was last written before that event, so it cannot contain it
        other = _start_of(other_log)
        if other and other.first_event == fork.first_event and other.header.time <= header.time:
            relatives.append(other)
    return relatives


def _start_of(log: LogFile) -> _Start | None:
    with suppress(OSError, ValueError):  # ValueError: it has fewer than two rows
        (header, _line), (first_event, _line) = islice(read_rows(log, Cursor()), 2)
        if isinstance(header, Header):
            return _Start(log, header, first_event)
    return None


def _last_shared_event(fork: LogFile, other: LogFile) -> Event | None:
    """Return the last event of the common beginning of two logs, or None if they have none."""
    last = None
    pairs = zip(read_rows(fork, Cursor()), read_rows(other, Cursor()), strict=False)
    with suppress(OSError):
        next(pairs, None)  # the headers always differ
        for (ours, _line), (theirs, _line) in pairs:
            if ours != theirs:
                break
            last = ours
    return last


def _is_inherited(event: Event, header: Header) -> bool:
    """Return whether a session copied this event from its own parent, and so did not write it."""
    return header.is_fork and event.time < header.time

"""Getting the current state of a session, using the cache where possible.

The state is a `Session`, which holds the session's title, token counts, usage and so on. Computing
it means reading the whole log. So it is cached, and later calls read only the events that were
appended since.

`with_subjects` asks for a state that also says which file or command each tool call was about.
That is slower to compute, and only a trim or a diagnosis needs it.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

import msgspec

from ctxtray.archive import cache
from ctxtray.archive.tracker import ReaderState, Tracker
from ctxtray.logs.discovery import LogFile
from ctxtray.rules.session.state import Session

_KIND = "state"
_LOGS_PER_JOB = 8
_decode = msgspec.msgpack.Decoder(ReaderState).decode


def open_tracker(log: LogFile, *, with_subjects: bool = True) -> Tracker:
    """Return a Tracker that has read the log to its end, and update the cache."""
    tracker = Tracker(log, state=_cached_state(log), with_subjects=with_subjects)
    changed = tracker.refresh()
    if changed:
        remember(tracker)
    return tracker


def _cached_state(log: LogFile) -> ReaderState | None:
    data = cache.load(log, _KIND)
    if data:
        with suppress(msgspec.DecodeError):
            return _decode(data)
    return None


def has_cached_subjects(log: LogFile) -> bool:
    """Return whether the log has a cached state that includes what each tool call was about."""
    state = _cached_state(log)
    return state is not None and state.session.with_subjects


def remember(tracker: Tracker) -> None:
    """Cache the tracker's state, if it can be cached."""
    data = encode_for_cache(tracker.session, tracker.state)
    if data:
        cache.store(tracker.log, _KIND, [data])


def encode_for_cache(session: Session, content: object) -> bytes | None:
    """Encode `content`, which was read from this session's log. None means it cannot be cached."""
    # A damaged log is never cached. It may be repaired in place, and the session's note about the
    # damage depends on the current language.
    if session.health != "ok":
        return None
    try:
        return msgspec.msgpack.encode(content)
    except OverflowError:  # a log can hold a number that is too large for msgpack
        return None


def read_session(log: LogFile, *, with_subjects: bool = False) -> Session:
    """Return a session's current state."""
    return open_tracker(log, with_subjects=with_subjects).session


def read_sessions(logs: Sequence[LogFile]) -> Iterator[Session]:
    """Yield the current state of each session, in the order of `logs`.

    If many of them are not cached yet, worker processes read those logs and fill the cache.
    """
    unread = cache.missing(logs, _KIND)
    if len(unread) < 2 * _LOGS_PER_JOB:  # too few to be worth starting two workers
        yield from map(read_session, logs)
        return
    from ctxtray.archive.workers import run_all  # slow to import, and most calls find every cache

    batches = [unread[i : i + _LOGS_PER_JOB] for i in range(0, len(unread), _LOGS_PER_JOB)]
    first_logs = {batch[0] for batch in batches}
    with closing(run_all(partial(_fill_cache, batch) for batch in batches)) as filled:
        for log in logs:
            if log in first_logs:
                next(filled)  # wait until the batch that begins with this log is cached
            yield read_session(log)


def _fill_cache(logs: Sequence[LogFile]) -> None:
    """Read these logs, so that their states are cached. This runs in a worker."""
    for log in logs:
        read_session(log)

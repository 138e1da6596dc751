"""Sessions' states, resumed from the cache where it has them."""

from contextlib import suppress

import msgspec

from ctxtray.archive import cache
from ctxtray.archive.tracker import Progress, Tracker
from ctxtray.logs.discovery import LogFile
from ctxtray.rules.session import Session

_KIND = "state"
_decode = msgspec.msgpack.Decoder(Progress).decode


def open_tracker(log: LogFile) -> Tracker:
    """A tracker that has read the log to its end."""
    progress = None
    if data := cache.load(log, _KIND):
        with suppress(msgspec.DecodeError):
            progress = _decode(data)
    tracker = Tracker(log, progress)
    if tracker.refresh():
        remember(tracker)
    return tracker


def remember(tracker: Tracker) -> None:
    # A damaged log is always read afresh: its note is in the language of the day, and it may be mended in place.
    if tracker.session.health == "ok":
        with suppress(OverflowError):
            cache.store(tracker.log, _KIND, msgspec.msgpack.encode(tracker.progress))


def read_session(log: LogFile) -> Session:
    return open_tracker(log).session

"""When a log's last event happened, without reading the whole log."""

from contextlib import suppress

from zstandard import FRAME_HEADER

from ctxtray.logs.discovery import LogFile
from ctxtray.logs.follow import Cursor, read_rows

_SEARCHED_BYTES = 16 << 10


def last_event_time(log: LogFile) -> int | None:
    """Read ever longer ends of the log until one holds a whole event. None if nothing is readable."""
    with suppress(OSError):
        size = log.stamp()[0]
        tail = _last_frame_bytes(log, size)
        while True:
            # The reader takes a start inside a frame or a line for damage, which has no time, and goes on after it.
            time = max(
                (event.time for event, _line in read_rows(log, Cursor(max(0, size - tail)))),
                default=0,
            )
            if time or tail >= size:
                return time or None
            tail *= 8
    return None


def _last_frame_bytes(log: LogFile, size: int) -> int:
    """A first guess at how much to read. It is right unless the log is plain, or its last frame is long or torn."""
    with log.path.open("rb", buffering=0) as file:
        file.seek(max(0, size - _SEARCHED_BYTES))
        end = file.read(_SEARCHED_BYTES)
    return len(end) - end.rfind(FRAME_HEADER) if FRAME_HEADER in end else _SEARCHED_BYTES

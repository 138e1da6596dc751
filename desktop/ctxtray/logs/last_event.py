"""When a log's last event happened, without reading the whole log."""

from contextlib import suppress

from zstandard import FRAME_HEADER

from ctxtray.logs.discovery import LogFile
from ctxtray.logs.follow import Cursor, read_rows

_SEARCHED_BYTES = 16 << 10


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
            tail *= 8
    return None

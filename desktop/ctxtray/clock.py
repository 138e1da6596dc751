"""The current time, and the formatting of times. Every time is in milliseconds since 1970."""

import time


def now_ms() -> int:
    """Return the current time. dsh's logs and all our files use the same unit."""
    return time.time_ns() // 1_000_000


def midnight(time_ms: int, days_before: int = 0) -> int:
    """Return the start of that time's local day, or of a day before it."""
    year, month, day = time.localtime(time_ms // 1000)[:3]
    # mktime accepts a day before the 1st, and the -1 lets it work out daylight saving time.
    return int(time.mktime((year, month, day - days_before, 0, 0, 0, 0, 0, -1))) * 1000


def day(time_ms: int) -> str:
    """Format a time as the local date."""
    return time.strftime("%Y-%m-%d", time.localtime(time_ms // 1000))


def moment(time_ms: int) -> str:
    """Format a time as the local date, hour and minute."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time_ms // 1000))

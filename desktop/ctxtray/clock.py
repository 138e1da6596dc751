import time


def now_ms() -> int:
    """Milliseconds since 1970, the unit of dsh's logs and of all that we store."""
    return time.time_ns() // 1_000_000


def moment(time_ms: int) -> str:
    """In local time."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(time_ms // 1000))

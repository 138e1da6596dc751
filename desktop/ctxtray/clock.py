import time


def now_ms() -> int:
    """Milliseconds since 1970, the unit of dsh's logs and of all that we store."""
    return time.time_ns() // 1_000_000

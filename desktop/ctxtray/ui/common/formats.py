"""Formats shortcuts, times and token counts briefly, for display in windows."""

from PySide6.QtCore import QDateTime, QLocale
from PySide6.QtGui import QKeySequence

from ctxtray.i18n import _


def key_names(keys: str) -> str:
    """Return a shortcut such as `Ctrl+F` as this system writes it."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def clock(time_ms: int) -> str:
    """Return the local time of day, as in 14:05."""
    return QDateTime.fromMSecsSinceEpoch(time_ms).toString("HH:mm")


def day(time_ms: int) -> str:
    """Return "Today" or the date, with its year only if that is not this year."""
    date = QDateTime.fromMSecsSinceEpoch(time_ms).date()
    today = QDateTime.currentDateTime().date()
    if date == today:
        return _("Today")
    pattern = _("MMM d") if date.year() == today.year() else _("MMM d, yyyy")
    return QLocale.c().toString(date, pattern)


def when(time_ms: int) -> str:
    """Return the day and the time of day."""
    return f"{day(time_ms)} {clock(time_ms)}"


def span(first_ms: int, last_ms: int) -> str:
    """Return a period such as "Today 14:05 – 15:30". The day is given once if it is the same."""
    start = when(first_ms)
    if start == when(last_ms):
        return start
    end = clock(last_ms) if day(first_ms) == day(last_ms) else when(last_ms)
    return f"{start} – {end}"


def short_count(tokens: int) -> str:
    """Return a count in a few characters: 950, 9.5k, 95k, 9.5M or 9.5B."""
    # Each limit is the first count that would round up to the next form.
    if tokens < 1000:
        return str(tokens)
    if tokens < 9950:
        return f"{tokens / 1000:.1f}k"
    if tokens < 999_500:
        return f"{tokens / 1000:.0f}k"
    if tokens < 999_950_000:
        return f"{tokens / 1e6:.1f}M"
    return f"{tokens / 1e9:.1f}B"

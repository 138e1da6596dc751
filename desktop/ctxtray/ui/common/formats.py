"""Keys, times and counts in the short forms that fit a window."""

from PySide6.QtCore import QDateTime, QLocale
from PySide6.QtGui import QKeySequence

from ctxtray.i18n import _


def key_names(keys: str) -> str:
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def clock(time_ms: int) -> str:
    return QDateTime.fromMSecsSinceEpoch(time_ms).toString("HH:mm")


def day(time_ms: int) -> str:
    date, today = QDateTime.fromMSecsSinceEpoch(time_ms).date(), QDateTime.currentDateTime().date()
    if date == today:
        return _("Today")
    return QLocale.c().toString(
        date, _("MMM d") if date.year() == today.year() else _("MMM d, yyyy")
    )


def when(time_ms: int) -> str:
    return f"{day(time_ms)} {clock(time_ms)}"


def span(first_ms: int, last_ms: int) -> str:
    if when(first_ms) == when(last_ms):
        return when(first_ms)
    return (
        f"{when(first_ms)} – {clock(last_ms) if day(first_ms) == day(last_ms) else when(last_ms)}"
    )


def short_count(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    if tokens < 999_500:
        return f"{tokens / 1000:.{tokens < 9950:d}f}k"
    return f"{tokens / 1e6:.1f}M" if tokens < 999_950_000 else f"{tokens / 1e9:.1f}B"

"""The toasts that say that an agent is waiting for the user, has failed or has finished.

A finished turn gets a toast only if it was long or stopped early. Each event is announced once, and
only while it is recent. All times are in milliseconds.
"""

from typing import Literal

from msgspec import Struct

from ctxtray.rules.status import Status
from ctxtray.rules.toasts.pressure import TOAST_MS, is_in_future
from ctxtray.settings import Settings

NewsKind = Literal["waiting", "failed", "done"]

_LONG_TURN_MS = 60_000
_RECENT_MS = 60_000
# A toast is delayed, because its cause may vanish at once: dsh grants some approvals by itself, and
# wakes a parent when its subagent ends. It logs either within 200 ms.
_DELAY_MS = 300


class News(Struct, frozen=True):
    """An event that is worth a toast."""

    kind: NewsKind
    time: int


class Attention(Struct, frozen=True):
    """The state of these toasts for one session."""

    news: News | None
    """The last news that was seen, whether or not it got a toast."""
    updated_at: int
    """The time of the newest event in the session's log, as last seen."""
    raised_at: int | None = None
    """When the toast appears, or None if there is no toast."""

    def shows(self, now: int) -> bool:
        """Return whether the toast is on screen."""
        if self.raised_at is None:
            return False
        is_delayed = 0 < self.raised_at - now <= _DELAY_MS
        return not is_delayed


def _news_of(status: Status) -> News | None:
    """Return the event in this status that deserves a toast, or None."""
    match status.activity:
        case "waiting" | "failed":
            return News(status.activity, status.activity_since)
        case "done" if status.stopped_short or (status.turn_ms or 0) > _LONG_TURN_MS:
            return News("done", status.activity_since)
    return None


def update_attention(
    previous: Attention | None,
    status: Status,
    settings: Settings,
    now: int,
    *,
    started_at: int,
    wanted: bool,
) -> Attention:
    """Show, keep or hide a session's toast for its new status, and return the new state.

    `previous` is None the first time that a session is seen. `started_at` is when the tray started.
    `wanted` is false if the session is inactive or muted.
    """
    news = _news_of(status)
    if news is None:
        return Attention(previous.news if previous else None, status.updated_at)
    no_toast = Attention(news, status.updated_at)
    if not wanted or not status.top_level or news.kind not in settings.notify_on:
        return no_toast

    # The event has been seen before, so at most keep its toast.
    if previous and previous.news == news:
        if previous.raised_at is None:
            return no_toast
        # A wait or a failure stays up until it is over.
        if news.kind == "done" and not is_in_future(previous.raised_at + TOAST_MS, now):
            return no_toast
        return Attention(news, status.updated_at, previous.raised_at)

    # The event is new to us. Announce it only if it has just happened. Seeing the log grow proves
    # that without the clock, which may have jumped or differ from dsh's.
    log_has_grown = previous is not None and previous.updated_at != status.updated_at
    is_recent = news.time >= started_at and abs(now - news.time) < _RECENT_MS
    if not log_has_grown and not is_recent:
        return no_toast
    delay = 0 if news.kind == "failed" else _DELAY_MS
    return Attention(news, status.updated_at, now + delay)

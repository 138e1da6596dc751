"""When a toast tells of a wait, a failure or the end of a long or unfinished turn.

Each is told once, and only while it is new.
"""

from typing import Literal

from msgspec import Struct

from ctxtray.rules.status import Status
from ctxtray.rules.toasts.pressure import TOAST_MS, is_ahead
from ctxtray.settings import Settings

NewsKind = Literal["waiting", "failed", "done"]

_LONG_TURN_MS = 60_000
_RECENT_MS = 60_000
# dsh settles some approvals by itself, and wakes a parent when its subagent ends. It logs either in
# its next batch, within 200 ms.
_HELD_MS = 300


class News(Struct, frozen=True):
    """An event that is worth a toast."""

    kind: NewsKind
    time: int


class Attention(Struct, frozen=True):
    """What has been seen and told of one session."""

    news: News | None
    """The last that was seen, whether or not it was told."""
    updated_at: int
    raised_at: int | None = None
    """When its toast appears. None if it has none."""

    def shows(self, now: int) -> bool:
        """Return whether its toast is up."""
        if self.raised_at is None:
            return False
        held_back = 0 < self.raised_at - now <= _HELD_MS
        return not held_back


def _news_of(status: Status) -> News | None:
    match status.activity:
        case "waiting" | "failed":
            return News(status.activity, status.activity_since)
        case "done" if status.stopped_short or (status.turn_ms or 0) > _LONG_TURN_MS:
            return News("done", status.activity_since)
    return None


def attend(
    known: Attention | None,
    status: Status,
    settings: Settings,
    now: int,
    *,
    started_at: int,
    wanted: bool,
) -> Attention:
    """Decide whether this reading raises, keeps or ends a toast, and return the new state.

    `started_at` is when the tray started. `wanted` says that the session is active and not muted.
    """
    news = _news_of(status)
    if news is None:
        return Attention(known.news if known else None, status.updated_at)
    no_toast = Attention(news, status.updated_at)
    if not wanted or not status.top_level or news.kind not in settings.notify_on:
        return no_toast

    if known and known.news == news:
        if known.raised_at is None:
            return no_toast
        # A wait or a failure stays up until it is over.
        if news.kind == "done" and not is_ahead(known.raised_at + TOAST_MS, now):
            return no_toast
        return Attention(news, status.updated_at, known.raised_at)

    # If we saw the log grow we need no clock, which may have jumped or differ from dsh's.
    watched = known is not None and known.updated_at != status.updated_at
    recent = news.time >= started_at and abs(now - news.time) < _RECENT_MS
    if not watched and not recent:
        return no_toast
    delay = 0 if news.kind == "failed" else _HELD_MS
    return Attention(news, status.updated_at, now + delay)

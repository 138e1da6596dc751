"""When a wait, a failure or the end of a long turn is told in a toast. Each is told once, and only when it is new."""

from typing import Literal

from msgspec import Struct

from ctxtray.rules.status import Status
from ctxtray.rules.toasts.pressure import TOAST_MS, is_ahead
from ctxtray.settings import Settings

NewsKind = Literal["waiting", "failed", "done"]

_LONG_TURN_MS = 60_000
_RECENT_MS = 60_000
_WAIT_HELD_MS = (
    300  # dsh settles some approvals by itself, and logs that in its next batch, within 200 ms
)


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
        return self.raised_at is not None and not 0 < self.raised_at - now <= _WAIT_HELD_MS


def news_of(status: Status) -> News | None:
    match status.activity:
        case "waiting" | "failed":
            return News(status.activity, status.activity_since)
        case "done" if (status.turn_ms or 0) > _LONG_TURN_MS:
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
    """The state after this reading. `wanted` says that the session is active and not muted."""
    news, seen = news_of(status), known.news if known else None
    if news is None or not (wanted and status.top_level and news.kind in settings.notify_on):
        return Attention(news or seen, status.updated_at)
    if known and news == seen:
        # A wait or a failure stays up until it is over.
        stays = known.raised_at is not None and (
            news.kind != "done" or is_ahead(known.raised_at + TOAST_MS, now)
        )
        return Attention(news, status.updated_at, known.raised_at if stays else None)
    # Growth that we watched needs no clock, which may have jumped, or differ from that of dsh's machine.
    watched = known is not None and known.updated_at != status.updated_at
    recent = news.time >= started_at and abs(now - news.time) < _RECENT_MS
    raised_at = now + _WAIT_HELD_MS if news.kind == "waiting" else now
    return Attention(news, status.updated_at, raised_at if watched or recent else None)

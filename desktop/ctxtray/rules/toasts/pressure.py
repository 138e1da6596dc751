"""When a session's toast appears, and when it goes."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.session.state import Point
from ctxtray.rules.status import Band, Status, band_of, full_scale, percent
from ctxtray.settings import Settings

TOAST_MS = 60_000
CUT_TOAST_MS = 15_000

_BANDS_UP_TO: dict[Band, tuple[Band, ...]] = {
    "quiet": (),
    "remind": ("remind",),
    "handoff": ("remind", "handoff"),
}


class Alerts(Struct, frozen=True, rename="camel"):
    """What one session has raised. A band with a deadline, even a past one, raises nothing more."""

    deadlines: dict[Band, int] = {}
    compactions: int = 0
    window_no: int = 1
    cut_deadline: int = 0
    """If a compaction ended a toast: until when a rollover is told in its place."""

    def showing(self, now: int) -> Band | None:
        return next(
            (band for band, deadline in self.deadlines.items() if is_ahead(deadline, now)), None
        )

    def hidden(self) -> "Alerts":
        return replace(self, deadlines=dict.fromkeys(self.deadlines, 0), cut_deadline=0)


def advance(
    alerts: Alerts,
    status: Status,
    points: Sequence[Point],
    settings: Settings,
    now: int,
    *,
    wanted: bool,
) -> Alerts:
    """The alerts after this reading. `wanted` says that the session is active and not muted."""
    wanted = wanted and status.top_level and settings.enable_reminder
    may_show, cut_deadline = wanted and not status.compacting, alerts.cut_deadline
    if alerts.showing(now) and status.compaction_count != alerts.compactions:
        cut_deadline = now + CUT_TOAST_MS
    if not wanted or not is_ahead(cut_deadline, now):
        cut_deadline = 0
    if not may_show or status.compaction_count != alerts.compactions or not alerts.showing(now):
        alerts = alerts.hidden()
    if status.band is None or status.health != "ok":
        return replace(alerts, compactions=status.compaction_count, cut_deadline=cut_deadline)
    # Windows that opened while nobody watched hold readings too.
    unseen = [
        point.prompt for point in points if point.window_no > alerts.window_no and point.prompt
    ]
    full = full_scale(status.limit_tokens, status.window, settings)
    lowest = band_of(percent(min(unseen, default=None), full), settings) or status.band
    reached = _BANDS_UP_TO[status.band]
    deadlines = {
        band: time
        for band, time in alerts.deadlines.items()
        if band in reached and band in _BANDS_UP_TO[lowest]
    }
    if may_show and reached and status.band not in deadlines:
        deadlines = dict.fromkeys(reached, 0) | {status.band: now + TOAST_MS}
    return Alerts(deadlines, status.compaction_count, status.window_no, cut_deadline)


def is_ahead(deadline: int, now: int) -> bool:
    return 0 < deadline - now <= TOAST_MS  # a clock that was set back must not keep a toast up

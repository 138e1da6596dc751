"""When a toast tells that a window is filling up, and when it goes.

Each band raises one toast, and can raise another only after the gauge has fallen below it.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.session.state import Point
from ctxtray.rules.status import Band, Status, band_of, full_scale, percent
from ctxtray.settings import Settings

TOAST_MS = 60_000
"""How long a toast stays up."""
CUT_TOAST_MS = 15_000
"""How long a rollover is told in place of the toast that it ended."""

_BANDS_UP_TO: dict[Band, tuple[Band, ...]] = {
    "quiet": (),
    "remind": ("remind",),
    "handoff": ("remind", "handoff"),
}


class Alerts(Struct, frozen=True, rename="camel"):
    """The toasts that one session has raised."""

    deadlines: dict[Band, int] = {}
    """When each band's toast goes. A band with a deadline, even a past one, raises no other."""
    compactions: int = 0
    window_no: int = 1
    cut_deadline: int = 0
    """If a compaction ended a toast: until when a rollover is told in its place."""

    def showing(self, now: int) -> Band | None:
        """Return the band whose toast is up, if any."""
        for band, deadline in self.deadlines.items():
            if is_ahead(deadline, now):
                return band
        return None

    def hidden(self) -> "Alerts":
        """Return the same alerts with no toast up."""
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
    """Decide whether this reading raises, keeps or ends a toast, and return the new alerts.

    `wanted` says that the session is active and not muted.
    """
    wanted = wanted and status.top_level and settings.enable_reminder
    may_show = wanted and not status.compacting
    compacted = status.compaction_count != alerts.compactions
    showing = alerts.showing(now)

    # A compaction ends the toast, and the rollover is told in its place for a moment.
    cut_deadline = now + CUT_TOAST_MS if showing and compacted else alerts.cut_deadline
    if not wanted or not is_ahead(cut_deadline, now):
        cut_deadline = 0
    if compacted or not may_show or not showing:
        alerts = alerts.hidden()
    if status.band is None or status.health != "ok":
        return replace(alerts, compactions=status.compaction_count, cut_deadline=cut_deadline)

    # Forget each band that the gauge has fallen below, also in windows that nobody watched.
    unseen = [
        point.prompt for point in points if point.window_no > alerts.window_no and point.prompt
    ]
    full = full_scale(status.limit_tokens, status.window, settings)
    lowest = band_of(percent(min(unseen, default=None), full), settings) or status.band
    reached = _BANDS_UP_TO[status.band]
    deadlines = {
        band: deadline
        for band, deadline in alerts.deadlines.items()
        if band in reached and band in _BANDS_UP_TO[lowest]
    }

    # A band that is newly reached raises its toast, and silences those below it.
    if may_show and status.band != "quiet" and status.band not in deadlines:
        deadlines = dict.fromkeys(reached, 0)
        deadlines[status.band] = now + TOAST_MS
    return Alerts(deadlines, status.compaction_count, status.window_no, cut_deadline)


def is_ahead(deadline: int, now: int) -> bool:
    """Return whether a toast's deadline has yet to come."""
    return 0 < deadline - now <= TOAST_MS  # a clock that was set back must not keep a toast up

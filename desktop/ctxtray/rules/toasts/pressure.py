"""The toasts that warn that a context window is filling up.

The gauge has three bands: "quiet", "remind" (yellow) and "handoff" (red). Entering yellow or red
shows one toast. That band shows no other until the gauge has dropped below it again. All times are
in milliseconds.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.session.state import RequestSize
from ctxtray.rules.status import Band, Status, band_of, full_scale, percent
from ctxtray.settings import Settings

TOAST_MS = 60_000
"""How long a toast stays on screen."""
ROLLOVER_TOAST_MS = 15_000
"""How long the confirmation of a rollover replaces the warning that was on screen."""

_EXPIRED = 0
_BANDS_UP_TO: dict[Band, tuple[Band, ...]] = {
    "quiet": (),
    "remind": ("remind",),
    "handoff": ("remind", "handoff"),
}


class Alerts(Struct, frozen=True, rename="camel"):
    """The state of the warnings for one session. It is saved between runs of the tray."""

    deadlines: dict[Band, int] = {}
    """When each band's toast expires. A band that is listed has had its toast, even if expired."""
    compactions: int = 0
    """How many rollovers and summaries the session had begun at the last update."""
    window_no: int = 1
    """The session's window at the last update."""
    cut_deadline: int = 0
    """When the confirmation of a rollover expires, or 0 if there is none."""

    def showing(self, now: int) -> Band | None:
        """Return the band whose toast is on screen, or None."""
        for band, deadline in self.deadlines.items():
            if is_in_future(deadline, now):
                return band
        return None

    def hidden(self) -> "Alerts":
        """Return a copy in which every toast has expired."""
        return replace(self, deadlines=dict.fromkeys(self.deadlines, _EXPIRED), cut_deadline=0)


def update_alerts(
    alerts: Alerts,
    status: Status,
    request_sizes: Sequence[RequestSize],
    settings: Settings,
    now: int,
    *,
    wanted: bool,
) -> Alerts:
    """Show, keep or hide a session's warning for its new status, and return the new state.

    `wanted` is false if the session is inactive or muted.
    """
    wanted = wanted and status.top_level and settings.enable_reminder
    may_show = wanted and not status.compacting
    has_compacted = status.compaction_count != alerts.compactions
    was_showing = alerts.showing(now) is not None

    # A rollover or a summary ends the warning. A confirmation takes its place for a moment.
    cut_deadline = 0
    if wanted and was_showing and has_compacted:
        cut_deadline = now + ROLLOVER_TOAST_MS
    elif wanted and is_in_future(alerts.cut_deadline, now):
        cut_deadline = alerts.cut_deadline

    keeps_showing = was_showing and may_show and not has_compacted
    if not keeps_showing:
        alerts = alerts.hidden()
    alerts = replace(alerts, compactions=status.compaction_count, cut_deadline=cut_deadline)
    if status.band is None or status.health != "ok":
        return alerts

    # Forget each band that the gauge has dropped below, so that it can warn again.
    reached = _BANDS_UP_TO[status.band]
    lowest = _lowest_band_since(alerts.window_no, status, request_sizes, settings) or status.band
    never_left = set(reached).intersection(_BANDS_UP_TO[lowest])
    deadlines = {band: time for band, time in alerts.deadlines.items() if band in never_left}

    # A newly reached band shows its toast, and the bands below it count as having had theirs.
    if may_show and status.band != "quiet" and status.band not in deadlines:
        deadlines = dict.fromkeys(reached, _EXPIRED)
        deadlines[status.band] = now + TOAST_MS
    return replace(alerts, deadlines=deadlines, window_no=status.window_no)


def is_in_future(deadline: int, now: int) -> bool:
    """Return whether a deadline is still ahead, by no more than a toast lasts.

    One that is further off means that the clock was set back, which must not keep a toast up.
    """
    return 0 < deadline - now <= TOAST_MS


def _lowest_band_since(
    window_no: int, status: Status, request_sizes: Sequence[RequestSize], settings: Settings
) -> Band | None:
    """Return the band of the smallest request in the windows after `window_no`, if any.

    The gauge may have dropped and risen again between two updates.
    """
    sizes = [size.tokens for size in request_sizes if size.window_no > window_no and size.tokens]
    full = full_scale(status.limit_tokens, status.window, settings)
    return band_of(percent(min(sizes, default=None), full), settings)

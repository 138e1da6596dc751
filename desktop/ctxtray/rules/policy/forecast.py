"""How long the window will last, from its recent growth."""

import math
from itertools import pairwise

from msgspec import Struct

from ctxtray.i18n import _, ngettext
from ctxtray.rules.session.state import Session

_RECENT_STEPS = 12
_FEWEST_STEPS = 4
_STEADY_FACTOR = 3
_LARGEST_SHARE = 0.6


class Forecast(Struct, frozen=True):
    """The steps and the time that are left before the limit."""

    steps: int
    seconds: int

    def __str__(self) -> str:
        minutes = round(self.seconds / 60)
        if minutes < 1:
            duration = _("under a minute")
        elif minutes < 120:
            duration = _("{count} min").format(count=minutes)
        else:
            duration = _("{count} h").format(count=round(minutes / 60))
        words = ngettext(
            "about {steps:,} step, {duration}", "about {steps:,} steps, {duration}", self.steps
        )
        return words.format(steps=self.steps, duration=duration)


def forecast(session: Session, left: int) -> Forecast | None:
    """None when the growth is too short or too unsteady to say."""
    points = [
        point
        for point in session.points[-_RECENT_STEPS - 1 :]
        if point.window_no == session.window_no
    ]
    growth = [after.prompt - before.prompt for before, after in pairwise(points)]
    if left <= 0 or len(growth) < _FEWEST_STEPS:
        return None
    half = len(growth) // 2
    slower, faster = sorted((sum(growth[:half]), sum(growth[-half:])))
    total = sum(growth)
    if (
        min(slower, total) <= 0
        or faster > slower * _STEADY_FACTOR
        or max(growth) > total * _LARGEST_SHARE
    ):
        return None
    steps = math.ceil(left * len(growth) / total)
    # The median leaves out the person's pauses.
    pace = sorted(after.time - before.time for before, after in pairwise(points))[half]
    return Forecast(steps, max(0, round(steps * pace / 1000)))

"""Filling a real dsh session for the tray to follow, and finding the tray's parts on a screen."""

from ctxtray.archive.catalog import pick
from ctxtray.live.status import read_status
from ctxtray.settings.file import load_settings
from ctxtray.ui.common.theme import LIGHT
from tests.support.desktop import pixels
from tests.support.model import Reply

ICON_DISC = "#232120"
ICON_QUIET = "#f6f4f1"
ICON_YELLOW = "#ffc53d"
ICON_RED = "#ff5d55"
PANEL = "^Context Tray$"
TOAST = "^Context Tray toast$"
FLOATING = "^Context Tray button$"


def fill(rig, session, percent, *, size=8000):
    """Run turns until the gauge has reached this percentage."""
    while True:
        rig.model.script(rig.reads(size=size), Reply("Read it."))
        assert session.say("Read the next batch") == "completed"
        if (read_status(pick([rig.home], session.id), load_settings()).gauge_pct or 0) >= percent:
            return


def middle(points):
    """Return the middle of the box round these points."""
    xs, ys = zip(*points, strict=True)
    return (min(xs) + max(xs)) // 2, (min(ys) + max(ys)) // 2


def round_button(image, panel):
    """Return the middle of the amber disc at the left of the panel, or None.

    The gauge's ring is too thin to match.
    """
    left, top, _width, height = panel
    amber = pixels(image, LIGHT.accent, (left, top, 110, height))
    around = [(0, 22), (0, -22), (22, 0), (-22, 0), (16, 16), (-16, -16), (16, -16), (-16, 16)]
    centres = [(x, y) for x, y in amber if all((x + dx, y + dy) in amber for dx, dy in around)]
    return middle(centres) if centres else None

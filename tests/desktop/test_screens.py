"""Screens that come, go and change their scale while the real process runs."""

import math

import pytest
from PySide6.QtCore import QRect

from ctxtray.connection.install import connect
from ctxtray.live.tray_state import TrayState, save_state
from ctxtray.ui.common.theme import LIGHT
from tests.support.desktop import X11, Sway, pixels, stop
from tests.support.harness import wait_for
from tests.support.logs import LogWriter
from tests.support.programs import needs
from tests.support.running_tray import RED
from tests.support.tray import FLOATING, ICON_DISC, ICON_RED, PANEL, TOAST, middle

pytestmark = pytest.mark.desktop

SCALES = (1, 1.25, 1.5, 2)


@pytest.fixture(autouse=True)
def _a_full_session(home):
    connect(home)
    LogWriter(home, window=1_000_000, reserve=256_000).fill_to(RED)


def lies_in(area, window):
    return window is not None and QRect(*area).contains(QRect(*window))


def is_round(points, side):
    """Return whether the points span about this size both ways, so are whole and in scale."""
    spans = [max(axis) - min(axis) + 1 for axis in zip(*points, strict=True)]
    return bool(spans) and all(abs(span - side) <= 2.5 for span in spans)


@needs(*X11.PROGRAMS, "xrandr")
def test_windows_leave_an_unplugged_screen_and_the_button_returns_to_it(tmp_path):
    left = (0, 0, 800, 900)
    right = (800, 0, 800, 900)
    plug = ("xrandr", "--setmonitor", "right", "800/212x900/238+800+0", "none")
    save_state(TrayState(floating=True, floating_at=(1400, 700)))
    with X11(tmp_path, (1600, 900)) as desktop:
        desktop.start_bar()
        desktop.run("xrandr", "--setmonitor", "left", "800/212x900/238+0+0", "screen")
        desktop.run(*plug)
        tray = desktop.start_tray()
        wait_for(lambda: desktop.window(TOAST))
        desktop.click(*middle(wait_for(lambda: desktop.in_bar(ICON_RED))))
        wait_for(
            lambda: all(lies_in(right, desktop.window(title)) for title in (PANEL, TOAST, FLOATING))
        )

        desktop.run("xrandr", "--delmonitor", "right")
        wait_for(lambda: all(lies_in(left, desktop.window(title)) for title in (TOAST, FLOATING)))
        desktop.run(*plug)
        wait_for(lambda: desktop.window(FLOATING) == (1400, 700, 64, 64))
        assert stop(tray) == 0


@needs(*X11.PROGRAMS, "xsettingsd")
def test_on_x11_the_icon_and_the_button_stay_whole_at_each_new_scale(tmp_path):
    save_state(TrayState(floating=True, floating_at=(1100, 700)))

    def is_whole(scale):
        button = desktop.window(FLOATING)
        if not lies_in((0, 0, *desktop.size), button):
            return False
        icon = desktop.in_bar(ICON_DISC)
        fills_slot = any(is_round(icon, side) for side in range(20, X11.BAR + 1, 2))
        center = (button[0] + button[2] / 2, button[1] + button[3] / 2)
        red = pixels(desktop.screenshot(), LIGHT.danger, button)
        # The ring is red too.
        face = {point for point in red if math.dist(point, center) < 22.5 * scale}
        return fills_slot and is_round(face, 42 * scale)

    def toast_is_at_the_edge():
        toast = desktop.window(TOAST)
        return toast and toast[0] + toast[2] == desktop.size[0] - 16

    with X11(tmp_path) as desktop:
        desktop.set_scale(1)
        desktop.start_bar()
        tray = desktop.start_tray()
        for scale in SCALES:
            desktop.set_scale(scale)
            wait_for(lambda scale=scale: is_whole(scale))
        wait_for(toast_is_at_the_edge)
        assert stop(tray) == 0


@needs(*Sway.PROGRAMS)
def test_on_wayland_the_icon_fills_its_slot_at_each_new_scale(tmp_path):
    with Sway(tmp_path) as desktop:
        desktop.start_bar()
        tray = desktop.start_tray()
        for scale in SCALES:
            desktop.run("swaymsg", "output", "*", "scale", str(scale))
            corner = (1280 - 96, 0, 96, int(Sway.BAR * scale))
            wait_for(
                lambda s=scale, box=corner: is_round(
                    pixels(desktop.screenshot(), ICON_RED, box), 20.5 * s
                )
            )
        assert stop(tray) == 0

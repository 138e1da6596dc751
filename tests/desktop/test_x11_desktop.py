"""The real process on X11, with a real tray, a real window manager and real mouse clicks."""

import signal

import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.connection.install import connect, disconnect
from ctxtray.live.tray_state import TrayState, load_state, save_state
from tests.support.desktop import X11, stop
from tests.support.harness import wait_for
from tests.support.logs import LogWriter
from tests.support.programs import needs
from tests.support.tray import (
    FLOATING,
    ICON_DISC,
    ICON_QUIET,
    ICON_RED,
    ICON_YELLOW,
    PANEL,
    TOAST,
    fill,
    middle,
    round_button,
)

pytestmark = [pytest.mark.desktop, needs(*X11.PROGRAMS)]


@pytest.fixture
def desktop(home, tmp_path):
    connect(home)
    with X11(tmp_path) as made:
        yield made


@pytest.mark.dsh
def test_a_click_on_the_round_button_rolls_a_filling_session_over(desktop, own):
    desktop.start_bar()
    tray = desktop.start_tray()
    dsh = own.start(window=60_000)
    session = dsh.new()
    fill(own, session, 30)
    icon = middle(wait_for(lambda: desktop.in_bar(ICON_QUIET) and desktop.in_bar(ICON_DISC)))
    assert not desktop.window(TOAST)

    fill(own, session, 85)
    wait_for(lambda: desktop.in_bar(ICON_YELLOW))
    wait_for(lambda: desktop.window(TOAST))
    assert desktop.focused() != "Context Tray toast"

    desktop.click(*icon)
    panel = wait_for(lambda: desktop.window(PANEL))
    desktop.click(*wait_for(lambda: round_button(desktop.screenshot(), panel)))
    wait_for(lambda: own.session().window_no == 2)
    wait_for(lambda: not desktop.window(TOAST))
    wait_for(lambda: desktop.in_bar(ICON_QUIET) and not desktop.in_bar(ICON_YELLOW))

    assert session.say("Go on") == "completed"
    assert "[ctxtray rollover]" in own.model.last
    assert "file-1.txt holds" not in own.model.last
    assert own.model.summaries == []
    assert len(own.events(kind="compaction/start")) == 1
    dsh.close()
    assert own.resumes_plainly()
    assert stop(tray) == 0
    assert tray.output.read_text() == ""


def test_at_the_first_start_the_panel_opens_beside_the_icon(desktop, home):
    disconnect(home)
    desktop.start_bar()
    desktop.start_tray()
    left, _top, width, _height = wait_for(lambda: desktop.window(PANEL))
    icon_x, _icon_y = middle(wait_for(lambda: desktop.in_bar(ICON_DISC)))
    assert left < icon_x < left + width


def test_a_window_stands_in_until_the_tray_comes_and_the_icon_outlives_a_restart(desktop, home):
    LogWriter(home).fill_to(95_000)
    tray = desktop.start_tray(QT_SCALE_FACTOR="1.5")
    left, *_rest = wait_for(lambda: desktop.window(PANEL))
    assert left > 100  # where openbox put it, and not in the corner
    for _start in range(2):
        bar = desktop.start_bar()
        wait_for(lambda: desktop.in_bar(ICON_RED))
        stop(bar)
    tray.send_signal(signal.SIGINT)
    assert tray.wait(30) == 0


def test_a_second_launch_raises_the_first_and_a_killed_one_blocks_nothing(desktop):
    desktop.start_bar()
    first = desktop.start_tray()
    wait_for(lambda: desktop.in_bar(ICON_DISC))
    assert desktop.start_tray().wait(30) == 0
    wait_for(lambda: desktop.window(PANEL) and desktop.focused() == "Context Tray")
    desktop.run("xdotool", "key", "Escape")
    wait_for(lambda: not desktop.window(PANEL))

    first.kill()
    first.wait()
    wait_for(lambda: not desktop.in_bar(ICON_DISC))
    desktop.start_tray()
    wait_for(lambda: desktop.in_bar(ICON_DISC))


def test_the_floating_button_is_dragged_without_a_click_and_clicked_without_the_focus(
    desktop, home
):
    LogWriter(home).fill_to(15_000)
    save_state(TrayState(floating=True, floating_at=(200, 300)))
    desktop.start_bar()
    desktop.start_tray()
    wait_for(lambda: desktop.window(FLOATING) == (200, 300, 64, 64) and desktop.in_bar(ICON_QUIET))
    drag = (
        "mousemove 232 332 sleep 0.2 mousedown 1 mousemove 260 350 sleep 0.2 "
        "mousemove 432 532 sleep 0.2 mouseup 1"
    )
    desktop.run("xdotool", *drag.split())
    wait_for(lambda: load_state().floating_at == (400, 500))
    assert Inbox(home).pending() == []
    desktop.click(432, 532)
    assert [command.session_id for command in wait_for(Inbox(home).pending)] == ["s1"]
    assert desktop.focused() != "Context Tray button"

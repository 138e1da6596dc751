import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QImage

from ctxtray.archive.readings import read_session
from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.commands.receipts import rollover_receipt
from ctxtray.connection.install import disconnect
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from ctxtray.ui.common import theme
from ctxtray.ui.tray.panel import Panel
from tests.support.running_tray import QUIET, RED, YELLOW, automatic_engine, offscreen, shown_text

pytestmark = offscreen

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def log(bench):
    bench.start()
    return bench.session(prompt=QUIET, title="Fix the importer")


@pytest.fixture
def button(bench, log):
    return bench.tray.panel.rollover.button


def test_ready_waiting_done_and_grey(bench, log, button, home, qtbot):
    assert (button.state.phase, button.accessibleName()) == ("ready", "Roll over Fix the importer")
    qtbot.mouseClick(button, LEFT)
    qtbot.mouseClick(button, LEFT)
    bench.until(lambda: bench.says("Waiting for dsh to run this session"))
    assert (button.state.phase, bench.tray.icon.look.mood) == ("waiting", "rolling")
    assert bench.commands() == [("rollover", "s1", 1)]

    inbox = Inbox(home)
    (command,) = inbox.pending()
    inbox.take(command)
    log.compact()
    inbox.answer(rollover_receipt(command, read_session(log.log).closings[-1]))
    bench.until(lambda: bench.says("Window #2 opened.") and bench.says("Window #2 ·"))
    assert button.state.phase == "done"

    bench.pass_time(3)
    bench.until(lambda: button.state.phase == "grey")
    assert not bench.says("Nothing to archive yet")  # it would seem to contradict the receipt
    bench.pass_time(600)
    bench.until(lambda: bench.says("Nothing to archive yet"))
    bench.model.command_sent_at.clear()
    qtbot.mouseClick(button, LEFT)
    assert not bench.model.command_sent_at
    assert not bench.action("Roll over").isEnabled()


def test_a_waiting_command_outlasts_a_restart_and_can_be_cancelled(bench, log):
    bench.fill(log, YELLOW)
    bench.click(bench.tray.panel, "Write notes, then roll over")
    bench.until(lambda: bench.commands() == [("notes-then-rollover", "s1", 1)])
    bench.click(bench.start().panel, "Cancel")
    bench.until(lambda: bench.says("Cancelled."))
    assert (bench.commands(), bench.tray.panel.rollover.button.state.phase) == ([], "ready")


def test_grey_while_another_compaction_runs(bench, log, button):
    log.event("compaction/start", {"compactionId": "k"})
    bench.until(lambda: bench.says("Another compaction is under way."))
    assert button.state.phase == "grey"


def test_grey_until_connected(bench, button, home):
    disconnect(home)
    bench.until(lambda: bench.says("Connect to dsh to roll over."))
    assert button.state.phase == "grey"
    assert bench.says("also with the tray closed")
    bench.click(bench.tray.panel, "Connect")
    bench.until(lambda: button.state.phase == "ready")


def test_live_when_the_state_cannot_be_known_and_the_refusal_appears_in_place(
    bench, log, button, qtbot
):
    log.seq += 1
    bench.fill(log, QUIET + 1)
    assert (button.state.phase, bench.tray.icon.look.trouble) == ("ready", True)
    qtbot.keyClick(button, Qt.Key.Key_Return)
    bench.until(lambda: bench.view(log).receipt)
    assert bench.view(log).receipt.status == "refused"
    assert bench.commands() == []


@pytest.mark.parametrize("floating", [False, True])
def test_the_target_never_changes_under_the_pointer(bench, button, qtbot, floating):
    bench.action("Floating button").trigger()
    window = bench.tray.panel
    if floating:
        window = bench.tray.floating
        button = bench.tray.floating
    bench.point_at(window)
    bench.session("fuller", YELLOW)
    qtbot.mouseClick(button, LEFT)
    bench.until(lambda: bench.commands() == [("rollover", "s1", 1)])
    bench.point_at(window, inside=False)
    assert button.accessibleName() == "Roll over fuller"


def test_the_popup_stays_with_the_clicked_session_until_it_hides(bench, log, qtbot):
    # Offscreen, a toast would take the focus.
    bench.model.mute(str(log.path.parent.with_name("fuller")), True)
    popup = Panel(bench.model, is_popup=True)
    qtbot.addWidget(popup)
    popup.open(QRect())
    qtbot.mouseClick(popup.rollover.button, LEFT)
    bench.point_at(popup, inside=False)
    bench.session("fuller", YELLOW)
    assert (popup.isVisible(), popup.view.status.session_id) == (True, "s1")
    popup.hide()
    popup.open(QRect())
    assert popup.view.status.session_id == "fuller"


def test_the_popup_keeps_its_place_though_qt_takes_it_to_be_in_the_corner(bench, log, qtbot):
    popup = Panel(bench.model, is_popup=True)
    qtbot.addWidget(popup)
    popup.open(QRect(700, 0, 22, 22))
    place = popup.pos()
    popup.move(0, 0)
    popup.open(QRect(700, 0, 22, 22))
    assert popup.pos() == place


def test_a_click_is_for_the_window_that_was_pressed_on(bench, log, button, qtbot):
    qtbot.mousePress(button, LEFT)
    log.compact()
    bench.fill(log, QUIET + 1)
    qtbot.mouseRelease(button, LEFT)
    bench.until(lambda: bench.view(log).receipt)
    assert (bench.view(log).receipt.status, bench.commands()) == ("refused", [])
    assert "#1" in bench.view(log).receipt.message


@pytest.mark.parametrize("scale", [1, 1.25, 1.5, 2])
def test_it_is_a_true_circle(bench, log, button, scale):
    bench.fill(log, YELLOW)
    side = int(button.width() * scale)
    image = QImage(side, side, QImage.Format.Format_ARGB32)
    image.setDevicePixelRatio(scale)
    button.render(image)
    amber = [
        (x, y)
        for x in range(side)
        for y in range(side)
        if image.pixelColor(x, y) == QColor(theme.LIGHT.accent)
    ]
    xs, ys = zip(*amber, strict=True)
    assert max(xs) - min(xs) == max(ys) - min(ys)
    assert max(abs(complex(x + 0.5 - side / 2, y + 0.5 - side / 2)) for x, y in amber) <= 28 * scale
    assert not button.hitButton(QPoint(2, 2))


def test_the_notes_freshness_stands_beside_it(bench, log, home):
    bench.fill(log, YELLOW)
    assert bench.says("No notes")
    Notebook(home, Settings(), "s1").write("plan", "Next: the tests.")
    log.assistant("Noted.", prompt=YELLOW + 1)
    bench.until(lambda: bench.says("Fresh notes"))
    bench.pass_time(1)
    bench.fill(log, YELLOW + 2)
    assert bench.says("Stale notes")


@pytest.mark.parametrize("prompt", [640_000, 690_000], ids=["yellow", "red"])
def test_with_automatic_rollover_notes_are_offered_unless_they_are_fresh(bench, home, prompt):
    with automatic_engine(home):
        panel = bench.start().panel
        log = bench.session(prompt=prompt)
        bench.until(lambda: bench.says("Keep working."))
        assert bench.button(panel, "Write notes, then roll over")
        Notebook(home, Settings(), "s1").write("plan", "Next: the tests.")
        log.assistant("Noted.", prompt=prompt + 1)
        bench.until(lambda: not bench.button(panel, "Write notes, then roll over"))
        bench.pass_time(1)
        bench.fill(log, prompt + 2)
        assert bench.button(panel, "Write notes, then roll over")


def test_the_floating_button_has_the_colour_of_its_gauge_and_wears_its_session_s_name(bench, log):
    bench.action("Floating button").trigger()
    floating = bench.tray.floating
    colors = theme.colors()
    for prompt, color in ((QUIET + 1, colors.hover), (YELLOW, colors.accent), (RED, colors.danger)):
        bench.fill(log, prompt)
        assert floating.grab().toImage().pixelColor(32, 32).name() == color
    floating.move(200, 200)
    assert shown_text(floating.tag) == "Fix the importer"
    assert floating.tag.geometry().contains(floating.geometry().center() + QPoint(0, 44))


def test_a_waiting_trim_leaves_the_button_ready(bench, log, button, home, qtbot):
    Inbox(home).send(new_command("trim", "s1", 1, seqs=[log.tool("read", {}, "word " * 900)]))
    bench.until(lambda: bench.says("A trim waits"))
    assert bench.tray.icon.look.mood == "quiet"
    qtbot.mouseClick(button, LEFT)
    bench.until(lambda: bench.view(log).pending_command.action == "rollover")

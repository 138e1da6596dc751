import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtWidgets import QApplication, QMenu

from ctxtray.ui.tray.controller import CopyDialog
from tests.support.running_tray import QUIET, YELLOW, ask_approval, offscreen

pytestmark = offscreen


@pytest.fixture
def log(bench):
    bench.start()
    return bench.session(prompt=QUIET)


def submenu(bench, title):
    return next(
        menu
        for menu in bench.tray.menu.findChildren(QMenu)
        if menu.menuAction() is bench.action(title)
    )


@pytest.mark.parametrize("first", ["Archive…", "Settings…", "Hand off…", "Copy /compact"])
def test_an_item_that_changes_nothing_leaves_the_others_working(bench, log, first):
    bench.action(first).trigger()
    QApplication.clipboard().clear()
    bench.action("Copy /compact").trigger()
    assert QApplication.clipboard().text() == "/compact"


def test_a_check_mark_shows_the_model_and_not_the_click(bench, log, monkeypatch):
    monkeypatch.setattr(bench.model, "pause_automation", lambda _paused: None)
    bench.model.reevaluate()
    bench.action("Pause automation").trigger()
    assert not bench.action("Pause automation").isChecked()


def test_an_open_menu_keeps_its_session_and_catches_up_when_it_closes(bench, log):
    def texts():
        return [action.text() for action in bench.tray.menu.actions()]

    roll_over = bench.action("Roll over")
    bench.tray.menu.popup(QPoint())
    bench.session("fuller", YELLOW)
    assert "s1 · Window #1" in texts()
    bench.tray.menu.hide()
    bench.until(lambda: "fuller · Window #1" in texts())
    assert bench.action("Roll over") is roll_over


def test_many_sessions_are_pinned_from_a_submenu(bench, log):
    for number in range(2, 6):
        bench.session(f"s{number}", QUIET)
    for pinned in (str(log.path.parent), None):
        submenu(bench, "Pin a session").actions()[0].trigger()
        assert bench.model.state.pinned == pinned


def test_it_has_ten_lines_at_most_however_many_sessions_need_the_person(bench, log):
    def texts(menu):
        return [action.text() for action in menu.actions() if not action.isSeparator()]

    for number in range(2, 12):
        other = bench.session(f"s{number}", QUIET)
        ask_approval(other)
        bench.reaches(other, "waiting")
        assert len(texts(bench.tray.menu)) <= 10
    bench.model.send_command(bench.model.session_to_show(), "rollover")
    bench.until(lambda: "Cancel the waiting command" in texts(bench.tray.menu))
    assert len(texts(bench.tray.menu)) <= 10
    for title in ("10 sessions need you", "More for this session", "Pin a session", "More"):
        assert 0 < len(texts(submenu(bench, title))) <= 8, title


@pytest.mark.parametrize(
    ("item", "title"),
    [
        ("Copy /compact", "Copied"),
        ("Pause automation", "Automation paused"),
        ("Disconnect from dsh", "Disconnected"),
    ],
)
def test_an_action_of_the_tray_s_own_gives_a_brief_receipt(bench, log, item, title):
    bench.action(item).trigger()
    bench.until(lambda: bench.titles() == [title])
    bench.pass_time(5)
    assert bench.toasts() == []


def test_the_first_line_is_the_reading_and_changes_in_place(bench, log):
    first = bench.tray.menu.actions()[0]
    assert first.text() == "44% · Room to work"
    bench.fill(log, YELLOW)
    assert first is bench.tray.menu.actions()[0]
    assert first.text().endswith("% · Filling up")


def test_a_new_line_leaves_the_others_in_the_menu(bench, log):
    menu = bench.tray.menu
    removed = []
    before = menu.actions()
    menu.actionEvent = lambda event: (
        event.type() == QEvent.Type.ActionRemoved and removed.append(event.action())
    )
    ask_approval(log)
    bench.reaches(log, "waiting")
    assert menu.actions() == [*before[:2], bench.action("Needs approval: s1"), *before[2:]]
    assert not removed


@pytest.fixture
def wayland(monkeypatch):
    """As far as the tray's own decisions go, GNOME or Plasma on Wayland."""
    monkeypatch.delenv("SWAYSOCK", raising=False)
    monkeypatch.setattr("PySide6.QtGui.QGuiApplication.platformName", lambda: "wayland")


def test_on_wayland_copy_shows_the_text_with_a_button_of_our_own(bench, log, wayland):
    QApplication.clipboard().clear()
    bench.action("Copy /compact").trigger()
    bench.click(bench.window(CopyDialog), "Copy")
    assert QApplication.clipboard().text() == "/compact"


@pytest.mark.parametrize("sway", [False, True])
def test_the_floating_button_is_offered_only_where_it_can_float(
    bench, log, wayland, monkeypatch, sway
):
    if sway:
        monkeypatch.setenv("SWAYSOCK", "sway.sock")
    bench.model.update_state(floating=True)
    assert ("Floating button" in [action.text() for action in bench.actions()]) == sway
    assert bool(bench.tray.floating) == sway

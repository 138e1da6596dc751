import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtWidgets import QApplication, QMenu

from ctxtray.system.linux_desktops import menu_room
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
    bench.model.review()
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


@pytest.mark.parametrize(("desktop", "folds"), [("ubuntu:GNOME", True), ("KDE", False)])
def test_a_menu_that_gnome_would_cut_off_is_folded_and_keeps_every_action(
    bench, log, monkeypatch, desktop, folds
):
    def texts(menu):
        return [action.text() for action in menu.actions() if not action.isSeparator()]

    whole = texts(bench.tray.menu)
    assert "More" not in whole
    monkeypatch.setenv("XDG_CURRENT_DESKTOP", desktop)
    for number in range(2, 6):
        other = bench.session(f"s{number}", QUIET)
        ask_approval(other)
        bench.reaches(other, "waiting")
    lines = texts(bench.tray.menu)
    assert ("More" in lines, lines[-1]) == (folds, "Quit")
    if folds:
        # GNOME opens each submenu in place.
        for title in ("More for this session", "Pin a session", "More"):
            assert len(lines + texts(submenu(bench, title))) <= menu_room(768), title
        extras = whole[whole.index("Open in dsh") : whole.index("Pin “s1”")]
        assert texts(submenu(bench, "More for this session")) == extras
        assert texts(submenu(bench, "More")) == whole[whole.index("Pause automation") : -1]
        submenu(bench, "More").actions()[0].trigger()
        bench.until(lambda: not bench.model.snapshot.settings.auto)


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
    for module in ("overlay", "controller"):
        monkeypatch.setattr(f"ctxtray.ui.tray.{module}.on_wayland", lambda: True)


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
    bench.model.remember(floating=True)
    assert ("Floating button" in [action.text() for action in bench.tray.menu.actions()]) == sway
    assert bool(bench.tray.floating) == sway

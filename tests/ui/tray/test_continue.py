"""Continuing from the panel, and its list of recent sessions."""

from pathlib import Path
from types import SimpleNamespace

from PySide6.QtCore import Qt

from ctxtray.commands.inbox import Inbox, receipt_for
from tests.support.running_tray import QUIET, offscreen

pytestmark = offscreen

DAY_MS = 24 * 60 * 60 * 1000


def yesterdays(bench, count):
    """Write sessions that are a day old by the time that the tray starts."""
    logs = []
    for number in range(count):
        bench.offset = -DAY_MS + number * 60_000
        logs.append(bench.session(f"task {number}", QUIET, cwd=str(bench.home.root)))
    bench.offset += 60_000
    bench.session("blank")
    bench.session("helper", QUIET, origin="subagent")
    bench.offset = 0
    return logs


def offered(bench):
    names = [f"task {number}" for number in range(7)] + ["blank", "helper"]
    recent = bench.tray.panel.recent
    return [name for name in names if bench.button(recent, f"Continue {name} in a new session")]


def test_the_panel_continues_its_session(bench):
    panel = bench.start().panel
    bench.session("calm", QUIET, cwd=str(bench.home.root))
    bench.click(panel, "Continue in a new session")
    bench.until(lambda: bench.commands() == [("continue", "calm", 1)])
    bench.until(lambda: bench.says("Waiting for `dsh web` to start"))
    assert not bench.button(panel, "Continue in a new session").isEnabled()


def test_the_recent_sessions_are_listed_only_while_none_is_active(bench):
    yesterdays(bench, 7)
    panel = bench.start().panel
    bench.until(lambda: offered(bench) == ["task 3", "task 4", "task 5", "task 6"])
    bench.session("new", QUIET)
    bench.until(lambda: not panel.recent.isVisible())
    bench.until(lambda: len(bench.model.snapshot.sessions) == 1)


def test_a_recent_session_is_continued_by_keyboard_and_its_receipt_stays(bench):
    yesterdays(bench, 3)
    panel = bench.start().panel
    bench.until(lambda: "task 0" in offered(bench))
    go_on = bench.button(panel, "Continue task 0 in a new session")
    bench.qtbot.keyClick(go_on, Qt.Key.Key_Space)
    bench.until(lambda: bench.commands() == [("continue", "task 0", 1)])

    bench.session("new", QUIET)
    inbox = Inbox(bench.home)
    (command,) = inbox.pending()
    inbox.take(command)
    inbox.answer(receipt_for(command, "done", "Continued in a new session."))
    bench.until(lambda: bench.says("Continued in a new session."))


def test_a_double_click_continues_no_second_session(bench, monkeypatch):
    monkeypatch.setattr("ctxtray.ui.tray.recent_list.time", SimpleNamespace(monotonic=lambda: 1.0))
    yesterdays(bench, 3)
    panel = bench.start().panel
    bench.until(lambda: len(offered(bench)) == 3)
    go_on = bench.button(panel, "Continue task 1 in a new session")
    go_on.click()
    go_on.click()
    assert [Path(key).name for key in bench.model.command_sent_at] == ["task~00201"]


def test_a_recent_session_is_opened_in_the_archive(bench, monkeypatch):
    opened = []
    monkeypatch.setattr(
        "ctxtray.ui.tray.controller.Tray.open_viewer", lambda _tray, view: opened.append(view)
    )
    yesterdays(bench, 2)
    bench.click(bench.start().panel, "Open task 0 in the archive")
    assert [view.status.session_id for view in opened] == ["task 0"]


def test_the_menu_continues_yesterday_s_session_though_a_blank_one_is_newer(bench):
    yesterdays(bench, 2)
    bench.start()
    bench.tray.panel.hide()
    wanted = "Continue task 1 in a new session"
    bench.until(lambda: wanted in [action.text() for action in bench.actions()])
    assert bench.actions()[0].text() == "Idle"
    bench.action(wanted).trigger()
    bench.until(lambda: bench.commands() == [("continue", "task 1", 1)])

import json
import multiprocessing
import os
from itertools import count

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QTreeWidgetItemIterator

from ctxtray.ui.viewer.seq_dialogs import GoToDialog, RawDialog
from ctxtray.ui.viewer.widgets import CAPTION_ROLE
from tests.support.logs import LogWriter
from tests.support.platforms import delete_watched
from tests.support.recorded import EXPECTED, copy_sessions


def outline(tree):
    """Each row's parent, title and icon."""
    items = [place.value() for place in QTreeWidgetItemIterator(tree)]
    title = lambda item: item and item.data(0, CAPTION_ROLE).title  # noqa: E731
    return [(title(item.parent()), title(item), item.data(0, CAPTION_ROLE).icon) for item in items]


def test_subagents_and_forks_stand_under_their_session_and_open_by_keyboard(reader, home):
    for age, (name, header) in enumerate(
        [
            ("Main", {}),
            ("Helper", {"parentSession": "main", "origin": "subagent"}),
            ("Retry", {"parentSession": "main"}),
            ("Other", {"cwd": "C:\\work\\billing"}),
        ]
    ):
        clock = count(1_700_000_000_000 - age * 1000).__next__
        LogWriter(home, name.lower(), title=name, clock=clock, **header).user(f"Said in {name}.")
    reader.open()
    reader.until(
        lambda: (
            outline(reader.window.tree)
            == [
                (None, "project", ""),
                ("project", "Main", ""),
                ("Main", "Helper", "subagent"),
                ("Main", "Retry", "fork"),
                (None, "billing", ""),
                ("billing", "Other", ""),
            ]
        )
    )
    reader.press("Ctrl+0", "Down")
    reader.sees("Said in Helper.")


def test_a_copied_home_is_ordered_by_last_event_and_scrolled_to_the_open_session(reader, home):
    for age in range(40):
        log = LogWriter(
            home, f"s{age}", cwd=f"/p{age}", clock=count(1_700_000_000_000 - age * 1000).__next__
        )
        os.utime(log.path, (1.8e9 + age,) * 2)
    tree = reader.open("s29").window.tree
    reader.until(tree.currentItem)
    reader.until(
        lambda: tree.viewport().rect().contains(tree.visualItemRect(tree.currentItem()).center())
    )
    assert tree.currentItem().text(0).startswith("s29")
    assert [title for parent, title, _icon in outline(tree) if parent is None][:30] == [
        f"p{age}" for age in range(30)
    ]


def test_every_window_of_every_recorded_log_can_be_read(reader, home):
    copy_sessions(home)
    reader.open()
    for session_id, expected in EXPECTED.items():
        reader.window.show_session(home, session_id)
        reader.until(
            lambda wanted=session_id: (
                reader.overview and reader.overview.status.session_id == wanted
            )
        )
        assert reader.window.windows.count() == len(expected["archived"]) + 1
        for number in range(1, len(expected["archived"]) + 2):
            reader.window.session.open_window(number)
            reader.settle(number)
            assert "This cannot be shown" not in [card.title for card in reader.cards()], (
                session_id,
                number,
            )


def test_the_chart_goes_to_a_step_by_click_and_by_key(reader, log):
    seqs = [log.fill_to(1000 * number, bulk=50) for number in range(1, 11)]
    log.compact()
    seqs += [log.fill_to(1000 * number, bulk=50) for number in range(1, 12)]
    chart = reader.open().page.transcript_tab.chart
    reader.click(chart, QPoint(chart.width() // 4, chart.height() // 2))
    reader.is_at(seqs[5])
    assert reader.overview.window_no == 1
    chart.setFocus()
    reader.press("End", "Left", "Return")
    reader.is_at(seqs[-2])
    assert reader.overview.window_no == 2


def test_jump_to_a_seq_and_see_it_raw(reader, log):
    seqs = [log.user(f"Question {number}") for number in range(80)]
    log.compact()
    reader.open().press("Ctrl+G")
    reader.dialog(GoToDialog)
    reader.type(str(seqs[40]))
    reader.press("Return")
    reader.is_at(seqs[40])
    reader.face(reader.window)
    reader.press("R")
    raw = reader.dialog(RawDialog)
    reader.sees('"text": "Question 40"', raw.view)
    raw.seq.setValue(2)  # no message, so the transcript has no card for it
    reader.sees('"contextWindow": 100000', raw.view)
    logged = json.loads(reader.copied(raw.copy.click))
    assert (logged["type"], logged["seq"]) == ("request/context", 2)


def test_the_end_of_a_window_leads_into_the_next(reader, log):
    log.fill_to(1000, bulk=50)
    log.compact()
    reader.open().press("Alt+Left")
    reader.settle(1)
    reader.press("Ctrl+1", "J", "J")
    assert reader.view.navigator.card.title == "Continue in window #2"
    reader.press("Return")
    reader.settle(2)


def test_a_narrow_window_shows_the_hits_and_then_the_message(reader, log):
    log.user("A needle.")
    sidebar = reader.open(width=480).window.sidebar
    assert (reader.window.width(), sidebar.isVisible()) == (480, False)
    reader.find("needle")
    assert (sidebar.isVisible(), reader.page.isVisible()) == (True, False)
    reader.go_to_hit()
    assert (sidebar.isVisible(), reader.copied()) == (False, "needle")


def test_tab_walks_the_window_in_reading_order_and_every_stop_has_a_name(reader, log):
    log.fill_to(1000, bulk=50)
    log.fill_to(2000, bulk=50)
    log.compact()
    reader.open()
    names = []
    while not names or not reader.search.field.edit.hasFocus():
        stop = QApplication.focusWidget()
        names.append(
            stop.accessibleName() or (stop.text() if isinstance(stop, QAbstractButton) else "")
        )
        QTest.keyClick(stop, Qt.Key.Key_Tab)
    assert names == [
        *(
            "Search",
            "Regular expression",
            "Where to search",
            "Go to seq",
            "Open in dsh",
            "Continue in a new session",
            "Export…",
            "Usage",
            "Sessions",
            "Windows",
        ),
        *(
            "Views",
            "Conversation only",
            "Previous window",
            "Pressure chart",
            "Transcript",
            "Sidebar",
        ),
    ]


def test_a_deleted_session_says_so(reader, log):
    reader.open()
    delete_watched(log.path.parent)
    reader.until(lambda: "is gone" in reader.page.empty_state.detail.text())
    assert not reader.window.export.isEnabled()


def test_a_killed_worker_is_replaced_and_none_outlives_the_window(reader, log):
    log.user("One.")
    earlier = set(multiprocessing.active_children())
    reader.open()
    answers = []  # a worker that is killed during a job is reported, and not replaced
    reader.window.session.worker.ask(reader.window, os.getpid, answers.append)
    reader.until(lambda: answers)
    for worker in set(multiprocessing.active_children()) - earlier:
        worker.kill()
        worker.join()
    log.user("Two.")
    reader.sees("Two.")
    reader.press("Ctrl+W")
    reader.until(lambda: not set(multiprocessing.active_children()) - earlier)

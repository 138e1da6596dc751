from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog

from ctxtray.archive.readings import read_session
from ctxtray.commands.inbox import Inbox, receipt_for
from ctxtray.commands.receipts import rollover_receipt
from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.running_tray import QUIET, RED, YELLOW, automatic_engine, offscreen, shown_text

pytestmark = offscreen


@pytest.fixture
def log(bench):
    bench.start()
    return bench.session(prompt=QUIET, title="Fix the importer")


def test_yellow_then_red_each_name_the_session_and_take_no_focus(bench, log):
    assert bench.toasts() == []
    for prompt, title, second in (
        (YELLOW, "Filling up", "Copy /compact"),
        (RED, "Almost full", "Hand off…"),
    ):
        bench.fill(log, prompt)
        (toast,) = bench.toasts()
        assert {title, "Fix the importer"} <= set(shown_text(toast).split("\n"))
        assert bench.button(toast, "Roll over")
        assert bench.button(toast, second)
        assert toast.windowFlags() & Qt.WindowType.WindowDoesNotAcceptFocus


def test_it_hides_after_60_seconds_and_growth_does_not_bring_it_back(bench, log):
    bench.fill(log, YELLOW)
    bench.pass_time(50)
    bench.fill(log, YELLOW + 1000)
    assert bench.titles() == ["Filling up"]
    bench.pass_time(9.8)
    bench.until(lambda: bench.toasts() == [])
    bench.fill(log, YELLOW + 2000)
    assert bench.toasts() == []


def test_it_hides_when_a_compaction_starts_also_one_that_fails(bench, log):
    bench.fill(log, RED)
    log.event("compaction/start", {"compactionId": "k"})
    bench.until(lambda: bench.view(log).status.compacting)
    assert bench.toasts() == []
    assert bench.tray.icon.look.mood == "rolling"
    log.event("compaction/end", {"compactionId": "k", "error": "timeout"})
    bench.fill(log, RED + 1000)
    assert bench.toasts() == []


def test_a_cut_drops_the_gauge_at_once_and_rearms(bench, log):
    bench.fill(log, RED)
    log.compact()
    bench.until(
        lambda: bench.view(log).status.window_no == 2 and not bench.view(log).status.compacting
    )
    assert (bench.toasts(), bench.tray.icon.look.mood) == ([], "quiet")
    assert bench.says("≈")
    bench.fill(log, YELLOW)
    assert bench.titles() == ["Filling up"]


def test_falling_from_red_to_yellow_raises_nothing_and_rearms_red_only(bench, log):
    bench.fill(log, RED)
    assert bench.titles() == ["Almost full"]
    bench.fill(log, YELLOW)
    assert bench.toasts() == []
    bench.fill(log, RED)
    assert bench.titles() == ["Almost full"]


def test_a_restart_keeps_the_deadline(bench, log):
    bench.fill(log, YELLOW)
    bench.pass_time(40)
    bench.start()
    assert bench.titles() == ["Filling up"]
    bench.pass_time(20)
    assert bench.toasts() == []
    bench.start()
    assert bench.view(log)
    assert bench.toasts() == []


def test_a_dismissed_toast_stays_away_after_a_restart(bench, log):
    bench.fill(log, YELLOW)
    bench.click(bench.toasts()[0], "Dismiss")
    assert bench.toasts() == []
    bench.start()
    assert bench.toasts() == []
    bench.fill(log, RED)
    assert bench.titles() == ["Almost full"]


@pytest.mark.parametrize("jump", [-3600, 8 * 3600])
def test_sleep_or_a_clock_set_back_ends_it(bench, log, jump):
    bench.fill(log, YELLOW)
    bench.pass_time(jump)
    assert bench.toasts() == []


def test_subagents_and_idle_sessions_raise_nothing(bench):
    idle = bench.session("idle", RED)
    bench.offset += 31 * 60 * 1000
    helper = bench.session("helper", RED, origin="subagent")
    bench.start()
    bench.until(lambda: bench.view(idle) and bench.view(helper))
    assert bench.toasts() == []
    bench.fill(idle, RED + 1)
    assert bench.titles() == ["Almost full"]


def test_toasts_stack_clear_of_each_other_and_of_the_panel(bench, log):
    bench.fill(log, YELLOW)
    bench.session("s2", YELLOW)
    first, second = bench.toasts()
    assert not first.geometry().intersects(second.geometry())
    panel = bench.tray.panel
    panel.move(first.geometry().bottomRight() - panel.rect().bottomRight())
    bench.until(
        lambda: (
            not any(toast.geometry().intersects(panel.frameGeometry()) for toast in (first, second))
        )
    )
    assert bench.toasts() == [first, second]


def test_one_session_can_be_muted(bench, log):
    bench.fill(log, YELLOW)
    other = bench.session("s2", YELLOW)
    first, _second = bench.toasts()
    bench.click(first, "Mute")
    bench.start()
    bench.fill(log, RED)
    bench.fill(other, RED)
    assert [toast.toast.session for toast in bench.toasts()] == ["s2"]


def test_the_settings_apply_live(bench, log):
    save_settings({"remindAt": 50, "handoffAt": 95})
    bench.fill(log, 400_000)
    bench.until(lambda: bench.titles() == ["Filling up"])
    save_settings({"enableReminder": False})
    bench.until(lambda: bench.toasts() == [])
    bench.fill(log, RED)
    assert bench.toasts() == []


def test_it_says_when_the_engine_will_roll_over_and_urges_nothing(bench, log, home):
    with automatic_engine(home):
        bench.until(lambda: bench.view(log).status.auto)
        for prompt in range(380_000, 720_000, 40_000):
            bench.fill(log, prompt)
        (window,) = bench.toasts()
        assert window.toast.title == "Almost full"
        assert "Rolls over by itself in about 1 step" in window.toast.text
        assert [choice.primary for choice in window.toast.choices] == [False]


def test_with_the_panel_closed_a_rollover_says_that_it_waits_and_then_that_it_ran(bench, log, home):
    bench.tray.panel.hide()
    bench.action("Roll over").trigger()
    bench.until(lambda: bench.view(log).pending_command)
    bench.pass_time(2)
    assert bench.titles() == ["Waiting"]
    inbox = Inbox(home)
    (command,) = inbox.pending()
    inbox.take(command)
    log.compact()
    inbox.answer(rollover_receipt(command, read_session(log.log).closings[-1]))
    bench.offset = 0
    bench.until(lambda: bench.titles() == ["Rolled over"])
    assert "Window #2 opened." in shown_text(bench.toasts()[0])


def test_copying_compact_writes_nothing_to_the_session(bench, log):
    bench.fill(log, YELLOW)
    before = log.path.read_bytes()
    bench.click(bench.toasts()[0], "Copy /compact")
    assert QApplication.clipboard().text() == "/compact"
    assert (log.path.read_bytes(), bench.commands(), bench.titles()) == (before, [], ["Copied"])


@pytest.mark.parametrize("panel", ["closed", "covered"])
def test_a_click_waits_visibly_and_a_failure_is_told_with_the_panel_out_of_sight(
    bench, log, home, panel
):
    if panel == "closed":
        bench.tray.panel.hide()
    else:
        bench.tray.open_settings()
    bench.fill(log, YELLOW)
    bench.click(bench.toasts()[0], "Roll over")
    bench.until(lambda: "Waiting for dsh" in shown_text(bench.toasts()[0]))
    assert bench.commands() == [("rollover", "s1", 1)]
    inbox = Inbox(home)
    (command,) = inbox.pending()
    inbox.take(command)
    inbox.answer(receipt_for(command, "failed", "The disk is full."))
    bench.until(lambda: any("The disk is full." in shown_text(toast) for toast in bench.toasts()))


def test_hand_off_asks_first(bench, tmp_path):
    bench.start()
    bench.session(prompt=RED, cwd=str(tmp_path))
    checkpoint = tmp_path / "CHECKPOINT.md"
    for answer in ("Cancel", "Hand off"):
        assert not checkpoint.exists()
        assert not bench.model.command_sent_at
        bench.click(bench.toasts()[0], "Hand off…")
        (question,) = [
            w for w in QApplication.topLevelWidgets() if isinstance(w, QDialog) and w.isVisible()
        ]
        bench.click(question, answer)
    bench.until(lambda: bench.says("Drafted CHECKPOINT.md"))
    assert checkpoint.is_file()


def labels(bench):
    return [choice.label for window in bench.toasts() for choice in window.toast.choices]


@pytest.mark.parametrize(("prompt", "last"), [(YELLOW, "Copy /compact"), (RED, "Hand off…")])
def test_a_warning_leads_with_writing_notes(bench, log, prompt, last):
    bench.fill(log, prompt)
    assert labels(bench) == ["Write notes, then roll over", "Roll over", last]
    (window,) = bench.toasts()
    assert [choice.primary for choice in window.toast.choices] == [True, False, False]
    bench.click(window, "Write notes, then roll over")
    bench.until(lambda: bench.commands() == [("notes-then-rollover", "s1", 1)])


def test_with_automatic_rollover_the_one_button_writes_notes_unless_they_are_fresh(
    bench, log, home
):
    with automatic_engine(home):
        bench.until(lambda: bench.view(log).status.auto)
        bench.fill(log, 640_000)
        assert labels(bench) == ["Write notes, then roll over"]
        Notebook(home, Settings(), "s1").write("plan", "Next: the tests.")
        log.assistant("Noted.", prompt=640_001)
        bench.until(lambda: labels(bench) == ["Roll over now"])


@pytest.mark.parametrize(
    ("prompt", "reason", "in_panel", "toasts"),
    [
        (RED, "pressure", True, ["Rolled over by itself"]),
        (QUIET, "new_context", True, []),
        (RED, "manual", False, []),
    ],
)
def test_an_automatic_rollover_is_told_and_in_a_toast_only_where_one_was(
    bench, log, prompt, reason, in_panel, toasts
):
    bench.fill(log, prompt + 1)
    log.compact(f"[ctxtray rollover] Context window opened.\nReason: {reason}")
    bench.until(
        lambda: bench.view(log).status.window_no == 2 and not bench.view(log).status.compacting
    )
    assert (bench.says("Rolled over by itself at"), bench.titles()) == (in_panel, toasts)
    bench.pass_time(15)
    assert bench.toasts() == []


def test_many_sessions_raise_three_toasts_and_one_for_the_rest(bench):
    logs = [bench.session(f"s{number}", RED) for number in range(8)]
    bench.start()
    bench.until(lambda: all(map(bench.view, logs)))
    assert bench.titles() == [*["Almost full"] * 3, "5 more messages"]
    bench.click(bench.toasts()[-1], "Dismiss")
    assert bench.titles() == ["Almost full"] * 3


def test_a_toast_takes_the_height_of_a_new_text_at_once(bench, log):
    bench.fill(log, YELLOW)
    (window,) = bench.toasts()
    toast = window.toast
    height = window.height()
    window.present(replace(toast, text=f"{toast.text}\nOne more line."))
    assert window.height() > height
    window.present(toast)
    assert window.height() == height

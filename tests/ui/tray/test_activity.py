import pytest
from PySide6.QtCore import Qt

from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.rules.masking import Masker
from ctxtray.rules.status import EngineView
from ctxtray.settings.file import load_settings, save_settings
from ctxtray.system.secrets import Secrets
from tests.support.running_tray import (
    QUIET,
    YELLOW,
    ask_approval,
    begin_turn,
    end_turn,
    offscreen,
    shown_text,
)

pytestmark = offscreen


@pytest.fixture
def log(bench):
    bench.start()
    return bench.session("importer", QUIET)


def listed(bench):
    return [
        shown_text(row).split("\n")[0] for row in bench.tray.panel.others.rows if row.isVisible()
    ]


def test_a_wait_shows_everywhere_and_goes_with_its_answer(bench, log):
    bench.session("fuller", QUIET + 1000)
    ask_approval(log)
    bench.until(bench.toasts)
    tray = bench.tray
    assert tray.icon.look.waiting
    assert tray.icon.toolTip().startswith("Needs approval: importer\n")
    assert (tray.panel.view.status.session_id, bench.titles()) == ("fuller", ["Needs approval"])
    bench.click(tray.panel, "Needs approval: importer")
    assert tray.panel.view.status.session_id == "importer"
    assert bench.button(tray.panel, "Reply in dsh")
    assert bench.action("Needs approval: importer").isEnabled()
    bench.pass_time(120)
    assert bench.titles() == ["Needs approval"]

    bench.qtbot.mouseClick(tray.panel.rollover.button, Qt.MouseButton.LeftButton)
    bench.until(
        lambda: bench.says("waiting for your approval in dsh. This runs once you have replied.")
    )
    log.event("approval/decided", {"id": "a1"})
    bench.reaches(log, "working")
    assert (tray.icon.look.waiting, bench.toasts()) == (False, [])


def test_a_wait_is_told_once_and_the_next_one_again(bench, log):
    ask_approval(log)
    bench.until(bench.toasts)
    bench.click(bench.toasts()[0], "Dismiss")
    bench.fill(log, QUIET + 1)
    assert bench.toasts() == []
    bench.start()
    bench.reaches(log, "waiting")
    bench.pass_time(1)
    assert (bench.tray.icon.look.waiting, bench.toasts()) == (True, [])
    ask_approval(log, "a2")
    bench.until(lambda: bench.titles() == ["Needs approval"])


@pytest.mark.parametrize(("seconds", "titles"), [(5, []), (61, ["Done"])])
def test_only_a_long_turn_is_told_when_it_is_done(bench, log, seconds, titles):
    begin_turn(log)
    bench.reaches(log, "working")
    bench.pass_time(seconds)
    end_turn(log)
    bench.reaches(log, "done")
    bench.pass_time(1)
    assert bench.titles() == titles
    bench.pass_time(60)
    assert bench.toasts() == []


def test_the_panel_and_the_toast_say_why_work_stopped_short_and_what_still_runs(bench, log):
    begin_turn(log)
    log.event("job/registered", {"jobId": "j1", "kind": "bash", "label": "npm run dev"})
    log.event("turn/end", {"turn": 1, "reason": {"kind": "max-tokens"}})
    bench.until(lambda: bench.titles() == ["Stopped short"])
    for window in (bench.tray.panel, *bench.toasts()):
        assert "The reply was cut off" in shown_text(window)
        assert "Still running: npm run dev" in shown_text(window)


def ask(log, reason):
    begin_turn(log)
    log.event("approval/asked", {"id": "a1", "toolName": "bash", "reason": reason})


def test_what_the_agent_wants_stays_text_and_is_masked_in_the_toast(bench, log):
    ask(log, "<b>Mail</b> bob@corp.io")
    bench.until(bench.toasts)
    assert bench.says("“bash: <b>Mail</b> bob@corp.io”")
    assert "“bash: <b>Mail</b> [email]”" in shown_text(bench.toasts()[0])


def test_a_private_term_in_the_project_s_name_is_masked_in_the_toast(bench, monkeypatch):
    monkeypatch.setattr(Secrets, "masker", lambda _self: Masker(["Bluebird"]))
    bench.start()
    ask_approval(bench.session("importer", QUIET, cwd="/work/Bluebird"))
    bench.until(bench.toasts)
    assert bench.toasts()[0].toast.session == "importer · [private]"


def test_a_private_term_in_a_receipt_is_masked_in_the_toast(bench, monkeypatch):
    monkeypatch.setattr(Secrets, "masker", lambda _self: Masker(["Bluebird"]))
    bench.start().panel.hide()
    log = bench.session("importer", QUIET, cwd="/gone/Bluebird")
    bench.model.send_command(bench.view(log), "continue")
    bench.until(bench.toasts)
    assert "folder, /gone/[private], is gone" in bench.toasts()[0].toast.text


def test_a_toast_quotes_nothing_while_the_private_terms_cannot_be_read(bench, log, monkeypatch):
    monkeypatch.setattr(Secrets, "masker", lambda _self: None)
    ask(log, "Deploy Bluebird")
    bench.until(bench.toasts)
    assert bench.toasts()[0].toast.text == "The agent is waiting for your approval in dsh."


def test_muting_and_notify_on_silence_the_toast_but_not_the_icon(bench, log):
    save_settings({"notifyOn": ["waiting"]})
    bench.until(lambda: bench.model.snapshot.settings.notify_on == ("waiting",))
    log.refuse("Insufficient Balance", "QUOTA", 402)
    bench.reaches(log, "failed")
    assert (bench.tray.icon.look.trouble, bench.toasts()) == (True, [])
    bench.action("Mute this session").trigger()
    ask_approval(log)
    bench.reaches(log, "waiting")
    bench.pass_time(1)
    assert (bench.tray.icon.look.waiting, bench.toasts()) == (True, [])


def test_a_wait_outlasts_the_idle_time_while_its_dsh_runs_and_stops_with_it(bench, home):
    bench.offset = -2 * 3600 * 1000
    log = bench.session("importer", QUIET)
    ask_approval(log)
    bench.offset = 0
    bench.session("later", QUIET)
    engine = PresenceFile(home)
    engine.publish(
        Presence(pid=1, engine_version="1", profile="web", sessions={"importer": EngineView()})
    )
    bench.start()
    bench.reaches(log, "waiting")
    bench.pass_time(1)
    assert (bench.tray.icon.look.waiting, bench.toasts()) == (True, [])
    engine.close()
    bench.until(lambda: not bench.tray.icon.look.waiting)


def test_subagents_fold_under_their_parent_whose_wait_theirs_is(bench, log):
    bench.session("fullest", YELLOW - 50_000)
    bench.action("Pin “fullest”").trigger()
    bench.session("fuller", QUIET + 1000)
    helper = bench.session("helper", QUIET, origin="subagent", parentSession="importer")
    assert listed(bench) == ["fuller", "importer"]
    ask_approval(helper)
    bench.until(bench.toasts)
    assert listed(bench) == ["importer", "fuller"]
    assert [toast.toast.session for toast in bench.toasts()] == ["importer · project"]
    bench.qtbot.keyClick(
        bench.button(bench.tray.panel, "Show the subagents of importer"), Qt.Key.Key_Space
    )
    assert listed(bench) == ["importer", "helper", "fuller"]


def test_a_subagent_s_wait_brings_back_a_parent_that_has_long_been_silent(bench, home):
    bench.offset = -2 * 3600 * 1000
    bench.session("parent", QUIET)
    bench.offset = 0
    bench.session("later", QUIET)
    engine = PresenceFile(home)
    engine.publish(
        Presence(pid=1, engine_version="1", profile="web", sessions={"parent": EngineView()})
    )
    bench.start()
    ask_approval(bench.session("helper", QUIET, origin="subagent", parentSession="parent"))
    bench.until(lambda: [toast.toast.session for toast in bench.toasts()] == ["parent · project"])
    engine.close()


def test_a_long_list_scrolls_and_the_panel_stops_growing(bench, log):
    heights = []
    for count in (8, 12):
        while len(bench.model.snapshot.sessions) < count:
            bench.session(f"s{len(bench.model.snapshot.sessions)}", QUIET)
        heights.append(bench.tray.panel.others.height())
    assert (len(listed(bench)), heights[0]) == (11, heights[1])
    assert heights[0] == int(5.5 * bench.tray.panel.others.rows[0].height()) > 150


def test_a_refusal_is_named_in_the_provider_s_words_and_mended_in_one_click(bench):
    bench.start()
    log = bench.session(prompt=20_000)
    words = "request (30412 tokens) exceeds the available context size (30000 tokens)"
    log.refuse(words)
    bench.until(lambda: bench.says(words))
    assert words in shown_text(bench.toasts()[0])
    bench.click(bench.tray.panel, "Set the window to 30,000 tokens")
    bench.until(lambda: load_settings().real_windows == {"acme/m1": 30_000})


def test_refused_content_is_archived_in_one_click_and_no_credit_has_no_button(bench, log):
    log.refuse("Insufficient Balance", "QUOTA", 402)
    bench.until(lambda: bench.says("Insufficient Balance") and bench.says("Top it up"))
    assert not bench.button(bench.tray.panel, "Roll over")
    assert "The account has run out of credit.\n“Insufficient Balance”\nTop it up" in shown_text(
        bench.toasts()[0]
    )
    begin_turn(log)
    log.tool("read", {"file_path": "a.txt"}, "word " * 2000)
    log.refuse("<b>Content Exists Risk</b>")
    bench.until(lambda: bench.says("<b>Content Exists Risk</b>"))
    bench.click(bench.tray.panel, "Roll over")
    bench.until(lambda: bench.commands() == [("rollover", "importer", 1)])

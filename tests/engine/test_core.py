"""Late and stale questions, tools beside steps, and bridges of other releases."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtray.clock import now_ms
from ctxtray.connection.presence import PROTOCOL, live_engines
from ctxtray.engine import protocol
from ctxtray.engine.tools import registry
from ctxtray.settings.file import save_settings
from tests.support.harness import wait_for


def test_a_step_does_not_wait_for_a_tool_of_its_own_session(session, monkeypatch):
    running, finish = threading.Event(), threading.Event()
    monkeypatch.setattr(registry, "run", lambda *_: running.set() or finish.wait(60))
    session.start_turn()
    with ThreadPoolExecutor() as pool:
        tool = pool.submit(session.call, "ctx_history", action="list")
        assert running.wait(60)
        assert session.step().handled
        assert not tool.done()
        finish.set()


def test_a_step_whose_turn_has_ended_decides_nothing_and_the_command_runs_next(rig, session):
    session.start_turn()
    late = session.question(protocol.Step, first=False, messages=[])
    session.end_turn()
    receipt = session.send()
    assert rig.engine.answer(late) == protocol.Directive()
    assert receipt() is None
    session.idle()
    assert receipt().status == "done"


def test_a_turn_that_the_log_does_not_show_is_never_cut(session):
    receipt = session.send()
    assert session.step(turn=7).cut is None
    assert "disagree about the open turn" in receipt().message


def test_what_the_bridge_has_given_up_on_is_not_done(rig, session):
    past = now_ms() - 1
    session.slash("smart-compact", expires_at=past)
    session.ask(
        protocol.ToolCall,
        name="ctx_notes",
        arguments={"action": "write", "text": "x"},
        expires_at=past,
    )
    assert rig.inbox.pending() == []
    assert session.call("ctx_notes", action="read").reply == "There are no notes yet."


def test_a_slash_command_whose_answer_was_lost_does_not_run_after_all(rig, session):
    assert session.ask(protocol.SlashCommand, name="smart-compact", input="", command_id="lost").cut
    rig.restart()
    assert session.ask(protocol.Idle, turn_ended=False, abandoned=["lost"]).cut is None
    assert rig.inbox.receipt("lost").status == "refused"


@pytest.mark.parametrize(("auto", "incidents"), [(True, ["engine-late"]), (False, [])])
def test_a_summary_that_came_because_we_were_late_is_one_incident(rig, session, auto, incidents):
    save_settings({"auto": auto})
    for _repeated in range(2):
        rig.wake(late_summaries=[protocol.LateSummary(session.id, 12)])
    assert rig.incidents() == incidents


def greet(rig, bridge):
    assert rig.engine.answer(protocol.Hello(protocol=bridge, profile="sdk")) is True


@pytest.mark.parametrize("bridge", [1, PROTOCOL - 1, PROTOCOL + 1])
def test_a_bridge_of_another_release_is_greeted_and_only_watched(rig, session, bridge):
    greet(rig, bridge)
    assert rig.wake().offer == protocol.Offer()
    session.start_turn()
    assert not session.step().handled
    presence = wait_for(lambda: [each for each in live_engines(rig.home) if each.standing_down])[0]
    assert "dsh uses its own summary for now. Restart dsh." in presence.standing_down
    assert not presence.sessions[session.id].auto


def test_a_command_waits_for_the_new_bridge(rig, session):
    greet(rig, PROTOCOL - 1)
    receipt = session.send()
    session.idle()
    assert receipt() is None
    rig.restart()
    greet(rig, PROTOCOL)
    session.idle()
    assert "Window #2 opened" in receipt().message


def test_each_answer_is_logged_without_the_session_s_text(session, caplog):
    caplog.set_level(logging.DEBUG, "ctxtray")
    session.slash("smart-compact", "ZEBRA")
    session.call("ctx_notes", action="write", text="ZEBRA")
    assert "SlashCommand in session s1" in caplog.text
    assert "ToolCall in session s1" in caplog.text
    assert "ZEBRA" not in caplog.text
    assert "ledger" not in caplog.text

"""Rollovers on request, on real dsh.

dsh checks the events of a compaction only when it resumes a session, so every test ends with that.
"""

import os

import pytest

from ctxtray.commands.client import waiting
from ctxtray.commands.inbox import Inbox
from tests.support.harness import on, wait_for
from tests.support.model import Reply, call

pytestmark = pytest.mark.dsh

OLD_WINDOW = "holds the ledger rows"


def fill(rig, session, prompt="Read the ledger"):
    rig.model.script(rig.reads(), Reply("Read it."))
    assert session.say(prompt) == "completed"


def compaction_turns(rig):
    """Return the turn in which each compaction began, or None for one between turns."""
    return [event["data"]["turn"] for event in rig.events(kind="compaction/start")]


def test_an_idle_session_rolls_over_with_no_model_call(shared, session, ctxtray):
    model = shared.model
    fill(shared, session, "Read the ledger, and call me on 13812345678")
    assert OLD_WINDOW in model.last
    before = shared.log().path.read_bytes()
    requests = len(model.steps)

    receipt = ctxtray("rollover", session.id, "--wait", 60, "--json").json

    assert (receipt["status"], receipt["windowNo"], receipt["freshNotes"]) == ("done", 2, False)
    assert receipt["archivedTokens"] > 3000
    assert "⚠️" in receipt["message"]
    assert (len(model.steps), model.summaries) == (requests, [])
    assert shared.log().path.read_bytes().startswith(before)
    assert "Nothing to archive" in ctxtray("rollover", session.id, "--wait", 60, code=1).output
    assert session.say("go on") == "completed"
    assert OLD_WINDOW not in model.last
    assert "[ctxtray rollover] Context window #2 opened." in model.last
    assert "Task: " in model.last
    assert "Last action: " in model.last
    assert "call me on [phone]" in model.last
    assert "13812345678" not in model.last


def test_a_click_during_a_tool_call_rolls_over_within_the_turn(shared, session):
    receipts = []

    def click_and_call(_request):
        receipts.append(shared.send("rollover"))
        assert [command.session_id for command in waiting(shared.home)] == [session.id]
        return call("get_context_remaining")

    shared.model.script(shared.reads(), click_and_call, Reply("Finished."))
    assert session.say("Find the rare invoice") == "completed"
    assert receipts[0]().status == "done"
    assert OLD_WINDOW not in shared.model.last
    assert "Find the rare invoice" in shared.model.last
    assert shared.model.last.count("Approval policy:") == 1
    assert compaction_turns(shared) == [1]


def test_a_click_during_the_last_step_rolls_over_after_the_turn(shared, session):
    receipts = []

    def click_and_finish(_request):
        receipts.append(shared.send("rollover"))
        return Reply("Finished.")

    shared.model.script(shared.reads(), click_and_finish)
    assert session.say("Read the ledger") == "completed"
    assert receipts[0]().status == "done"
    assert compaction_turns(shared) == [None]


@pytest.mark.parametrize("refused_event", ["compaction/summary", "user/message"])
def test_a_rollover_that_fails_half_way_leaves_the_window_whole(shared, session, refused_event):
    fill(shared, session)
    shared.trap.write_text(refused_event)
    receipt = shared.send("rollover")()
    assert receipt.status == "failed"
    assert "the append was refused" in receipt.message
    assert shared.events(kind="compaction/end")[-1]["data"]["error"]
    assert session.say("still there?") == "completed"
    assert OLD_WINDOW in shared.model.last
    assert shared.send("rollover")().status == "done"


def test_commands_for_sessions_that_are_not_loaded_wait_for_their_dsh(own, ctxtray):
    dsh = own.start("sdk")
    for name in ("waits", "loads", "cancelled"):
        fill(own, dsh.new(name))
    dsh.close()
    wait_for(lambda: not own.engines())

    queued = ctxtray("rollover", "waits", "--json").json
    assert queued["status"] == "queued"
    assert ctxtray("rollover", "waits", "--json").json["id"] == queued["id"]
    ctxtray("rollover", "cancelled")
    assert "Cancelled" in ctxtray("rollover", "cancelled", "--cancel").output
    sdk = own.start("sdk")
    assert sdk.resume("waits").say("After the restart") == "completed"
    assert OLD_WINDOW not in own.model.last
    assert Inbox(own.home).receipt(queued["id"]).status == "done"

    # With two processes on one home, the owner takes its session's command, and the web profile
    # loads the session that has no owner.
    web = own.start("web")
    wait_for(lambda: any(engine.loads_sessions for engine in own.engines()))
    fill(own, sdk.new("owned"))
    for name in ("loads", "owned"):
        assert ctxtray("rollover", name, "--wait", 60, "--json").json["status"] == "done"
        assert len(own.events(name, "compaction/start")) == 1
    owners = {name: engine.profile for engine in own.engines() for name in engine.sessions}
    assert owners["owned"] == "sdk"
    assert own.events("cancelled", "compaction/") == []
    sdk.close()
    web.close()
    assert own.resumes_plainly("waits", "loads", "owned")


@on("sdk", "0.1.5")
def test_notes_come_first_when_asked_for(shared, session, ctxtray):
    fill(shared, session)
    shared.model.script(
        call("ctx_notes", action="write", text="Next: check the rounding."), Reply("Noted.")
    )
    receipt = ctxtray("rollover", session.id, "--notes-first", "--wait", 60, "--json").json
    assert (receipt["status"], receipt["freshNotes"]) == ("done", True)
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    assert "Next: check the rounding." in shared.model.last
    assert "STALE" not in shared.model.last


@on("sdk", "0.1.5")
def test_a_handoff_is_written_where_the_agent_works_and_keeps_the_old_file(
    shared, session, flavour, ctxtray
):
    fill(shared, session)
    folder = shared.work
    if flavour == "sdk":  # 0.1.5 cannot move
        folder = shared.work / "sub"
        folder.mkdir()
        shared.model.script(call("working_directory", cd="sub"))
        assert session.say("Work in sub") == "completed"
    checkpoint = folder / "CHECKPOINT.md"
    checkpoint.write_text("Mine.")
    os.utime(checkpoint, (1e9, 1e9))
    shared.model.script(
        call("read", file_path="CHECKPOINT.md"),
        call("write", file_path="CHECKPOINT.md", content="By the agent."),
    )
    receipt = ctxtray("handoff", session.id, "--wait", 60, "--json").json
    assert (receipt["status"], receipt["path"]) == ("done", str(checkpoint))
    assert checkpoint.read_text() == "By the agent."
    assert [path.read_text() for path in folder.glob("CHECKPOINT.*.md")] == ["Mine."]

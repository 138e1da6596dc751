"""Rollovers on request, on the real runtime. dsh checks a bracket only on resume, so every test ends with one."""

import os
import threading

import pytest

from ctxtray.commands.client import waiting
from ctxtray.commands.inbox import Inbox, new_command
from tests.support.harness import wait_for
from tests.support.model import Reply, call

pytestmark = pytest.mark.dsh

OLD_WINDOW = "holds the ledger rows"


def click(rig, session_id="s1", action="rollover", window_no=1):
    """Send a command as the button does, and return a function that waits for its receipt."""
    inbox, command = Inbox(rig.home), new_command(action, session_id, window_no)
    inbox.send(command)
    return lambda: wait_for(lambda: inbox.receipt(command.id))


def fill(rig, session, prompt="Read the ledger"):
    rig.model.script(rig.reads(), Reply("Read it."))
    assert session.say(prompt) == "completed"


def test_the_main_job(rig, flavour, ctxtray, plugin, tmp_path):
    trap = tmp_path / "trap"
    dsh = rig.start(flavour, rows=[plugin("failing_append", trap=str(trap))])
    _idle(rig, dsh.new("idle"), ctxtray)
    _during_a_tool_call(rig, dsh.new("busy"))
    _during_the_last_step(rig, dsh.new("ending"))
    _failing_half_way(rig, dsh.new("failing"), trap)
    assert rig.model.summaries == []
    dsh.close()
    assert rig.resumes_plainly("idle", "busy", "ending", "failing")


def _idle(rig, session, ctxtray):
    fill(rig, session, "Read the ledger, and call me on 13812345678")
    assert OLD_WINDOW in rig.model.last
    before, requests = rig.log(session.id).path.read_bytes(), len(rig.model.steps)

    receipt = ctxtray("rollover", session.id, "--wait", 60, "--json").json

    assert (receipt["status"], receipt["windowNo"], receipt["freshNotes"]) == ("done", 2, False)
    assert receipt["archivedTokens"] > 3000
    assert "⚠️" in receipt["message"]
    assert len(rig.model.steps) == requests
    assert rig.log(session.id).path.read_bytes().startswith(before)
    assert "Nothing to archive" in ctxtray("rollover", session.id, "--wait", 60, code=1).output
    assert session.say("go on") == "completed"
    assert OLD_WINDOW not in rig.model.last
    for line in (
        "[ctxtray rollover] Context window #2 opened.",
        "Task: ",
        "call me on [phone]",
        "Last action: ",
    ):
        assert line in rig.model.last
    assert "13812345678" not in rig.model.last


def _during_a_tool_call(rig, session):
    clicks = []

    def click_and_call(_request):
        clicks.append(click(rig, session.id))
        assert [command.session_id for command in waiting(rig.home)] == [session.id]
        return call("get_context_remaining")

    rig.model.script(rig.reads(), click_and_call, Reply("Finished."))
    assert session.say("Find the rare invoice") == "completed"
    assert clicks[0]().status == "done"
    assert OLD_WINDOW not in rig.model.last
    assert "Find the rare invoice" in rig.model.last
    assert rig.model.last.count("Approval policy:") == 1
    assert [event["data"]["turn"] for event in rig.events(session.id, "compaction/start")] == [1]


def _during_the_last_step(rig, session):
    clicks = []
    rig.model.script(
        rig.reads(), lambda _request: clicks.append(click(rig, session.id)) or Reply("Finished.")
    )
    assert session.say("Read the ledger") == "completed"
    assert clicks[0]().status == "done"
    assert [event["data"]["turn"] for event in rig.events(session.id, "compaction/start")] == [None]


def _failing_half_way(rig, session, trap):
    fill(rig, session)
    for event_type in ("compaction/summary", "user/message"):
        trap.write_text(event_type)
        receipt = click(rig, session.id)()
        assert receipt.status == "failed"
        assert "the append was refused" in receipt.message
        assert rig.events(session.id, "compaction/end")[-1]["data"]["error"]
    assert session.say("still there?") == "completed"
    assert OLD_WINDOW in rig.model.last
    assert click(rig, session.id)().status == "done"


def test_a_session_that_is_not_loaded(rig, ctxtray):
    dsh = rig.start("sdk")
    for name in ("waits", "loads", "cancelled"):
        fill(rig, dsh.new(name))
    dsh.close()
    wait_for(lambda: not rig.engines())

    queued = ctxtray("rollover", "waits", "--json").json
    assert queued["status"] == "queued"
    assert ctxtray("rollover", "waits", "--json").json["id"] == queued["id"]
    ctxtray("rollover", "cancelled")
    assert "Cancelled" in ctxtray("rollover", "cancelled", "--cancel").output
    sdk = rig.start("sdk")
    assert sdk.resume("waits").say("After the restart") == "completed"
    assert OLD_WINDOW not in rig.model.last
    assert Inbox(rig.home).receipt(queued["id"]).status == "done"

    # Two processes on one home: the owner takes its session's command, and the web profile loads the other.
    web = rig.start("web")
    wait_for(lambda: any(engine.loads_sessions for engine in rig.engines()))
    fill(rig, sdk.new("owned"))
    for name in ("loads", "owned"):
        assert ctxtray("rollover", name, "--wait", 60, "--json").json["status"] == "done"
        assert len(rig.events(name, "compaction/start")) == 1
    owners = {name: engine.profile for engine in rig.engines() for name in engine.sessions}
    assert owners["owned"] == "sdk"
    assert rig.events("cancelled", "compaction/") == []
    sdk.close()
    web.close()
    assert rig.resumes_plainly("waits", "loads", "owned")


def test_slash_commands_and_dsh_s_own_compact(rig):
    dsh = rig.start("web")
    session = dsh.new()
    fill(rig, session)
    requests = len(rig.model.steps)
    assert session.command("/pressure")["text"].startswith("Keep working.")
    assert "file-1.txt" in session.command("/diagnose")["text"]
    assert session.command("/smart-compact")["text"].startswith("✅ Window #2 opened.\n")
    refused = session.command("/smart-compact")
    assert (refused["kind"], refused["text"][0]) == ("error", "❌")
    assert len(rig.model.steps) == requests

    replies = []
    rig.model.script(
        rig.reads(), lambda _: replies.append(session.command("/smart-compact")) or rig.reads()
    )
    assert session.say("Again") == "completed"
    assert replies[0]["text"].startswith("✅ Queued")
    assert rig.session().window_no == 3

    asked, release = threading.Event(), threading.Event()
    rig.model.script(
        rig.reads(), lambda _: asked.set() or (release.wait(60) and Reply("Too late."))
    )
    session.send("This turn will be aborted")
    assert asked.wait(60)
    dsh.rpc("session/cancel", request={"sessionId": session.id})
    wait_for(lambda: rig.events(kind="turn/end")[-1]["data"]["reason"]["kind"] == "aborted")
    release.set()
    assert click(rig, window_no=3)().status == "done"
    fill(rig, session)
    assert session.command("/compact")["kind"] == "success"
    assert len(rig.model.summaries) == 1
    assert session.say("And on") == "completed"
    dsh.close()
    assert rig.resumes_plainly()


@pytest.mark.parametrize("flavour", ["sdk", "0.1.5"])
def test_notes_first_and_hand_off(rig, flavour, ctxtray):
    dsh = rig.start(flavour)
    session = dsh.new()
    fill(rig, session)
    rig.model.script(
        call("ctx_notes", action="write", text="Next: check the rounding."), Reply("Noted.")
    )
    receipt = ctxtray("rollover", "--notes-first", "--wait", 60, "--json").json
    assert (receipt["status"], receipt["freshNotes"]) == ("done", True)
    wait_for(lambda: len(rig.events(kind="turn/end")) == 2)
    assert "Next: check the rounding." in rig.model.last
    assert "STALE" not in rig.model.last

    folder = rig.work
    if flavour == "sdk":  # 0.1.5 cannot move
        (folder := rig.work / "sub").mkdir()
        rig.model.script(call("working_directory", cd="sub"))
        assert session.say("Work in sub") == "completed"
    checkpoint = folder / "CHECKPOINT.md"
    checkpoint.write_text("Mine.")
    os.utime(checkpoint, (1e9, 1e9))
    rig.model.script(
        call("read", file_path="CHECKPOINT.md"),
        call("write", file_path="CHECKPOINT.md", content="By the agent."),
    )
    receipt = ctxtray("handoff", "--wait", 60, "--json").json
    assert (receipt["status"], receipt["path"]) == ("done", str(checkpoint))
    assert checkpoint.read_text() == "By the agent."
    assert [path.read_text() for path in folder.glob("CHECKPOINT.*.md")] == ["Mine."]
    dsh.close()
    assert rig.resumes_plainly()

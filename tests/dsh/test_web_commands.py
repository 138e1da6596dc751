"""dsh's own commands beside ours, in the web profile."""

import pytest

from ctxtray.commands.inbox import Inbox
from tests.support.harness import wait_for
from tests.support.model import Reply, call, last_result, text_of

pytestmark = pytest.mark.dsh


def test_goals_plans_hand_offs_and_forks(rig, ctxtray):
    dsh = rig.start("web")
    _a_goal_outlives_its_window(rig, dsh.new("goal"))
    _queued_input_does_not_hold_a_rollover_up(rig, dsh.new("plan"))
    _hand_offs(rig, dsh, dsh.new("handoff"), ctxtray)
    _a_fork_from_an_earlier_turn(rig, dsh, dsh.new("parent"))
    dsh.close()
    assert rig.resumes_plainly("plan", "handoff")


def _a_goal_outlives_its_window(rig, session):
    rig.model.script(*[rig.reads(size=40_000) for _ in range(7)], Reply(refusal="Enough."))
    session.command("/goal Migrate the ZEBRA ledger and keep its ids")
    wait_for(lambda: not rig.model.replies and rig.events("goal", "turn/end"))
    session.command("/goal clear")
    assert "Context window #2 opened" in rig.model.last
    assert all("ZEBRA ledger and keep its ids" in text_of(request) for request in rig.model.steps)


def _queued_input_does_not_hold_a_rollover_up(rig, session):
    rig.model.script(rig.reads(), rig.reads())
    session.say("Read")
    session.command("/plan")
    assert session.command("/smart-compact")["text"].startswith("✅ Window #2 opened.")
    assert session.say("Go on") == "completed"
    assert "plan mode" in rig.model.last.lower()


def _hand_offs(rig, dsh, session, ctxtray):
    def turns():
        return len(rig.events("handoff", "turn/end"))

    inbox, checkpoint = Inbox(rig.home), rig.work / "CHECKPOINT.md"
    session.say("Hello")
    rig.model.script(Reply("Slow.", delay=30))
    for _twice in range(2):
        session.command("/handoff")
    wait_for(lambda: not rig.model.replies)
    (command,) = inbox.pending()
    assert "Stop its turn" in ctxtray("rollover", session.id, "--cancel", code=1).output
    dsh.rpc("session/cancel", request={"sessionId": session.id})
    assert wait_for(lambda: inbox.receipt(command.id)).status == "refused"
    assert not checkpoint.exists()

    checkpoint.write_text("Mine.")
    rig.model.script(call("read", file_path="CHECKPOINT.md"))
    session.command("/handoff resume")
    wait_for(lambda: turns() == 3)
    assert "/handoff resume" in rig.model.last
    assert (inbox.pending(), checkpoint.read_text()) == ([], "Mine.")


def _a_fork_from_an_earlier_turn(rig, dsh, session):
    for text in ("Of turn 1.", "Of turn 2."):
        rig.model.script(call("ctx_notes", action="append", text=text))
        assert session.say("Take notes") == "completed"
    first_turn_end = rig.events(session.id, "turn/end")[0]["seq"]
    fork = dsh.resume(
        dsh.rpc("session/fork", request={"sessionId": session.id, "atSeq": first_turn_end})[
            "sessionId"
        ]
    )
    rig.model.script(call("ctx_notes", action="read"))
    fork.send("What do the notes say?")
    wait_for(lambda: not rig.model.replies and "Saved" not in last_result(rig.model.steps[-1]))
    assert last_result(rig.model.steps[-1]) == "Of turn 1."

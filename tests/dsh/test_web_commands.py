"""dsh's own commands beside ours, in the web profile."""

import pytest

from ctxtray.commands.inbox import Inbox
from tests.support.harness import on, wait_for
from tests.support.model import Reply, call, last_result, text_of

pytestmark = [pytest.mark.dsh, on("web")]


def test_a_goal_outlives_its_window(shared, session):
    model = shared.model
    model.script(*[shared.reads(size=40_000) for _ in range(7)], Reply(refusal="Enough."))
    session.command("/goal Migrate the ZEBRA ledger and keep its ids")
    wait_for(lambda: not model.replies and shared.events(kind="turn/end"))
    session.command("/goal clear")
    assert "Context window #2 opened" in model.last
    assert all("ZEBRA ledger and keep its ids" in text_of(request) for request in model.steps)


def test_queued_input_does_not_hold_a_rollover_up(shared, session):
    shared.model.script(shared.reads(), shared.reads())
    session.say("Read")
    session.command("/plan")
    assert session.command("/smart-compact")["text"].startswith("✅ Window #2 opened.")
    assert session.say("Go on") == "completed"
    assert "plan mode" in shared.model.last.lower()


def test_a_handoff_under_way_is_not_doubled_and_ends_with_its_turn(shared, session, ctxtray):
    inbox = Inbox(shared.home)
    session.say("Hello")
    shared.model.script(Reply("Slow.", delay=30))
    for _twice in range(2):
        session.command("/handoff")
    wait_for(lambda: not shared.model.replies)
    (command,) = inbox.pending()
    assert "Stop its turn" in ctxtray("rollover", session.id, "--cancel", code=1).output
    shared.dsh.rpc("session/cancel", request={"sessionId": session.id})
    assert wait_for(lambda: inbox.receipt(command.id)).status == "refused"
    assert not (shared.work / "CHECKPOINT.md").exists()


def test_handoff_resume_goes_to_the_agent_and_leaves_the_checkpoint(shared, session):
    checkpoint = shared.work / "CHECKPOINT.md"
    checkpoint.write_text("Mine.")
    session.say("Hello")
    shared.model.script(call("read", file_path="CHECKPOINT.md"))
    session.command("/handoff resume")
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    assert "/handoff resume" in shared.model.last
    assert (Inbox(shared.home).pending(), checkpoint.read_text()) == ([], "Mine.")


def test_a_fork_from_an_earlier_turn_has_the_notes_of_that_turn(shared, session):
    model = shared.model
    for text in ("Of turn 1.", "Of turn 2."):
        model.script(call("ctx_notes", action="append", text=text))
        assert session.say("Take notes") == "completed"
    request = {"sessionId": session.id, "atSeq": shared.events(kind="turn/end")[0]["seq"]}
    fork = shared.dsh.resume(shared.dsh.rpc("session/fork", request=request)["sessionId"])
    model.script(call("ctx_notes", action="read"))
    fork.send("What do the notes say?")
    wait_for(lambda: not model.replies and "Saved" not in last_result(model.steps[-1]))
    assert last_result(model.steps[-1]) == "Of turn 1."


@pytest.fixture
def filled(shared, session):
    """A session that has enough to archive."""
    shared.model.script(shared.reads("a row of the ledger\n" * 600), Reply("Read it."))
    assert session.say("Read the ledger") == "completed"
    return session


def test_pressure_and_diagnose_answer_with_no_model_call(shared, filled):
    requests = len(shared.model.steps)
    assert filled.command("/pressure")["text"].startswith("Keep working.")
    (read,) = shared.work.glob("file-*.txt")
    assert read.name in filled.command("/diagnose")["text"]
    assert len(shared.model.steps) == requests


def test_either_name_rolls_over_once_with_no_model_call(shared, filled):
    requests = len(shared.model.steps)
    assert filled.command("/rollover the ZEBRA rows")["text"].startswith("✅ Window #2 opened.\n")
    assert "the ZEBRA rows" in shared.anchors()[0]
    refused = filled.command("/smart-compact")
    assert (refused["kind"], refused["text"][0]) == ("error", "❌")
    assert len(shared.model.steps) == requests


def test_smart_compact_during_a_turn_is_queued(shared, filled):
    answers = []

    def type_the_command(_request):
        answers.append(filled.command("/smart-compact"))
        return shared.reads()

    shared.model.script(shared.reads(), type_the_command)
    assert filled.say("Again") == "completed"
    assert answers[0]["text"].startswith("✅ Queued")
    assert shared.session().window_no == 2


def test_a_rollover_follows_an_aborted_turn(shared, filled):
    shared.model.script(shared.reads(), Reply("Too late.", delay=30))
    filled.send("This turn will be aborted")
    wait_for(lambda: not shared.model.replies)
    shared.dsh.rpc("session/cancel", request={"sessionId": filled.id})
    wait_for(lambda: shared.events(kind="turn/end")[-1]["data"]["reason"]["kind"] == "aborted")
    assert shared.send("rollover")().status == "done"


def test_dsh_s_own_compact_works_after_a_rollover(shared, filled):
    assert shared.send("rollover")().status == "done"
    shared.model.script(shared.reads())
    assert filled.say("Read on") == "completed"
    assert filled.command("/compact")["kind"] == "success"
    assert len(shared.model.summaries) == 1
    assert filled.say("And on") == "completed"

"""Activity and usage, read from what real `dsh web` writes."""

import threading

import pytest

from tests.support.harness import on, wait_for
from tests.support.model import Reply, call, text_of
from tests.support.person import WAITS, Person

pytestmark = pytest.mark.dsh

ASKED = {"approval": "deploy", "question": "Which database?", "plan": "Migrate the ledger"}


@pytest.fixture
def reaches(ctxtray):
    """A function that waits until a session has an activity, and returns its status."""

    def wait(session, activity):
        def status():
            found = ctxtray("status", session.id, "--json").json
            return found if found["activity"] == activity else None

        return wait_for(status)

    return wait


@on("web")
@pytest.mark.parametrize("kind", WAITS)
def test_a_wait_ends_with_its_answer(shared, session, kind, reaches, ctxtray):
    shared.person.cause_wait(session, kind)
    waiting = reaches(session, "waiting")
    assert (waiting["waitingFor"], waiting["waitingText"]) == (kind, ASKED[kind])
    assert f"waiting:{kind}" in ctxtray("status", session.id, "--line").output
    shared.person.answer()
    done = reaches(session, "done")
    assert done["waitingFor"] is None
    assert done["activitySince"] == shared.events(kind="turn/end")[-1]["time"]
    (result,) = shared.events(kind="tool/result")
    assert not result["data"]["message"].get("isError")


@on("web")
def test_a_failure_ends_with_the_next_turn_and_uses_no_tokens(shared, session, reaches):
    assert session.say("Hello") == "completed"
    shared.person.cause_failure(session)
    assert "Insufficient Balance" in reaches(session, "failed")["lastError"]
    assert session.say("I have paid") == "completed"
    usage = reaches(session, "done")["usage"]
    first, _refused, last = (request["prompt"] for request in shared.model.steps)
    assert usage["inputTokens"] + usage["cacheReadTokens"] == first + last


@on("web")
def test_a_job_that_outlasts_its_turn_is_named(shared, session, reaches):
    shared.person.start_job(session)
    wait_for(lambda: shared.events(kind="turn/end"))
    assert shared.session().turn is None
    assert reaches(session, "done")["jobs"] == ["make all"]
    shared.person.finish_job()
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)  # dsh tells the agent
    assert reaches(session, "done")["jobs"] == []


@on("web")
def test_the_rounds_of_a_goal_are_one_piece_of_work(shared, session, reaches):
    shared.model.script(Reply("Round one."), call("deploy"), Reply(refusal="Enough."))
    session.command("/goal Migrate the ledger")
    wait_for(lambda: shared.model.steps)
    reaches(session, "waiting")
    assert shared.session().work.goal_runs
    shared.person.answer()
    failed = reaches(session, "failed")
    assert not shared.session().work.is_unfinished
    began = shared.events(kind="goal/change")[0]["time"]
    assert failed["turnMs"] == failed["activitySince"] - began


@on("web")
def test_a_reply_cut_at_max_tokens_stopped_short(shared, session, reaches):
    shared.model.script(Reply("The first half", truncated=True))
    assert session.say("Write it all") == "max-tokens"
    assert reaches(session, "done")["stoppedShort"] == "max-tokens"


@on("web")
def test_a_goal_out_of_rounds_stopped_short(shared, session, reaches):
    shared.model.script(call("create_goal", objective="Migrate the ledger", max_goal_rounds=1))
    session.say("Set a goal")
    wait_for(lambda: len(shared.events(kind="goal/change")) == 2)
    assert reaches(session, "done")["stoppedShort"] == "goal-rounds"


@on("web")
def test_a_session_that_resumes_a_hand_off_has_a_name(shared, session, reaches):
    session.command("/handoff resume")
    wait_for(lambda: shared.events(kind="turn/end"))
    done = reaches(session, "done")
    assert (done["title"], done["request"]) == (None, "/handoff resume")


@on("web")
def test_a_parent_works_until_its_subagent_has_reported(shared, session, reaches):
    may_report = threading.Event()

    def report(_request):
        may_report.wait(60)
        return Reply("March is fine.")

    shared.model.script(report, only_if=lambda request: "Delegate it" not in text_of(request))
    shared.model.script(call("subagent", description="March", prompt="Check March"))
    session.say("Delegate it")
    reaches(session, "working")
    may_report.set()
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    done = reaches(session, "done")
    assert done["turnMs"] == done["activitySince"] - shared.events(kind="turn/start")[0]["time"]


@on("web")
def test_a_click_says_that_the_agent_waits(shared, session, reaches, ctxtray):
    shared.model.script(shared.reads(), shared.reads())
    session.say("Read")
    shared.person.cause_wait(session, "question")
    reaches(session, "waiting")
    receipt = ctxtray("rollover", session.id, "--wait", 0, "--json").json
    assert receipt["status"] == "queued"
    assert "waiting for your answer" in receipt["message"]
    ctxtray("rollover", session.id, "--cancel")
    shared.person.answer()


def test_a_killed_dsh_stops_a_waiting_session_until_its_next_turn(own, reaches):
    person = Person(own)
    dsh = own.start("web", rows=[person.row])
    session = dsh.new()
    person.cause_wait(session, "question")
    reaches(session, "waiting")
    wait_for(lambda: any(own.session_id in engine.sessions for engine in own.engines()))
    running = reaches(session, "waiting")
    dsh.kill()
    stopped = reaches(session, "stopped")
    assert (stopped["waitingFor"], stopped["limitTokens"]) == (None, running["limitTokens"])

    again = own.start("web")
    wait_for(own.engines)
    reaches(session, "stopped")
    again.resume().send("Go on")
    # dsh first closes the turn that was cut off.
    wait_for(lambda: len(own.events(kind="turn/end")) == 2)
    assert (
        reaches(session, "done")["title"] == own.events(kind="session/title")[-1]["data"]["title"]
    )
    again.close()
    assert own.resumes_plainly()

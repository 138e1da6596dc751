"""Activity and usage, read from what real `dsh web` writes."""

import pytest

from tests.support.harness import wait_for
from tests.support.model import Reply, call
from tests.support.person import WAITS, Person

pytestmark = pytest.mark.dsh


@pytest.fixture
def reaches(ctxtray):
    """Wait until `status` gives this activity, and return the status."""

    def wait(activity, session="s1"):
        return wait_for(
            lambda: (
                (found := ctxtray("status", session, "--json").json)["activity"] == activity
                and found
            )
        )

    return wait


def test_each_wait_ends_with_its_answer_and_a_failure_with_the_next_turn(rig, reaches, ctxtray):
    person = Person(rig)
    dsh = rig.start("web", rows=[person.row])
    session = dsh.new()
    for kind in WAITS:
        person.cause_wait(session, kind)
        assert reaches("waiting")["waitingFor"] == kind
        assert f"waiting:{kind}" in ctxtray("status", "--line").output
        person.answer()
        done = reaches("done")
        assert (done["waitingFor"], done["activitySince"]) == (
            None,
            rig.events(kind="turn/end")[-1]["time"],
        )
    assert not any(row["data"]["message"].get("isError") for row in rig.events(kind="tool/result"))

    person.cause_failure(session)
    assert "Insufficient Balance" in reaches("failed")["lastError"]
    assert session.say("I have paid") == "completed"
    usage = reaches("done")["usage"]
    *earlier, _refused, last = (request["prompt"] for request in rig.model.steps)
    assert usage["inputTokens"] + usage["cacheReadTokens"] == sum(earlier) + last


def test_a_job_and_a_goal_keep_a_session_working(rig, reaches):
    person = Person(rig)
    session = rig.start("web", rows=[person.row]).new()
    person.start_job(session)
    wait_for(lambda: rig.events(kind="turn/end"))
    assert rig.session().turn is None
    reaches("working")
    person.finish_job()
    wait_for(lambda: len(rig.events(kind="turn/end")) == 2)  # dsh tells the agent
    reaches("done")

    rig.model.script(Reply("Round one."), call("deploy"), Reply(refusal="Enough."))
    session.command("/goal Migrate the ledger")
    reaches("waiting")
    assert rig.session().work.goal_runs
    person.answer()
    failed = reaches("failed")
    assert not rig.session().work.goes_on
    assert failed["turnMs"] == failed["activitySince"] - rig.events(kind="goal/change")[0]["time"]


def test_a_click_says_that_the_agent_waits_and_a_killed_dsh_stops_it(rig, reaches, ctxtray):
    person = Person(rig)
    dsh = rig.start("web", rows=[person.row])
    session = dsh.new()
    rig.model.script(rig.reads(), rig.reads())
    session.say("Read")
    person.cause_wait(session, "question")
    reaches("waiting")
    receipt = ctxtray("rollover", "--wait", 0, "--json").json
    assert (receipt["status"], "waiting for your answer" in receipt["message"]) == ("queued", True)
    ctxtray("rollover", "--cancel")
    dsh.kill()
    assert reaches("stopped")["waitingFor"] is None

    again = rig.start("web")
    wait_for(rig.engines)
    reaches("stopped")
    again.resume().send("Go on")
    wait_for(
        lambda: len(rig.events(kind="turn/end")) == 3
    )  # dsh first closes the turn that was cut off
    reaches("done")
    again.close()
    assert rig.resumes_plainly()

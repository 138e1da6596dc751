"""Who needs the person, from a log alone.

tests/dsh/test_activity.py holds these rows against real dsh.
"""

import json
from itertools import count

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.rules.status import status_of
from ctxtray.settings import Settings
from tests.support.logs import LogWriter, text

START = ("turn/start", {"turn": 1})
APPROVAL = ("approval/asked", {"id": "a1", "toolName": "bash"})
DECISION = ("approval/decided", {"id": "a1"})
JOB = ("job/registered", {"jobId": "j1", "kind": "bash", "label": "npm run dev"})
WORKFLOW = ("job/registered", {"jobId": "j1", "kind": "workflow", "label": "review"})
JOB_END = ("job/settled", {"jobId": "j1"})
RESTART = ("session/end-seed", {})
FORK = ("session/end-seed", {"inherited": True})
IN_CODE = {"subCallId": "c1:1", "name": "ask_user_question", "arguments": {}}


def end(kind="completed", **more):
    return "turn/end", {"turn": 1, "reason": {"kind": kind, **more}}


def call(name, call_id="c1", **arguments):
    return "tool/call", {"callId": call_id, "name": name, "arguments": json.dumps(arguments)}


def said(source):
    return "user/message", {"content": text("Here it is."), "source": {"kind": source}}


def blocked(code):
    return "goal/change", {
        "operation": "block",
        "goal": {"objective": "Ship it", "phase": "blocked", "blockedReason": {"code": code}},
    }


def result(call_id="c1"):
    return "tool/result", {"message": {"content": text("Yes."), "source": {"callId": call_id}}}


def goal(operation="create", phase="active"):
    return "goal/change", {
        "operation": operation,
        **({"goal": {"objective": "Ship it", "phase": phase}} if phase else {}),
    }


FAILURE = end("error", error={"message": "Insufficient Balance"})


@pytest.fixture
def status_after(home):
    """The status after these rows, which come a second apart from 1,000 s on."""

    def write(*rows, **options):
        writer = LogWriter(home, clock=lambda: 1)
        writer.clock = count(1_000_000, 1000).__next__
        for kind, data in rows:
            is_message = kind in ("tool/result", "user/message")
            (writer.message if is_message else writer.event)(kind, data)
        read_session(writer.log)  # the second reading comes from the cache
        return status_of(read_session(writer.log), Settings(), **options)

    return write


@pytest.mark.parametrize(
    ("rows", "activity", "waiting_for"),
    [
        ([], "done", None),
        ([START, call("bash")], "working", None),
        ([START, end()], "done", None),
        ([START, end("max-tokens")], "done", None),
        ([START, FAILURE], "failed", None),
        ([START, FAILURE, START], "working", None),
        ([START, call("bash"), APPROVAL], "waiting", "approval"),
        ([START, APPROVAL, DECISION], "working", None),
        ([START, APPROVAL, ("approval/asked", {"id": "a2"}), DECISION], "waiting", "approval"),
        (
            [START, call("ask_user_question"), call("read", "c2"), result("c2")],
            "waiting",
            "question",
        ),
        ([START, call("ask_user_question"), result()], "working", None),
        ([START, call("ask_user_question", "\ud800"), result("\ud800")], "working", None),
        ([START, call("exit_plan_mode")], "waiting", "plan"),
        ([START, call("exit_plan_mode"), end("aborted")], "done", None),
        ([START, call("run_code"), ("tool/ptc-dispatch-start", IN_CODE)], "waiting", "question"),
        (
            [START, ("tool/ptc-dispatch-start", IN_CODE), ("tool/ptc-dispatch", IN_CODE)],
            "working",
            None,
        ),
        ([START, JOB, end()], "done", None),
        ([START, WORKFLOW, end()], "working", None),
        ([START, WORKFLOW, end(), JOB_END], "done", None),
        ([START, JOB, end(), JOB_END], "done", None),
        ([START, JOB, FAILURE], "failed", None),
        ([START, JOB, end(), RESTART], "done", None),
        ([goal(), START, end()], "working", None),
        ([goal(), START, goal("complete", "complete"), end()], "done", None),
        ([goal(), START, end(), goal("clear", None)], "done", None),
        ([goal(), START, end("max-tokens")], "done", None),
        ([goal(), START, end("aborted"), goal("edit")], "done", None),
        ([goal(), START, end(), RESTART, goal("resume")], "working", None),
        ([goal(), START, JOB, APPROVAL, FORK, end("forked")], "done", None),
        ([START, FAILURE, FORK], "done", None),
    ],
)
def test_activity_follows_the_events(status_after, rows, activity, waiting_for):
    status = status_after(*rows)
    assert (status.activity, status.waiting_for, status.health) == (activity, waiting_for, "ok")


@pytest.mark.parametrize(
    ("rows", "activity"),
    [
        ([START], "stopped"),
        ([START, APPROVAL], "stopped"),
        ([START, JOB, end()], "done"),
        ([START, FAILURE], "failed"),
    ],
)
def test_nothing_goes_on_without_dsh(status_after, rows, activity):
    status = status_after(*rows, dsh_gone=True)
    assert (status.activity, status.waiting_for) == (activity, None)


@pytest.mark.parametrize(
    ("rows", "second", "turn_ms"),
    [
        ([START, call("read"), APPROVAL, call("read", "c2")], 2, None),
        ([START, APPROVAL, DECISION, call("ask_user_question")], 3, None),
        ([START, call("read"), end(), ("session/title", {"title": "Later"}), RESTART], 2, 2000),
        ([START, JOB, FAILURE, JOB_END], 2, 2000),
        ([goal(), START, end(), START, goal("complete", "complete"), end()], 5, 5000),
        ([START, JOB, end(), JOB_END], 2, 2000),
        ([START, end(), START, said("subagent-settled"), end()], 4, 4000),
        ([START, end(), START, said("user"), said("subagent-settled"), end()], 5, 3000),
        ([START, call("read"), end("aborted")], 2, None),
        ([START, call("read"), end("interrupted")], 2, None),
    ],
)
def test_an_activity_keeps_the_time_of_the_event_that_began_it(status_after, rows, second, turn_ms):
    status = status_after(*rows)
    assert (status.activity_since, status.turn_ms) == (1_000_000 + 1000 * second, turn_ms)


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([START, end()], None),
        ([START, end("max-tokens")], "max-tokens"),
        ([START, end("max-tokens"), RESTART], "max-tokens"),
        ([START, end("max-tokens"), FORK], None),
        ([START, end("max-tokens"), START, end()], None),
        ([goal(), START, blocked("model-reported")], None),
        ([goal(), START, blocked("model-reported"), end()], "goal-blocked"),
        ([goal(), START, end(), blocked("round-limit")], "goal-rounds"),
        ([goal(), START, end(), blocked("round-limit"), goal("clear", None)], None),
    ],
)
def test_work_that_stopped_short_says_why(status_after, rows, why):
    assert status_after(*rows).stopped_short == why


def test_jobs_are_named_for_as_long_as_they_run(status_after):
    assert status_after(START, JOB, end()).jobs == ("npm run dev",)


def test_jobs_end_with_their_dsh(status_after):
    assert status_after(START, JOB, end(), dsh_gone=True).jobs == ()


QUESTIONS = {"questions": [{"question": "Which one?"}, {"question": "Why \ud800?"}, 7]}


@pytest.mark.parametrize(
    ("row", "asked"),
    [
        (APPROVAL, "bash"),
        (("approval/asked", {"toolName": "bash", "reason": "Needs root"}), "bash: Needs root"),
        (call("ask_user_question", **QUESTIONS), "Which one?\nWhy \ufffd?"),
        (
            ("tool/ptc-dispatch-start", IN_CODE | {"arguments": QUESTIONS}),
            "Which one?\nWhy \ufffd?",
        ),
        (call("ask_user_question", questions="nonsense"), None),
        (call("exit_plan_mode", plan="\n# Migrate\n\n1. Copy."), "Migrate"),
        (call("bash", command="ls"), None),
    ],
)
def test_a_wait_says_what_the_agent_wants(status_after, row, asked):
    assert status_after(START, row).waiting_text == asked


def test_a_parent_works_until_its_whole_tree_has_finished(home, ctxtray):
    parent = LogWriter(home, "parent")
    child = LogWriter(home, "child", origin="subagent", parentSession="parent")
    grandchild = LogWriter(home, "grandchild", origin="subagent", parentSession="child")
    for writer in (parent, child, grandchild):
        writer.event(*START)
    parent.event(*end())
    child.event(*end())
    assert ctxtray("status", "parent", "--json").json["activity"] == "working"
    grandchild.event(*APPROVAL)
    assert ctxtray("status", "parent", "--json").json["waitingText"] == "bash"
    grandchild.event(*end())
    assert ctxtray("status", "parent", "--json").json["activity"] == "done"


def test_a_session_with_no_title_is_named_by_its_first_request(home, ctxtray):
    writer = LogWriter(home)
    writer.user("Here are the project's instructions.", kind="agent-instructions")
    assert read_session(writer.log).name == "s1"
    writer.user("  Fix the\nimporter \x1b[31m")
    writer.user("And the tests")
    assert ctxtray("status").output.startswith("Fix the importer \\x1b[31m\n")
    assert "Fix the importer" in ctxtray("sessions").output
    assert ctxtray("status", "--json").json["title"] is None
    writer.event("session/title", {"title": "Importer"})
    assert read_session(writer.log).name == "Importer"


def test_a_session_that_began_with_a_goal_is_named_by_it(status_after):
    assert status_after(goal()).name == "Ship it"


@pytest.mark.parametrize("source", ["im", "schedule"])
def test_a_session_that_the_person_did_not_begin_is_named_by_its_request(status_after, source):
    assert status_after(said("runtime-context"), said(source)).request == "Here it is."

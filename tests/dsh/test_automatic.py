"""Model switches, overflows, subagents and silent turns, on the real runtime."""

import base64
import random
import re

import pytest

from ctxtray.live.status import all_statuses
from ctxtray.settings import Settings
from tests.support.harness import MODEL, on, wait_for
from tests.support.long_task import chinese
from tests.support.model import Reply, call, last_result, text_of

pytestmark = pytest.mark.dsh

NO_CAPS = [{"id": "spill-policy", "disabled": True}]
SILENT = Reply(thinking="Let me think about this at length", truncated=True)
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg"
    "=="
)


def triggers(rig):
    """Return the reason that each of our anchors gives."""
    return [re.search("Reason: (.*)", anchor)[1] for anchor in rig.anchors()]


def assert_context_is_there_once(rig):
    assert [rig.model.last.count(part) for part in ("ROOT-RULE", "Approval policy:")] == [1, 1]


def write_agents_file(rig):
    (rig.work / "AGENTS.md").write_text("Always sign off with ROOT-RULE.")


def outgrow_the_smaller_model(rig, session):
    rig.model.script(*[Reply("ledger " * 25_000) for _ in range(2)])
    for _turn in range(3):
        assert session.say("Write more") == "completed"
    assert rig.model.steps[-1]["prompt"] > 100_000


def assert_the_first_request_fits(rig, session):
    prompt = "Keep all of this prompt. " * 300 + "THE-END"
    assert session.say(prompt) == "completed"
    assert rig.model.steps[-1]["model"] == MODEL
    assert prompt in rig.model.last
    assert_context_is_there_once(rig)
    assert session.say("And on") == "completed"
    assert_context_is_there_once(rig)
    assert (triggers(rig), rig.model.summaries, rig.model.overflows) == (["model-switch"], [], [])


@on("web")
def test_a_switch_to_a_smaller_model_takes_effect_before_its_first_request(shared):
    write_agents_file(shared)
    session = shared.dsh.new()
    session.select("large")
    outgrow_the_smaller_model(shared, session)
    session.select(MODEL)
    assert_the_first_request_fits(shared, session)


@on("sdk", "0.1.5")
def test_a_restart_with_a_smaller_model_takes_effect_before_its_first_request(own, flavour):
    write_agents_file(own)
    dsh = own.start(flavour, windows={"large": 400_000}, model="large")
    outgrow_the_smaller_model(own, dsh.new())
    dsh.close()

    # 0.1.5 resumes a session only in its web profile.
    dsh = own.start("sdk" if flavour == "sdk" else "0.1.5 web", windows={"large": 400_000})
    session = dsh.resume()
    if flavour == "0.1.5":
        session.select(MODEL)
    assert_the_first_request_fits(own, session)
    dsh.close()
    assert own.resumes_plainly()


def test_an_overflow_is_retried_in_a_new_window_and_teaches_the_real_size(shared):
    write_agents_file(shared)
    session = shared.dsh.new()
    model = shared.model
    model.windows[MODEL] = 40_000
    model.script(*[shared.reads(size=30_000) for _ in range(3)])
    assert session.say("Read three files") == "completed"
    assert (triggers(shared), len(model.overflows)) == (["context-overflow"], 1)
    assert_context_is_there_once(shared)
    assert "Read three files" in model.last

    model.script(call("context_pressure", diagnose=True))
    assert session.say("What happened?") == "completed"
    assert f'"realWindows":{{"deepseek-official/{MODEL}":40000}}' in last_result(model.steps[-1])
    assert model.last.count("ROOT-RULE") == 1
    assert model.summaries == []


def test_a_result_larger_than_the_window_is_archived_and_can_be_read(own, plugin):
    def read_what_the_anchor_points_to(request):
        seq = re.search(r"the tool result at seq (\d+)", text_of(request))[1]
        return call("ctx_history", action="read", seqs=[int(seq)], offset=599_000)

    dsh = own.start(rows=[*NO_CAPS, plugin("bulk_tool")])
    own.model.script(call("bulk", size=600_000), read_what_the_anchor_points_to)
    assert dsh.new().say("Fetch the whole dump") == "completed"
    assert "Fetch the whole dump" in own.model.last
    assert last_result(own.model.steps[-1]).endswith("BULK-END")
    assert (triggers(own), own.model.summaries, own.model.overflows) == (["pressure"], [], [])
    dsh.close()
    assert own.resumes_plainly()


@on("sdk")
def test_chinese_text_and_an_image_lead_to_one_rollover(shared, session):
    (shared.work / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    dice = random.Random(1)
    shared.model.script(
        call("read_image", file_path="pixel.png"),
        *[shared.reads(chinese(dice, 30_000)) for _ in range(8)],
    )
    assert session.say("核对所有账本") == "completed"
    shared.model.script(shared.reads())
    assert session.say("继续") == "completed"
    assert triggers(shared) == ["pressure"]  # dsh's own meter stays high after this cut
    assert shared.model.summaries == []


@on("sdk")
def test_the_model_gets_no_new_window_while_there_is_nothing_to_archive(shared, session):
    shared.model.script(call("new_context"))
    assert session.say("Audit the ledger") == "completed"
    assert "Nothing to archive" in last_result(shared.model.steps[-1])
    assert triggers(shared) == []


@on("sdk")
def test_a_window_that_the_model_asks_for_has_its_todos_notes_and_files(shared, session):
    todos = [
        {"content": "Check the rounding", "status": "pending"},
        {"content": "Old chore", "status": "completed"},
    ]
    shared.model.script(
        call("todo_write", todos=todos),
        call("ctx_notes", action="write", text="The cursor is at row 77."),
        call("write", file_path="report.md", content="So far so good."),
        shared.reads(),
        call("new_context"),
    )
    assert session.say("Audit the ledger") == "completed"
    assert (triggers(shared), shared.model.summaries) == (["new_context"], [])
    sent = shared.model.last
    assert "Check the rounding" in sent
    assert "Old chore" not in sent
    assert "Files changed, newest first: report.md" in sent
    assert "⚠️ STALE" in sent
    assert "The cursor is at row 77." in sent


def delegate(rig, session, *replies):
    """Run a subagent with these replies to its end, and return its status."""

    def is_the_subagent(request):  # the parent runs at the same time
        return "Delegate it" not in text_of(request)

    rig.model.script(*replies, Reply("Found it."), only_if=is_the_subagent)
    rig.model.script(call("subagent", description="Check", prompt="Check the March ledger"))
    assert session.say("Delegate it") == "completed"
    wait_for(lambda: "Found it." in rig.model.last and rig.session().turn is None)
    statuses = all_statuses([rig.home], Settings())
    (child,) = [status for status in statuses if status.parent_session == session.id]
    return child


def test_a_subagent_has_windows_and_a_history_of_its_own(shared, session, flavour):
    child = delegate(
        shared,
        session,
        shared.reads("NEEDLE-IN-MARCH\n" + "filler line of the ledger\n" * 500),
        call("new_context"),
        call("ctx_history", action="search", query="needle-in-march"),
    )
    *_earlier, recalled = [
        step for step in shared.model.steps if "Delegate it" not in text_of(step)
    ]
    assert "Context window #2 opened" in text_of(recalled)
    assert "Check the March ledger" in text_of(recalled)
    assert "(window #1, read)" in last_result(recalled)
    assert (child.window_no, triggers(shared), shared.model.summaries) == (2, [], [])
    if flavour != "0.1.5":  # it takes no prompt for a subagent
        shared.created.append(child.session_id)


def test_a_rollover_of_a_finished_subagent_is_refused(shared, session):
    child = delegate(shared, session, shared.reads())
    wait_for(lambda: child.session_id not in shared.engine().sessions)
    assert "subagent has finished" in shared.send("rollover", child.session_id)().message


def test_a_silent_turn_is_continued(shared, session):
    shared.model.script(SILENT)
    session.say("Think hard")
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    assert "hit the output limit" in shared.model.last


def test_a_silent_turn_of_a_goal_is_continued_by_the_goal(shared, session):
    end_of_the_goal = Reply(refusal="Enough.")
    shared.model.script(call("create_goal", objective="Finish the audit"), SILENT, end_of_the_goal)
    session.say("Think hard")
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)
    assert "hit the output limit" not in shared.model.last

"""Model switches, overflows, subagents and silent turns, on the real runtime."""

import base64
import random
import re

import pytest

from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.live.statuses import all_statuses
from ctxtray.settings import Settings
from tests.support.harness import MODEL, wait_for
from tests.support.long_task import chinese
from tests.support.model import Reply, call, last_result, text_of

pytestmark = pytest.mark.dsh

NO_CAPS = [{"id": "spill-policy", "disabled": True}]
SILENT = Reply(thinking="Let me think about this at length", truncated=True)
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


def triggers(rig, session_id="s1"):
    anchors = [
        event["data"]["summary"][0]["text"]
        for event in rig.events(session_id, "compaction/summary")
    ]
    return [
        re.search("Reason: (.*)", anchor)[1] for anchor in anchors if anchor.startswith("[ctxtray")
    ]


def assert_context_is_there_once(rig):
    assert [rig.model.last.count(part) for part in ("ROOT-RULE", "Approval policy:")] == [1, 1]


def test_a_switch_to_a_smaller_model_takes_effect_before_its_first_request(rig, flavour):
    (rig.work / "AGENTS.md").write_text("Always sign off with ROOT-RULE.")
    options = {"window": 400_000, "windows": {"small": 100_000}}
    dsh = rig.start(flavour, **options)
    session = dsh.new()
    rig.model.script(*[Reply("ledger " * 25_000) for _ in range(2)])
    for _turn in range(3):
        assert session.say("Write more") == "completed"
    assert rig.model.steps[-1]["prompt"] > 100_000

    if flavour != "web":  # the sdk profile keeps one model for as long as it runs
        dsh.close()
        dsh = rig.start("sdk" if flavour == "sdk" else "0.1.5 web", **options, model="small")
        session = dsh.resume()
    if flavour != "sdk":
        session.select("small")
    prompt = "Keep all of this prompt. " * 300 + "THE-END"
    assert session.say(prompt) == "completed"

    assert rig.model.steps[-1]["model"] == "small"
    assert prompt in rig.model.last
    assert_context_is_there_once(rig)
    assert session.say("And on") == "completed"
    assert_context_is_there_once(rig)
    assert (triggers(rig), rig.model.summaries, rig.model.overflows) == (["model-switch"], [], [])
    dsh.close()
    assert rig.resumes_plainly()


def test_an_overflow_a_subagent_and_a_silent_turn(rig, flavour):
    """These rest on hooks and services that differ between versions and profiles."""
    (rig.work / "AGENTS.md").write_text("Always sign off with ROOT-RULE.")
    dsh = rig.start(flavour)
    _a_window_smaller_than_declared(rig, dsh.new("inflated"))
    subagent = _a_subagent(rig, dsh.new("parent"))
    _a_silent_turn(rig, dsh.new("silent"), goal=False)
    _a_silent_turn(rig, dsh.new("goal"), goal=True)
    assert rig.model.summaries == []
    dsh.close()
    names = ("inflated", "parent", "silent", "goal")
    assert rig.resumes_plainly(
        *names, *([] if flavour == "0.1.5" else [subagent])
    )  # 0.1.5 takes no prompt for one


def test_unusual_content_and_a_window_that_the_model_asks_for(rig, plugin):
    dsh = rig.start(rows=[*NO_CAPS, plugin("bulk_tool")])
    _a_result_larger_than_the_window(rig, dsh.new("huge"))
    _chinese_text_and_an_image(rig, dsh.new("chinese"))
    _the_model_asks_for_a_new_window(rig, dsh.new("asks"))
    assert rig.model.summaries == []
    dsh.close()
    assert rig.resumes_plainly("huge", "chinese", "asks")


def _a_result_larger_than_the_window(rig, session):
    def read_what_the_anchor_points_to(request):
        seq = re.search(r"the tool result at seq (\d+)", text_of(request))[1]
        return call("ctx_history", action="read", seqs=[int(seq)], offset=599_000)

    rig.model.script(call("bulk", size=600_000), read_what_the_anchor_points_to)
    assert session.say("Fetch the whole dump") == "completed"
    assert "Fetch the whole dump" in rig.model.last
    assert last_result(rig.model.steps[-1]).endswith("BULK-END")
    assert (triggers(rig, session.id), rig.model.overflows) == (["pressure"], [])


def _a_window_smaller_than_declared(rig, session):
    rig.model.windows[MODEL] = 40_000
    rig.model.script(*[rig.reads(size=30_000) for _ in range(3)])
    assert session.say("Read three files") == "completed"
    assert (triggers(rig, session.id), len(rig.model.overflows)) == (["context-overflow"], 1)
    assert_context_is_there_once(rig)
    assert "Read three files" in rig.model.last
    rig.model.script(call("context_pressure", diagnose=True))
    assert session.say("What happened?") == "completed"
    assert f'"realWindows":{{"deepseek-official/{MODEL}":40000}}' in last_result(
        rig.model.steps[-1]
    )
    assert rig.model.last.count("ROOT-RULE") == 1
    rig.model.windows[MODEL] = 100_000


def _chinese_text_and_an_image(rig, session):
    (rig.work / "pixel.png").write_bytes(base64.b64decode(PIXEL))
    dice = random.Random(1)
    rig.model.script(
        call("read_image", file_path="pixel.png"),
        *[rig.reads(chinese(dice, 30_000)) for _ in range(8)],
    )
    assert session.say("核对所有账本") == "completed"
    rig.model.script(rig.reads())
    assert session.say("继续") == "completed"
    assert triggers(rig, session.id) == ["pressure"]  # dsh's own meter stays high after this cut


def _the_model_asks_for_a_new_window(rig, session):
    todos = [
        {"content": "Check the rounding", "status": "pending"},
        {"content": "Old chore", "status": "completed"},
    ]
    rig.model.script(
        call("new_context"),
        call("todo_write", todos=todos),
        call("ctx_notes", action="write", text="The cursor is at row 77."),
        call("write", file_path="report.md", content="So far so good."),
        rig.reads(),
        call("new_context"),
    )
    assert session.say("Audit the ledger") == "completed"
    assert "Nothing to archive" in last_result(rig.model.steps[-6])
    assert triggers(rig, session.id) == ["new_context"]
    for part in (
        "Check the rounding",
        "Files changed: report.md",
        "⚠️ STALE",
        "The cursor is at row 77.",
    ):
        assert part in rig.model.last
    assert "Old chore" not in rig.model.last


def _a_subagent(rig, session):
    recalled = []
    rig.model.script(
        rig.reads("NEEDLE-IN-MARCH\n" + "filler line of the ledger\n" * 500),
        call("new_context"),
        call("ctx_history", action="search", query="needle-in-march"),
        lambda request: recalled.append(request) or Reply("Found it."),
        only_if=lambda request: (
            "Delegate it" not in text_of(request)
        ),  # the parent runs at the same time
    )
    rig.model.script(call("subagent", description="Check", prompt="Check the March ledger"))
    assert session.say("Delegate it") == "completed"
    wait_for(lambda: recalled)
    assert "Context window #2 opened" in text_of(recalled[0])
    assert "Check the March ledger" in text_of(recalled[0])
    assert "(window #1, read)" in last_result(recalled[0])
    wait_for(lambda: "Found it." in rig.model.last and rig.session(session.id).turn is None)
    assert triggers(rig, session.id) == []
    (child,) = [
        status
        for status in all_statuses([rig.home], Settings())
        if status.parent_session == session.id
    ]
    assert child.window_no == 2
    inbox, command = Inbox(rig.home), new_command("rollover", child.session_id, 2)
    wait_for(lambda: child.session_id not in rig.engines()[0].sessions)
    inbox.send(command)
    assert "subagent has finished" in wait_for(lambda: inbox.receipt(command.id)).message
    return child.session_id


def _a_silent_turn(rig, session, *, goal):
    opening = [call("create_goal", objective="Finish the audit")] if goal else []
    rig.model.script(
        *opening, SILENT, Reply(refusal="Enough.")
    )  # an error ends the goal's rounds too
    session.say("Think hard")
    wait_for(lambda: len(rig.events(session.id, "turn/end")) == 2)
    assert ("hit the output limit" in rig.model.last) != goal

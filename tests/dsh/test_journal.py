"""What the journal tells the model on the real runtime."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.harness import on, wait_for
from tests.support.model import call

pytestmark = pytest.mark.dsh

SCHEDULED = "\n".join(f"{line}. Refund order 139123456{line:02}." for line in range(1, 41))
MCP_SERVER = {
    "id": "mcp-tracker",
    "name": "@deepseek-ai/dsh-mcp-client",
    "config": {
        "serverName": "tracker",
        "transport": "stdio",
        "command": sys.executable,
        "args": [str(Path(__file__).parents[1] / "support" / "mcp_server.py")],
    },
}


def test_three_windows_later_the_model_knows_a_call_a_refusal_and_a_command(own, plugin, ctxtray):
    dsh = own.start("web", rows=[{"insert": [MCP_SERVER]}, plugin("refusing_person")])
    session = dsh.new()
    own.model.script(call("mcp__tracker__comment", issue=7, body="Fixed"), call("deploy"))
    assert session.say("Tell the tracker, then deploy") == "completed"
    session.command("/handoff mention the flaky test")
    wait_for(lambda: len(own.events(kind="turn/end")) == 2)
    for window_no in (2, 3, 4):
        own.model.script(*(own.reads() for _ in range(3)))
        assert session.say("Read on") == "completed"
        assert ctxtray("rollover", "--wait", 60, "--json").json["windowNo"] == window_no
    assert session.say("Where were we?") == "completed"

    request = own.model.last
    assert '- mcp__tracker__comment {"issue":7,"body":"Fixed"} (seq ' in request
    assert '): "created 9912"' in request
    assert "): the person refused it" in request
    assert '">/handoff mention the flaky test</person>' in request
    (shown,) = own.events(kind="compaction/summary")[-1]["data"]["summary"]
    assert shown["text"].startswith("**Context Tray opened window #4.** You asked for")
    assert shown["text"] not in request
    dsh.close()
    assert own.resumes_plainly()


@on("web")
def test_a_scheduled_prompt_survives_a_cut_in_its_own_turn_unmasked(shared, session):
    schedule = call("schedule_create", title="Refunds", prompt=SCHEDULED, after_seconds=1)
    work = [*(shared.reads() for _ in range(3)), call("new_context")]
    shared.model.script(schedule)
    shared.model.script(*work, only_if=lambda request: "[SCHEDULE REMINDER]" in json.dumps(request))
    assert session.say("Schedule the refunds") == "completed"
    wait_for(lambda: len(shared.events(kind="turn/end")) == 2)

    assert shared.session().window_no == 2
    prompt = shared.model.last.partition('from="a schedule">')[2].partition("</prompt>")[0]
    assert json.dumps(SCHEDULED) in prompt

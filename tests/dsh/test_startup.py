"""What we add to a start of real dsh: `diagnose` tells its cost, and `uninstall` takes it away."""

import json
import sys
from math import ceil
from pathlib import Path

import pytest

pytestmark = pytest.mark.dsh

SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"


def mcp_row(lengths):
    config = {
        "serverName": "tracker",
        "transport": "stdio",
        "command": sys.executable,
        "args": [str(SERVER), *map(str, lengths)],
    }
    return {"insert": [{"id": "mcp", "name": "@deepseek-ai/dsh-mcp-client", "config": config}]}


def test_the_parts_and_the_first_message_add_up_to_the_first_request(own, plugin, ctxtray):
    (own.home.root / "AGENTS.md").write_text("Be brief. " * 100)
    (own.work / "AGENTS.md").write_text("先写测试。" * 800, "utf-8")
    skill = own.home.root / "skills" / "deploy" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: deploy\ndescription: Ship it.\n---\nRun make.\n")
    lengths = [100 + number for number in range(39)]
    lengths[17] = 6000
    measured = own.work.with_name("measured")
    dsh = own.start("web", rows=[mcp_row(lengths), plugin("flat_price", file=str(measured))])
    session = dsh.new()
    assert session.say("Hello") == "completed"

    parts = ctxtray("diagnose", own.session_id, "--json").json["startup"]
    first_message = 8 + ceil(len("Hello") / 4)
    first_request = json.loads(measured.read_text().splitlines()[0])
    assert sum(part["tokens"] for part in parts) + first_message == sum(first_request.values())
    kinds = {"system", "tool", "mcp", "instructions", "skills", "context", "ctxtray"}
    assert {part["kind"] for part in parts} == kinds
    assert "skill-catalog" in [part["name"] for part in parts if part["kind"] == "ctxtray"]
    project, user = (part for part in parts if part["kind"] == "instructions")
    assert (project["name"], user["name"]) == ("AGENTS.md", "$DSH_HOME/AGENTS.md")
    line = "MCP server tracker · 40 tools, largest: mcp__tracker__tool_17 (1,5"
    assert line in ctxtray("diagnose", own.session_id).output
    assert line in session.command("/diagnose")["text"]
    dsh.close()
    assert own.resumes_plainly()


def test_after_uninstall_dsh_starts_without_us(own, ctxtray, registry):
    ctxtray("uninstall", "--yes")
    assert not own.home.patch.exists()
    assert own.start().new().say("Hello") == "completed"
    assert "ctx_notes" not in json.dumps(own.model.steps[-1])
    assert own.engines() == []

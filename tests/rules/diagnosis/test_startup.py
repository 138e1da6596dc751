"""What a window costs before any work."""

import pytest

from ctxtray.engine import skills
from tests.support.logs import LogWriter
from tests.support.recorded import copy_sessions


@pytest.fixture
def startup(ctxtray):
    def parts():
        found = ctxtray("diagnose", "--json").json["startup"]
        return {(part["kind"], part["name"]): part["tokens"] for part in found}

    return parts


def offer(writer, tools):
    header = {"config": {"provider": "acme", "model": "m1"}, "tools": tools}
    writer.event("request/header", {"header": header})


@pytest.mark.parametrize("name", ["v0-rollovers", "v3-rollovers", "v4-rollovers"])
def test_the_parts_agree_with_the_breakdown_in_every_format(home, ctxtray, name):
    copy_sessions(home, name)
    diagnosis = ctxtray("diagnose", "--json").json
    parts = diagnosis["startup"]
    (system,) = (part["tokens"] for part in parts if part["kind"] == "system")
    tools = sum(part["tokens"] for part in parts if part["kind"] in ("tool", "ctxtray"))
    assert system == diagnosis["breakdown"]["systemTokens"]
    assert tools == diagnosis["breakdown"]["toolsTokens"]


def test_it_follows_the_tools_and_the_context_and_leaves_out_the_work(home, startup):
    writer = LogWriter(home)
    offer(writer, [{"name": "read"}, {"name": "mcp__mail__send"}])
    writer.user("x" * 400, kind="runtime-context")
    writer.user("x" * 40, kind="time-context")
    writer.user("Fix it.", kind="im")
    writer.assistant("Ok.", prompt=100)
    writer.user("x" * 40, kind="time-context")
    writer.user("x" * 80, kind="runtime-context")
    offer(writer, [{"name": "read"}])
    writer.compact()
    assert startup() == {
        ("context", "runtime-context"): 28,
        ("context", "time-context"): 18,
        ("system", "system"): 9,
        ("tool", "read"): 9,
    }


def test_a_catalogue_of_only_our_skills_is_ours(home, startup):
    lines = [f"- `{skill['name']}`: {skill['description']}" for skill in skills.definitions()]
    LogWriter(home).user("Skills:\n" + "\n".join(lines), kind="skill-catalog")
    assert set(startup()) == {("system", "system"), ("ctxtray", "skill-catalog")}


@pytest.mark.parametrize("tools", [[{"name": 7}], ["read"], [{"name": "\ud800\x1b[2J"}]])
def test_odd_tools_still_add_up(home, ctxtray, startup, tools):
    offer(LogWriter(home), tools)
    breakdown = ctxtray("diagnose", "--json").json["breakdown"]
    assert sum(startup().values()) == sum(breakdown.values())
    assert "\x1b" not in ctxtray("diagnose").output

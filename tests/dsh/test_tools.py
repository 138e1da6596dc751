"""The model's tools and skills, on the real runtime."""

import json
import re
import shutil

import pytest

from ctxtray.notes.notebook import Notebook
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from tests.support.harness import on, wait_for
from tests.support.logs import LogWriter
from tests.support.model import Reply, call, last_result, text_of
from tests.support.platforms import not_under_wine

pytestmark = pytest.mark.dsh

WRONG_CALLS = [
    (call("ctx_notes", action="delete"), "one of: append, list, read, search, write"),
    (call("ctx_notes", action="write", title="../up", text="x"), "no slashes"),
    (call("ctx_notes", action="write"), "needs text"),
    (call("ctx_notes", action="write", text="x", session="other"), "only be read"),
    (call("ctx_notes", action="read", title="nothing"), "no note"),
    (call("ctx_history", action="read", seqs=[10**6]), "out of range"),
    (call("ctx_history", action="read", seqs=[0]), "The nearest is"),
    (call("ctx_history", action="read", seqs="all"), "seqs"),
    (call("ctx_history", action="search"), "needs a query"),
    (call("ctx_history", action="list", offset=10**6), "past the end"),
]


def results(rig, session, *replies):
    rig.model.script(*replies)
    assert session.say("Use the tools") == "completed"
    return [last_result(request) for request in rig.model.steps[-len(replies) :]]


def test_the_six_tools_and_three_skills(shared):
    save_settings({"maxToolOutputTokens": 500})
    session = shared.dsh.new()

    notes = set(shared.home.shared.rglob("*.md"))
    answers = results(shared, session, *(reply for reply, _cause in WRONG_CALLS))
    for answer, (_reply, cause) in zip(answers, WRONG_CALLS, strict=True):
        assert cause in answer
        assert len(answer) < 300
    assert set(shared.home.shared.rglob("*.md")) == notes

    other = LogWriter(shared.home, "other", cwd=str(shared.work))
    Notebook(shared.home, Settings(), "other").write("", "Theirs.")
    *_writes, read, found, listed, theirs = results(
        shared,
        session,
        call("ctx_notes", action="write", text="Row 7 is wrong."),
        call("ctx_notes", action="append", content="第八行也错了"),
        call("ctx_notes", action="read"),
        call("ctx_notes", action="search", keyword="八"),
        call("ctx_notes", action="list"),
        call("ctx_notes", action="read", session="other"),
    )
    assert (read, found, theirs) == (
        "Row 7 is wrong.\n第八行也错了",
        "notes:2: 第八行也错了",
        "Theirs.",
    )
    assert "Other sessions with notes:\nother (" in listed
    shutil.rmtree(other.path.parent)

    remaining, pressure, history, windows, *skills = results(
        shared,
        session,
        call("get_context_remaining"),
        call("context_pressure"),
        call("context_history"),
        call("ctx_history", action="list"),
        *(call("skill", name=f"context-{name}") for name in ("handoff", "decision", "diagnose")),
    )
    total, left = map(
        int, re.match(r"Total (\d+) tokens, window 100000, remaining (\d+)", remaining).groups()
    )
    assert total + left == 83_192
    pressure = json.loads(pressure)
    assert pressure["pct"] == round(pressure["pressureTokens"] / 1000, 1)
    assert (pressure["routeKey"], pressure["windowSource"]) == (
        "deepseek-official/scripted",
        "declared",
    )
    assert json.loads(history)["compactionCount"] == 0
    assert re.match(
        r"window #1: seqs \d+-\d+, \d+ messages, \d+ tokens, live\n  request, seq", windows
    )
    assert [
        "CHECKPOINT.md" in skills[0],
        "prescription" in skills[1],
        "realWindows" in skills[2],
    ] == [True] * 3

    _every_character_can_be_reached(shared, session)


def _every_character_can_be_reached(rig, session):
    original = "".join(f'行{number} 😀 "quoted" \\ \n' for number in range(250)).strip()
    session.say(original)
    seq = next(
        e["seq"]
        for e in rig.events(kind="user/message")
        if e["data"]["content"][0]["text"] == original
    )
    pages, offset = [], 0
    while offset is not None:
        (page,) = results(
            rig, session, call("ctx_history", action="read", seqs=[seq], offset=offset)
        )
        footer = re.search(r"\n\[\d+ more characters: repeat the call with offset (\d+)\]\Z", page)
        pages.append(page[: footer.start()] if footer else page)
        offset = footer and int(footer[1])
    assert len(pages) > 2
    assert "".join(pages) == f"[seq {seq}, person]\n{original}"


@on("sdk")
def test_a_fork_starts_with_a_copy_of_its_parent_s_notes(shared, session):
    results(shared, session, call("ctx_notes", action="write", text="The parent's notes."))
    seen = []
    shared.model.script(
        call("ctx_notes", action="append", text="The fork's."),
        call("ctx_notes", action="read"),
        lambda request: seen.append(last_result(request)) or Reply("Forked."),
        only_if=lambda request: (
            "Split off" not in text_of(request) and "IN-THE-FORK" in text_of(request)
        ),
    )
    shared.model.script(call("subagent_fork", description="Fork", prompt="IN-THE-FORK"))
    session.say("Split off")
    assert wait_for(lambda: seen) == ["The parent's notes.\nThe fork's."]
    wait_for(lambda: "Forked." in shared.model.last)  # so the parent has heard of it
    assert Notebook(shared.home, Settings(), session.id).notes()[0].text() == "The parent's notes."


@not_under_wine("dsh's job runner for run_code crashes, also on code that calls no tool")
@on("web")
def test_the_tools_are_reached_through_run_code(shared):
    session = shared.dsh.new(preset="ptc")
    # dsh's sandbox cannot start in every container.
    session.command("/permission danger-full-access")
    bulk = "return 'row '.repeat(4000)"
    program = "await tools.new_context({}); return (await tools.context_pressure({})).window"
    calls = [call("run_code", code=code, description="Run") for code in (bulk, program)]
    answers = results(shared, session, *calls)
    assert "100000" in answers[1]
    assert "Reason: new_context" in shared.model.last

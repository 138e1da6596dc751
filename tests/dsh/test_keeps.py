"""Keeps in the requests of real dsh."""

import json
from contextlib import suppress

import psutil
import pytest

from ctxtray.paths import config_file
from tests.support.harness import MODEL, new_session_id, on, wait_for
from tests.support.model import Reply, call, text_of

RULE = "Never push {{x}} or {{ y"


def keep(ctxtray, session, *words):
    return ctxtray("keep", *words, "--session", session.id)


def request_after(rig, session, prompt="Go on"):
    """Run a turn, and return the text of its first request."""
    done = len(rig.model.steps)
    assert session.say(prompt) == "completed"
    return text_of(rig.model.steps[done])


def request_of_a_subagent(rig, session):
    def is_the_subagent(request):
        return "Delegate it" not in text_of(request)

    done = len(rig.model.steps)
    rig.model.script(Reply("Found it."), only_if=is_the_subagent)
    rig.model.script(call("subagent", description="Check", prompt="Check the March ledger"))
    assert session.say("Delegate it") == "completed"
    wait_for(lambda: "Found it." in rig.model.last and rig.session(session.id).turn is None)
    return text_of(next(filter(is_the_subagent, rig.model.steps[done:])))


def blocks_of(request):
    """The request as the provider caches it, without the marks of where it may."""
    blocks = [request.get("system"), request["tools"]]
    for message in request["messages"]:
        content = message["content"]
        if isinstance(content, list):
            blocks += [{**block, "cache_control": None} for block in content]
        else:
            blocks.append(message)
    return blocks


def read_a_lot(rig, session):
    rig.model.script(*[rig.reads(size=30_000) for _ in range(3)])
    assert session.say("Read three files") == "completed"


def test_a_keep_is_in_the_next_request_and_leaves_the_prefix_alone(shared, session, ctxtray):
    request_after(shared, session)
    before = blocks_of(shared.model.steps[-1])
    keep(ctxtray, session, "add", RULE)
    assert RULE in request_after(shared, session)
    assert blocks_of(shared.model.steps[-1])[: len(before)] == before
    assert request_after(shared, session).count(RULE) == 1

    keep(ctxtray, session, "remove", 1)
    assert f"no longer hold:\n- {RULE}" in request_after(shared, session)
    assert request_after(shared, session).count("no longer hold") == 1


def test_a_keep_outlives_a_rollover_and_is_no_part_of_the_anchor(shared, session, ctxtray):
    request_after(shared, session)
    keep(ctxtray, session, "add", RULE)
    read_a_lot(shared, session)
    assert shared.send("rollover")().status == "done"
    assert request_after(shared, session).count(RULE) == 1
    assert RULE not in shared.anchors()[0]


def test_a_keep_is_in_the_retry_after_an_overflow(shared, session, ctxtray):
    request_after(shared, session)
    keep(ctxtray, session, "add", RULE)
    shared.model.windows[MODEL] = 40_000
    read_a_lot(shared, session)
    assert len(shared.anchors()) == 1
    assert {text_of(step).count(RULE) for step in shared.model.steps[1:]} == {1}


@pytest.mark.parametrize("real_window", [100_000, 25_000], ids=["in time", "after an overflow"])
@on("sdk", "0.1.5")
def test_a_keep_outlives_dsh_s_own_summary(shared, session, ctxtray, real_window):
    config_file().write_text("auto = false")
    shared.model.windows[MODEL] = real_window
    request_after(shared, session)
    keep(ctxtray, session, "add", RULE)
    for _turn in range(12):
        assert request_after(shared, session, "word " * 5000).count(RULE) == 1
        if shared.model.summaries:
            break
    assert shared.model.summaries
    assert bool(shared.model.overflows) == (real_window < 100_000)


def test_a_subagent_gets_the_keeps(shared, session, ctxtray):
    request_after(shared, session)
    keep(ctxtray, session, "add", RULE)
    assert request_of_a_subagent(shared, session).count(RULE) == 1


def test_a_project_s_keep_reaches_a_new_session_there(shared, session, ctxtray):
    request_after(shared, session)
    keep(ctxtray, session, "add", "--project", RULE)
    request = request_after(shared, shared.dsh.new(new_session_id()))
    keep(ctxtray, session, "remove", 1)  # the next test works in this folder too
    assert RULE in request


def assert_it_outlives_compact(rig, session):
    assert session.command(f"/keep {RULE}")["kind"] == "success"
    read_a_lot(rig, session)
    assert session.command("/compact")["kind"] == "success"
    assert rig.model.summaries
    assert request_after(rig, session).count(RULE) == 1


@on("web")
def test_a_keep_outlives_compact(shared, session):
    assert_it_outlives_compact(shared, session)


def test_a_keep_outlives_compact_in_the_older_dsh(own):
    dsh = own.start("0.1.5")
    request_after(own, dsh.new())
    dsh.close()
    rows = [{"id": name, "disabled": False} for name in ("compaction-basic", "command-compact")]
    dsh = own.start("0.1.5 web", rows=rows)  # only web has /compact
    assert_it_outlives_compact(own, dsh.resume())
    dsh.close()
    assert own.resumes_plainly()


@on("web")
def test_a_project_s_keep_reaches_no_session_in_another_folder(shared, session, monkeypatch):
    assert session.command(f"/keep --project {RULE}")["kind"] == "success"
    with monkeypatch.context() as patch:
        patch.setattr(shared, "work", shared.work.parent)
        elsewhere = shared.dsh.new(new_session_id())
    assert RULE not in request_after(shared, elsewhere)
    assert RULE in request_after(shared, session)
    assert session.command("/keep remove 1")["kind"] == "success"


@on("web")
def test_a_keep_reaches_the_minimal_preset(shared, ctxtray):
    session = shared.dsh.new(preset="minimal")
    assert session.command(f"/keep {RULE}")["kind"] == "success"
    assert RULE in request_after(shared, session)


@on("sdk", "0.1.5")
def test_files_that_cannot_be_read_fail_no_turn(shared, session, ctxtray):
    request_after(shared, session)
    keep(ctxtray, session, "add", RULE)
    folder = shared.home.shared / "notes" / "keeps" / session.id
    (folder / "wide.txt").write_text("用中文", "utf-16")
    (folder / "loop.txt").mkdir()
    (folder / "huge.txt").write_text("word " * 100_000)
    request = request_after(shared, session)
    assert RULE in request
    assert "wide.txt must be saved as UTF-8" in request
    assert "1 of the person's keeps did not fit" in request


@on("web", "sdk")
def test_keeps_hold_and_change_with_the_engine_dead(own, flavour, ctxtray):
    dsh = own.start(flavour)
    session = dsh.new()
    request_after(own, session)
    keep(ctxtray, session, "add", RULE)
    read_a_lot(own, session)

    launch = own.home.shared / "engine.json"
    launch.write_text(json.dumps({**json.loads(launch.read_text()), "command": ["missing"]}))
    for engine in own.engines():
        with suppress(psutil.NoSuchProcess):
            psutil.Process(engine.pid).kill()
    wait_for(lambda: not own.engines())
    if flavour == "web":
        assert session.command("/compact")["kind"] == "success"
    assert request_after(own, session).count(RULE) == 1

    keep(ctxtray, session, "add", "--project", "Use tabs")
    assert "Use tabs" in request_after(own, session)
    of_subagent = request_of_a_subagent(own, session)
    assert RULE in of_subagent
    assert "Use tabs" in of_subagent
    of_new_session = request_after(own, dsh.new(new_session_id()))
    assert RULE not in of_new_session
    assert "Use tabs" in of_new_session

    if flavour == "web":  # a fork has no copy of its own yet, which must not read as a withdrawal
        fork_id = dsh.rpc("session/fork", request={"sessionId": session.id})["sessionId"]
        assert "no longer hold" not in request_after(own, dsh.resume(fork_id))
    keep(ctxtray, session, "remove", 1)
    assert request_after(own, session).count(f"no longer hold:\n- {RULE}") == 1
    keep(ctxtray, session, "remove", 1)
    assert request_after(own, session).count(f"no longer hold:\n- {RULE}\n- Use tabs") == 1
    assert own.engines() == []
    dsh.close()
    assert own.resumes_plainly()

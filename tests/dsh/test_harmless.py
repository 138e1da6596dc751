"""Whatever is wrong with us, real dsh starts, finishes its turn, and keeps its own compaction."""

import json
import shutil
import threading

import psutil
import pytest

from ctxtray.connection.engine_state import read_state
from ctxtray.settings.file import save_settings
from tests.support.harness import Rig, wait_for
from tests.support.model import Reply, call, last_result

pytestmark = pytest.mark.dsh

# With these, dsh 0.2.1 summarises at 30,464 tokens and 0.1.5 at 80,000.
PAST_DSH_S_LINE = {"web": 2, "0.1.5": 7}


def grow(rig, session, reads):
    rig.model.script(*[rig.reads(size=36_000) for _ in range(reads)])
    assert session.say("Read on") == "completed"


def tool_names(request):
    return {tool.get("name") or tool["function"]["name"] for tool in request["tools"]}


@pytest.mark.parametrize("flavour", ["sdk", "0.1.5"])
def test_with_the_interpreter_deleted(rig, flavour, ctxtray):
    launch = rig.home.shared / "engine.json"
    settings = json.loads(launch.read_text())
    settings["command"][0] = str(rig.work / "gone" / "python")
    launch.write_text(json.dumps(settings))

    session = rig.start(flavour).new()
    assert session.say("Hello") == "completed"
    report = ctxtray("doctor", code=1).output
    assert f"{settings['command'][0]}, is missing" in report
    assert "ctxtray connect" in report
    assert "engine is down" in ctxtray("rollover", code=1).output

    ctxtray("connect")
    wait_for(rig.engines)
    ctxtray("doctor")


@pytest.mark.parametrize("flavour", ["sdk", "0.1.5"])
def test_with_all_our_files_deleted(rig, flavour, ctxtray):
    shutil.rmtree(rig.home.shared)
    assert rig.start(flavour).new().say("Hello") == "completed"
    assert "files are missing" in ctxtray("doctor", code=1).output


@pytest.mark.parametrize("flavour", ["web", "0.1.5"])
def test_killing_the_engine_costs_no_turn(rig, flavour):
    dsh = rig.start(flavour, window=110_000)
    session = dsh.new()
    grow(rig, session, 3)
    assert rig.model.summaries == []

    # The engine stays away until its command is back.
    launch = rig.home.shared / "engine.json"
    hidden = launch.rename(launch.with_name("hidden"))
    (first,) = rig.engines()
    rig.model.script(lambda _: psutil.Process(first.pid).kill() or call("get_context_remaining"))
    rig.model.script(lambda request: results.append(last_result(request)) or rig.reads())
    results = []
    grow(rig, session, PAST_DSH_S_LINE[flavour])
    assert "not answering" in results[0]
    assert rig.events(kind="compaction/")
    assert rig.model.overflows == []

    hidden.rename(launch)
    wait_for(lambda: [engine for engine in rig.engines() if session.id in engine.sessions])
    compactions = len(rig.events(kind="compaction/"))
    rig.model.script(call("get_context_remaining"))
    assert session.say("Are you back?") == "completed"
    assert "remaining" in last_result(rig.model.steps[-1])
    assert len(rig.events(kind="compaction/")) == compactions
    assert wait_for(lambda: read_state(rig.home).incidents)[0].kind == "engine-down"
    dsh.close()
    assert rig.resumes_plainly()


def test_a_running_web_follows_connect_settings_and_disconnect(home, ctxtray):
    with Rig(home) as rig:
        dsh = rig.start("web")
        session = dsh.new()
        ctxtray("connect")
        wait_for(lambda: [engine for engine in rig.engines() if session.id in engine.sessions])
        grow(rig, session, 3)
        assert rig.model.summaries == []
        assert {"ctx_notes", "context_pressure"} <= tool_names(rig.model.steps[-1])

        save_settings({"auto": False, "enablePressureTool": False})
        wait_for(lambda: not rig.engines()[0].auto)
        rig.model.script(call("new_context"))
        assert session.say("Paused") == "completed"
        assert "switched off" in last_result(rig.model.steps[-1])
        assert "context_pressure" not in tool_names(rig.model.steps[-1])
        assert rig.events(kind="compaction/")

        save_settings({"auto": True})
        wait_for(lambda: rig.engines()[0].auto)
        compactions = len(rig.events(kind="compaction/"))
        grow(rig, session, 3)
        assert len(rig.events(kind="compaction/")) == compactions

        ctxtray("disconnect")
        wait_for(lambda: not rig.engines())
        assert session.say("Alone") == "completed"
        assert "ctx_notes" not in tool_names(rig.model.steps[-1])
        assert len(rig.events(kind="compaction/")) > compactions
        dsh.close()
        assert rig.resumes_plainly()


def test_beside_a_plugin_with_our_tool_names_we_only_watch(rig, plugin, ctxtray):
    session = rig.start(
        "0.1.5", rows=[plugin("rival")]
    ).new()  # the version that a duplicate name stops
    assert session.say("Hello") == "completed"
    assert "ctx_notes" in wait_for(lambda: rig.engines()[0].standing_down)
    rig.model.script(rig.reads(), call("ctx_notes"))
    assert session.say("Again") == "completed"
    assert last_result(rig.model.steps[-1]) == "rival"
    assert "ctx_history" not in tool_names(rig.model.steps[-1])
    assert "only watches" in ctxtray("rollover", code=1).output


def test_a_changed_shape_is_refused_before_anything_is_written(rig, plugin, ctxtray):
    dsh = rig.start(rows=[plugin("changed_meter")])
    session = dsh.new()
    grow(rig, session, 1)
    assert "nothing was written" in ctxtray("rollover", "--wait", 60, code=1).output
    assert rig.events(kind="compaction/") == []
    rig.model.script(Reply("Fine."))
    grow(rig, session, 0)
    grow(rig, session, 7)
    assert rig.events(kind="compaction/")  # dsh's own
    assert rig.model.overflows == []
    dsh.close()
    assert rig.resumes_plainly()


def test_a_profile_that_keeps_the_bridge_loaded_obeys_disconnect(rig, ctxtray):
    session = rig.start().new()
    grow(rig, session, 1)
    ctxtray("disconnect")
    wait_for(lambda: rig.engines()[0].standing_down)
    assert "Not connected" in ctxtray("doctor").output
    grow(rig, session, 3)
    assert "ctx_notes" not in tool_names(rig.model.steps[-1])
    assert rig.events(kind="compaction/")  # dsh's own

    ctxtray("connect")
    wait_for(lambda: any(engine.auto for engine in rig.engines()))


def test_a_note_is_saved_while_the_engine_is_late(rig, ctxtray):
    session = rig.start().new()
    grow(rig, session, 1)
    engine = psutil.Process(rig.engines()[0].pid)
    thaw = threading.Timer(0.5, engine.resume)
    rig.model.script(
        lambda _: engine.suspend() or rig.reads(size=500),
        lambda _: thaw.start() or call("ctx_notes", action="write", text="Row 77."),
    )
    assert session.say("Go on") == "completed"
    assert "Row 77." in ctxtray("notes").output


def test_a_stray_package_json_above_the_bridge_fails_no_turn(rig):
    rig.home.root.with_name("package.json").write_text('{"name": "scratch"}')
    assert rig.start("0.1.5").new().say("Hello") == "completed"
    assert rig.engines()

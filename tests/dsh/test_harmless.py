"""Whatever is wrong with us, real dsh starts, finishes its turn, and keeps its own compaction."""

import json
import shutil
import threading

import psutil
import pytest

from ctxtray.settings.file import save_settings
from tests.support.harness import Rig, on, wait_for
from tests.support.model import Reply, call, last_result

pytestmark = pytest.mark.dsh

# With these, dsh 0.2.1 summarises at 30,464 tokens and 0.1.5 at 80,000.
PAST_DSH_S_LINE = {"web": 2, "0.1.5": 7}


def grow(rig, session, reads):
    rig.model.script(*[rig.reads(size=36_000) for _ in range(reads)])
    assert session.say("Read on") == "completed"


def tool_names(request):
    return {tool.get("name") or tool["function"]["name"] for tool in request["tools"]}


@on("sdk", "0.1.5")
def test_with_the_interpreter_deleted(own, flavour, ctxtray):
    launch = own.home.shared / "engine.json"
    settings = json.loads(launch.read_text())
    settings["command"][0] = str(own.work / "gone" / "python")
    launch.write_text(json.dumps(settings))

    session = own.start(flavour).new()
    assert session.say("Hello") == "completed"
    report = ctxtray("doctor", code=1).output
    assert f"{settings['command'][0]}, is missing" in report
    assert "ctxtray connect" in report
    assert "engine is down" in ctxtray("rollover", code=1).output

    ctxtray("connect")
    wait_for(own.engines)
    ctxtray("doctor")


@on("sdk", "0.1.5")
def test_with_all_our_files_deleted(own, flavour, ctxtray):
    shutil.rmtree(own.home.shared)
    assert own.start(flavour).new().say("Hello") == "completed"
    assert "files are missing" in ctxtray("doctor", code=1).output


@on("web", "0.1.5")
def test_killing_the_engine_costs_no_turn(own, flavour):
    dsh = own.start(flavour, window=110_000)
    session = dsh.new()
    grow(own, session, 3)
    assert own.model.summaries == []

    # The engine stays away until its command is back.
    launch = own.home.shared / "engine.json"
    hidden = launch.rename(launch.with_name("hidden"))
    first = own.engine()
    results = []

    def kill_the_engine(_request):
        psutil.Process(first.pid).kill()
        return call("get_context_remaining")

    def keep_the_result(request):
        results.append(last_result(request))
        return own.reads()

    own.model.script(kill_the_engine, keep_the_result)
    grow(own, session, PAST_DSH_S_LINE[flavour])
    assert "not answering" in results[0]
    assert own.events(kind="compaction/")
    assert own.model.overflows == []

    hidden.rename(launch)
    wait_for(lambda: [engine for engine in own.engines() if session.id in engine.sessions])
    compactions = len(own.events(kind="compaction/"))
    own.model.script(call("get_context_remaining"))
    assert session.say("Are you back?") == "completed"
    assert "remaining" in last_result(own.model.steps[-1])
    assert len(own.events(kind="compaction/")) == compactions
    assert wait_for(lambda: own.engine_state().incidents)[0].kind == "engine-down"
    dsh.close()
    assert own.resumes_plainly()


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
        wait_for(lambda: not rig.engine().auto)
        rig.model.script(call("new_context"))
        assert session.say("Paused") == "completed"
        assert "switched off" in last_result(rig.model.steps[-1])
        assert "context_pressure" not in tool_names(rig.model.steps[-1])
        assert rig.events(kind="compaction/")

        save_settings({"auto": True})
        wait_for(lambda: rig.engine().auto)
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


def test_beside_a_plugin_with_our_tool_names_we_only_watch(own, plugin, ctxtray):
    dsh = own.start("0.1.5", rows=[plugin("rival")])  # the version that a duplicate name stops
    session = dsh.new()
    assert session.say("Hello") == "completed"
    assert "ctx_notes" in wait_for(lambda: own.engine().standing_down)
    own.model.script(own.reads(), call("ctx_notes"))
    assert session.say("Again") == "completed"
    assert last_result(own.model.steps[-1]) == "rival"
    assert "ctx_history" not in tool_names(own.model.steps[-1])
    assert "only watches" in ctxtray("rollover", code=1).output


def test_a_changed_shape_is_refused_before_anything_is_written(own, plugin, ctxtray):
    dsh = own.start(rows=[plugin("changed_meter")])
    session = dsh.new()
    grow(own, session, 1)
    assert "nothing was written" in ctxtray("rollover", "--wait", 60, code=1).output
    assert own.events(kind="compaction/") == []
    own.model.script(Reply("Fine."))
    grow(own, session, 0)
    grow(own, session, 7)
    assert own.events(kind="compaction/")  # dsh's own
    assert own.model.overflows == []
    dsh.close()
    assert own.resumes_plainly()


def test_a_profile_that_keeps_the_bridge_loaded_obeys_disconnect(own, ctxtray):
    dsh = own.start()
    session = dsh.new()
    grow(own, session, 1)
    ctxtray("disconnect")
    wait_for(lambda: own.engine().standing_down)
    assert "Not connected" in ctxtray("doctor").output
    grow(own, session, 3)
    assert "ctx_notes" not in tool_names(own.model.steps[-1])
    assert own.events(kind="compaction/")  # dsh's own

    ctxtray("connect")
    wait_for(lambda: any(engine.auto for engine in own.engines()))
    dsh.close()
    assert own.resumes_plainly()


@on("sdk")
def test_a_note_is_saved_while_the_engine_is_late(shared, session, ctxtray):
    grow(shared, session, 1)
    engine = psutil.Process(shared.engine().pid)

    def pause_the_engine(_request):
        engine.suspend()
        return shared.reads(size=500)

    def write_a_note(_request):
        threading.Timer(0.5, engine.resume).start()
        return call("ctx_notes", action="write", text="Row 77.")

    shared.model.script(pause_the_engine, write_a_note)
    assert session.say("Go on") == "completed"
    assert "Row 77." in ctxtray("notes", session.id).output


def test_a_stray_package_json_above_the_bridge_fails_no_turn(own):
    own.home.root.with_name("package.json").write_text('{"name": "scratch"}')
    assert own.start("0.1.5").new().say("Hello") == "completed"
    assert own.engines()

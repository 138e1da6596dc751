"""What someone stored with the last release, and the programs that they wrote for it, survive an upgrade in place."""

import json
from pathlib import Path

import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.connection.install import installed_bridge
from ctxtray.paths import resource
from tests.support.harness import Rig, wait_for
from tests.support.model import call, last_result
from tests.support.release import ROOT, Installation, unpack_release

pytestmark = pytest.mark.dsh

HERE = Path(__file__).parent
REPORTS = (
    *(
        "status",
        "sessions",
        "windows",
        "read s1 5",
        "search needle-",
        "export",
        "notes",
        "diagnose",
        "doctor",
    ),
    *("config show", "tokenizer status", "autostart"),
)


def _fields(value, path=""):
    """The path of every field, such as `.notes[].title`."""
    if isinstance(value, dict):
        return {
            found
            for key, inner in value.items()
            for found in (f"{path}.{key}", *_fields(inner, f"{path}.{key}"))
        }
    return (
        {found for inner in value for found in _fields(inner, f"{path}[]")}
        if isinstance(value, list)
        else set()
    )


def _tools(request):
    tools = request["tools"]
    return {
        (tool["name"], name)
        for tool in tools
        for name in (None, *tool["input_schema"].get("properties", ()))
    }


def test_an_upgrade_in_place_keeps_both_promises(home, tmp_path):
    installed = Installation(tmp_path / "venv")

    def observe():
        reports = {line: installed.ctxtray(line) for line in REPORTS}
        interface = set(installed.python(HERE / "list_interface.py").splitlines())
        return reports, interface, installed.python(HERE / "released_script.py", home.root, "s1")

    with Rig(home) as rig:
        installed.install(unpack_release(tmp_path / "release"))
        installed.ctxtray("config set remindAt 70")
        installed.ctxtray("connect")
        dsh = rig.start()
        session = dsh.new()
        rig.model.script(
            rig.reads(), call("ctx_notes", action="write", title="计划", text="Mind needle-2.")
        )
        assert session.say("Find needle-1.") == "completed"
        old_receipt = installed.ctxtray("rollover --wait 60")
        assert old_receipt["status"] == "done"
        rig.model.script(rig.reads(size=40_000))
        assert session.say("Read on.") == "completed"
        old_tools = _tools(rig.model.steps[-1])
        dsh.close()
        wait_for(lambda: not rig.engines())
        queued = installed.ctxtray("rollover --wait 0")
        assert queued["status"] == "queued"
        old_reports, old_interface, old_printout = observe()
        old_bridge = installed_bridge(home)

        installed.install(ROOT)
        reports, interface, printout = observe()
        assert printout == old_printout
        assert old_interface - interface == set()
        assert _fields(old_reports) - _fields(reports) == set()
        for stored in ("notes", "read s1 5"):
            assert reports[stored] == old_reports[stored]
        assert installed.python("-m", "ctxtray", "config", "get", "remindAt").strip() == "70"

        dsh = rig.start()
        session = dsh.resume()
        receipt = wait_for(lambda: Inbox(home).receipt(queued["id"]))
        assert (receipt.status, receipt.window_no) == ("done", 3)
        assert (
            old_receipt.keys()
            <= json.loads((home.outbox / f"{queued['id']}.json").read_bytes()).keys()
        )
        wait_for(lambda: installed_bridge(home) != old_bridge)
        assert installed_bridge(home).read_bytes() == resource("bridge/bridge.mjs").read_bytes()
        dsh.close()

        dsh = rig.start()
        rig.model.script(call("ctx_notes", action="read", title="计划"))
        assert dsh.resume().say("What was the plan?") == "completed"
        assert "Mind needle-2." in last_result(rig.model.steps[-1])
        assert old_tools - _tools(rig.model.steps[-1]) == set()
        dsh.close()
        assert len(rig.events(kind="compaction/end")) == 2
        assert rig.resumes_plainly()

"""What someone stored with a release, and the programs written for it, survive an upgrade."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from ctxtray.commands.inbox import Inbox
from ctxtray.connection.install import bridge_source, installed_bridge
from ctxtray.rules.diagnosis.findings import Finding
from tests.support.harness import Rig, wait_for
from tests.support.model import call, last_result
from tests.support.release import FIRST_RELEASE, LAST_RELEASE, RELEASES, Installation
from tests.support.scratch import use_scratch

pytestmark = pytest.mark.dsh

HERE = Path(__file__).parent
KEEP = "Never touch vendor/ 目录."
FIRST_REPORTS = (
    "status",
    "sessions",
    "windows",
    "read s1 5",
    "search needle-",
    "export",
    "notes",
    "diagnose",
    "doctor",
    "config show",
    "tokenizer status",
    "autostart",
)
REPORTS = {FIRST_RELEASE: FIRST_REPORTS, LAST_RELEASE: (*FIRST_REPORTS, "keep list", "usage")}


def fields(value, path=""):
    """Return the path of every field, such as `.notes[].title`."""
    found = set()
    if isinstance(value, dict):
        for key, inner in value.items():
            found.add(f"{path}.{key}")
            found |= fields(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            found |= fields(inner, f"{path}[]")
    return found


def tools(request):
    """Return the tools that a request offers, and each of their parameters."""
    found = set()
    for tool in request["tools"]:
        found.add(tool["name"])
        found.update(
            f"{tool['name']}.{name}" for name in tool["input_schema"].get("properties", ())
        )
    return found


def observe(installed, release, home):
    """Return all that a person's scripts can see of an installation."""
    return SimpleNamespace(
        reports={line: installed.ctxtray(line) for line in REPORTS[release]},
        interface=set(installed.python(HERE / "list_interface.py").splitlines()),
        printout=installed.python(HERE / "released_script.py", home.root, "s1"),
    )


def work_with_the_release(rig, installed, release):
    """Store settings, a note, a keep and a second window. Return the rollover's receipt."""
    installed.ctxtray("config set remindAt 70")
    installed.ctxtray("connect")
    dsh = rig.start()
    session = dsh.new()
    rig.model.script(
        rig.reads(), call("ctx_notes", action="write", title="计划", text="Mind needle-2.")
    )
    assert session.say("Find needle-1.") == "completed"
    if release == LAST_RELEASE:
        installed.ctxtray(f"keep add {KEEP}")
    receipt = installed.ctxtray("rollover --wait 60")
    assert receipt["status"] == "done"
    rig.model.script(rig.reads(size=40_000))
    assert session.say("Read on.") == "completed"
    dsh.close()
    return receipt


@pytest.fixture(scope="module", params=RELEASES)
def upgrade(request, tmp_path_factory):
    """A home that a release worked in and left a command waiting in, just after the upgrade."""
    release = request.param
    folder = tmp_path_factory.mktemp("upgrade")
    with pytest.MonkeyPatch.context() as monkeypatch:
        home = use_scratch(folder, monkeypatch)
        installed = Installation(folder / "venv", release)
        with Rig(home) as rig:
            old_receipt = work_with_the_release(rig, installed, release)
        queued = installed.ctxtray("rollover --wait 0")
        assert queued["status"] == "queued"
        before = observe(installed, release, home)
        installed.upgrade()
        return SimpleNamespace(
            release=release,
            folder=folder,
            old_receipt=old_receipt,
            old_tools=tools(rig.model.steps[-1]),
            queued=queued["id"],
            before=before,
            after=observe(installed, release, home),
            remind_at=installed.python("-m", "ctxtray", "config", "get", "remindAt"),
        )


def test_a_released_script_prints_the_same(upgrade):
    assert upgrade.after.printout == upgrade.before.printout


def test_every_command_flag_setting_and_entry_point_is_still_there(upgrade):
    assert upgrade.before.interface - upgrade.after.interface == set()


def test_every_field_of_the_json_is_still_there(upgrade):
    # This session is too calm to have a finding, so those fields are taken from their type.
    of_a_finding = {f".diagnose.findings[].{name}" for name in Finding.__struct_encode_fields__}
    assert fields(upgrade.before.reports) - fields(upgrade.after.reports) - of_a_finding == set()


def test_notes_keeps_messages_and_settings_read_the_same(upgrade):
    for line in ("notes", "read s1 5"):
        assert upgrade.after.reports.get(line) == upgrade.before.reports.get(line)
    for index, keep in enumerate(upgrade.before.reports.get("keep list", [])):
        assert keep.items() <= upgrade.after.reports["keep list"][index].items()
    assert upgrade.remind_at.strip() == "70"


def test_the_waiting_command_runs_and_the_session_goes_on(upgrade, monkeypatch, plain_dsh):
    home = use_scratch(upgrade.folder, monkeypatch)
    with Rig(home, plain_dsh) as rig:
        # dsh starts with the release's bridge, and its web profile then reloads ours.
        dsh = rig.start("web")
        receipt = wait_for(lambda: Inbox(home).receipt(upgrade.queued))
        assert (receipt.status, receipt.window_no) == ("done", 3)
        stored = json.loads((home.outbox / f"{upgrade.queued}.json").read_bytes())
        assert upgrade.old_receipt.keys() <= stored.keys()
        assert installed_bridge(home).read_bytes() == bridge_source()
        dsh.close()

        dsh = rig.start()
        session = dsh.resume()
        rig.model.script(call("ctx_notes", action="read", title="计划"))
        assert session.say("What was the plan?") == "completed"
        assert "Mind needle-2." in last_result(rig.model.steps[-1])
        if upgrade.release == LAST_RELEASE:
            assert KEEP in rig.model.last
        assert upgrade.old_tools - tools(rig.model.steps[-1]) == set()
        dsh.close()
        assert len(rig.events(kind="compaction/end")) == 2
        assert rig.resumes_plainly()

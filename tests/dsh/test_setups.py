"""Setups that people really have, on real dsh."""

import json
import shutil

import pytest

from ctxtray.archive.readings import read_session
from ctxtray.connection.dsh_facts import NEWEST_TESTED, read_facts
from ctxtray.connection.homes import find_homes
from ctxtray.connection.install import connect, installed_bridge
from ctxtray.paths import DshHome
from tests.support.harness import Rig, new_session_id, on, wait_for
from tests.support.model import call
from tests.support.platforms import WINE

pytestmark = pytest.mark.dsh

AWKWARD_PATCH = (
    "- # why - and why not\n  id: session-telemetry-otel\n\t# off\n  disabled: true\t# why\n"
)


def _rolls_over(rig, session, ctxtray):
    rig.model.script(rig.reads(size=40_000), call("ctx_notes", action="write", text="Kept."))
    assert session.say("Read the ledger.") == "completed"
    assert ctxtray("notes", "--json").json["notes"][0]["text"] == "Kept."
    return ctxtray("rollover", "--fresh", "--wait", 60, "--json").json["status"] == "done"


@on("sdk", "0.1.5")
def test_an_awkward_patch_file_a_linked_folder_and_a_moved_session_root(
    flavour, home, tmp_path, ctxtray, plain_dsh
):
    (tmp_path / "synced" / "tray").mkdir(parents=True)
    if not WINE:  # it makes no symbolic links
        home.shared.symlink_to(tmp_path / "synced" / "tray")
    home.patch.write_text(AWKWARD_PATCH)
    ctxtray("connect")
    bridge = installed_bridge(home)
    moved = tmp_path / "disk" / "logs"
    row = {"id": "session-persistence-jsonl", "config": {"root": str(moved)}}

    with Rig(DshHome(home.root, moved), plain_dsh) as rig:
        rig.session_id = new_session_id()
        # The root is an option on dsh's command line, so only the running dsh can tell us of it.
        dsh = rig.start(flavour, rows=[row])
        assert _rolls_over(rig, dsh.new(), ctxtray)
        dsh.close()
        assert find_homes() == [DshHome(home.root, moved)]
        assert ctxtray("status", "--json").json["windowNo"] == 2
        assert installed_bridge(home) == bridge
        assert flavour == "0.1.5" or read_facts(home).dsh_version == NEWEST_TESTED

        ctxtray("disconnect")
        assert home.patch.read_text() == AWKWARD_PATCH
        assert rig.resumes_plainly()


def test_dsh_on_a_copied_home_is_served_there_and_leaves_the_original_alone(
    home, tmp_path, monkeypatch, ctxtray, plain_dsh
):
    connect(home)
    copy = DshHome(shutil.copytree(home.root, tmp_path / "copy"))
    monkeypatch.setenv("DSH_HOME", str(copy.root))
    before = set(home.root.rglob("*"))
    with Rig(copy, plain_dsh) as rig:
        dsh = rig.start()
        assert _rolls_over(rig, dsh.new("copied"), ctxtray)
        dsh.close()
        assert installed_bridge(copy).parent == copy.shared
        assert set(home.root.rglob("*")) == before

        assert rig.resumes_plainly("copied")


def test_the_home_of_dsh_desktop_is_watched_and_connected_on_request(
    tmp_path, monkeypatch, ctxtray, plain_dsh
):
    monkeypatch.delenv("DSH_HOME")
    monkeypatch.setattr("platformdirs.user_config_path", lambda **_options: tmp_path / "App Data")
    home = DshHome(tmp_path / "App Data" / "dsh-desktop" / "harness")
    home.root.mkdir(parents=True)
    assert "Not connected" in ctxtray("doctor").output
    assert not home.patch.exists()
    ctxtray("connect")

    with Rig(home, plain_dsh) as rig:
        dsh = rig.start()
        assert _rolls_over(rig, dsh.new("desktop"), ctxtray)
        dsh.close()
        assert rig.resumes_plainly("desktop")


def test_what_a_session_used_outlasts_it_with_no_tray_and_no_command(own, ctxtray):
    dsh = own.start()
    assert dsh.new("spent").say("Go.") == "completed"
    dsh.close()
    used = sum(spend.input for spend in read_session(own.log("spent")).spending)
    assert own.resumes_plainly("spent")
    shutil.rmtree(own.log("spent").folder)
    assert [row["inputTokens"] for row in ctxtray("usage", "--json").json] == [used]


def test_with_another_store_doctor_says_so_and_notes_work(home, plugin, ctxtray):
    connect(home)
    with Rig(home) as rig:
        session = rig.start(rows=[plugin("other_store")]).new()
        wait_for(lambda: any(engine.standing_down for engine in rig.engines()))
        rig.model.script(
            call("ctx_notes", action="write", text="Kept."), call("ctx_notes", action="read")
        )
        assert session.say("Take a note.") == "completed"
        assert "Kept." in json.dumps(rig.events(kind="tool/result")[-1]["data"]["message"])
        report = ctxtray("doctor").output
        assert "! dsh keeps its sessions in session-persistence-sqlite" in report
        assert "Connected" not in report

"""After `uninstall` nothing of ours starts or loads, and what the person made is still there."""

import sys

import pytest

from ctxtray.connection.install import installed_bridge
from ctxtray.live.tray_state import marked_as_running
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from ctxtray.system.menu_entry import entry_path
from tests.support.logs import LogWriter

pytestmark = pytest.mark.usefixtures("registry")

PATCH = b"\xef\xbb\xbf# Mine.\r\n- id: web-fetch-http\r\n  disabled: true\r\n"


@pytest.fixture
def installed(home, ctxtray):
    home.patch.write_bytes(PATCH)
    LogWriter(home).user("Hello")
    Notebook(home, Settings(), "s1").write("plan", "A note.")
    ctxtray("keep", "add", "A keep.")
    ctxtray("connect")
    ctxtray("autostart", "on")
    if sys.platform == "linux":
        ctxtray("menu-entry", "add")


def test_all_that_starts_or_loads_us_goes(home, installed, ctxtray, tmp_path):
    report = ctxtray("uninstall", "--yes", "--json").json
    assert home.patch.read_bytes() == PATCH
    assert list(home.shared.rglob("*js")) == []
    assert not ctxtray("autostart", "--json").json["enabled"]
    assert [path for path in (tmp_path / "user").rglob("ctxtray*") if path.is_file()] == []
    assert len(report["removed"]) == (3 if sys.platform == "linux" else 2)
    assert ctxtray("uninstall", "--yes", "--json").json["removed"] == []


def test_the_notes_and_keeps_stay_and_are_named(home, installed, ctxtray):
    output = ctxtray("uninstall", input="y\n").output
    assert f"{home.shared / 'notes'}  Notes and keeps" in output
    assert "A note." in ctxtray("notes").output
    assert "A keep." in ctxtray("keep", "list").output


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_nothing_goes_without_a_yes(home, installed, ctxtray, answer):
    ctxtray("uninstall", input=answer, code=1)
    assert installed_bridge(home)
    assert ctxtray("autostart", "--json").json["enabled"]


def test_a_home_that_cannot_be_disconnected_stops_no_other_step(home, installed, ctxtray, tmp_path):
    broken = DshHome(tmp_path / "broken")
    broken.root.mkdir()
    broken.patch.write_bytes(b"\xff")
    save_settings({"homes": [str(broken.root), str(tmp_path / "gone"), str(home.root)]})
    output = ctxtray("uninstall", "--yes", code=1).output
    assert f"{broken.patch} is not UTF-8" in output
    assert "no longer loads" not in output
    assert home.patch.read_bytes() == PATCH
    assert not entry_path().exists()
    assert not (tmp_path / "gone").exists()


def test_a_tray_that_still_runs_is_named(home, ctxtray):
    with marked_as_running():
        assert "tray is still running" in ctxtray("uninstall", "--yes").output

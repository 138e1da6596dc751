"""The entry in a Linux desktop's menu."""

import sys
from configparser import ConfigParser
from pathlib import Path

import pytest
from PySide6.QtGui import QImageReader

from ctxtray.cli.tray import start_tray
from ctxtray.paths import resource
from ctxtray.system.menu_entry import ensure_entry, entry_path
from ctxtray.ui.common.icon import APP_LOOK, draw_look
from tests.support.platforms import linux_only

pytestmark = linux_only("desktop entries")


def fields():
    entry = ConfigParser(interpolation=None)
    entry.read(entry_path(), "utf-8")
    return entry["Desktop Entry"]


def files_in_profile():
    return [path for path in Path.home().rglob("*") if path.is_file()]


def test_it_starts_this_installation_and_is_removed_whole(ctxtray, home):
    entry = Path.home() / ".local/share/applications/ctxtray.desktop"
    assert ctxtray("menu-entry", "add", "--json").json == {
        "installed": True,
        "location": str(entry),
    }
    assert fields()["Exec"].endswith("-m ctxtray")
    assert f"DSH_HOME={home.root}" in fields()["Exec"]
    assert fields()["TryExec"] == sys.executable
    assert Path(fields()["Icon"]).is_file()
    for _again in range(2):
        assert "is not in" in ctxtray("menu-entry", "remove").stdout
    assert not files_in_profile()


@pytest.mark.parametrize("demo", [False, True])
def test_the_tray_adds_it_and_the_demo_does_not(monkeypatch, demo):
    monkeypatch.setattr("ctxtray.ui.tray.app.run", lambda demo: None)
    start_tray(demo=demo)
    assert len(files_in_profile()) == (0 if demo else 2)


def test_an_edit_stays_until_the_installation_moves(monkeypatch):
    ensure_entry()
    with entry_path().open("a") as entry:
        entry.write("NoDisplay=true\n")
    ensure_entry()
    assert fields()["NoDisplay"] == "true"
    monkeypatch.setattr(sys, "executable", "/opt/moved/python")
    ensure_entry()
    assert "/opt/moved/python" in fields()["Exec"]


@pytest.mark.parametrize(
    ("name", "cause"), [("DSH_HOME", "control characters"), ("XDG_DATA_HOME", "a file")]
)
def test_an_obstacle_is_named_by_the_command_and_does_not_stop_the_tray(
    ctxtray, monkeypatch, tmp_path, name, cause
):
    obstacle = tmp_path / ("two\nlines" if name == "DSH_HOME" else "a file")
    obstacle.touch()
    monkeypatch.setenv(name, str(obstacle))
    ensure_entry()
    assert cause in ctxtray("menu-entry", "add", code=1).stderr
    assert not files_in_profile()


def test_its_icon_is_the_one_that_our_windows_have(qapp):
    stored = QImageReader(str(resource("ctxtray.svg"))).read()
    drawn = draw_look(APP_LOOK, stored.width()).toImage()
    points = [(x, y) for x in range(stored.width()) for y in range(stored.height())]
    unlike = [
        point
        for point in points
        if abs(stored.pixelColor(*point).red() - drawn.pixelColor(*point).red()) > 60
    ]
    assert len(unlike) < len(points) / 100

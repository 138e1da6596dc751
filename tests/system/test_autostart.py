"""The entry for Linux is really launched. For macOS and Windows only what is written is checked."""

import plistlib
import subprocess
from pathlib import Path

import pytest

from ctxtray.errors import CtxtrayError
from ctxtray.system.autostart import DesktopEntry, LaunchAgent, RunKey
from tests.support.harness import wait_for
from tests.support.platforms import linux_only
from tests.support.programs import needs

on_linux = linux_only("XDG autostart entries")

RUN = r"Software\Microsoft\Windows\CurrentVersion\Run"
APPROVED = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"


@on_linux
def test_on_and_off_from_the_command_line(ctxtray, home):
    entry = Path.home() / ".config/autostart/ctxtray.desktop"
    assert ctxtray("autostart", "on", "--json").json == {
        "enabled": True,
        "stale": False,
        "location": str(entry),
    }
    assert f"DSH_HOME={home.root}" in entry.read_text()
    for _again in range(2):
        assert "does not start" in ctxtray("autostart", "off").stdout
    assert not entry.exists()


@on_linux
def test_another_installation_and_the_desktops_own_switch_are_noticed(ctxtray):
    other = DesktopEntry(["/opt/old/ctxtray"], {})
    other.turn_on()
    assert "Another installation" in ctxtray("autostart").stdout
    with Path(other.location).open("a") as entry:
        entry.write("Hidden=true\n")
    assert not ctxtray("autostart", "--json").json["enabled"]
    assert "starts at login, through" in ctxtray("autostart", "on").stdout


@on_linux
@needs("gio")
@pytest.mark.parametrize(
    "folder", ["plain", "my apps 导入", "100% $HOME `id` \"q\" 'r' \\ ;&", "a=b"]
)
def test_glib_launches_the_entry_with_every_word_intact(tmp_path, folder):
    program = tmp_path / folder / "ctxtray"
    output = tmp_path / "heard"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$DSH_HOME" "$@" > {output}.tmp && mv {output}.tmp {output}\n'
    )
    program.chmod(0o700)
    entry = DesktopEntry([str(program), "-m", folder], {"DSH_HOME": str(program.parent)})
    entry.turn_on()
    assert entry.is_current()
    subprocess.run(["gio", "launch", entry.location], check=True)
    wait_for(output.exists)
    assert output.read_text().splitlines() == [str(program.parent), "-m", folder]


def test_a_path_cannot_add_a_line_to_the_entry():
    entry = DesktopEntry(["/opt/a\nHidden=true"], {})
    with pytest.raises(CtxtrayError, match="control characters"):
        entry.turn_on()
    assert not Path(entry.location).exists()


def test_the_launch_agent():
    command = ["/Applications/R&D <new>/ctxtray"]
    agent = LaunchAgent(command, {"DSH_HOME": "/Users/me/导入"})
    agent.turn_on()
    path = Path.home() / "Library/LaunchAgents/ctxtray.tray.plist"
    stored = plistlib.loads(path.read_bytes())
    assert (stored["Label"], stored["ProgramArguments"], stored["RunAtLoad"]) == (
        path.stem,
        command,
        True,
    )
    assert stored["EnvironmentVariables"] == {"DSH_HOME": "/Users/me/导入"}
    assert agent.is_current()
    assert not LaunchAgent(["/opt/ctxtray"], {}).is_current()
    path.write_text("<plist><dict>")
    assert not agent.is_current()
    agent.turn_off()
    assert not agent.is_on()


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (
            [r"C:\My Apps\python.exe", "-P", "-m", "ctxtray"],
            r'"C:\My Apps\pythonw.exe" -P -m ctxtray',
        ),
        ([r"C:\My Apps\ctxtray.exe"], r'"C:\My Apps\ctxtrayw.exe"'),
    ],
)
def test_the_run_key_starts_a_program_with_no_console(registry, command, line):
    item = RunKey(command)
    item.turn_on()
    assert registry == {(RUN, "Context Tray"): line}
    assert (item.is_on(), item.is_current()) == (True, True)
    item.turn_off()
    assert registry == {}


def test_task_managers_switch_is_noticed_and_undone(registry):
    item = RunKey([r"C:\ctxtray.exe"])
    item.turn_on()
    registry[APPROVED, "Context Tray"] = b"\x03" + bytes(11)
    assert not item.is_on()
    item.turn_on()
    assert item.is_on()


def test_a_line_that_windows_would_ignore_is_refused(registry):
    with pytest.raises(CtxtrayError, match="260 characters"):
        RunKey([rf"C:\{'a' * 260}\ctxtray.exe"]).turn_on()
    assert registry == {}

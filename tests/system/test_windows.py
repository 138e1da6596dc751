import shutil
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "win32":
    pytest.skip("Windows only", allow_module_level=True)

import winreg

from ctxtray.system.autostart import RunKey
from ctxtray.system.windows import end_programs_in, set_on_path


@pytest.fixture
def environment(monkeypatch):
    """A scratch key in place of the user's variables."""
    root = winreg.HKEY_CURRENT_USER
    name = r"Software\ctxtray-test"
    with winreg.CreateKey(root, name) as scratch, winreg.CreateKey(scratch, "Environment") as key:
        monkeypatch.setattr(winreg, "HKEY_CURRENT_USER", scratch)
        yield key
        winreg.DeleteKey(scratch, "Environment")
    winreg.DeleteKey(root, name)


def test_the_path_gains_the_folder_once_and_is_then_as_it_was(environment):
    before = r"%USERPROFILE%\bin;" + r"C:\long;" * 500
    folder = Path(r"C:\用户 一\app")
    winreg.SetValueEx(environment, "Path", 0, winreg.REG_EXPAND_SZ, before)
    for _twice in range(2):
        set_on_path(folder, wanted=True)
    assert winreg.QueryValueEx(environment, "Path") == (f"{before};{folder}", winreg.REG_EXPAND_SZ)
    set_on_path(folder, wanted=False)
    assert winreg.QueryValueEx(environment, "Path") == (before, winreg.REG_EXPAND_SZ)


def test_the_login_item_in_the_real_registry(environment, monkeypatch):
    monkeypatch.setattr("ctxtray.system.autostart.import_module", {"winreg": winreg}.get)
    monkeypatch.setattr(RunKey, "_RUN", "Environment")  # the scratch key
    item = RunKey([r"C:\用户 一\ctxtray.exe"])
    item.turn_on()
    assert winreg.QueryValueEx(environment, "Context Tray") == (
        r'"C:\用户 一\ctxtrayw.exe"',
        winreg.REG_SZ,
    )
    assert (item.is_on(), item.is_current()) == (True, True)
    item.turn_off()
    assert not item.is_on()


def test_only_the_programs_in_the_folder_are_ended(tmp_path):
    def start(python):
        return subprocess.Popen(
            [python, "-u", "-c", "print(); input()"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), tmp_path)
    with start(shutil.copy(sys.executable, tmp_path)) as ours, start(sys.executable) as other:
        assert all(process.stdout.readline() for process in (ours, other))
        end_programs_in(tmp_path)
        assert (ours.poll(), other.poll()) == (1, None)
        other.communicate(b"\n")

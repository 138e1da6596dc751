import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ctxtray.cli.main import cli
from ctxtray.i18n import set_language
from ctxtray.paths import DshHome
from tests.support.programs import require
from tests.support.registry import Registry

os.environ["QT_QPA_PLATFORM"] = "offscreen"
if sys.platform == "win32":  # offscreen Qt does not ask the system for its fonts
    os.environ["QT_QPA_FONTDIR"] = str(Path(os.environ["SYSTEMROOT"], "Fonts"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("desktop") and sys.platform != "linux":
        pytest.skip("Linux only: an X server or a Wayland compositor")
    for mark in item.iter_markers("needs"):
        require(*mark.args)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch dsh home. No test sees the user's files, language, session bus or keyring."""
    for name in [
        name
        for name in os.environ
        if name.startswith(("XDG_", "DBUS_", "DSH_", "CTXTRAY_", "LC_", "TIKTOKEN_"))
    ]:
        monkeypatch.delenv(name)
    scratch = {
        "HOME": tmp_path / "user",
        "USERPROFILE": tmp_path / "user",
        "WIN_PD_OVERRIDE_APPDATA": tmp_path / "user" / "AppData" / "Roaming",
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": tmp_path / "user" / "AppData" / "Local",
        "CTXTRAY_HOME": tmp_path / "ctxtray",
        "DSH_HOME": tmp_path / "dsh",
        "DSH_TELEMETRY_MODE": "DISABLED",
        "LANGUAGE": "en",
        "LANG": "C.UTF-8",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
    }
    for name, value in scratch.items():
        monkeypatch.setenv(name, str(value))
    for name in ("HOME", "CTXTRAY_HOME", "DSH_HOME"):
        scratch[name].mkdir()
    set_language("en")
    return DshHome(scratch["DSH_HOME"])


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    """No test changes what Windows starts when the user logs in."""
    made = Registry()
    monkeypatch.setattr("ctxtray.system.autostart.import_module", {"winreg": made}.get)
    return made


@pytest.fixture
def ctxtray():
    """Run the command line in this process. With `--json`, `.json` is the parsed output."""

    def run(*arguments, code=0, **options):
        result = CliRunner().invoke(
            cli, [str(argument) for argument in arguments], catch_exceptions=False, **options
        )
        assert result.exit_code == code, result.output
        if "--json" in arguments and result.stdout:
            result.json = json.loads(result.stdout)
        return result

    return run

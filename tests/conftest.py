import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ctxtray.cli.main import cli
from ctxtray.i18n import set_language
from tests.support.programs import require
from tests.support.registry import Registry
from tests.support.scratch import use_scratch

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
    set_language("en")
    return use_scratch(tmp_path, monkeypatch)


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    """No test changes what Windows starts when the user logs in."""
    made = Registry()
    monkeypatch.setattr("ctxtray.system.autostart.import_module", {"winreg": made}.get)
    return made


@pytest.fixture
def ctxtray():
    """Run the command line in this process. With `--json`, the result's `.json` is the output."""

    def run(*arguments, code=0, **options):
        result = CliRunner().invoke(
            cli, [str(argument) for argument in arguments], catch_exceptions=False, **options
        )
        assert result.exit_code == code, result.output
        if "--json" in arguments and result.stdout:
            result.json = json.loads(result.stdout)
        return result

    return run

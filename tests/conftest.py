import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ctxtray.cli.main import cli
from ctxtray.connection.install import connect
from ctxtray.i18n import set_language
from tests.support.harness import PlainDsh, Rig, new_session_id
from tests.support.programs import require
from tests.support.registry import Registry
from tests.support.scratch import use_scratch

os.environ["QT_QPA_PLATFORM"] = "offscreen"
if sys.platform == "win32":  # offscreen Qt does not ask the system for its fonts
    os.environ["QT_QPA_FONTDIR"] = str(Path(os.environ["SYSTEMROOT"], "Fonts"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Use one worker more than there are cores, since tests often wait for another process."""
    return min(os.cpu_count() + 1, 4)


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


@pytest.fixture(scope="session", autouse=True)
def dsh_caches(tmp_path_factory):
    """Without these, each start of dsh compiles its source and unpacks 80 MB into its new HOME."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("NODE_COMPILE_CACHE", "PKG_NATIVE_CACHE_PATH"):
            monkeypatch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def plain_dsh(tmp_path_factory):
    made = PlainDsh(tmp_path_factory.mktemp("plain"))
    yield made
    made.close()


@pytest.fixture
def own(home, plain_dsh):
    """A connected home, ready for `own.start()`. The running plain dsh resumes its sessions."""
    connect(home)
    with Rig(home, plain_dsh) as made:
        made.session_id = new_session_id()
        yield made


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

"""These stand in for macOS by changing what Python says of the system."""

import ssl
import sys
from contextlib import contextmanager
from pathlib import Path

import certifi
import pytest

from ctxtray import paths
from ctxtray.errors import CtxtrayError
from ctxtray.settings.file import load_settings
from ctxtray.system import macos
from ctxtray.system.autostart import LaunchAgent
from ctxtray.system.private_terms import marker


def test_an_app_that_runs_from_a_temporary_path_asks_to_be_moved(ctxtray, home, monkeypatch):
    program = (
        "/private/var/folders/x/T/AppTranslocation/1F/d/Context Tray.app/Contents/MacOS/ctxtray"
    )
    monkeypatch.setattr(sys, "executable", program)
    assert "Applications folder" in ctxtray("connect", code=1).output
    assert not list(home.root.iterdir())
    agent = LaunchAgent([program], {})
    with pytest.raises(CtxtrayError, match="Applications folder"):
        agent.turn_on()
    assert not agent.is_on()


def test_the_system_s_certificates_are_trusted(monkeypatch):
    monkeypatch.setattr(
        ssl, "create_default_context", lambda: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    monkeypatch.setattr(macos, "_ROOT_CERTIFICATES", macos.Path(certifi.where()))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        context = macos.tls_context()
    assert context.get_ca_certs()


@contextmanager
def started_on_macos(**variables):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CTXTRAY_HOME")
        patch.delenv("DSH_HOME")
        for name, folder in variables.items():
            patch.setenv(name, str(folder))
        patch.setattr(sys, "platform", "darwin")
        yield


@pytest.mark.parametrize(
    "variable", ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"]
)
def test_a_shell_s_xdg_variables_move_no_folder(variable, tmp_path):
    library = Path.home() / "Library"
    desktop_home = library / "Application Support/dsh-desktop/harness"
    desktop_home.mkdir(parents=True)
    with started_on_macos(**{variable: tmp_path / "xdg"}):
        assert paths.config_file() == library / "Application Support/ctxtray/config.toml"
        assert paths.state_dir() == library / "Application Support/ctxtray"
        assert paths.cache_dir() == library / "Caches/ctxtray"
        assert paths.log_dir() == library / "Logs/ctxtray"
        assert paths.dsh_homes() == [paths.DshHome(desktop_home)]


def test_what_was_stored_in_a_shell_s_xdg_folder_comes_along_once(tmp_path):
    old = tmp_path / "xdg" / "ctxtray"
    old.mkdir(parents=True)
    (old / "config.toml").write_text("remindAt = 70")
    (old / "private-terms.json").write_text('{"count": 2, "revision": "a", "version": 1}')
    with started_on_macos(XDG_CONFIG_HOME=old.parent):
        assert load_settings().remind_at == 70
    with started_on_macos():
        assert load_settings().remind_at == 70
        assert marker().count == 2
        paths.config_file().unlink()
    with started_on_macos(XDG_CONFIG_HOME=old.parent):
        assert load_settings().remind_at == 85


def test_settings_in_the_usual_folder_win_over_those_in_an_xdg_folder(tmp_path):
    old = tmp_path / "xdg" / "ctxtray" / "config.toml"
    old.parent.mkdir(parents=True)
    old.write_text("remindAt = 70")
    with started_on_macos(XDG_CONFIG_HOME=tmp_path / "xdg"):
        paths.config_file().parent.mkdir(parents=True)
        paths.config_file().write_text("remindAt = 60")
        assert load_settings().remind_at == 60
    assert old.read_text() == "remindAt = 70"

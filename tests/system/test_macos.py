"""These stand in for macOS by changing what Python says of the system."""

import ssl
import sys

import certifi
import pytest

from ctxtray.errors import CtxtrayError
from ctxtray.system import macos
from ctxtray.system.autostart import LaunchAgent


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

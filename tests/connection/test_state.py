"""The state of a connection that another process is changing."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from ctxtray import files
from ctxtray.connection import install
from ctxtray.connection.state import read_connection


@pytest.mark.parametrize(
    ("change", "state"), [(install.disconnect, "disconnected"), (install.connect, "installed")]
)
def test_a_disconnect_or_an_upgrade_under_way_is_not_a_fault(change, state, home, monkeypatch):
    install.connect(home)
    monkeypatch.setattr(install, "bridge_source", lambda: b"// A later release.")
    real_read = install.read_launch

    def read_after_the_change(home):
        monkeypatch.setattr(install, "read_launch", real_read)
        change(home)
        return real_read(home)

    monkeypatch.setattr(install, "read_launch", read_after_the_change)
    assert read_connection(home).state == state


def test_a_patch_that_windows_is_deleting_is_not_a_fault(home, monkeypatch):
    real_stat = Path.stat
    refusals = [PermissionError()] * 2

    def stat(path, **options):
        if path == home.patch and refusals:
            raise refusals.pop()
        return real_stat(path, **options)

    with monkeypatch.context() as windows:
        windows.setattr(Path, "stat", stat)
        windows.setattr(files, "sys", SimpleNamespace(platform="win32"))
        assert install.installed_bridge(home) is None
    assert not refusals

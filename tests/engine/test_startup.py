"""What a new engine reports about the end of the one before it."""

import os
import time

import pytest

from ctxtray.connection.engine_state import read_state
from ctxtray.engine import startup
from ctxtray.engine.protocol import Hello
from ctxtray.engine.publisher import Publisher
from ctxtray.paths import DshHome


@pytest.mark.parametrize(
    ("upgraded_ago", "kinds"), [(None, ["engine-down"]), (5, []), (3600, ["engine-down"])]
)
def test_an_engine_that_the_installer_ended_is_no_incident(
    tmp_path, monkeypatch, upgraded_ago, kinds
):
    home = DshHome.at(tmp_path / "dsh")
    stamp = tmp_path / "upgraded"
    home.shared.mkdir(parents=True)
    monkeypatch.setattr(startup, "upgrade_stamp", lambda: stamp)
    if upgraded_ago is not None:
        stamp.touch()
        os.utime(stamp, (time.time() - upgraded_ago,) * 2)
    publisher = Publisher(home, lambda: None)
    startup.start_up(home, Hello(protocol=1, profile="web", fault="ENOENT"), publisher).join()
    assert [incident.kind for incident in read_state(home).incidents] == kinds

"""The tray's state and the keyring's entry, as the last release itself writes them."""

import json

import msgspec
import pytest

from ctxtray.system.private_terms import terms_for_masking
from ctxtray.ui.tray.state import load_state, state_file
from tests.support.keyrings import secret_service  # noqa: F401
from tests.support.release import Installation, unpack_release

SAVE_STATE = """
from ctxtray.control.tray_state import Alerts, TrayState, save_state
alerts = {"a": Alerts({"remind": 0, "handoff": 5}, 2, 3)}
save_state(TrayState(alerts=alerts, muted=("b",), pinned="c", seen=("d",), floating=True, floating_at=(-7, 8)))
"""


@pytest.fixture
def release(tmp_path):
    installed = Installation(tmp_path / "venv")
    installed.install(unpack_release(tmp_path / "release"))
    return installed


def test_the_trays_state_opens_whole(release):
    release.python("-c", SAVE_STATE)
    stored, loaded = (
        json.loads(state_file().read_bytes()),
        json.loads(msgspec.json.encode(load_state())),
    )
    assert stored.pop("alerts")["a"].items() <= loaded["alerts"]["a"].items()
    assert stored.items() <= loaded.items()


def test_private_terms_are_still_masked(release, secret_service):  # noqa: F811
    release.ctxtray("private-terms add Falcon 蓝鹰")
    assert terms_for_masking() == ["Falcon", "蓝鹰"]

"""The tray's state and the keyring's entry, as each release itself writes them."""

import json

import msgspec
import pytest

from ctxtray.live.tray_state import load_state, state_file
from ctxtray.system.private_terms import terms_for_masking
from tests.support.keyrings import secret_service  # noqa: F401
from tests.support.release import FIRST_RELEASE, LAST_RELEASE, RELEASES, Installation

IMPORTS = {
    FIRST_RELEASE: "from ctxtray.control.tray_state import Alerts, TrayState, save_state",
    LAST_RELEASE: "from ctxtray.ui.tray.state import Alerts, TrayState, save_state",
}
SAVE_STATE = """
alerts = {"a": Alerts({"remind": 0, "handoff": 5}, 2, 3)}
save_state(TrayState(
    alerts=alerts, muted=("b",), pinned="c", seen=("d",), floating=True, floating_at=(-7, 8)
))
"""

pytestmark = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture
def installed(release, tmp_path):
    return Installation(tmp_path / "venv", release)


def test_the_trays_state_opens_whole(installed, release):
    installed.python("-c", IMPORTS[release] + SAVE_STATE)
    stored = json.loads(state_file().read_bytes())
    loaded = json.loads(msgspec.json.encode(load_state()))
    assert stored.pop("alerts")["a"].items() <= loaded["alerts"]["a"].items()
    assert stored.items() <= loaded.items()


def test_private_terms_are_still_masked(installed, secret_service):  # noqa: F811
    installed.ctxtray("private-terms add Falcon 蓝鹰")
    assert terms_for_masking() == ["Falcon", "蓝鹰"]

"""The corners of the toast rules.

tests/ui/tray/test_toasts.py has the rules as a person meets them.
"""

import pytest
from msgspec.structs import replace

from ctxtray.archive.readings import read_session
from ctxtray.rules.session.state import RequestSize
from ctxtray.rules.status import status_of
from ctxtray.rules.toasts.pressure import Alerts, update_alerts
from ctxtray.settings import Settings
from tests.support.logs import LogWriter


@pytest.fixture
def step(home):
    log = LogWriter(home, window=1_000_000, reserve=256_000)
    log.fill_to(670_000)
    red = status_of(read_session(log.log), Settings())

    def run(alerts, now, request_sizes=(), **changes):
        return update_alerts(
            alerts, replace(red, **changes), request_sizes, Settings(), now, wanted=True
        )

    return run


@pytest.mark.parametrize("reading", [{"band": None}, {"band": "quiet", "health": "damaged"}])
def test_only_a_valid_reading_rearms(step, reading):
    alerts = step(step(Alerts(), 1000).hidden(), 2000, **reading)
    assert step(alerts, 3000).showing(3000) is None


def test_a_damaged_log_raises_nothing(step):
    assert step(Alerts(), 1000, health="damaged").deadlines == {}


def test_a_window_that_came_and_filled_unwatched_rearms(step):
    spent = step(Alerts(), 1000).hidden()
    later = {"window_no": 2, "compaction_count": 1}
    assert (
        step(
            spent, 2000, [RequestSize(9, 0, 20_000, 2), RequestSize(10, 0, 670_000, 2)], **later
        ).showing(2000)
        == "handoff"
    )
    assert (
        step(
            spent, 2000, [RequestSize(1, 0, 20_000, 1), RequestSize(10, 0, 670_000, 2)], **later
        ).showing(2000)
        is None
    )


def test_a_toast_that_expired_stays_gone_when_the_clock_is_set_back(step):
    expired = step(step(Alerts(), 1000), 70_000)
    assert step(expired, 2000).showing(2000) is None

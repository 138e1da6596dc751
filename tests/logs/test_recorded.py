"""Our readings of real logs equal dsh's own."""

import pytest

from ctxtray.archive.tracker import Tracker
from ctxtray.logs.discovery import log_in
from tests.support.recorded import EXPECTED, copy_sessions, log_bytes, log_path

every_log = pytest.mark.parametrize("session_id", EXPECTED)


@every_log
def test_status_equals_dsh(session_id, home, ctxtray):
    copy_sessions(home)
    expected = {
        **EXPECTED[session_id]["status"],
        "parentSession": EXPECTED[session_id]["parent"],
        "health": "ok",
    }
    for _cold_then_cached in range(2):
        status = ctxtray("status", session_id, "--json").json
        assert {key: status[key] for key in expected} == expected


@every_log
def test_reading_equals_dsh_at_every_checkpoint_of_a_growing_log(session_id, home):
    path = log_path(home, session_id)
    data = log_bytes(session_id)
    path.parent.mkdir(parents=True)
    path.touch()
    tracker = Tracker(log_in(path.parent))
    for size, projected in EXPECTED[session_id]["projectedTokensAtByte"]:
        with path.open("ab") as file:
            file.write(data[path.stat().st_size : size])
        tracker.refresh()
        assert tracker.session.meter.projected == projected, size
    path.write_bytes(data)
    tracker.refresh()
    assert [node.seq for node in tracker.session.surface] == EXPECTED[session_id]["liveSeqs"]

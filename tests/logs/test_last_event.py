import random

from ctxtray.archive.readings import read_session
from ctxtray.logs.discovery import find_logs
from ctxtray.logs.follow import last_event_time
from tests.support.logs import LogWriter
from tests.support.recorded import copy_sessions


def test_it_agrees_with_a_whole_reading_of_every_recorded_log(home):
    copy_sessions(home)
    logs = find_logs(home.sessions)
    assert logs
    assert [last_event_time(log) for log in logs] == [read_session(log).updated_at for log in logs]


def test_a_long_last_frame_a_torn_one_and_an_empty_log(home):
    writer = LogWriter(home, clock=lambda: 1000)
    writer.clock = lambda: 2000
    writer.user(random.Random(0).randbytes(100_000).hex())
    assert last_event_time(writer.log) == 2000
    writer.path.write_bytes(writer.path.read_bytes()[:-9])
    assert last_event_time(writer.log) == 1000
    writer.path.write_bytes(b"")
    assert last_event_time(writer.log) is None

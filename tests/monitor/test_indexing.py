import threading

from ctxtray.archive import cache
from ctxtray.archive.history import History
from ctxtray.archive.readings import read_session
from ctxtray.archive.search import index
from ctxtray.clock import now_ms
from ctxtray.monitor.logs import HomeLogs
from ctxtray.rules.session import fold
from tests.support.logs import LogWriter


def test_a_log_that_grew_is_indexed_once_it_has_been_quiet(home):
    writer = LogWriter(home)
    logs = HomeLogs(home)
    now = now_ms()

    def indexed(at):
        logs.do_housekeeping(at)
        for thread in threading.enumerate():
            if thread.name == "indexing":
                thread.join()
        return cache.load(writer.log, index.KIND) is not None

    logs.scan(now)
    logs.read_next(now)
    assert not indexed(now + 200_000)
    writer.user("More.")
    logs.scan(now)
    assert now + 120_000 in logs.do_housekeeping(now)
    assert not indexed(now + 100_000)
    assert indexed(now + 120_000)


def test_the_tray_and_the_viewer_share_one_reading_of_a_large_log(home, monkeypatch):
    monkeypatch.setattr("ctxtray.monitor.logs._LARGE_LOG_BYTES", 0)
    monkeypatch.delattr(fold, "apply")  # only a worker process can read events now
    writer = LogWriter(home)
    seq = writer.user("Hello.")
    logs = HomeLogs(home)
    logs.scan(now_ms())
    logs.read_next(now_ms())
    [followed] = logs.followed.values()
    assert followed.tracker.session.next_seq == seq + 1
    assert History(writer.log).messages([seq])[0].text == "Hello."


def test_building_an_outline_does_not_make_the_diagnosis_read_the_log_again(home, monkeypatch):
    writer = LogWriter(home)
    writer.tool("read", {"file_path": "core.py"}, "x = 1")
    session = read_session(writer.log, with_subjects=True)
    History(writer.log)
    monkeypatch.delattr(fold, "apply")
    assert read_session(writer.log, with_subjects=True).surface == session.surface

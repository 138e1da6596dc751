import threading

from ctxtray.archive import cache
from ctxtray.archive.search import index
from ctxtray.clock import now_ms
from ctxtray.monitor.logs import HomeLogs
from tests.support.logs import LogWriter


def test_a_log_that_grew_is_indexed_once_it_has_been_quiet(home):
    writer = LogWriter(home)
    logs = HomeLogs(home)
    now = now_ms()

    def indexed(at):
        logs.evict_idle(at, ())
        for thread in threading.enumerate():
            if thread.name == "indexing":
                thread.join()
        return cache.load(writer.log, index.KIND) is not None

    logs.scan(now)
    logs.read_next(now)
    assert not indexed(now + 200_000)
    writer.user("More.")
    logs.scan(now)
    assert now + 120_000 in logs.evict_idle(now, ())
    assert not indexed(now + 100_000)
    assert indexed(now + 120_000)

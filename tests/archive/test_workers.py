import multiprocessing
import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from operator import getitem

import psutil
import pytest

from ctxtray.archive.workers import PoolClosed, WorkerPool
from ctxtray.errors import CtxtrayError
from ctxtray.paths import log_dir


@pytest.fixture
def pool():
    earlier = set(multiprocessing.active_children())
    with closing(WorkerPool()) as pool:
        yield pool
    assert set(multiprocessing.active_children()) <= earlier


def test_results_come_in_the_order_of_the_jobs(pool):
    jobs = [partial(time.sleep, 0.1), *(partial(abs, -n) for n in range(4))]
    assert list(pool.map(jobs)) == [None, 0, 1, 2, 3]


def test_a_worker_that_died_while_idle_costs_no_job_and_one_that_dies_in_a_job_is_reported(pool):
    first = pool.run(os.getpid)
    psutil.Process(first).kill()
    assert pool.run(os.getpid) != first
    with pytest.raises(CtxtrayError, match="ended unexpectedly"):
        pool.run(partial(os._exit, 3))
    assert pool.run(partial(abs, -1)) == 1


def test_a_crash_leaves_its_stack_and_no_text(pool):
    with pytest.raises(CtxtrayError, match="KeyError") as raised:
        pool.run(partial(getitem, {}, "a secret"))
    logged = "".join(path.read_text() for path in log_dir().glob("*.log"))
    assert "KeyError at workers.py" in logged
    assert "secret" not in logged + str(raised.value)


def test_closing_from_another_thread_ends_a_running_job(pool):
    threading.Timer(0.2, pool.close).start()
    with pytest.raises(PoolClosed):
        pool.run(partial(time.sleep, 600))


def test_an_idle_worker_ends():
    with closing(WorkerPool(idle_seconds=0.01)) as pool:
        worker = pool.run(os.getpid)
        while psutil.pid_exists(worker):
            time.sleep(0.01)
        assert pool.run(os.getpid) != worker


def test_a_busy_worker_ends_when_its_parent_is_killed():
    code = (
        "import functools, os, time\n"
        "from ctxtray.archive.workers import WorkerPool\n"
        "pool = WorkerPool()\n"
        "print(pool.run(os.getpid), flush=True)\n"
        "pool.run(functools.partial(time.sleep, 600))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert int(parent.stdout.readline())
        parent.kill()
        # The worker holds this pipe open for as long as it lives.
        assert parent.stdout.read() == b""

"""A pool of worker processes for reading logs.

Reading a long log takes seconds of pure Python. In a separate process it can use a second core,
does not block the interface, and can be cancelled by killing it. `concurrent.futures` is not enough
for this, because it can neither stop a running job nor report progress.

    with closing(WorkerPool()) as pool:
        session = pool.run(partial(read_session, log))
"""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from threading import Lock, Thread, Timer
from typing import Any, Literal, NamedTuple, TypeVar

from ctxtray.app_log import log_crash, logger, open_log
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _, locale_in_use, set_language

T = TypeVar("T")
_OnProgress = Callable[[Any], object]

_MAX_BUSY_WORKERS = min(2, os.cpu_count() or 1)  # each takes about 30 MiB

_MessageKind = Literal["started", "progress", "done", "failed", "died"]
"""What a worker's message means. Each message is a pair of its kind and a value:

started   The worker has received its job. There is no value.
progress  The job called `report` with the value.
done      The job returned the value.
failed    The job raised the value.
died      Not sent by the worker: the parent has found that the process is gone.
"""

_to_parent: Connection | None = None
"""The pipe to the parent, which is set only inside a worker."""


class _Task(NamedTuple):
    number: int
    job: Callable[[], object]


class PoolClosed(Exception):
    """The pool was closed before the job was done."""


class WorkerPool:
    """Runs jobs in processes that are started when needed. It can be used from any thread.

    A job is a function with no arguments. Both the job and its result must be picklable.
    """

    def __init__(self, idle_seconds: float | None = None, *, fork: bool = False) -> None:
        """Create an empty pool. If `idle_seconds` is given, workers exit after that long unused.

        With `fork`, workers are forked on Linux, which saves importing everything again. That is
        safe only in a program with a single thread, such as a short command.
        """
        self._idle_seconds = idle_seconds
        self._start_method = "fork" if fork and sys.platform == "linux" else "spawn"
        self._lock = Lock()
        self._closed = False
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._timer: Timer | None = None

    def run(self, job: Callable[[], T], progress: _OnProgress | None = None) -> T:
        """Run one job, and return its result or raise its error.

        `progress` is called with each value that the job passes to `report`.
        """
        [result] = self.map([job], progress)
        return result

    def map(
        self, jobs: Iterable[Callable[[], T]], progress: _OnProgress | None = None
    ) -> Generator[T, None, None]:
        """Run jobs in parallel, and yield their results in the order of the jobs.

        Closing the generator kills the workers that are still running one of them.
        """
        waiting = deque(_Task(number, job) for number, job in enumerate(jobs))
        job_count = len(waiting)
        busy: dict[_Worker, _Task] = {}
        results: dict[int, T] = {}  # by job number, until their turn comes
        try:
            self._hand_out(waiting, busy)
            for number in range(job_count):
                while number not in results:
                    results |= self._await_message(waiting, busy, progress)
                    self._hand_out(waiting, busy)  # so that the workers go on during the yield
                yield results.pop(number)
        finally:
            for worker in busy:
                self._stop(worker)

    def close(self) -> None:
        """Kill every worker. Any thread that is waiting for a job gets PoolClosed."""
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
        self._stop_idle()

    def _hand_out(self, waiting: deque[_Task], busy: dict["_Worker", _Task]) -> None:
        """Send waiting jobs to workers, until as many are busy as may be."""
        while waiting and len(busy) < _MAX_BUSY_WORKERS:
            worker = self._acquire()
            busy[worker] = waiting.popleft()
            worker.send(busy[worker].job)

    def _await_message(
        self, waiting: deque[_Task], busy: dict["_Worker", _Task], progress: _OnProgress | None
    ) -> dict[int, Any]:
        """Act on the next message of a busy worker. Return any result, by its job's number."""
        worker = _wait_for_any(busy)
        kind, value = worker.receive()
        if kind == "progress" and progress:
            progress(value)
        elif kind == "died":
            waiting.appendleft(busy.pop(worker))  # for another worker, unless the next line raises
            self._handle_death(worker)
        elif kind in ("done", "failed"):
            task = busy.pop(worker)
            self._release(worker)
            if kind == "failed":
                raise value
            return {task.number: value}
        return {}

    def _acquire(self) -> "_Worker":
        """Return an idle worker, or else start a new one."""
        with self._lock:
            if self._closed:
                raise PoolClosed
            if self._idle:
                return self._idle.pop()
        worker = _Worker(self._start_method)
        with self._lock:
            self._workers.add(worker)
            if self._closed:  # by another thread, while the worker was starting
                worker.process.kill()
        return worker

    def _release(self, worker: "_Worker") -> None:
        """Mark a worker as idle, and restart the timer that stops idle workers."""
        with self._lock:
            self._idle.append(worker)
            if self._idle_seconds is not None:
                if self._timer:
                    self._timer.cancel()
                self._timer = Timer(self._idle_seconds, self._stop_idle)
                self._timer.daemon = True
                self._timer.start()
        if self._closed:
            self._stop_idle()

    def _stop_idle(self) -> None:
        with self._lock:
            idle = self._idle
            self._idle = []
        for worker in idle:
            self._stop(worker)

    def _handle_death(self, worker: "_Worker") -> None:
        """Clean up after a worker that has died. Raise an error unless it died between two jobs."""
        self._stop(worker)
        if self._closed:
            raise PoolClosed
        if not worker.between_jobs:
            logger.error("a worker ended with code %s", worker.process.exitcode)
            raise CtxtrayError(_("The process that reads the logs ended unexpectedly. Try again."))

    def _stop(self, worker: "_Worker") -> None:
        with self._lock:
            self._workers.discard(worker)
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


def run_all(jobs: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """Run jobs in a temporary, forked pool, and yield their results in order.

    Call this only from a single-threaded command or from a worker. A worker runs the jobs itself.
    """
    if _to_parent:  # a daemon process cannot start processes of its own
        yield from (job() for job in jobs)
    else:
        with closing(WorkerPool(fork=True)) as pool:
            yield from pool.map(jobs)


def report(value: object) -> None:
    """Send a progress value from the running job to its caller. Outside a worker, do nothing."""
    if _to_parent:
        _to_parent.send(("progress", value))


class _Worker:
    """A worker process and the pipe to it, as seen from the parent."""

    def __init__(self, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        self.pipe, child_end = context.Pipe()
        self.process = context.Process(target=_worker_main, args=(child_end,), daemon=True)
        self.between_jobs = False
        """True once the worker has finished a job, until it starts the next one."""
        self.process.start()
        logger.debug("worker %d started", self.process.pid)
        child_end.close()

    def send(self, job: Callable[[], object]) -> None:
        """Send the worker a job, with the language in which it should write any messages."""
        with suppress(OSError):  # if the worker has died, `receive` will report it
            self.pipe.send((locale_in_use() or "en", job))

    def receive(self) -> tuple[_MessageKind, Any]:
        """Return the worker's next message. Call this only after `_wait_for_any` returned it."""
        try:
            if not self.pipe.poll():
                return "died", None
            kind, value = self.pipe.recv()
        except (EOFError, OSError):
            return "died", None
        self.between_jobs = kind in ("done", "failed")
        return kind, value


def _wait_for_any(workers: Iterable[_Worker]) -> _Worker:
    """Wait until one of the workers has sent a message or has died, and return that worker."""
    waitables: dict[Any, _Worker] = {}
    for worker in workers:
        waitables[worker.pipe] = worker
        # On Windows, the pipe of a worker that is killed as it starts stays open.
        waitables[worker.process.sentinel] = worker
    return waitables[wait(waitables)[0]]


def _worker_main(pipe: Connection) -> None:
    """Run jobs until the parent closes the pipe. This is the entry point of a worker process."""
    global _to_parent
    _to_parent = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    open_log("worker")
    Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            language, job = pipe.recv()
            pipe.send(("started", None))
            set_language(language)
            pipe.send(_run_job(job))


def _run_job(job: Callable[[], object]) -> tuple[_MessageKind, object]:
    """Run a job, and return the message with its result or error. Unexpected errors are logged."""
    try:
        return "done", job()
    except (CtxtrayError, OSError) as error:
        return "failed", error
    except Exception as error:
        message = _("Reading the logs failed: {cause}. Try again.")
        return "failed", CtxtrayError(message.format(cause=log_crash(error)))


def _exit_with_parent() -> None:
    """Wait for the parent process to end, and then exit at once, even in the middle of a job."""
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)

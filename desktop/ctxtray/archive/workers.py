"""Worker processes for reading logs.

They use a second core, leave the caller's GIL free, and can be killed. `concurrent.futures` does
not serve here, since it can neither end a running job nor report progress.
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
from typing import Any, TypeVar

from ctxtray.app_log import log_crash, logger, open_log
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _, locale_in_use, set_language

T = TypeVar("T")

_MOST_AT_ONCE = min(2, os.cpu_count() or 1)  # each takes about 30 MiB

_to_parent: Connection | None = None
"""The pipe to the parent, which is set only inside a worker."""


class PoolClosed(Exception):
    """The pool was closed before the job was done."""


class WorkerPool:
    """Runs picklable functions in processes that start on need. Any thread may use it."""

    def __init__(self, idle_seconds: float | None = None, *, fork: bool = False) -> None:
        """Workers end after `idle_seconds` with no job.

        `fork` saves them their imports, on Linux. It is safe only in a program with one thread,
        such as a short command.
        """
        self._idle_seconds = idle_seconds
        self._start_method = "fork" if fork and sys.platform == "linux" else "spawn"
        self._lock = Lock()
        self._closed = False
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._timer: Timer | None = None

    def run(self, job: Callable[[], T], progress: Callable[[Any], object] | None = None) -> T:
        """Return the job's result, or raise its error. `progress` gets what the job `report`s."""
        [result] = self.map([job], progress)
        return result

    def map(
        self, jobs: Iterable[Callable[[], T]], progress: Callable[[Any], object] | None = None
    ) -> Generator[T, None, None]:
        """Yield the jobs' results in their order. Closing the generator kills those that run."""
        waiting = deque(enumerate(jobs))
        busy: dict[_Worker, tuple[int, Callable[[], T]]] = {}
        results: dict[int, T] = {}
        next_result = 0
        try:
            while waiting or busy or results:
                # Workers get their next jobs first, so that they do not wait for the caller.
                while waiting and len(busy) < _MOST_AT_ONCE:
                    worker = self._take()
                    number, job = waiting.popleft()
                    busy[worker] = (number, job)
                    worker.send(job)
                if next_result in results:
                    yield results.pop(next_result)
                    next_result += 1
                    continue

                worker = _wait_for_any(busy)
                kind, value = worker.receive()
                if kind == "progress" and progress:
                    progress(value)
                elif kind == "ended":
                    # The job is tried again, unless it had begun: then `_end_dead` raises.
                    waiting.appendleft(busy.pop(worker))
                    self._end_dead(worker)
                elif kind in ("done", "failed"):
                    number, _job = busy.pop(worker)
                    self._give_back(worker)
                    if kind == "failed":
                        raise value
                    results[number] = value
        finally:
            for worker in busy:
                self._end(worker)

    def close(self) -> None:
        """Kill every worker. Whoever waits for a job gets PoolClosed."""
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
        self._end_idle()

    def _take(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise PoolClosed
            if self._idle:
                return self._idle.pop()
        worker = _Worker(self._start_method)
        with self._lock:
            self._workers.add(worker)
            if self._closed:
                worker.process.kill()
        return worker

    def _give_back(self, worker: "_Worker") -> None:
        with self._lock:
            self._idle.append(worker)
            if self._idle_seconds:
                if self._timer:
                    self._timer.cancel()
                self._timer = Timer(self._idle_seconds, self._end_idle)
                self._timer.daemon = True
                self._timer.start()
        if self._closed:
            self._end_idle()

    def _end_idle(self) -> None:
        with self._lock:
            idle = self._idle
            self._idle = []
        for worker in idle:
            self._end(worker)

    def _end_dead(self, worker: "_Worker") -> None:
        """Clear up after a dead worker, and raise unless it died before it began its job."""
        self._end(worker)
        if self._closed:
            raise PoolClosed
        if not worker.between_jobs:
            logger.error("a worker ended with code %s", worker.process.exitcode)
            raise CtxtrayError(_("The process that reads the logs ended unexpectedly. Try again."))

    def _end(self, worker: "_Worker") -> None:
        with self._lock:
            self._workers.discard(worker)
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


def run_all(jobs: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """Yield the jobs' results in their order, for a short command or in a worker."""
    if _to_parent:  # a worker may have no workers
        yield from (job() for job in jobs)
    else:
        with closing(WorkerPool(fork=True)) as pool:
            yield from pool.map(jobs)


def report(value: object) -> None:
    """Tell whoever asked for the running job how it is going."""
    if _to_parent:
        _to_parent.send(("progress", value))


class _Worker:
    """The parent's end of one process."""

    def __init__(self, start_method: str) -> None:
        context: Any = multiprocessing.get_context(start_method)
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self.between_jobs = False
        """It has finished one job, and not begun the next."""
        self.process.start()
        logger.debug("worker %d started", self.process.pid)
        far_end.close()

    def send(self, job: Callable[[], object]) -> None:
        with suppress(OSError):  # `receive` will say that it has ended
            self.pipe.send((locale_in_use() or "en", job))

    def receive(self) -> tuple[str, Any]:
        """Return the kind and the value of the worker's next message.

        `progress` comes with what the job reported, `done` with its result, and `failed` with its
        error. `begun` says that the job has started, and `ended` that the process has died.
        """
        try:
            if not self.pipe.poll():
                return "ended", None
            kind, value = self.pipe.recv()
        except (EOFError, OSError):
            return "ended", None
        self.between_jobs = kind in ("done", "failed")
        return kind, value


def _wait_for_any(workers: Iterable[_Worker]) -> _Worker:
    """Wait until one of the workers has sent something or has ended."""
    signs: dict[Any, _Worker] = {}
    for worker in workers:
        signs[worker.pipe] = worker
        # On Windows, the pipe of a worker that is killed as it starts stays open.
        signs[worker.process.sentinel] = worker
    return signs[wait(signs)[0]]


def _serve(pipe: Connection) -> None:
    """Perform jobs until the parent closes the pipe. This is the whole life of a worker."""
    global _to_parent
    _to_parent = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    open_log("worker")
    Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            language, job = pipe.recv()
            pipe.send(("begun", None))
            set_language(language)
            pipe.send(_perform(job))


def _perform(job: Callable[[], object]) -> tuple[str, object]:
    try:
        return "done", job()
    except (CtxtrayError, OSError) as error:
        return "failed", error
    except Exception as error:
        message = _("Reading the logs failed: {cause}. Try again.")
        return "failed", CtxtrayError(message.format(cause=log_crash(error)))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)

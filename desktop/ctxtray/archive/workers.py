"""Worker processes for reading logs: they use a second core, leave the caller's GIL free, and can be killed.

`concurrent.futures` was not enough: it cannot end a running job, and has no way to report progress.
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


class PoolClosed(Exception):
    """The pool was closed before the job was done."""


class WorkerPool:
    """Runs picklable functions in processes that start on need and end after `idle_seconds`. Any thread may use it."""

    def __init__(self, idle_seconds: float | None = None) -> None:
        self._idle_seconds = idle_seconds
        self._lock, self._closed = Lock(), False
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._timer: Timer | None = None

    def run(self, job: Callable[[], T], progress: Callable[[Any], object] | None = None) -> T:
        """The job's result, or its error. `progress` is given what the job passes to `report`."""
        [result] = self.map([job], progress)
        return result

    def map(
        self, jobs: Iterable[Callable[[], T]], progress: Callable[[Any], object] | None = None
    ) -> Generator[T, None, None]:
        """The jobs' results in their order. Closing the generator kills the jobs that still run."""
        waiting = deque(enumerate(jobs))
        busy: dict[Any, tuple[_Worker, int, Callable[[], T]]] = {}
        results: dict[int, T] = {}
        turn = 0
        try:
            while waiting or busy or results:
                # Workers get their next jobs before the caller gets a result, so that they do not wait for it.
                while waiting and len(busy) < _MOST_AT_ONCE:
                    worker, (number, job) = self._take(), waiting.popleft()
                    busy[worker.pipe] = worker, number, job
                    worker.send(job)
                if turn in results:
                    yield results.pop(turn)
                    turn += 1
                    continue
                worker, number, job = busy[
                    _next_to_speak(each for each, _number, _job in busy.values()).pipe
                ]
                kind, value = worker.receive()
                if kind == "progress" and progress:
                    progress(value)
                elif kind == "ended":
                    del busy[worker.pipe]
                    self._end_lost(worker)
                    waiting.appendleft((number, job))
                elif worker.idle:
                    del busy[worker.pipe]
                    self._give_back(worker)
                    if kind == "failed":
                        raise value
                    results[number] = value
        finally:
            for worker, _number, _job in busy.values():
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
        worker = _Worker()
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
            idle, self._idle = self._idle, []
        for worker in idle:
            self._end(worker)

    def _end_lost(self, worker: "_Worker") -> None:
        """Raises, unless the worker died while it was idle: then another can take the job that it never began."""
        self._end(worker)
        if self._closed:
            raise PoolClosed
        if not worker.idle:
            logger.error("a worker ended with code %s", worker.process.exitcode)
            raise CtxtrayError(_("The process that reads the logs ended unexpectedly. Try again."))

    def _end(self, worker: "_Worker") -> None:
        with self._lock:
            self._workers.discard(worker)
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


def run_all(jobs: Iterable[Callable[[], T]]) -> Generator[T, None, None]:
    """The jobs' results in their order, from a pool of their own. A worker may have none, and runs them itself."""
    with closing(WorkerPool()) as pool:
        yield from (job() for job in jobs) if _to_parent else pool.map(jobs)


def report(value: object) -> None:
    """In a job: tell whoever asked for it how it is going."""
    if _to_parent:
        _to_parent.send(("progress", value))


class _Worker:
    """The parent's end of one process."""

    def __init__(self) -> None:
        context: Any = multiprocessing.get_context("fork" if _may_fork() else "spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self.idle = False
        """It has finished one job, and not begun the next."""
        self.process.start()
        logger.debug("worker %d started", self.process.pid)
        far_end.close()

    def send(self, job: Callable[[], object]) -> None:
        with suppress(OSError):  # `receive` will say that it has ended
            self.pipe.send((locale_in_use() or "en", job))

    def receive(self) -> tuple[str, Any]:
        try:
            if not self.pipe.poll():
                raise EOFError
            kind, value = self.pipe.recv()
        except (EOFError, OSError):
            return "ended", None
        self.idle = kind in ("done", "failed")
        return kind, value


def _next_to_speak(workers: Iterable[_Worker]) -> _Worker:
    """Wait until one has sent something or has ended. On Windows, the pipe of one killed as it starts stays open."""
    signs: dict[Any, _Worker] = {
        sign: worker for worker in workers for sign in (worker.pipe, worker.process.sentinel)
    }
    return signs[wait(signs)[0]]


def _may_fork() -> bool:
    """A fork saves a worker its imports, but is safe only on Linux and with one thread, of any library's."""
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
    except OSError:
        return False


def _serve(pipe: Connection) -> None:
    global _to_parent
    _to_parent = pipe
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    open_log("worker")
    Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_perform(pipe, *pipe.recv()))


def _perform(pipe: Connection, language: str, job: Callable[[], object]) -> tuple[str, object]:
    pipe.send(("begun", None))
    set_language(language)
    try:
        return "done", job()
    except (CtxtrayError, OSError) as error:
        return "failed", error
    except Exception as error:
        message = _("Reading the logs failed: {cause}. Try again.")
        return "failed", CtxtrayError(message.format(cause=log_crash(error)))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

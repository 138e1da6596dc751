"""Searching many sessions in worker processes, which keep the caller's GIL free and can be killed."""

import multiprocessing
import os
from collections.abc import Generator, Iterator, Sequence
from multiprocessing.connection import Connection, wait

from msgspec import Struct

from ctxtray.archive.query import Query
from ctxtray.archive.scan import Hit, SessionHits
from ctxtray.archive.worker import RUNAWAY_EXIT, serve
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile

_MOST_WORKERS = 2  # each takes about 30 MiB
_CANCEL_SECONDS = 0.02


class Update(Struct):
    progress: float
    """From 0 to 1."""
    sessions: list[SessionHits]
    """Those whose turn has come, newest first: each has hits, or is not healthy."""


class _Task(Struct):
    log: LogFile
    size: int
    modified_at: int
    done: float = 0
    hits: list[Hit] = []


class Search:
    """Iterate `run()` on any one thread; call `cancel()` from any. Only a process with no threads may `fork`."""

    def __init__(self, logs: Sequence[LogFile], query: Query, *, limit: int | None = None, fork: bool = False) -> None:
        self._logs, self._query, self._room, self._fork = logs, query, limit, fork
        self._cancelled = False
        self._held: list[SessionHits] = []

    def cancel(self) -> None:
        self._cancelled = True

    def run(self) -> Generator[Update, None, None]:
        """Raises CtxtrayError if a regular expression runs away. Closing the generator ends the workers."""
        waiting = sorted(map(_task, self._logs), key=lambda task: task.modified_at)
        total, finished = sum(task.size for task in waiting), 0
        workers: list[_Worker] = []
        busy: dict[_Worker, _Task] = {}
        try:
            for _number in range(min(_MOST_WORKERS, os.cpu_count() or 1, len(waiting))):
                workers.append(_Worker(self._query, self._room, workers, fork=self._fork))
                busy[workers[-1]] = workers[-1].assign(waiting.pop())
            while busy and self._room != 0 and not self._cancelled:
                ready = wait([worker.pipe for worker in busy], _CANCEL_SECONDS)
                for worker in [worker for worker in busy if worker.pipe in ready]:
                    if self._take(worker.receive(), busy[worker]):
                        finished += busy.pop(worker).size
                        if waiting:
                            busy[worker] = worker.assign(waiting.pop())
                if ready:
                    done = finished + sum(task.done * task.size for task in busy.values())
                    unread = max((task.modified_at for task in busy.values()), default=-1)
                    yield Update(done / total, list(self._release(unread)))
        finally:
            for worker in workers:
                worker.end()

    def _take(self, answer: float | list[Hit] | SessionHits | None, task: _Task) -> bool:
        """Say whether the task is finished."""
        if isinstance(answer, float):
            task.done = max(task.done, answer)
            return False
        if isinstance(answer, list):
            task.hits += answer
            return False
        if answer:
            answer.hits = task.hits
            self._hold(answer)
        return True

    def _hold(self, found: SessionHits) -> None:
        self._held.append(found)
        self._held.sort(key=lambda held: (-held.updated_at, held.session_id))
        if (room := self._room) is not None:
            for held in self._held:
                del held.hits[room:]
                room -= len(held.hits)

    def _release(self, unread: int) -> Iterator[SessionHits]:
        """No event is later than its file's last write, so a session past `unread` has no newer one to wait for."""
        while self._held and self._held[0].updated_at > unread:
            found = self._held.pop(0)
            if self._room is not None:
                self._room -= len(found.hits)
            if found.hits or found.health != "ok":
                yield found


def _task(log: LogFile) -> _Task:
    try:
        size, modified_ns, _inode = log.stamp()
    except OSError:
        size = modified_ns = 0
    return _Task(log, size + 1, modified_ns // 1_000_000)


class _Worker:
    def __init__(self, query: Query, limit: int | None, others: list["_Worker"], *, fork: bool) -> None:
        context = multiprocessing.get_context("fork") if fork else multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        inherited: list[Connection] = [self.pipe, *(other.pipe for other in others)] if fork else []
        self._process = context.Process(target=serve, args=(far_end, query, limit, inherited), daemon=True)
        self._regex = query.regex
        self._process.start()
        far_end.close()

    def assign(self, task: _Task) -> _Task:
        try:
            self.pipe.send(task.log)
        except OSError:
            raise self._ended() from None
        return task

    def receive(self) -> float | list[Hit] | SessionHits | None:
        try:
            answer: float | list[Hit] | SessionHits | str | None = self.pipe.recv()
        except (EOFError, OSError):
            raise self._ended() from None
        if isinstance(answer, str):
            raise _failed(answer)
        return answer

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self.pipe.close()

    def _ended(self) -> CtxtrayError:
        self._process.join()
        if self._regex and self._process.exitcode == RUNAWAY_EXIT:
            return CtxtrayError(
                _("The regular expression takes too long, so the search was stopped. Avoid nested repeats like (a+)+.")
            )
        return _failed(_("its worker ended with code {code}").format(code=self._process.exitcode))


def _failed(cause: str) -> CtxtrayError:
    return CtxtrayError(_("The search failed: {cause}. Try again.").format(cause=cause))

"""Runs jobs in a worker process, and delivers their results on the UI thread."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from PySide6.QtCore import QObject

from ctxtray.archive.workers import PoolClosed, WorkerPool
from ctxtray.ui.common.background import make_task, on_ui_thread

T = TypeVar("T")


class Worker:
    """Runs picklable jobs one after another in a separate process.

    The process starts with the first job. It ends when `owner` is deleted, or after `idle_seconds`
    without a job, in which case the next job starts a new one.
    """

    def __init__(self, owner: QObject, idle_seconds: float | None = None) -> None:
        self._pool = WorkerPool(idle_seconds)
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        owner.destroyed.connect(lambda: self.stop())
        Thread(target=self._run_tasks, name="worker", daemon=True).start()

    def ask(
        self,
        asker: QObject,
        job: Callable[[], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[str], object] | None = None,
        progress: Callable[[Any], object] | None = None,
    ) -> None:
        """Queue a job, and return at once.

        `done` is called with its result, or `failed` with an error message. `progress` is called
        with whatever the job reports while it runs. All three run on the UI thread, and only while
        `asker` exists.
        """
        send_progress = on_ui_thread(asker, progress) if progress else None

        def work() -> T:
            try:
                return self._pool.run(job, send_progress)
            except PoolClosed:
                raise CancelledError from None

        self._tasks.put(make_task(asker, work, done, failed))

    def stop(self) -> None:
        """End the process, even in the middle of a job. Unfinished jobs get no callback."""
        self._pool.close()
        self._tasks.put(None)

    def _run_tasks(self) -> None:
        for task in iter(self._tasks.get, None):
            task()
            del task  # or it would keep its owner alive while we wait for the next task

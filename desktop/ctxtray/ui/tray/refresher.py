"""A figure that takes a while to work out, kept up to date by a worker process."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from ctxtray.ui.common.worker import Worker

T = TypeVar("T")


class Refresher(QObject, Generic[T]):
    """Runs one job at a time, with a rest after each.

    Of the jobs that are requested meanwhile, only the last one runs.
    """

    changed = Signal()

    def __init__(self, parent: QObject, worker: Worker, rest_ms: int) -> None:
        super().__init__(parent)
        self.result: T | None = None
        self.failure = ""
        self._worker = worker
        self._inputs: object = None
        self._waiting: Callable[[], T] | None = None
        self._running = False
        self._rest = QTimer(self, singleShot=True, interval=rest_ms)
        self._rest.timeout.connect(self._start)

    def request(self, inputs: object, job: Callable[[], T]) -> None:
        """Run the job, unless `inputs`, which is all that its result depends on, is unchanged."""
        if inputs != self._inputs:
            self._inputs = inputs
            self._waiting = job
            self._start()

    def _start(self) -> None:
        if self._waiting and not self._running and not self._rest.isActive():
            job = self._waiting
            self._waiting = None
            self._running = True
            self._worker.ask(self, job, self._finish, partial(self._finish, None))

    def _finish(self, result: T | None, failure: str = "") -> None:
        self.result = result
        self.failure = failure
        self._running = False
        self._rest.start()
        self.changed.emit()

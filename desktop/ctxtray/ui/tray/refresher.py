"""A value that is slow to compute, kept up to date by a worker process."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from ctxtray.ui.common.worker import Worker

T = TypeVar("T")


class Refresher(QObject, Generic[T]):
    """Recomputes a value in a worker whenever its inputs change, and emits `changed` afterwards.

    One job runs at a time, followed by a pause of `pause_ms`. If several jobs are requested in the
    meantime, only the last of them runs.
    """

    changed = Signal()

    def __init__(self, parent: QObject, worker: Worker, pause_ms: int) -> None:
        super().__init__(parent)
        self.result: T | None = None
        """What the last job returned. None if it failed, or if none has finished yet."""
        self.subject: object = None
        """The `subject` that the last finished job was requested with."""
        self.failure = ""
        """The error message of the last job, if it failed."""
        self._worker = worker
        self._inputs: object = None
        self._next: tuple[Callable[[], T], object] | None = None
        self._running = False
        self._pause = QTimer(self, singleShot=True, interval=pause_ms)
        self._pause.timeout.connect(self._start_next)

    def request(self, inputs: object, job: Callable[[], T], subject: object = None) -> None:
        """Schedule `job`, unless `inputs` is the same as in the last request.

        `inputs` is everything that the result depends on. `subject` says what the result is about,
        such as a session, so that a late result is not shown for another one.
        """
        if inputs != self._inputs:
            self._inputs = inputs
            self._next = (job, subject)
            self._start_next()

    def _start_next(self) -> None:
        if self._next is None or self._running or self._pause.isActive():
            return
        job, subject = self._next
        self._next = None
        self._running = True
        on_result = partial(self._finish, subject)
        on_failure = partial(self._finish, subject, None)
        self._worker.ask(self, job, on_result, on_failure)

    def _finish(self, subject: object, result: T | None, failure: str = "") -> None:
        self.result = result
        self.subject = subject
        self.failure = failure
        self._running = False
        self._pause.start()
        self.changed.emit()

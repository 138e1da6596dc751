"""Runs slow work outside the UI thread, and delivers the result back on the UI thread.

Use `run_in_background` for work that mostly waits, such as file access. Work that computes would
hold the GIL and make the UI stutter, so give that to `worker.Worker`, which uses a process.
"""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QObject, Qt, Signal
from shiboken6 import isValid

from ctxtray.app_log import log_crash, log_failure
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain

T = TypeVar("T")


class _Dispatcher(QObject):
    """An object on the UI thread. Any thread can emit `posted` to have a function run there."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        app = QCoreApplication.instance()
        if app:
            self.moveToThread(app.thread())
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


@cache
def _dispatcher() -> _Dispatcher:
    return _Dispatcher()


def on_ui_thread(owner: QObject, receive: Callable[[T], object]) -> Callable[[T], None]:
    """Wrap `receive` so that any thread can call it, and it then runs on the UI thread.

    The call is dropped if Qt has deleted `owner` in the meantime.
    """
    dispatcher = _dispatcher()

    def deliver(value: T) -> None:
        if isValid(owner):
            receive(value)

    def send(value: T) -> None:
        if isValid(dispatcher):
            dispatcher.posted.emit(lambda: deliver(value))

    return send


def make_task(
    owner: QObject,
    work: Callable[[], T],
    done: Callable[[T], object] | None,
    failed: Callable[[str], object] | None,
) -> Callable[[], None]:
    """Return a function that runs `work` and then reports the outcome on the UI thread.

    `done` is called with the result, or `failed` with an error message. Without `failed`, the error
    is logged. Neither is called if `owner` has been deleted, or if `work` raises CancelledError.
    """
    send_result = on_ui_thread(owner, done) if done else None
    send_cause = on_ui_thread(owner, failed or log_failure)

    def task() -> None:
        try:
            result = work()
        except CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, CtxtrayError | OSError):
                log_crash(error)
            send_cause(explain(error))
        else:
            if send_result:
                send_result(result)

    return task


def run_in_background(
    owner: QObject,
    work: Callable[[], T],
    done: Callable[[T], object] | None = None,
    failed: Callable[[str], object] | None = None,
) -> None:
    """Call `work` in a new thread, and report its outcome as `make_task` describes."""
    threading.Thread(target=make_task(owner, work, done, failed), daemon=True).start()

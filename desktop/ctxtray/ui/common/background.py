"""Running slow work off the UI thread, and getting its result back on it.

`run_in_background` is for work that waits, as on a file. Work that computes would hold the GIL
against the UI, so it goes to a `Worker`, which runs the same kind of task in a process.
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


class _Courier(QObject):
    """Lives on the UI thread, and runs there the calls that other threads post to it."""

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
def _courier() -> _Courier:
    return _Courier()


def on_ui_thread(owner: QObject, receive: Callable[[T], object]) -> Callable[[T], None]:
    """Return a function that any thread may call to hand a value to `receive` on the UI thread.

    The value is dropped if `owner` has been deleted by then.
    """
    courier = _courier()

    def deliver(value: T) -> None:
        if isValid(owner):
            receive(value)

    def send(value: T) -> None:
        if isValid(courier):
            courier.posted.emit(lambda: deliver(value))

    return send


def make_task(
    owner: QObject,
    work: Callable[[], T],
    done: Callable[[T], object] | None,
    failed: Callable[[str], object] | None,
) -> Callable[[], None]:
    """Return a function for another thread, which calls `work` and reports to the UI thread.

    While `owner` lives, `done` gets the result, or `failed` gets the cause in words. Neither is
    called if the work raises CancelledError.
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

"""The viewer's current session.

`OpenSession` knows which session and which of its context windows the user is looking at. Widgets
call it to navigate, and redraw themselves from the `Overview` that it emits. The "live" window is
the session's latest. `CommandSender` sends commands, such as a rollover, to the dsh process that
runs the session. Their receipts arrive as files in the home's outbox folder.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.catalog import SessionRef, pick
from ctxtray.archive.search.hits import Hit
from ctxtray.commands import client
from ctxtray.commands.inbox import Action, Receipt
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.changes import Changes
from ctxtray.ui.common.worker import Worker
from ctxtray.viewer_backend.overview import Overview, load_overview

# How long to wait after a file changes, so that a burst of changes causes only one reload.
_RELOAD_DELAY_MS = 120
_RECEIPT_DELAY_MS = 100


@dataclass(frozen=True)
class NavigationTarget:
    """A place in a session to go to.

    `hit` is a search hit to select. With neither `window_no` nor `seq`, it is the latest window.
    """

    ref: SessionRef
    window_no: int | None = None
    at_end: bool = False
    seq: int | None = None
    hit: Hit | None = None


class OpenSession(QObject):
    """Loads a session's overview in a worker process, and reloads it when its files change."""

    opening = Signal()
    """Emitted when a different session starts to load."""
    loaded = Signal(object, object)
    """Carries the Overview and its NavigationTarget. The target is None after a plain refresh."""
    failed = Signal(str)

    def __init__(self, parent: QObject, settings: Settings) -> None:
        super().__init__(parent)
        self.settings = settings
        self.worker = Worker(self)
        self.overview: Overview | None = None
        self.ref: SessionRef | None = None
        self.asked_for = False
        """Whether any session has been asked for yet. Until then, the viewer opens the latest."""
        self.wants_diagnosis = False
        """Whether overviews include the diagnosis. It is set while that tab is visible."""
        self.is_at_live_end: Callable[[], bool] = lambda: False
        """Returns whether the view is at the session's very end, and so follows rollovers."""
        self._target: NavigationTarget | None = None
        """Where the user wants to go, until that has loaded."""
        self._busy = False
        self._refresh_again = False
        self._changes = Changes(self, self.refresh, _RELOAD_DELAY_MS)

    def find(self, home: DshHome, session_id: str) -> None:
        """Look up the session with this id, and open it."""
        self.asked_for = True
        self.worker.ask(self, partial(pick, [home], session_id), self.open, self._give_up)

    def open(self, ref: SessionRef) -> None:
        """Open a session at the end of its live window."""
        self.go(NavigationTarget(ref, at_end=True))

    def open_live(self) -> None:
        if self.ref:
            self.open(self.ref)

    def open_window(self, window_no: int, at_end: bool = False) -> None:
        if self.ref:
            self.go(NavigationTarget(self.ref, window_no, at_end))

    def open_seq(self, seq: int) -> None:
        """Go to the message that is nearest to this seq."""
        if self.ref:
            self.go(NavigationTarget(self.ref, seq=seq))

    def go(self, target: NavigationTarget) -> None:
        """Navigate to `target`.

        `loaded` or `failed` is emitted later, unless another target is requested in the meantime.
        """
        self.asked_for = True
        self._target = target
        if target.ref != self.ref:
            self.ref = target.ref
            self.overview = None
            self.opening.emit()
        self.refresh()

    def refresh(self) -> None:
        """Reload the session. If a load is already running, one more follows it."""
        if self._busy:
            self._refresh_again = True
            return
        if self.ref is None:
            return
        target = self._target
        window_no = None
        seq = None
        if target:
            window_no = target.window_no
            seq = target.seq
        elif self.overview and not self.is_at_live_end():
            window_no = self.overview.window_no  # stay here, even if the session has rolled over
        self._busy = True
        self._refresh_again = False
        job = partial(
            load_overview,
            self.ref,
            self.settings,
            window_no,
            seq,
            with_diagnosis=self.wants_diagnosis,
        )
        done = partial(self._on_loaded, target)
        failed = partial(self._on_failed, target)
        self.worker.ask(self, job, done, failed)

    def _on_loaded(self, target: NavigationTarget | None, overview: Overview) -> None:
        """Publish the worker's result, unless the user has navigated elsewhere since."""
        self._busy = False
        if target is self._target:
            self._target = None
            self.overview = overview
            self.ref = overview.ref  # it changes when dsh migrates the log to a newer format
            self._changes.watch(overview.watched, polled=overview.polled)
            self.loaded.emit(overview, target)
        if self._refresh_again:
            self.refresh()

    def _on_failed(self, target: NavigationTarget | None, cause: str) -> None:
        """Report that a load has failed, or load the newer target if there is one."""
        self._busy = False
        if target is self._target:
            self._give_up(cause)
        else:
            self.refresh()

    def _give_up(self, cause: str) -> None:
        self._target = None
        self.overview = None
        self.ref = None
        self._changes.watch([])
        self.failed.emit(cause)


class CommandSender(QObject):
    """Sends commands to dsh, and reports their receipts.

    A command may be queued until the agent's next step. Only the last one sent is waited for, and
    only while its session stays open.
    """

    answered = Signal(object)
    """Carries a Receipt. One that is `queued` is followed by the final one."""
    failed = Signal(str)

    def __init__(self, parent: QObject, session: OpenSession) -> None:
        super().__init__(parent)
        self._session = session
        self._awaited: tuple[SessionRef, Receipt] | None = None
        self._outbox = Changes(self, self._look_for_receipt, _RECEIPT_DELAY_MS)

    def send(self, overview: Overview, action: Action, **options: Any) -> None:
        """Send a command for the session in `overview`. `options` go to `client.request`."""
        ref = overview.ref
        settings = self._session.settings
        job = partial(client.request, ref, settings, action, overview.status.window_no, **options)
        self._session.worker.ask(self, job, partial(self._take_receipt, ref), self.failed.emit)

    def _take_receipt(self, ref: SessionRef, receipt: Receipt) -> None:
        """Emit a receipt. If the command is still queued, watch the outbox for the final one."""
        shown = self._session.overview
        still_open = shown is not None and shown.ref == ref
        if still_open and receipt.status == "queued":
            self._awaited = ref, receipt
            self._outbox.watch([ref.home.outbox])
        else:
            self._awaited = None
            self._outbox.watch([])
        if still_open:
            self.answered.emit(receipt)

    def _look_for_receipt(self) -> None:
        if self._awaited:
            ref, queued = self._awaited
            check = partial(client.wait, ref.home, queued, seconds=0)
            run_in_background(self, check, partial(self._take_receipt, ref))

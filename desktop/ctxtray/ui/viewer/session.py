"""Which session and window are open, kept in step with the log, and commands for that session."""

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

_FOLLOW_MS = 120
_RECEIPT_MS = 100


@dataclass(frozen=True)
class NavigationTarget:
    """Where the person wants to be. Without a window or a seq, that is the live window."""

    ref: SessionRef
    window_no: int | None = None
    at_end: bool = False
    seq: int | None = None
    hit: Hit | None = None


class OpenSession(QObject):
    """Loads the overview that the person asks for, and again when its files change."""

    opening = Signal()
    """Another session was asked for."""
    arrived = Signal(object, object)
    """An overview, with the target that it fulfils, or None if the log changed by itself."""
    failed = Signal(str)

    def __init__(self, parent: QObject, settings: Settings) -> None:
        super().__init__(parent)
        self.settings = settings
        self.worker = Worker(self)
        self.overview: Overview | None = None
        self.ref: SessionRef | None = None
        self.asked_for = False
        """Whether any session has been asked for yet."""
        self.wants_diagnosis = False
        self.reads_live_end: Callable[[], bool] = lambda: False
        """Whether the reader is at the end of the live window, and so goes on into the next."""
        self._target: NavigationTarget | None = None
        self._busy = False
        self._refresh_again = False
        self._changes = Changes(self, self.refresh, _FOLLOW_MS)

    def find(self, home: DshHome, session_id: str) -> None:
        """Open the session that has this id."""
        self.asked_for = True
        self.worker.ask(self, partial(pick, [home], session_id), self.open, self._give_up)

    def open(self, ref: SessionRef) -> None:
        """Open a session at the end of its live window."""
        self.go(NavigationTarget(ref, at_end=True))

    def open_live(self) -> None:
        """Go to the end of the open session's live window."""
        if self.ref:
            self.open(self.ref)

    def open_window(self, window_no: int, at_end: bool = False) -> None:
        """Go to the start, or the end, of one of the open session's windows."""
        if self.ref:
            self.go(NavigationTarget(self.ref, window_no, at_end))

    def open_seq(self, seq: int) -> None:
        """Go to the message that is nearest to this seq."""
        if self.ref:
            self.go(NavigationTarget(self.ref, seq=seq))

    def go(self, target: NavigationTarget) -> None:
        """Load this target. `arrived` or `failed` follows, unless another is asked for first."""
        self.asked_for = True
        self._target = target
        if target.ref != self.ref:
            self.ref = target.ref
            self.overview = None
            self.opening.emit()
        self.refresh()

    def refresh(self) -> None:
        """Read the session again, or if a reading is under way, once more after it."""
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
        elif self.overview and not self.reads_live_end():
            window_no = self.overview.window_no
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
        self.worker.ask(self, job, partial(self._loaded, target), partial(self._refused, target))

    def _loaded(self, target: NavigationTarget | None, overview: Overview) -> None:
        self._busy = False
        if target is self._target:
            self._target = None
            self.overview = overview
            self.ref = overview.ref  # a migration gives the session a new log
            self._changes.watch(overview.watched, polled=overview.polled)
            self.arrived.emit(overview, target)
        if self._refresh_again:
            self.refresh()

    def _refused(self, target: NavigationTarget | None, cause: str) -> None:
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
    """Sends commands, and follows the last to its receipt while its session is open."""

    answered = Signal(object)
    """Carries a Receipt. One that is `queued` is followed by the final one."""
    failed = Signal(str)

    def __init__(self, parent: QObject, session: OpenSession) -> None:
        super().__init__(parent)
        self._session = session
        self._awaited: tuple[SessionRef, Receipt] | None = None
        self._outbox = Changes(self, self._look_for_receipt, _RECEIPT_MS)

    def send(self, overview: Overview, action: Action, **options: Any) -> None:
        """Send a command for what the person was looking at, with `client.request`'s options."""
        ref = overview.ref
        settings = self._session.settings
        job = partial(client.request, ref, settings, action, overview.status.window_no, **options)
        self._session.worker.ask(self, job, partial(self._take_receipt, ref), self.failed.emit)

    def _take_receipt(self, ref: SessionRef, receipt: Receipt) -> None:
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
            look = partial(client.wait, ref.home, queued, seconds=0)
            run_in_background(self, look, partial(self._take_receipt, ref))

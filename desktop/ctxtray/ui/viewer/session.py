"""Which session and window are open, kept in step with the log."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.catalog import SessionRef, pick
from ctxtray.archive.search.hits import Hit
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.ui.common.changes import Changes
from ctxtray.ui.common.worker import Worker
from ctxtray.viewer_backend.overview import Overview, load_overview

_FOLLOW_MS = 120


@dataclass(frozen=True)
class NavigationTarget:
    """Where the person wants to be. With nothing but a session, that is the end of the live window."""

    ref: SessionRef
    window_no: int | None = None
    at_end: bool = False
    seq: int | None = None
    hit: Hit | None = None


class OpenSession(QObject):
    """Loads the overview that the person asks for, and loads it again when the session's files change."""

    opening = Signal()
    """Another session was asked for."""
    arrived = Signal(object, object)
    """An overview, with the target that it fulfils, or None if the log changed by itself."""
    failed = Signal(str)

    def __init__(self, parent: QObject, settings: Settings) -> None:
        super().__init__(parent)
        self.settings, self.worker = settings, Worker(self)
        self.overview: Overview | None = None
        self.ref: SessionRef | None = None
        self.asked_for = False
        self.reads_live_end: Callable[[], bool] = bool
        """Whether the reader is at the end of the live window, and so goes on into the next."""
        self._target: NavigationTarget | None = None
        self._busy = self._stale = False
        self._changes = Changes(self, self.refresh, _FOLLOW_MS)

    def find(self, home: DshHome, session_id: str) -> None:
        self.asked_for = True
        self.worker.ask(self, partial(pick, [home], session_id), self.open, self._give_up)

    def open(self, ref: SessionRef) -> None:
        self.go(NavigationTarget(ref, at_end=True))

    def open_live(self) -> None:
        if self.ref:
            self.open(self.ref)

    def open_window(self, window_no: int, at_end: bool = False) -> None:
        if self.ref:
            self.go(NavigationTarget(self.ref, window_no, at_end))

    def open_seq(self, seq: int) -> None:
        if self.ref:
            self.go(NavigationTarget(self.ref, seq=seq))

    def go(self, target: NavigationTarget) -> None:
        self.asked_for, self._target = True, target
        if target.ref != self.ref:
            self.ref, self.overview = target.ref, None
            self.opening.emit()
        self.refresh()

    def refresh(self) -> None:
        """Read the session again. Of several targets asked for during one reading, only the last is loaded."""
        self._stale = self._busy
        if self._busy or self.ref is None:
            return
        target, shown = self._target, self.overview
        window_no = (
            target.window_no
            if target
            else None
            if not shown or self.reads_live_end()
            else shown.window_no
        )
        self._busy = True
        job = partial(
            load_overview, self.ref, self.settings, window_no, target.seq if target else None
        )
        self.worker.ask(self, job, partial(self._loaded, target), partial(self._refused, target))

    def _loaded(self, target: NavigationTarget | None, overview: Overview) -> None:
        self._busy = False
        if target is self._target:
            self._target, self.overview = None, overview
            self.ref = overview.ref  # a migration gives the session a new log
            self._changes.watch(overview.watched, polled=overview.polled)
            self.arrived.emit(overview, target)
        if self._stale:
            self.refresh()

    def _refused(self, target: NavigationTarget | None, cause: str) -> None:
        self._busy = False
        if target is self._target:
            self._give_up(cause)
        else:
            self.refresh()

    def _give_up(self, cause: str) -> None:
        self._target = self.overview = self.ref = None
        self._changes.watch([])
        self.failed.emit(cause)

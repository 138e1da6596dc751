"""The tray's model: the latest snapshot with what the person has chosen, and all that they can do about it.

The icon, the menu, the panel, the floating button and the toasts only draw this, and call its methods.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, QProcess, Qt, QTimer, Signal
from shiboken6 import delete

from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import Action
from ctxtray.connection import install
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.monitor.service import Monitor
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.paths import DshHome, own_command
from ctxtray.rules.toasts.attention import Attention, attend
from ctxtray.rules.toasts.pressure import TOAST_MS, Alerts, advance
from ctxtray.settings.file import save_settings
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.tray.real_window import apply_real_window
from ctxtray.ui.tray.state import TrayState, load_state, save_state

DONE_MS = 3000
"""How long the button shows that it has rolled over. A double click falls within it."""
_REMEMBERED = 500
"""For how many sessions that are no longer followed we keep what was told."""


class TrayModel(QObject):
    """Holds the latest snapshot and the person's choices, and says when either changes."""

    changed = Signal()
    failed = Signal()
    """Something that the person asked for went wrong; `failure` says why."""

    def __init__(self, *, demo: bool = False, clock: Callable[[], int] = now_ms) -> None:
        super().__init__()
        self.demo, self.clock = demo, clock
        self.snapshot = Snapshot()
        self.state = load_state()
        self.failure: str | None = None
        self.unsaved: str | None = None
        """Why the state cannot be stored."""
        self.busy: set[str] = set()
        self.attention: dict[str, Attention] = {}
        """What has been told of each session's waits, failures and finished turns."""
        self._started_at = clock()
        self.asked: dict[str, int] = {}
        """When each session was last given a command from here."""
        self._writer = ThreadPoolExecutor(1)
        self._report_save = on_ui_thread(self, self._saved)
        self._monitor = Monitor(on_ui_thread(self, self._adopt), clock)
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.review)

    def start(self) -> None:
        self._monitor.pin(self.state.pinned)
        self._monitor.start()

    def close(self) -> None:
        self._timer.stop()
        self._monitor.stop()
        self._writer.shutdown()
        delete(self)  # late news from a thread now finds nobody

    def refresh(self) -> None:
        """Look again at what nothing announces."""
        self._monitor.refresh()

    def review(self) -> None:
        """Apply the toast rules at this moment, redraw, and sleep until the next deadline."""
        now = self.clock()
        self._started_at = min(self._started_at, now)  # the clock may be set back
        self._apply_rules(now)
        due = [
            time
            for each in self.state.alerts.values()
            for time in (*each.deadlines.values(), each.cut_deadline)
        ]
        raised = [each.raised_at for each in self.attention.values() if each.raised_at]
        due += [*raised, *(time + TOAST_MS for time in raised)]
        receipts = [view.receipt for view in self.snapshot.sessions if view.receipt]
        due += [
            receipt.time + (DONE_MS if receipt.rolled_over else TOAST_MS) for receipt in receipts
        ]
        if pauses := [time - now for time in due if time > now]:
            self._timer.start(min(*pauses, TOAST_MS))
        else:
            self._timer.stop()
        self.changed.emit()

    def remember(self, **changes: Any) -> None:
        self._store(replace(self.state, **changes))
        self.review()

    def subject(self) -> SessionView | None:
        return self.snapshot.subject(self.state.pinned)

    def ask(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        self.asked[view.key] = self.clock()
        self._monitor.request(view, action, fresh=fresh, focus=focus)

    def cancel(self, view: SessionView) -> None:
        self.asked.pop(view.key, None)
        if command := view.waiting:
            self._attempt("cancel", lambda: client.cancel(view.ref.home, command))

    def pin(self, key: str | None) -> None:
        self._monitor.pin(key)
        self.remember(pinned=key)

    def mute(self, key: str, muted: bool) -> None:
        others = tuple(other for other in self.state.muted if other != key)
        self.remember(muted=(*others, key) if muted else others)

    def dismiss_toast(self, key: str) -> None:
        if key in self.state.alerts:
            self.remember(alerts=self.state.alerts | {key: self.state.alerts[key].hidden()})

    def dismiss_news(self, key: str) -> None:
        if key in self.attention:
            self.attention[key] = replace(self.attention[key], raised_at=None)
            self.changed.emit()

    def dismiss_receipt(self, key: str) -> None:
        self.asked.pop(key, None)
        self.changed.emit()

    def mark_seen(self, name: str) -> None:
        self.remember(seen=(*self.state.seen, name))

    def forget_failure(self) -> None:
        self.failure = None
        self.changed.emit()

    def pause_automation(self, paused: bool) -> None:
        self._attempt("settings", lambda: save_settings({"auto": not paused}))

    def connect_home(self, home: DshHome) -> None:
        self._attempt("connect", lambda: install.connect(home))

    def disconnect_home(self, home: DshHome) -> None:
        self._attempt("connect", lambda: install.disconnect(home))

    def set_real_window(self, view: SessionView) -> None:
        self._attempt("settings", lambda: apply_real_window(view.status))

    def start_demo(self) -> None:
        program, *arguments = own_command()
        if QProcess.startDetached(program, [*arguments, "demo"])[0]:
            return
        self._fail(
            _("{program} could not be started. Run `ctxtray demo` in a terminal.").format(
                program=program
            )
        )

    def _apply_rules(self, now: int) -> None:
        alerts, settings = dict(self.state.alerts), self.snapshot.settings
        for view in self.snapshot.sessions:
            key, wanted = view.key, view.active and view.key not in self.state.muted
            alerts[key] = advance(
                alerts.get(key, Alerts()), view.status, view.points, settings, now, wanted=wanted
            )
            known = self.attention.pop(key, None)  # so that the sessions seen last come last
            self.attention[key] = attend(
                known, view.status, settings, now, started_at=self._started_at, wanted=wanted
            )
        self.attention = dict(
            list(self.attention.items())[-len(self.snapshot.sessions) - _REMEMBERED :]
        )
        alerts = {key: each for key, each in alerts.items() if each.deadlines or each.cut_deadline}
        self._store(replace(self.state, alerts=alerts))

    def _attempt(self, name: str, work: Callable[[], object]) -> None:
        def finish(cause: str | None) -> None:
            self.busy.discard(name)
            self.refresh()
            if cause:
                self._fail(cause)
            self.changed.emit()

        self.busy.add(name)
        self.forget_failure()
        run_in_background(self, work, lambda _result: finish(None), finish)

    def _fail(self, cause: str) -> None:
        self.failure = cause
        self.failed.emit()

    def _adopt(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.review()

    def _store(self, state: TrayState) -> None:
        if state != self.state:
            self.state = state
            self._writer.submit(save_state, state).add_done_callback(
                lambda job: self._report_save(job.exception())
            )

    def _saved(self, error: BaseException | None) -> None:
        self.unsaved = explain(error) if isinstance(error, Exception) else None
        self.changed.emit()

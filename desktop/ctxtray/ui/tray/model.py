"""The tray's model: the latest snapshot, the person's choices, and all that they can do.

The icon, the menu, the panel, the floating button and the toasts draw this, and call its methods.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, QProcess, Qt, QTimer, Signal
from shiboken6 import delete

from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import Action
from ctxtray.connection import install
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.live.tray_state import TrayState, load_state, save_state
from ctxtray.monitor.button import DONE_MS
from ctxtray.monitor.service import Monitor
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.paths import DshHome, own_command
from ctxtray.rules.status import Status
from ctxtray.rules.toasts.attention import Attention, attend
from ctxtray.rules.toasts.pressure import CUT_TOAST_MS, TOAST_MS, Alerts, advance
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.browser import open_in_dsh

if TYPE_CHECKING:
    from ctxtray.system.secrets import Secrets

_REMEMBERED = 500
"""For how many sessions that are no longer followed we keep what was told."""
CONFIRMATION_MS = 5000
WAIT_TOLD_AFTER_MS = 2000
"""A command that is answered sooner than this needs no toast to say that it waits."""


class Confirmation(NamedTuple):
    """The receipt of an action that the tray carries out itself."""

    time: int
    title: str
    text: str


class TrayModel(QObject):
    """Holds the latest snapshot and the person's choices, and says when either changes."""

    changed = Signal()
    failed = Signal()
    """Something that the person asked for went wrong; `failure` says why."""

    def __init__(self, *, demo: bool = False, clock: Callable[[], int] = now_ms) -> None:
        super().__init__()
        self.demo = demo
        self.clock = clock
        self.snapshot = Snapshot()
        self.state = load_state()
        self.failure: str | None = None
        self.unsaved: str | None = None
        """Why the state cannot be stored."""
        self.busy: set[str] = set()
        """The names of the jobs that are running in the background."""
        self.attention: dict[str, Attention] = {}
        """What has been told of each session's waits, failures and finished turns."""
        self._started_at = clock()
        self.asked: dict[str, int] = {}
        """When each session was last given a command from here."""
        self.untold_waits: set[str] = set()
        """The sessions for which the person has yet to see that such a command waits."""
        self.confirmation: Confirmation | None = None
        self._recent_count = 0
        self._monitor = Monitor(on_ui_thread(self, self._adopt), clock)
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.review)

    def start(self) -> None:
        """Start following the sessions."""
        self._monitor.pin(self.state.pinned)
        self._monitor.start()

    def close(self) -> None:
        """Stop following the sessions, and delete the model."""
        self._timer.stop()
        self._monitor.stop()
        delete(self)  # late news from a thread now finds nobody

    def refresh(self) -> None:
        """Have the monitor look again, for changes that nothing announces."""
        self._monitor.refresh()

    def follow_recent(self, count: int) -> None:
        """Have later snapshots hold this many of the most recent sessions, even if idle."""
        if count != self._recent_count:
            self._recent_count = count
            self._monitor.follow_recent(count)

    def review(self) -> None:
        """Apply the toast rules at this moment, redraw, and sleep until the next deadline."""
        now = self.clock()
        self._started_at = min(self._started_at, now)  # the clock may be set back
        self._apply_rules(now)
        ahead = [deadline for deadline in self._deadlines() if deadline > now]
        if ahead:
            self._timer.start(min(min(ahead) - now, TOAST_MS))
        else:
            self._timer.stop()
        self.changed.emit()

    def remember(self, **changes: Any) -> None:
        """Change fields of the stored state."""
        self._store(replace(self.state, **changes))
        self.review()

    def session_to_show(self) -> SessionView | None:
        """Return the session that the panel, the menu and the floating button show."""
        return self.snapshot.session_to_show(self.state.pinned)

    def masked(self, view: SessionView) -> SessionView:
        """Return the session with its texts masked, for a toast, since desktops keep those.

        While the private terms cannot be read, the texts are left out.
        """
        mask = self._secrets.masker() or (lambda _text: "")
        status = view.status
        status = replace(
            status,
            title=mask(status.name),
            request=None,
            waiting_text=status.waiting_text and mask(status.waiting_text),
            last_error=status.last_error and mask(status.last_error),
            jobs=tuple(mask(label) or "…" for label in status.jobs),
        )
        return replace(view, status=status)

    def ask(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        """Send a command to a session. Its receipt comes with a later snapshot."""
        self.asked[view.key] = self.clock()
        self.untold_waits.add(view.key)
        self._monitor.request(view, action, fresh=fresh, focus=focus)

    def cancel(self, view: SessionView) -> None:
        """Withdraw the command that is waiting for this session."""
        self.asked.pop(view.key, None)
        command = view.pending_command
        if command:
            self._attempt("cancel", lambda: client.cancel(view.ref.home, command).message)

    def confirm(self, message: str) -> None:
        """Tell the person in a toast that an action is done. The first line is its title."""
        title, _newline, text = message.partition("\n")
        self.confirmation = Confirmation(self.clock(), title, text)
        self.review()

    def dismiss_confirmation(self) -> None:
        self.confirmation = None
        self.changed.emit()

    def pin(self, key: str | None) -> None:
        """Keep this session on the icon. None unpins it."""
        self._monitor.pin(key)
        self.remember(pinned=key)

    def mute(self, key: str, muted: bool) -> None:
        others = tuple(other for other in self.state.muted if other != key)
        self.remember(muted=(*others, key) if muted else others)

    def dismiss_toast(self, key: str) -> None:
        """Hide a session's toast about its gauge or a rollover."""
        if key in self.state.alerts:
            self.remember(alerts=self.state.alerts | {key: self.state.alerts[key].hidden()})

    def dismiss_news(self, key: str) -> None:
        """Hide a session's toast about a wait, a failure or a finished turn."""
        if key in self.attention:
            self.attention[key] = replace(self.attention[key], raised_at=None)
            self.changed.emit()

    def dismiss_receipt(self, key: str) -> None:
        """Hide the toast with the answer to a session's last command."""
        self.asked.pop(key, None)
        self.changed.emit()

    def dismiss_wait(self, key: str) -> None:
        """Hide the toast that says what a session's last command waits for."""
        self.untold_waits.discard(key)
        self.changed.emit()

    def mark_seen(self, name: str) -> None:
        """Put the notice with this id away for good."""
        self.remember(seen=(*self.state.seen, name))

    def forget_failure(self) -> None:
        self.failure = None
        self.changed.emit()

    def pause_automation(self, paused: bool) -> None:
        def save() -> str:
            save_settings({"auto": not paused})
            if paused:
                return _("Automation paused\ndsh summarises by itself again.")
            return _("Automation resumed")

        self._attempt("settings", save)

    def connect_home(self, home: DshHome) -> None:
        def connect() -> str:
            install.connect(home)
            return _("Connected")

        self._attempt("connect", connect)

    def disconnect_home(self, home: DshHome) -> None:
        def disconnect() -> str:
            install.disconnect(home)
            return _("Disconnected\nYour notes and keeps stay.")

        self._attempt("connect", disconnect)

    def set_real_window(self, view: SessionView) -> None:
        def save() -> str:
            apply_real_window(view.status)
            return _("The setting is saved.")

        self._attempt("settings", save)

    def open_in_dsh(self, view: SessionView) -> None:
        """Bring the person to the session in dsh's page, or tell them what to do."""
        self.forget_failure()
        try:
            open_in_dsh(view.ref, self.snapshot.settings)
        except (CtxtrayError, OSError) as error:
            self._fail(explain(error))
        else:
            self.dismiss_news(view.key)

    def start_demo(self) -> None:
        """Start the demo as a process of its own."""
        program, *arguments = own_command()
        started, _pid = QProcess.startDetached(program, [*arguments, "demo"])
        if not started:
            cause = _("{program} could not be started. Run `ctxtray demo` in a terminal.")
            self._fail(cause.format(program=program))

    @cached_property
    def _secrets(self) -> "Secrets":
        from ctxtray.system.secrets import Secrets  # slow to import, and only toasts need it

        return Secrets()

    def _apply_rules(self, now: int) -> None:
        """Work out, for each session, which toasts are due."""
        settings = self.snapshot.settings
        alerts = dict(self.state.alerts)
        for view in self.snapshot.sessions:
            key = view.key
            wanted = view.active and key not in self.state.muted
            before = alerts.get(key, Alerts())
            alerts[key] = advance(before, view.status, view.points, settings, now, wanted=wanted)
            known = self.attention.pop(key, None)  # so that the sessions seen last come last
            self.attention[key] = attend(
                known, view.status, settings, now, started_at=self._started_at, wanted=wanted
            )
        most = len(self.snapshot.sessions) + _REMEMBERED
        self.attention = dict(list(self.attention.items())[-most:])
        alerts = {key: each for key, each in alerts.items() if each.deadlines or each.cut_deadline}
        self._store(replace(self.state, alerts=alerts))

    def _deadlines(self) -> Iterator[int]:
        """Yield each time at which a toast or the button changes by itself."""
        for alerts in self.state.alerts.values():
            yield from alerts.deadlines.values()
            yield alerts.cut_deadline
        for attention in self.attention.values():
            if attention.raised_at:
                yield attention.raised_at
                yield attention.raised_at + TOAST_MS
        for view in self.snapshot.sessions:
            if view.receipt:
                for shown_ms in (DONE_MS, CUT_TOAST_MS, TOAST_MS):
                    yield view.receipt.time + shown_ms
        for asked_at in self.asked.values():
            yield asked_at + WAIT_TOLD_AFTER_MS
            yield asked_at + CUT_TOAST_MS
        if self.confirmation:
            yield self.confirmation.time + CONFIRMATION_MS

    def _attempt(self, name: str, work: Callable[[], str]) -> None:
        """Run a job in the background, and show the receipt that it returns, or its error."""

        def finish(cause: str | None) -> None:
            self.busy.discard(name)
            self.refresh()
            if cause:
                self._fail(cause)
            self.changed.emit()

        def succeed(message: str) -> None:
            finish(None)
            self.confirm(message)

        self.busy.add(name)
        self.forget_failure()
        run_in_background(self, work, succeed, finish)

    def _fail(self, cause: str) -> None:
        self.failure = cause
        self.failed.emit()

    def _adopt(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.review()

    def _store(self, state: TrayState) -> None:
        if state == self.state:
            return
        self.state = state
        try:
            save_state(state)
        except (OSError, ValueError) as error:
            self.unsaved = explain(error)
        else:
            self.unsaved = None


def apply_real_window(status: Status) -> Settings:
    """Add the window size that the provider named to `realWindows`, and return the settings."""
    if not (status.advice and status.advice.real_window):
        raise CtxtrayError(_("The provider has named no smaller window."))
    return save_settings({f"realWindows.{status.route_key}": status.advice.real_window})

"""The tray's model, which holds all state that the tray shows and all actions that it offers.

The monitor, a thread that follows the logs of active sessions, sends it a new `Snapshot` whenever
one changes. The model adds what the user has chosen, works out which toasts (small notifications)
are due, and emits `changed`. The icon, the menu, the panel and the toasts redraw on that signal,
and call the model's methods when they are clicked.

Sessions are identified by `SessionView.key`, and all times are in milliseconds.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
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
from ctxtray.rules.toasts.attention import Attention, update_attention
from ctxtray.rules.toasts.pressure import ROLLOVER_TOAST_MS, TOAST_MS, Alerts, update_alerts
from ctxtray.settings import Settings
from ctxtray.settings.file import save_settings
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.browser import open_in_dsh

if TYPE_CHECKING:
    from ctxtray.system.secrets import Secrets

_MOST_UNFOLLOWED = 500
"""For how many sessions that are no longer followed we remember the toasts already shown."""
CONFIRMATION_MS = 5000
WAITING_TOAST_DELAY_MS = 2000
"""A command gets a "Waiting" toast only if it has not finished after this long."""


class Confirmation(NamedTuple):
    """The message that an action has succeeded, for actions that do not go through dsh."""

    time: int
    title: str
    text: str


class TrayModel(QObject):
    """Holds the latest snapshot and the user's choices, and emits `changed` when they change."""

    changed = Signal()
    failed = Signal()
    """Emitted when an action that the user asked for has failed. `failure` has the message."""

    def __init__(self, *, demo: bool = False, clock: Callable[[], int] = now_ms) -> None:
        super().__init__()
        self.demo = demo
        self.clock = clock
        self.snapshot = Snapshot()
        self.state = load_state()
        """What outlasts a restart, such as the pin and the gauge warnings given so far."""
        self.failure: str | None = None
        self.save_error: str | None = None
        """Why `state` could not be written to disk, or None if it was."""
        self.running_jobs: set[str] = set()
        self.attention: dict[str, Attention] = {}
        """For each session, the state of its toast about a wait, a failure or a finished turn."""
        self._started_at = clock()
        self.command_sent_at: dict[str, int] = {}
        """When we last sent each session a command, until the user has seen its result."""
        self.unseen_commands: set[str] = set()
        """The sessions whose last command may be waiting without the user having seen that."""
        self.confirmation: Confirmation | None = None
        self._recent_count = 0
        self._monitor = Monitor(on_ui_thread(self, self._on_snapshot), clock)
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.reevaluate)

    def start(self) -> None:
        self._monitor.pin(self.state.pinned)
        self._monitor.start()

    def close(self) -> None:
        """Stop following the sessions, and delete the model."""
        self._timer.stop()
        self._monitor.stop()
        delete(self)  # so that results which still arrive from threads are dropped

    def refresh(self) -> None:
        """Make the monitor reread the homes, for changes that cause no file event."""
        self._monitor.refresh()

    def follow_recent(self, count: int) -> None:
        """Make later snapshots include the `count` most recent sessions, even if they are idle."""
        if count != self._recent_count:
            self._recent_count = count
            self._monitor.follow_recent(count)

    def reevaluate(self) -> None:
        """Work out which toasts are due, emit `changed`, and set a timer for the next change."""
        now = self.clock()
        self._started_at = min(self._started_at, now)  # the clock may be set back
        self._apply_toast_rules(now)
        upcoming = [deadline for deadline in self._deadlines() if deadline > now]
        if upcoming:
            delay_ms = min(upcoming) - now
            self._timer.start(min(delay_ms, TOAST_MS))  # a wrong clock can make the delay huge
        else:
            self._timer.stop()
        self.changed.emit()

    def update_state(self, **changes: Any) -> None:
        self._set_state(replace(self.state, **changes))
        self.reevaluate()

    def session_to_show(self) -> SessionView | None:
        """Return the session that the panel, the menu and the floating button show."""
        return self.snapshot.session_to_show(self.state.pinned)

    def masked(self, view: SessionView) -> SessionView:
        """Return a copy of the view with secrets masked in its texts.

        Toasts use this, because desktops keep a history of notifications. If the user's private
        terms cannot be read from the keyring, the texts are left out altogether.
        """
        mask = self._secrets.masker() or (lambda _text: "")
        status = view.status
        status = replace(
            status,
            title=mask(status.name),
            request=None,
            cwd=status.cwd and mask(status.cwd),
            waiting_text=status.waiting_text and mask(status.waiting_text),
            last_error=status.last_error and mask(status.last_error),
            jobs=tuple(mask(label) or "…" for label in status.jobs),
        )
        receipt = view.receipt and replace(view.receipt, message=mask(view.receipt.message))
        return replace(view, status=status, receipt=receipt)

    def send_command(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        """Send a command to a session. Its receipt comes with a later snapshot."""
        self.command_sent_at[view.key] = self.clock()
        self.unseen_commands.add(view.key)
        self._monitor.request(view, action, fresh=fresh, focus=focus)

    def mark_command_seen(self, view: SessionView) -> None:
        """Spare the toasts about a session's last command, since the user has it in sight."""
        self.unseen_commands.discard(view.key)
        if view.receipt and view.receipt.time >= self.command_sent_at.get(view.key, 0):
            self.command_sent_at.pop(view.key, None)

    def cancel(self, view: SessionView) -> None:
        """Withdraw the command that is waiting for this session."""
        self.command_sent_at.pop(view.key, None)
        command = view.pending_command
        if command:
            self._run_job("cancel", partial(client.cancel, view.ref.home, command))

    def confirm(self, message: str) -> None:
        """Show a toast that says an action is done. The message's first line is the title."""
        title, _newline, text = message.partition("\n")
        self.confirmation = Confirmation(self.clock(), title, text)
        self.reevaluate()

    def dismiss_confirmation(self) -> None:
        self.confirmation = None
        self.changed.emit()

    def pin(self, key: str | None) -> None:
        """Keep this session on the icon. None unpins it."""
        self._monitor.pin(key)
        self.update_state(pinned=key)

    def mute(self, key: str, muted: bool) -> None:
        others = tuple(other for other in self.state.muted if other != key)
        self.update_state(muted=(*others, key) if muted else others)

    def dismiss_gauge_toast(self, key: str) -> None:
        """Hide a session's toast about its gauge or a rollover."""
        if key in self.state.alerts:
            self.update_state(alerts=self.state.alerts | {key: self.state.alerts[key].hidden()})

    def dismiss_activity_toast(self, key: str) -> None:
        """Hide a session's toast about a wait, a failure or a finished turn."""
        if key in self.attention:
            self.attention[key] = replace(self.attention[key], raised_at=None)
            self.changed.emit()

    def dismiss_receipt_toast(self, key: str) -> None:
        """Hide the toast with the result of a session's last command."""
        self.command_sent_at.pop(key, None)
        self.changed.emit()

    def dismiss_waiting_toast(self, key: str) -> None:
        """Hide the toast that says what a session's last command waits for."""
        self.unseen_commands.discard(key)
        self.changed.emit()

    def dismiss_notice(self, notice_id: str) -> None:
        """Hide the panel's notice with this id permanently."""
        self.update_state(seen=(*self.state.seen, notice_id))

    def clear_failure(self) -> None:
        self.failure = None
        self.changed.emit()

    def pause_automation(self, paused: bool) -> None:
        """Switch automatic rollover off or on in the settings."""
        if paused:
            message = _("Automation paused\ndsh summarises by itself again.")
        else:
            message = _("Automation resumed")
        self._run_job("settings", partial(save_settings, {"auto": not paused}), message)

    def connect_home(self, home: DshHome) -> None:
        self._run_job("connect", partial(install.connect, home), _("Connected"))

    def disconnect_home(self, home: DshHome) -> None:
        message = _("Disconnected\nYour notes and keeps stay.")
        self._run_job("connect", partial(install.disconnect, home), message)

    def set_real_window(self, view: SessionView) -> None:
        """Save the model's true context size, which the provider named in rejecting a request."""
        save = partial(apply_real_window, view.status)
        self._run_job("settings", save, _("The setting is saved."))

    def open_in_dsh(self, view: SessionView) -> None:
        """Open the session in dsh's web page, or report why that is not possible."""
        self.clear_failure()
        try:
            open_in_dsh(view.ref, self.snapshot.settings)
        except (CtxtrayError, OSError) as error:
            self._fail(explain(error))
        else:
            self.dismiss_activity_toast(view.key)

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

    def _apply_toast_rules(self, now: int) -> None:
        """Update `attention` and `state.alerts`, which say what toasts each session has due."""
        settings = self.snapshot.settings
        alerts = dict(self.state.alerts)
        for view in self.snapshot.sessions:
            key = view.key
            wanted = view.active and key not in self.state.muted
            before = alerts.get(key, Alerts())
            alerts[key] = update_alerts(
                before, view.status, view.request_sizes, settings, now, wanted=wanted
            )
            known = self.attention.pop(key, None)  # so the sessions seen last are at the end
            self.attention[key] = update_attention(
                known, view.status, settings, now, started_at=self._started_at, wanted=wanted
            )

        while len(self.attention) > len(self.snapshot.sessions) + _MOST_UNFOLLOWED:
            seen_longest_ago = next(iter(self.attention))
            del self.attention[seen_longest_ago]
        # Only sessions that have had a warning or a rollover's toast need to be stored.
        raised = {key: each for key, each in alerts.items() if each.deadlines or each.cut_deadline}
        self._set_state(replace(self.state, alerts=raised))

    def _deadlines(self) -> Iterator[int]:
        """Yield each time at which a toast or the button changes by itself."""
        for alerts in self.state.alerts.values():
            yield from alerts.deadlines.values()
            yield alerts.cut_deadline  # the end of the toast "Rolled over by itself"
        for attention in self.attention.values():
            if attention.raised_at:
                yield attention.raised_at
                yield attention.raised_at + TOAST_MS
        for view in self.snapshot.sessions:
            if view.receipt:
                for shown_ms in (DONE_MS, ROLLOVER_TOAST_MS, TOAST_MS):
                    yield view.receipt.time + shown_ms
        for sent_at in self.command_sent_at.values():
            yield sent_at + WAITING_TOAST_DELAY_MS
            yield sent_at + ROLLOVER_TOAST_MS
        if self.confirmation:
            yield self.confirmation.time + CONFIRMATION_MS

    def _run_job(self, name: str, work: Callable[[], Any], message: str | None = None) -> None:
        """Run `work` in a thread, and then show `message` in a toast, or show the error.

        With no `message`, `work` must return a `Receipt`, whose message is shown instead. `name`
        is in `running_jobs` for as long as it takes.
        """

        def on_success(result: Any) -> None:
            self.running_jobs.discard(name)
            self.refresh()
            self.confirm(message or result.message)

        def on_failure(cause: str) -> None:
            self.running_jobs.discard(name)
            self.refresh()
            self._fail(cause)
            self.changed.emit()

        self.running_jobs.add(name)
        self.clear_failure()
        run_in_background(self, work, on_success, on_failure)

    def _fail(self, cause: str) -> None:
        self.failure = cause
        self.failed.emit()

    def _on_snapshot(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.reevaluate()

    def _set_state(self, state: TrayState) -> None:
        """Replace `state`, and write it to disk if it has changed."""
        if state == self.state:
            return
        self.state = state
        try:
            save_state(state)
        except (OSError, ValueError) as error:
            self.save_error = explain(error)
        else:
            self.save_error = None


def apply_real_window(status: Status) -> Settings:
    """Add the window size that the provider named to `realWindows`, and return the settings."""
    if not (status.advice and status.advice.real_window):
        raise CtxtrayError(_("The provider has named no smaller window."))
    return save_settings({f"realWindows.{status.route_key}": status.advice.real_window})

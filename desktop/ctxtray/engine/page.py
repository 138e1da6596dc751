"""The contents of our rollover button in dsh's web page, and the handling of clicks on it.

The script in the page decides nothing. It keeps sending a PageQuestion and draws the PageView that
it gets back: the button, and up to two messages above it. The button's state and the warnings come
from the same functions as the tray's, so the two agree. No conversation text is sent to the page.
"""

import threading
from functools import lru_cache

from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import open_tracker
from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import Command, Receipt, RolloverCommand, receipt_for
from ctxtray.commands.receipts import rollover_receipt
from ctxtray.connection.presence import Presence, live_engines
from ctxtray.connection.state import Connection
from ctxtray.engine.protocol import PageMessage, PageQuestion, PageView
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain, locked
from ctxtray.i18n import _, in_language
from ctxtray.live.status import live_status
from ctxtray.live.tray_state import load_state, save_state, state_file, tray_is_running
from ctxtray.logs.discovery import find_log
from ctxtray.monitor.button import ButtonState, button_state
from ctxtray.monitor.snapshot import SessionView, command_to_show, session_view
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import ACTIVE_MS
from ctxtray.rules.toasts.pressure import (
    ROLLOVER_TOAST_MS,
    TOAST_MS,
    Alerts,
    is_in_future,
    update_alerts,
)
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.diagnosis import advice_and_outlook
from ctxtray.settings import Settings

_MAX_OPEN_TRACKERS = 12
# How soon the page asks again. It also asks whenever dsh shows a change.
_POLL_WHILE_BUSY_MS = 400
_POLL_WITH_MESSAGE_MS = 1000
_POLL_WHILE_IDLE_MS = 5000


class Page:
    """Answers the page's questions. It has its own log readers, so that no hook waits for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_tracker = lru_cache(_MAX_OPEN_TRACKERS)(open_tracker)
        self._receipts: dict[str, Receipt] = {}
        """The receipt of each session's last rollover, which may still be queued, by session id."""

    def answer(
        self, question: PageQuestion, home: DshHome, settings: Settings, engine: Presence
    ) -> PageView | None:
        """Handle the click, if there was one, and return what the page should show.

        `engine` is this engine's own presence. Return None if the page has stopped waiting.
        """
        with self._lock, in_language(question.language):
            if question.expires_at is not None and now_ms() >= question.expires_at:
                return None
            if engine.standing_down:
                return _disabled_view(engine.standing_down)
            log = find_log(home.sessions, question.session_id)
            if log is None:
                return _disabled_view(_("This session has no history yet."))

            ref = SessionRef(home, log)
            view = self._session_view(ref, settings, engine)
            if question.action != "view":
                self._handle_click(question, view, settings)
                view = self._session_view(ref, settings, engine)
            return _page_view(view, settings)

    def _handle_click(self, question: PageQuestion, view: SessionView, settings: Settings) -> None:
        """Send or cancel a rollover, as the tray's button does, and keep the receipt."""
        session_id = view.status.session_id
        try:
            if question.action == "cancel" and isinstance(view.pending_command, RolloverCommand):
                self._receipts[session_id] = client.cancel(view.ref.home, view.pending_command)
            elif question.action == "rollover" and _button_state(view).phase == "ready":
                receipt = client.request(view.ref, settings, "rollover", question.window_no)
                self._receipts[session_id] = receipt
        except (CtxtrayError, OSError) as error:
            if question.action == "cancel" and isinstance(error, CtxtrayError):
                return  # it is too late, and the rollover's own receipt follows
            now = now_ms()
            self._receipts[session_id] = Receipt(
                id=str(now),
                action="rollover",
                session_id=session_id,
                status="failed",
                message=explain(error),
                time=now,
            )

    def _session_view(self, ref: SessionRef, settings: Settings, engine: Presence) -> SessionView:
        """Return the session as the tray would see it now."""
        # Read the commands before the log, so that the log is never older than a receipt.
        log_id = ref.log.guessed_id
        waiting = command_to_show(client.waiting(ref.home), log_id)
        receipt = self._update_receipt(ref.home, log_id, waiting)

        tracker = self._open_tracker(ref.log)
        tracker.refresh()
        session = tracker.session
        now = now_ms()
        # If another dsh has loaded the session, the thresholds of its engine apply.
        engines = [engine] if session.id in engine.sessions else live_engines(ref.home)
        status = live_status(ref.home, engines, session, settings, now)
        return session_view(
            ref,
            session,
            status,
            Connection("running", "", engines),
            settings,
            active=status.activity == "working" or now - status.updated_at < ACTIVE_MS,
            pending_command=waiting,
            receipt=_translate_receipt(receipt, session) if receipt else None,
        )

    def _update_receipt(
        self, home: DshHome, session_id: str, waiting: Command | None
    ) -> Receipt | None:
        """Return the receipt of the last rollover that the page sent or saw in the inbox.

        `waiting` is the session's command in the inbox now. Return None if there has been no
        rollover, or it has not finished.
        """
        if isinstance(waiting, RolloverCommand):
            self._receipts[session_id] = receipt_for(waiting, "queued", "")
        if session_id not in self._receipts:
            return None
        receipt = client.wait(home, self._receipts[session_id], seconds=0)
        self._receipts[session_id] = receipt
        return None if receipt.status == "queued" else receipt


def _translate_receipt(receipt: Receipt, session: Session) -> Receipt:
    """Return a rollover's receipt in the page's language, which need not be the engine's."""
    if not receipt.rolled_over or receipt.window_no is None:
        return receipt
    # Rebuild the command to find its rollover in the log. It named the window that was closed,
    # while the receipt names the one that opened.
    command = RolloverCommand(
        version=1, id=receipt.id, session_id=session.id, window_no=receipt.window_no - 1
    )
    closing = session.closing_of(command.compaction_id)
    if closing is None:
        return receipt
    translated = rollover_receipt(command, closing, receipt.remaining_tokens, receipt.fresh_notes)
    return replace(receipt, message=translated.message)


def _button_state(view: SessionView) -> ButtonState:
    if view.status.health != "ok":
        return ButtonState("grey", _("Roll over"), view.status.note)
    return button_state(view, now_ms())


def _disabled_view(reason: str) -> PageView:
    return PageView(phase="grey", title=_("Roll over"), detail=reason, again_ms=_POLL_WHILE_IDLE_MS)


def _page_view(view: SessionView, settings: Settings) -> PageView:
    status = view.status
    button = _button_state(view)
    receipt = _receipt_message(view, button)
    notice = _pressure_message(view, button, settings)
    is_changing = status.activity == "working" or status.compacting
    if is_changing or button.phase in ("waiting", "done"):
        again_ms = _POLL_WHILE_BUSY_MS
    elif receipt or notice:
        again_ms = _POLL_WITH_MESSAGE_MS
    else:
        again_ms = _POLL_WHILE_IDLE_MS
    return PageView(
        phase=button.phase,
        title=button.title,
        detail=button.detail,
        reading=_gauge_text(view),
        percent=status.gauge_pct if status.health == "ok" else None,
        band=status.band,
        window_no=status.window_no,
        receipt=receipt,
        notice=notice,
        again_ms=again_ms,
    )


def _gauge_text(view: SessionView) -> str | None:
    status = view.status
    if status.health != "ok":
        return None
    if status.gauge_pct is None:
        return words.usage(status)
    outlook = advice_and_outlook(status, view.prescription)
    return f"{words.gauge(status)} · {words.usage(status)}\n{outlook}"


def _receipt_message(view: SessionView, button: ButtonState) -> PageMessage | None:
    """Return a message on the command that waits, or else on the one that has just finished."""
    if view.pending_command and button.phase == "waiting":
        message_id = f"waiting {view.pending_command.id}"
        message = PageMessage(message_id, tone="waiting", title="", text=button.detail)
        if isinstance(view.pending_command, RolloverCommand):
            message.action = "cancel"
        return message
    receipt = view.receipt
    if receipt is None:
        return None
    shown_ms = ROLLOVER_TOAST_MS if receipt.ok else TOAST_MS
    if not is_in_future(receipt.time + shown_ms, now_ms()):
        return None
    title, _newline, text = receipt.message.partition("\n")
    return PageMessage(receipt.id, "done" if receipt.ok else "failed", title, text)


def _pressure_message(
    view: SessionView, button: ButtonState, settings: Settings
) -> PageMessage | None:
    """Return the message that the tray would show as a toast now, if any.

    It is a yellow or red warning that the window is filling up, or word of an automatic rollover.
    """
    try:
        alerts = _advance_alerts(view, settings)
    except OSError:  # if its end time cannot be stored, the warning would show forever
        return None
    now = now_ms()
    band = alerts.showing(now)  # the range of the gauge, yellow or red, whose warning is up
    if band:
        text = advice_and_outlook(view.status, view.prescription)
        message = PageMessage(f"{band} {alerts.deadlines[band]}", band, words.band(band), text)
        if button.phase == "ready":
            message.action = "rollover"
        return message
    has_just_rolled_over = is_in_future(alerts.cut_deadline, now)
    if has_just_rolled_over and view.closing and view.closing.automatic:
        text = _("The old window stays in the archive.")
        return PageMessage(f"cut {alerts.cut_deadline}", "done", _("Rolled over by itself"), text)
    return None


def _advance_alerts(view: SessionView, settings: Settings) -> Alerts:
    """Update the session's warnings in the tray's state file, and return them.

    While the tray runs, it shows the warnings itself, so none are returned.
    """
    if tray_is_running():
        return Alerts()
    with locked(state_file()):
        state = load_state()
        wanted = view.active and view.key not in state.muted
        before = state.alerts.get(view.key, Alerts())
        after = update_alerts(
            before, view.status, view.request_sizes, settings, now_ms(), wanted=wanted
        )
        alerts = state.alerts | {view.key: after}
        if not after.deadlines and not after.cut_deadline:
            del alerts[view.key]
        if alerts != state.alerts:
            save_state(replace(state, alerts=alerts))
    return after

"""Sending a command to the engine, waiting for its receipt, and cancelling it.

The tray, the command line and dsh's page all go through this module:

  receipt = request(ref, settings, "rollover")
  receipt = wait(ref.home, receipt, seconds=10)
"""

import time
from collections.abc import Collection
from typing import Any

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from ctxtray.commands import receipts
from ctxtray.commands.inbox import (
    Action,
    Command,
    ContinueCommand,
    HandOffCommand,
    Inbox,
    NotesFirstCommand,
    Receipt,
    RolloverCommand,
    TrimCommand,
    new_command,
    receipt_for,
)
from ctxtray.connection.install import replace_old_engines
from ctxtray.connection.presence import is_loaded, live_engines
from ctxtray.connection.state import Connection, read_connection
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.status import status_with_subagents
from ctxtray.logs.discovery import find_log
from ctxtray.paths import DshHome
from ctxtray.rules.carry.cut import NOTHING_TO_ARCHIVE
from ctxtray.rules.carry.inputs import checked_focus
from ctxtray.rules.session.activity import WaitingFor
from ctxtray.rules.status import Status
from ctxtray.rules.wording.activity import wait_sentence
from ctxtray.settings import Settings

_POLL_SECONDS = 0.005


def request(
    ref: SessionRef,
    settings: Settings,
    action: Action,
    window_no: int | None = None,
    *,
    focus: str = "",
    **fields: Any,
) -> Receipt:
    """Send a command for the session `ref`, and return a receipt at once.

    Its status is `queued` if the command was sent, and `wait` then gives the final receipt. It is
    final already if the command is refused, or needs no engine.

    `window_no` is the window that the user was looking at, by default the current one. `fields` are
    the action's own, such as `fresh`.
    """
    replace_old_engines(ref.home)
    session = read_session(ref.log, with_subjects=action == "trim")
    connection = read_connection(ref.home)
    status = status_with_subagents(ref, connection.engines, session, settings)
    command = new_command(
        action, session.id, window_no or session.window_no, focus=checked_focus(focus), **fields
    )
    if isinstance(command, HandOffCommand):
        from ctxtray.commands import handoff  # slow to import, and the tray rarely needs it

        if not handoff.agent_can_write(session, status, connection, settings):
            return handoff.write_draft(command, ref, settings)

    # An engine lists a session a moment after dsh has loaded it, so an open turn counts too.
    may_be_running = bool(connection.engines) and session.turn is not None
    loaded = may_be_running or is_loaded(connection.engines, session.id)
    reason = _reason_not_to_send(command, status, connection, settings, loaded=loaded)
    if reason:
        return receipt_for(command, "refused", reason)
    refusal = receipts.refusal_receipt(command, session, loaded=loaded)
    if refusal:
        return refusal

    submitted = Inbox(ref.home).submit(command)
    return queued(submitted, connection, status.waiting_for)


def _reason_not_to_send(
    command: Command, status: Status, connection: Connection, settings: Settings, *, loaded: bool
) -> str | None:
    """Return why the command should be refused without asking an engine, or None to send it."""
    if not connection.takes_commands:
        return connection.message
    if not settings.enabled:
        return _("The engine is switched off. Set enabled = true.")
    if status.health != "ok" and not isinstance(command, ContinueCommand):
        return status.note
    # A `fresh` rollover is for a change of topic, so it is allowed even if it frees nothing.
    must_free_room = isinstance(command, RolloverCommand) and not command.fresh
    # If dsh has the session loaded, its log may lag behind, so the engine is left to judge.
    if must_free_room and status.archivable is False and not loaded:
        return _(NOTHING_TO_ARCHIVE)
    return None


def queued(
    command: Command, connection: Connection, waiting_for: WaitingFor | None = None
) -> Receipt:
    """Return a `queued` receipt whose message says what the command is waiting for.

    `waiting_for` is what the agent needs from the user, if it is blocked.
    """
    reachable = any(
        engine.loads_sessions or command.session_id in engine.sessions
        for engine in connection.engines
    )
    if connection.state == "watching":
        message = _("Waiting: {cause}").format(cause=connection.message)
    elif isinstance(command, ContinueCommand):
        if any(engine.loads_sessions for engine in connection.engines):
            message = _("Waiting for dsh to make the new session.")
        else:
            message = _("Waiting for `dsh web` to start, for up to an hour.")
    elif waiting_for:
        message = wait_sentence(waiting_for) + " " + _("This runs once you have replied.")
    elif isinstance(command, HandOffCommand):
        message = _("Waiting for the agent to write CHECKPOINT.md.")
    elif isinstance(command, NotesFirstCommand):
        message = _("Waiting for the agent to write its notes.")
    elif isinstance(command, TrimCommand):
        message = _(
            "Waiting for the agent's next step, for up to an hour: "
            "dsh allows a trim only during a turn."
        )
    elif reachable:
        message = _("Waiting for the agent's next step.")
    else:
        message = _("Waiting for dsh to run this session, for up to an hour.")
    return receipt_for(command, "queued", message)


def wait(home: DshHome, receipt: Receipt, seconds: float) -> Receipt:
    """Wait up to `seconds` for a command's final receipt. Return `receipt` if none comes.

    With 0 seconds, it still checks once.
    """
    inbox = Inbox(home)
    deadline = time.monotonic() + seconds
    while receipt.status == "queued":
        receipt = inbox.receipt(receipt.id) or receipt
        if receipt.status != "queued" or time.monotonic() >= deadline:
            break
        time.sleep(_POLL_SECONDS)
    return receipt


def waiting(home: DshHome) -> list[Command]:
    """Return the commands that can still run, oldest first."""
    return [command for command in Inbox(home).pending() if not command.expired(now_ms())]


def answer_abandoned(home: DshHome, leave: Collection[str] = ()) -> None:
    """Write receipts for the commands that no engine will ever answer, such as expired ones.

    The commands of the sessions in `leave` are skipped. An engine passes its own sessions there,
    since it answers their commands itself.
    """
    inbox = Inbox(home)
    inbox.reject_malformed()
    for command in inbox.pending():
        if command.session_id not in leave and not _is_left_to_an_engine(home, command):
            _answer_if_it_cannot_run(home, command)


def _is_left_to_an_engine(home: DshHome, command: Command) -> bool:
    if isinstance(command, ContinueCommand) and find_log(home.sessions, command.new_session_id):
        return True  # the new session exists, so the next engine finishes it, however late
    return not command.expired(now_ms()) and is_loaded(live_engines(home), command.session_id)


def _answer_if_it_cannot_run(home: DshHome, command: Command) -> None:
    """Refuse a command that can never run, or confirm it if the log shows that it has run."""
    log = find_log(home.sessions, command.session_id)
    session = read_session(log, with_subjects=command.action == "trim") if log else None
    refusal = receipts.refusal_receipt(command, session, loaded=False)
    if refusal is None:
        return

    # A command that an engine has taken is that engine's to answer, until it expires.
    inbox = Inbox(home)
    may_answer = inbox.take(command) if command.expired(now_ms()) else inbox.withdraw(command.id)
    if may_answer:
        earlier_success = receipts.already_done(command, session) if session else None
        inbox.answer(earlier_success or refusal)


def cancel(home: DshHome, command: Command) -> Receipt:
    """Cancel a waiting command and return its receipt. Raise CtxtrayError if it is too late."""
    inbox = Inbox(home)
    withdrawn = inbox.withdraw(command.id)
    if not withdrawn:
        if isinstance(command, HandOffCommand):
            message = _(
                "It is too late to cancel: the agent has been asked to write CHECKPOINT.md. "
                "Stop its turn in dsh."
            )
        else:
            message = _("It is too late to cancel: dsh has taken the command.")
        raise CtxtrayError(message)

    message = _("Cancelled.")
    if isinstance(command, NotesFirstCommand):
        message += "\n" + _(
            "The window stays. If the agent has been asked for its notes, it still writes them."
        )
    receipt = receipt_for(command, "refused", message)
    inbox.answer(receipt)
    return receipt

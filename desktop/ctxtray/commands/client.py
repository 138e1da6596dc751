"""The one way to send a command, to follow it to its receipt, and to cancel it."""

import time
from collections.abc import Collection
from typing import Any

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.clock import now_ms
from ctxtray.commands import handoff, receipts
from ctxtray.commands.inbox import (
    Action,
    Command,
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
from ctxtray.connection.state import Connection, connection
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
    """A final receipt, or a `queued` one to `wait` for.

    `window_no` is the window that the person was looking at, and `fields` are the action's own, such as `fresh`.
    """
    replace_old_engines(ref.home)
    session, link = read_session(ref.log), connection(ref.home)
    status = status_with_subagents(ref, link.engines, session, settings)
    command = new_command(
        action, session.id, window_no or session.window_no, focus=checked_focus(focus), **fields
    )
    loaded = is_loaded(link.engines, session.id)
    if isinstance(command, HandOffCommand) and not handoff.agent_can_write(
        session, status, link, settings
    ):
        return handoff.write_draft(command, ref, settings)
    if reason := _obstacle(command, status, link, settings, loaded):
        return receipt_for(command, "refused", reason)
    refusal = receipts.refused(command, session, loaded=loaded)
    return refusal or queued(Inbox(ref.home).submit(command), link, status.waiting_for)


def _obstacle(
    command: Command, status: Status, link: Connection, settings: Settings, loaded: bool
) -> str | None:
    """Why there is no point in sending the command now."""
    if not link.takes_commands:
        return link.message
    if not settings.enabled:
        return _("The engine is switched off. Set enabled = true.")
    if status.health != "ok":
        return status.note
    needs_gain = isinstance(command, RolloverCommand) and not command.fresh
    if (
        needs_gain and status.archivable is False and not loaded
    ):  # its engine knows better than the file
        return _(NOTHING_TO_ARCHIVE)
    return None


def queued(command: Command, link: Connection, waiting_for: WaitingFor | None = None) -> Receipt:
    """The receipt that says what a command is waiting for."""
    if waiting_for:
        message = wait_sentence(waiting_for) + " " + _("This runs once you have replied.")
    elif isinstance(command, HandOffCommand):
        message = _("Waiting for the agent to write CHECKPOINT.md.")
    elif isinstance(command, NotesFirstCommand):
        message = _("Waiting for the agent to write its notes.")
    elif isinstance(command, TrimCommand):
        message = _(
            "Waiting for the agent's next step, for up to an hour: dsh allows a trim only during a turn."
        )
    elif any(
        engine.loads_sessions or command.session_id in engine.sessions for engine in link.engines
    ):
        message = _("Waiting for the agent's next step.")
    else:
        message = _("Waiting for dsh to run this session, for up to an hour.")
    return receipt_for(command, "queued", message)


def wait(home: DshHome, receipt: Receipt, seconds: float) -> Receipt:
    """The final receipt if it comes in time, else the one given. With 0 seconds it looks once."""
    inbox, deadline = Inbox(home), time.monotonic() + seconds
    while receipt.status == "queued":
        receipt = inbox.receipt(receipt.id) or receipt
        if receipt.status != "queued" or time.monotonic() >= deadline:
            break
        time.sleep(_POLL_SECONDS)
    return receipt


def waiting(home: DshHome) -> list[Command]:
    """The commands that can still run."""
    return [command for command in Inbox(home).pending() if not command.expired(now_ms())]


def settle(home: DshHome, leave: Collection[str] = ()) -> None:
    """Write the receipts of commands that no engine will ever answer. An engine names its own sessions in `leave`."""
    inbox = Inbox(home)
    inbox.reject_malformed()
    for command in inbox.pending():
        if command.session_id in leave:
            continue
        expired = command.expired(now_ms())
        if not expired and is_loaded(live_engines(home), command.session_id):
            continue
        log = find_log(home.sessions, command.session_id)
        session = read_session(log) if log else None
        refusal = receipts.refused(command, session, loaded=False)
        # A command that an engine has taken is that engine's to answer, until it expires.
        if refusal and (inbox.take(command) if expired else inbox.withdraw(command.id)):
            inbox.answer((session and receipts.already_done(command, session)) or refusal)


def cancel(home: DshHome, command: Command) -> Receipt:
    """Raises CtxtrayError, with what happens instead, if it is too late."""
    inbox = Inbox(home)
    if not inbox.withdraw(command.id):
        if isinstance(command, HandOffCommand):
            raise CtxtrayError(
                _(
                    "It is too late to cancel: the agent has been asked to write CHECKPOINT.md. Stop its turn in dsh."
                )
            )
        raise CtxtrayError(_("It is too late to cancel: dsh has taken the command."))
    message = _("Cancelled.")
    if isinstance(command, NotesFirstCommand):
        message += "\n" + _(
            "The window stays. If the agent has been asked for its notes, it still writes them."
        )
    receipt = receipt_for(command, "refused", message)
    inbox.answer(receipt)
    return receipt

"""Running the commands that wait in the inbox: rollover, hand-off and trim.

A hand-off has the agent write CHECKPOINT.md. A trim replaces tool results with one-line stubs.

A hook is one question from the bridge, such as the one before each of the agent's steps. A command
can take several hooks to finish, so its handler is called again at each one. The handler keeps no
state, and reads from the log how far the command has got. Any engine can therefore finish a command
that another began. A handler returns one of:

  a Directive  The bridge must do something, such as append a rollover.
  a Receipt    The command has finished, or is refused.
  None         The command has to wait.

The person can cancel a command until `inbox.take` claims it, so a handler calls that before a step
that cannot be undone. It returns False if the command is gone, and True again at later hooks.
"""

from collections.abc import Sequence
from typing import assert_never

from ctxtray.app_log import logger
from ctxtray.commands import handoff
from ctxtray.commands.inbox import (
    Command,
    ContinueCommand,
    HandOffCommand,
    Inbox,
    NotesFirstCommand,
    Receipt,
    RolloverCommand,
    TrimCommand,
    receipt_for,
)
from ctxtray.commands.receipts import already_done, refusal_receipt, rollover_receipt
from ctxtray.engine import rollover, skills
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Step, Stub, TrimOrder
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.notes.notebook import freshness
from ctxtray.rules.carry.room import LEAST_BUDGET, room_for
from ctxtray.rules.policy import trim
from ctxtray.rules.policy.progress import tag_of
from ctxtray.rules.wording.notices import Notice, ask_for_notes, trim_stub

Result = Directive | Receipt | None

_MAX_STEPS_FOR_NOTES = 3  # how long a rollover waits for the notes that it has asked for
_FILE_CLOCK_LAG_MS = 10  # a file system stamps files with a coarser clock than dsh stamps events


def carry_out(context: HookContext) -> Directive | None:
    """Run the session's waiting commands, oldest first, and write the receipts of those that end.

    Stop at the first one that needs the bridge, and return its directive. Return None if none does.
    """
    inbox = Inbox(context.loaded.home)
    for command in inbox.pending():
        if command.session_id != context.loaded.id:
            continue
        result = _handle(context, inbox, command)
        if isinstance(result, Directive):
            context.log(f"command {command.id} ({command.action}) orders: {result.outline()}")
            return result
        if result is None:
            context.log(f"command {command.id} ({command.action}) waits")
        else:
            _write_receipt(inbox, command, result)
    return None


def refuse(inbox: Inbox, commands: Sequence[Command], reason: str) -> None:
    """Answer each of the commands with a refusal, without running it."""
    for command in commands:
        _write_receipt(inbox, command, receipt_for(command, "refused", reason))


def _write_receipt(inbox: Inbox, command: Command, receipt: Receipt) -> None:
    """Write a command's receipt, unless the command was cancelled in the meantime."""
    taken = inbox.take(command)
    if taken:
        logger.debug("command %s (%s): %s", command.id, command.action, receipt.status)
        inbox.answer(receipt)


def _handle(context: HookContext, inbox: Inbox, command: Command) -> Result:
    match command:
        case RolloverCommand() | NotesFirstCommand():
            return _roll_over(context, inbox, command)
        case HandOffCommand():
            try:
                return _hand_off(context, inbox, command)
            except (CtxtrayError, OSError) as error:
                return receipt_for(command, "failed", explain(error))
        case TrimCommand():
            return _trim(context, inbox, command)
        case ContinueCommand():
            return None  # it needs no loaded session, so `engine.continuing` answers it
        case _:
            assert_never(command)


def _roll_over(context: HookContext, inbox: Inbox, command: RolloverCommand) -> Result:
    """Order a rollover, or return its receipt once the log shows it.

    For a NotesFirstCommand, first ask the agent to write its notes, and wait for them.
    """
    session = context.session
    closing = session.closing_of(command.compaction_id)  # the log's record of this rollover
    if closing:
        fresh_notes = freshness(context.notebook.notes(), session.worked_at) == "fresh"
        return rollover_receipt(command, closing, context.status.remaining_tokens, fresh_notes)
    outcome = context.hook.outcome  # set if the bridge has just tried to append a rollover
    if outcome and outcome.id == command.compaction_id and outcome.error:
        return receipt_for(command, "failed", rollover.failure_message(outcome.error))
    refusal = refusal_receipt(command, session, loaded=True)
    if refusal:
        return refusal
    if not context.can_roll_over:
        return None

    if isinstance(command, NotesFirstCommand) and _should_wait_for_notes(context, command):
        room = room_for(session, context.settings, context.lines)
        text = ask_for_notes(
            "as soon as you have written your notes, because the person asked for a fresh one",
            LEAST_BUDGET if command.fresh else room.budget,
            context.route.max_tokens,
            working=isinstance(context.hook, Step),
            fresh=command.fresh,
        )
        return _send_notice_once(
            context, Notice(command.compaction_id, "Write notes, then roll over", text)
        )

    try:
        order = rollover.plan(
            context, "manual", command.compaction_id, fresh=command.fresh, focus=command.focus
        )
    except rollover.RolloverRefused as error:
        return receipt_for(command, "refused", str(error))
    taken = inbox.take(command)
    return Directive(cut=order) if taken else None


def _should_wait_for_notes(context: HookContext, command: NotesFirstCommand) -> bool:
    """Return whether the agent still has to be asked for its notes, or given time for them."""
    if context.status.refusal:  # no rollover would follow
        return False
    asked = context.policy_state.delivered.get(command.compaction_id)
    if asked is None:
        return True
    written = any(note.modified_at >= asked.time for note in context.notebook.notes())
    out_of_steps = context.policy_state.steps - asked.steps >= _MAX_STEPS_FOR_NOTES
    return not (written or context.hook.idle or out_of_steps)


def _hand_off(context: HookContext, inbox: Inbox, command: HandOffCommand) -> Result:
    """Ask the agent to write CHECKPOINT.md, and return the receipt once the file has changed.

    Write a draft from the log instead if the agent's turn fails or ends with no file, or if its
    window is too full to ask.
    """
    session = context.session
    tag = f"{command.id}-{command.created_at}"
    asked = context.policy_state.delivered.get(tag)  # when the agent got the notice, or None
    path = handoff.checkpoint_path(session.cwd)
    if asked and path.is_file():
        modified_at = path.stat().st_mtime_ns // 1_000_000
        if modified_at >= asked.time - _FILE_CLOCK_LAG_MS:
            return handoff.written_receipt(command, path, _("The agent wrote CHECKPOINT.md."))
    refusal = refusal_receipt(command, session, loaded=True)
    if refusal:
        return refusal

    ending = None  # how the agent's turn ended, if it was asked and has since stopped
    if asked and context.hook.idle:
        ending = context.policy_state.last_ending
    if ending == "aborted":
        message = _("Cancelled: the turn was stopped before the agent wrote the file.")
        return receipt_for(command, "refused", message)
    if ending == "completed" and path.is_file():
        # The agent chose to leave the file, so a draft must not replace it.
        message = _("The agent left CHECKPOINT.md as it was. Its answer says why.")
        return receipt_for(command, "failed", message)
    too_full_to_ask = not asked and handoff.too_full(context.status)
    if ending or too_full_to_ask:
        taken = inbox.take(command)
        if not taken:
            return None
        masker = context.secrets.masker()
        return handoff.save_draft(command, session, context.recap, context.sources, masker)

    text = "[ctxtray] The person asked for a hand-off now."
    # Back up at every step, since the agent may have moved to another folder with a checkpoint.
    copy = handoff.back_up(path)
    if copy:
        text += f" The old CHECKPOINT.md in {session.cwd} has been copied to {copy.name}."
    notice = Notice(tag, "Hand off: write CHECKPOINT.md", f"{text}\n\n{skills.handoff()}")
    directive = _send_notice_once(context, notice)
    if directive is None:
        return None
    taken = inbox.take(command)  # once the agent is told, the command cannot be cancelled
    return directive if taken else None


def _trim(context: HookContext, inbox: Inbox, command: TrimCommand) -> Result:
    """Order that tool results be replaced with stubs, or return the receipt once that is done."""
    session = context.session
    hook = context.hook
    error = hook.trim_errors.get(command.mark)
    receipt = already_done(command, session)
    if receipt:
        receipt.remaining_tokens = context.status.remaining_tokens
        if error:  # only some of the stubs reached the log
            warning = _("The rest could not be trimmed: {cause}").format(cause=error)
            receipt.message += f"\n⚠️ {warning}"
        return receipt
    if error:
        message = _("The trim failed: {cause}\nThe session is as it was.").format(cause=error)
        return receipt_for(command, "failed", message)
    refusal = refusal_receipt(command, session, loaded=True)
    if refusal:
        return refusal

    # dsh would accept a trim outside an open turn, but could then never open the session again.
    in_turn = isinstance(hook, Step) and session.turn is not None and hook.turn == session.turn
    if not in_turn or session.compacting:
        return None
    taken = inbox.take(command)
    if not taken:
        return None
    results = trim.choose(session, command.seqs)
    stubs = [Stub(node.seq, trim_stub(command.mark, node.original_seq)) for node in results]
    return Directive(trim=TrimOrder(command.mark, session.next_seq, session.version, stubs))


def _send_notice_once(context: HookContext, notice: Notice) -> Directive | None:
    """Return a directive that gives the model a notice, with the coming step or in a new turn.

    Return None if the model has had the notice already, or cannot be given it at this hook.
    """
    hook = context.hook
    if notice.tag in context.policy_state.delivered:
        return None
    if isinstance(hook, Step):
        # The step's input is not in the window yet, so `delivered` misses a notice that is in it.
        coming = [tag_of(str(message.get("id"))) for message in hook.messages]
        if notice.tag in coming:
            return None
        return Directive(messages=[context.as_message(notice)])
    if hook.idle:
        return Directive(followup=context.as_message(notice))
    return None

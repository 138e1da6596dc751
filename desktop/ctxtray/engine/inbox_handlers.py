"""Carrying out the inbox's commands. Their progress is read from the log, so any engine can take up any of them."""

from typing import assert_never

from ctxtray.app_log import logger
from ctxtray.commands import handoff
from ctxtray.commands.inbox import (
    Command,
    HandOffCommand,
    Inbox,
    NotesFirstCommand,
    Receipt,
    RolloverCommand,
    TrimCommand,
    receipt_for,
)
from ctxtray.commands.receipts import refused, rolled_over
from ctxtray.engine import rollover, skills, trims
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Hook, Step
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.notes.notebook import freshness
from ctxtray.rules.carry.room import LEAST_BUDGET, room_for
from ctxtray.rules.policy.automatic import Notice, ask_for_notes
from ctxtray.rules.policy.progress import Delivery, tag_of

_STEPS_FOR_NOTES = 3
_FILE_CLOCK_LAG_MS = 10  # a file system stamps files with a coarser clock than dsh stamps events


def carry_out(context: HookContext) -> Directive | None:
    """Answer what can be answered, and return the first thing that the bridge must do."""
    inbox = Inbox(context.loaded.home)
    for command in inbox.pending():
        if command.session_id != context.loaded.id:
            continue
        result = _handle(context, inbox, command)
        if isinstance(result, Directive):
            return result
        if result:
            _answer(inbox, command, result)
    return None


def refuse_all(inbox: Inbox, session_id: str, reason: str) -> None:
    _refuse(
        inbox, [command for command in inbox.pending() if command.session_id == session_id], reason
    )


def refuse_abandoned(inbox: Inbox, hook: Hook) -> None:
    """A slash command that was reported as failed must not run after all."""
    if hook.abandoned:
        commands = [command for command in inbox.pending() if command.id in hook.abandoned]
        _refuse(inbox, commands, _("Not run: the engine did not answer in time."))


def _refuse(inbox: Inbox, commands: list[Command], reason: str) -> None:
    for command in commands:
        _answer(inbox, command, receipt_for(command, "refused", reason))


def _answer(inbox: Inbox, command: Command, receipt: Receipt) -> None:
    if inbox.take(command):
        logger.debug("command %s (%s): %s", command.id, command.action, receipt.status)
        inbox.answer(receipt)


def _handle(context: HookContext, inbox: Inbox, command: Command) -> Directive | Receipt | None:
    """The table of handlers. Each returns work for the bridge, the final receipt, or None while the command waits."""
    match command:
        case RolloverCommand() | NotesFirstCommand():
            return _roll(context, inbox, command)
        case HandOffCommand():
            return _hand_off(context, inbox, command)
        case TrimCommand():
            return trims.handle(context, inbox, command)
        case _:
            assert_never(command)


def _roll(
    context: HookContext, inbox: Inbox, command: RolloverCommand
) -> Directive | Receipt | None:
    session, outcome = context.session, context.hook.outcome
    if closing := session.closed_by(command.compaction_id):
        fresh_notes = freshness(context.notebook.notes(), session.worked_at) == "fresh"
        return rolled_over(command, closing, context.status.remaining_tokens, fresh_notes)
    if outcome and outcome.id == command.compaction_id and outcome.error:
        return receipt_for(command, "failed", rollover.failure_message(outcome.error))
    if refusal := refused(command, session, loaded=True):
        return refusal
    if not context.can_cut:
        return None
    if (
        isinstance(command, NotesFirstCommand)
        and not context.status.refusal
        and _awaits_notes(context, command)
    ):
        room = room_for(session, context.settings, context.lines)
        text = ask_for_notes(
            "as soon as you have written your notes, because the person asked for a fresh one",
            LEAST_BUDGET if command.fresh else room.budget,
            context.route.max_tokens,
            working=isinstance(context.hook, Step),
            fresh=command.fresh,
        )
        return _ask(context, Notice(command.compaction_id, "Write notes, then roll over", text))
    order = rollover.plan(
        context, "manual", command.compaction_id, fresh=command.fresh, focus=command.focus
    )
    if isinstance(order, str):
        return receipt_for(command, "refused", order)
    return Directive(cut=order) if inbox.take(command) else None


def _awaits_notes(context: HookContext, command: NotesFirstCommand) -> bool:
    asked = context.policy_state.delivered.get(command.compaction_id)
    if asked is None:
        return True
    written = any(note.modified_at >= asked.time for note in context.notebook.notes())
    return not (
        written or context.hook.idle or context.policy_state.steps - asked.steps >= _STEPS_FOR_NOTES
    )


def _hand_off(
    context: HookContext, inbox: Inbox, command: HandOffCommand
) -> Directive | Receipt | None:
    tag = f"{command.id}-{command.created_at}"
    asked: Delivery | None = context.policy_state.delivered.get(tag)
    try:
        path = handoff.checkpoint_path(context.session.cwd)
        if (
            asked
            and path.is_file()
            and path.stat().st_mtime_ns // 1_000_000 >= asked.time - _FILE_CLOCK_LAG_MS
        ):
            return handoff.written(command, path, _("The agent wrote CHECKPOINT.md."))
        if refusal := refused(command, context.session, loaded=True):
            return refusal
        ending = context.policy_state.last_ending if asked and context.hook.idle else None
        if ending == "aborted":
            return receipt_for(
                command,
                "refused",
                _("Cancelled: the turn was stopped before the agent wrote the file."),
            )
        if (
            ending == "completed" and path.is_file()
        ):  # a draft is no better than what the agent let stand
            return receipt_for(
                command, "failed", _("The agent left CHECKPOINT.md as it was. Its answer says why.")
            )
        if ending or (not asked and handoff.too_full(context.status)):
            if not inbox.take(command):
                return None
            return handoff.save_draft(
                command, context.session, context.recap, context.sources, context.secrets.masker()
            )
        copy = handoff.keep_old(
            path
        )  # at every step, since the agent may move to a folder that has one
    except (CtxtrayError, OSError) as error:
        return receipt_for(command, "failed", explain(error))
    copied = (
        f" The old CHECKPOINT.md in {context.session.cwd} has been copied to {copy.name}."
        if copy
        else ""
    )
    text = f"[ctxtray] The person asked for a hand-off now.{copied}\n\n{skills.handoff()}"
    directive = _ask(context, Notice(tag, "Hand off: write CHECKPOINT.md", text))
    return (
        directive if directive and inbox.take(command) else None
    )  # once the agent is told, it cannot be cancelled


def _ask(context: HookContext, notice: Notice) -> Directive | None:
    """Deliver a notice once: with the coming step, or by waking the agent."""
    hook = context.hook
    if notice.tag in context.policy_state.delivered:
        return None
    if isinstance(hook, Step):
        coming = any(tag_of(str(message.get("id"))) == notice.tag for message in hook.messages)
        return None if coming else Directive(messages=[context.message(notice)])
    return Directive(followup=context.message(notice)) if hook.idle else None

"""Planning a rollover, and recording its outcome. Every rollover goes through this module.

`rules.carry` decides which messages go and what the anchor says. `plan` wraps that in an order for
the bridge, which appends it to the log and reports back in the next hook.
"""

import os

from ctxtray.app_log import logger
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Rollover
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import CutOrder, Step
from ctxtray.i18n import _
from ctxtray.logs.dialect import anchor_message, sources_to_resend
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.carry.cut import LEAST_GAIN, is_archivable, refusal
from ctxtray.rules.carry.inputs import RolloverOptions
from ctxtray.rules.carry.plan import plan_rollover
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.session.state import Node
from ctxtray.rules.wording.rollover import account

# A rollover with one of these causes is pointless unless it makes the window smaller.
_TRIGGERS_THAT_NEED_ROOM = ("pressure", "context-overflow", "model-switch")


class RolloverRefused(Exception):
    """The session cannot roll over now. The message tells the user why."""


def plan(
    context: HookContext,
    trigger: Trigger,
    compaction_id: str | None = None,
    *,
    fresh: bool = False,
    focus: str = "",
) -> CutOrder:
    """Return the order for a rollover of the context's session, or raise RolloverRefused.

    `compaction_id` is the id that the rollover gets in the log, by default a random one. `fresh`
    carries as little as possible into the new window. `focus` is the user's instruction for the
    anchor.
    """
    session = context.session
    # The input of the coming step, such as a new prompt, is not in the window yet.
    incoming_tokens = context.request_tokens - session.likely_tokens
    room = room_for(session, context.settings, context.lines, incoming_tokens)
    reason = refusal(session, archivable=is_archivable(session, room, fresh=fresh))
    # A rollover's events carry the open turn's number. dsh checks it only when it resumes the
    # session, and if it is wrong, the session never opens again.
    if context.hook.turn != session.turn:
        reason = _(
            "dsh and its log disagree about the open turn, so nothing was written. "
            "Update Context Tray."
        )
    if reason:
        context.publisher.record_refusal(session.id, reason)
        raise RolloverRefused(reason)

    masker = context.secrets.masker()
    sources = context.sources
    options = RolloverOptions(trigger, fresh, focus)
    planned = plan_rollover(session, context.recap, room, sources, options, masker)
    freed_tokens = session.likely_tokens - planned.after_tokens
    if trigger in _TRIGGERS_THAT_NEED_ROOM and freed_tokens < LEAST_GAIN:
        reason = _("A rollover would not make this window smaller.")
        context.publisher.record_refusal(session.id, reason)
        raise RolloverRefused(reason)
    masked = dict(masker.counts) if masker else "all free text, as the keyring is unreadable"
    logger.info("anchor: masked %s", masked)

    compaction_id = compaction_id or os.urandom(16).hex()
    return CutOrder(
        id=compaction_id,
        trigger=trigger,
        seq=session.next_seq,
        version=session.version,
        turn=context.hook.turn,
        seqs=[node.seq for node in planned.archived],
        anchor=anchor_message(session.version, os.urandom(16).hex(), planned.anchor, compaction_id),
        account=account(session, planned, trigger, has_notes=bool(sources.notes)),
        resend=_seqs_to_resend(context, planned.archived),
    )


def record_outcome(context: HookContext) -> None:
    """If this hook reports on a rollover that we ordered, publish its success or its failure."""
    outcome = context.hook.outcome
    if outcome is None:
        return
    closing = context.session.closing_of(outcome.id)  # None unless the log has the rollover
    if closing:
        logger.info("rollover (%s): %d events archived", outcome.trigger, closing.events)
        record = Rollover(
            time=now_ms(),
            session_id=context.loaded.id,
            trigger=outcome.trigger,
            window_no=closing.window_no + 1,
            archived_events=closing.events,
            archived_tokens=closing.tokens,
        )
        context.publisher.change(lambda state: state.rollovers.append(record))
    elif outcome.error:
        context.loaded.failed_windows.append(context.session.window_no)
        context.report_incident("rollover-failed", failure_message(outcome.error))


def failure_message(cause: str) -> str:
    """Return the message for a rollover that the bridge could not append."""
    message = _("The rollover failed: {cause}\nThe session is as it was; try again.")
    return message.format(cause=cause)


def _seqs_to_resend(context: HookContext, archived: list[Node]) -> list[int]:
    """Return the seqs of the archived messages that the bridge must append again.

    dsh injects some messages by itself, such as the project's AGENTS.md, and does so again after a
    rollover. In the middle of a turn, those of some sources would come one request too late, so
    the newest message of each such source is sent again.
    """
    session = context.session
    hook = context.hook
    if hook.turn is None:  # between turns, dsh restores everything in time
        return []
    sources = sources_to_resend(session.version, before_step=isinstance(hook, Step))
    newest_by_source = {
        node.label: node.seq
        for node in session.surface
        if node.role == "injected" and node.label in sources
    }
    return [node.seq for node in archived if node.seq in newest_by_source.values()]

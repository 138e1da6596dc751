"""The one path of every rollover: planning the cut for the bridge, and recording how it went."""

import os

from ctxtray.app_log import logger
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Rollover
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import CutOrder, Step
from ctxtray.i18n import _
from ctxtray.logs.dialect import anchor_message, missed_after_cut
from ctxtray.rules.carry.cut import LEAST_GAIN, is_archivable, refusal
from ctxtray.rules.carry.inputs import Occasion
from ctxtray.rules.carry.layout import Trigger
from ctxtray.rules.carry.plan import plan_carry
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.session.state import Node

_FOR_ROOM = ("pressure", "context-overflow", "model-switch")


def plan(
    context: HookContext,
    trigger: Trigger,
    compaction_id: str | None = None,
    *,
    fresh: bool = False,
    focus: str = "",
) -> CutOrder | str:
    """The cut to make, or the reason why there is none."""
    session, hook = context.session, context.hook
    room = room_for(
        session, context.settings, context.lines, context.likely - session.likely_tokens
    )
    reason = refusal(session, archivable=is_archivable(session, room, fresh=fresh))
    if (
        hook.turn != session.turn
    ):  # events that name the wrong turn would leave the session unable to resume
        reason = _(
            "dsh and its log disagree about the open turn, so nothing was written. Update Context Tray."
        )
    if reason:
        return _refuse(context, reason)
    masker, compaction_id = context.secrets.masker(), compaction_id or os.urandom(16).hex()
    carry = plan_carry(
        session, context.recap, room, context.sources, Occasion(trigger, fresh, focus), masker
    )
    if trigger in _FOR_ROOM and carry.after_tokens > session.likely_tokens - LEAST_GAIN:
        return _refuse(context, _("A rollover would not make this window smaller."))
    logger.info(
        "anchor: masked %s",
        dict(masker.counts) if masker else "all free text, as the keyring is unreadable",
    )
    return CutOrder(
        id=compaction_id,
        trigger=trigger,
        seq=session.next_seq,
        version=session.version,
        turn=hook.turn,
        seqs=[node.seq for node in carry.archived],
        anchor=anchor_message(session.version, os.urandom(16).hex(), carry.anchor, compaction_id),
        account=carry.anchor,
        resend=_to_resend(context, carry.archived),
    )


def record_outcome(context: HookContext) -> None:
    outcome = context.hook.outcome
    if outcome is None:
        return
    if closing := context.session.closed_by(outcome.id):
        context.publisher.rolled_over(
            Rollover(
                time=now_ms(),
                session_id=context.loaded.id,
                trigger=outcome.trigger,
                window_no=closing.window_no + 1,
                archived_events=closing.events,
                archived_tokens=closing.tokens,
            )
        )
    elif outcome.error:
        context.loaded.failed_in.append(context.session.window_no)
        context.report("rollover-failed", failure_message(outcome.error))


def failure_message(cause: str) -> str:
    return _("The rollover failed: {cause}\nThe session is as it was; try again.").format(
        cause=cause
    )


def _to_resend(context: HookContext, archived: list[Node]) -> list[int]:
    """The injected context that this cut takes and that dsh would bring back only after the coming request."""
    session, hook = context.session, context.hook
    if hook.turn is None:
        return []
    missed = missed_after_cut(session.version, before_step=isinstance(hook, Step))
    newest = {
        node.label: node.seq
        for node in session.surface
        if node.role == "injected" and node.label in missed
    }
    return [node.seq for node in archived if node.seq in newest.values()]


def _refuse(context: HookContext, reason: str) -> str:
    context.publisher.refused(context.session.id, reason)
    return reason

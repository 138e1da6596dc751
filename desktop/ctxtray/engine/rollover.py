"""The one path of every rollover: planning the cut, and recording how it went."""

import os

from ctxtray.app_log import logger
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Rollover
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import CutOrder, Step
from ctxtray.i18n import _
from ctxtray.logs.dialect import anchor_message, missed_after_cut
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.carry.cut import LEAST_GAIN, is_archivable, refusal
from ctxtray.rules.carry.inputs import RolloverOptions
from ctxtray.rules.carry.plan import plan_rollover
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.session.state import Node
from ctxtray.rules.wording.rollover import account

_TRIGGERS_THAT_NEED_ROOM = ("pressure", "context-overflow", "model-switch")


def plan(
    context: HookContext,
    trigger: Trigger,
    compaction_id: str | None = None,
    *,
    fresh: bool = False,
    focus: str = "",
) -> CutOrder | str:
    """Return the cut for the bridge to make, or the reason why there is none."""
    session = context.session
    incoming = context.likely - session.likely_tokens
    room = room_for(session, context.settings, context.lines, incoming)
    reason = refusal(session, archivable=is_archivable(session, room, fresh=fresh))
    # Events that name the wrong turn would leave the session unable to resume.
    if context.hook.turn != session.turn:
        reason = _(
            "dsh and its log disagree about the open turn, so nothing was written. "
            "Update Context Tray."
        )
    if reason:
        return _refuse(context, reason)

    masker = context.secrets.masker()
    sources = context.sources
    options = RolloverOptions(trigger, fresh, focus)
    planned = plan_rollover(session, context.recap, room, sources, options, masker)
    freed_tokens = session.likely_tokens - planned.after_tokens
    if trigger in _TRIGGERS_THAT_NEED_ROOM and freed_tokens < LEAST_GAIN:
        return _refuse(context, _("A rollover would not make this window smaller."))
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
        resend=_to_resend(context, planned.archived),
    )


def record_outcome(context: HookContext) -> None:
    """Publish how the bridge fared with the last cut, if this hook reports on one."""
    outcome = context.hook.outcome
    if outcome is None:
        return
    closing = context.session.closed_by(outcome.id)
    if closing:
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
        context.loaded.failed_windows.append(context.session.window_no)
        context.report("rollover-failed", failure_message(outcome.error))


def failure_message(cause: str) -> str:
    """Tell the person that the bridge could not append a rollover."""
    return _("The rollover failed: {cause}\nThe session is as it was; try again.").format(
        cause=cause
    )


def _to_resend(context: HookContext, archived: list[Node]) -> list[int]:
    """Return the seqs of archived context that dsh would bring back only after the next request."""
    session = context.session
    hook = context.hook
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

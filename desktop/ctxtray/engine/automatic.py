"""What the engine does unasked: before a step, on a model switch, on an overflow, and after a silent turn."""

import math

from ctxtray.engine import rollover
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Idle, Overflow, Step
from ctxtray.i18n import _
from ctxtray.rules.carry.layout import Trigger
from ctxtray.rules.policy import automatic as policy

_TRIES_IN_A_WINDOW = 2


def before_step(context: HookContext, step: Step) -> Directive:
    """A step that is not `handled` is left to dsh's own compaction."""
    trigger = context.lines.trigger_line
    if not _may_act(context):
        return Directive()
    if step.outcome:
        return Directive(handled=_holds_dsh_back(context))
    if context.policy_state.new_context_asked and (asked := _roll(context, "new_context")).cut:
        return asked
    if trigger is None:
        if context.route.key:
            context.publisher.skipped(
                context.loaded.id,
                _("The window is unknown. Add a realWindows entry for the model."),
            )
        return Directive()
    if not _due(context):
        notice = policy.reminder(
            context.session, context.policy_state, context.likely, context.lines, context.settings
        )
        return Directive(
            handled=_holds_dsh_back(context), messages=[context.message(notice)] if notice else []
        )
    if (step.first or context.session.switching) and context.session.likely_tokens >= trigger:
        return Directive(handled=True, recheck=True)  # the next model's window may be larger
    return _roll(context, "pressure")


def before_request(context: HookContext) -> Directive:
    """The step's model is known now. It is too late to add a message, so a rollover that is due cannot ask first."""
    trigger = context.lines.trigger_line
    if not _may_act(context) or trigger is None:
        return Directive()
    same_model = context.route.key == context.session.route.key
    asked = same_model and context.policy_state.told(policy.WRITE_NOTES)
    if context.hook.outcome or not (_due(context) if asked else context.likely >= trigger):
        return Directive(handled=_holds_dsh_back(context))
    return _roll(context, "pressure" if same_model else "model-switch")


def after_overflow(context: HookContext, overflow: Overflow) -> Directive:
    """Roll over and retry if the request was too large: once for a step, since dsh does not bound retries."""
    loaded, position, refused = (
        context.loaded,
        (overflow.turn, overflow.step),
        context.session.refused,
    )
    if overflow.outcome:
        loaded.overflowed = position
        return Directive(retry=not overflow.outcome.error)
    if refused is None or refused.kind != "too-large" or not _may_act(context, needs_room=False):
        return Directive()
    directive = Directive() if loaded.overflowed == position else _roll(context, "context-overflow")
    if not directive.cut:
        message = _(
            "The provider refuses the request, and a rollover cannot shrink it. Shorten the prompt, or hand off."
        )
        context.report("recovery-gave-up", message)
    return directive


def when_idle(context: HookContext, idle: Idle) -> Directive:
    policy_state, session, loaded, settings = (
        context.policy_state,
        context.session,
        context.loaded,
        context.settings,
    )
    if not context.can_cut:
        return Directive()
    may_roll = not idle.outcome and _may_act(context)
    if may_roll and policy_state.new_context_asked and (asked := _roll(context, "new_context")).cut:
        return asked
    silent = (
        idle.turn_ended
        and idle.idle
        and policy_state.last_turn_silent
        and loaded.recovered_turn != policy_state.last_turn
    )
    if not (silent and settings.auto_continue and session.top_level):
        return Directive()
    if policy_state.silent_turns > settings.max_consecutive_recoveries:
        message = _(
            "{count} turns in a row ended on max-tokens with nothing said, so the session was left alone. "
            "Raise maxTokens or lower the reasoning effort, then send a message."
        )
        context.report(
            "recovery-gave-up",
            message.format(count=policy_state.silent_turns),
            f"turn {policy_state.last_turn}",
        )
        return Directive()
    if (
        may_roll
        and policy.needs_room_to_recover(session, context.lines)
        and (room := _roll(context, "max-tokens")).cut
    ):
        return room
    loaded.recovered_turn = policy_state.last_turn
    return Directive(followup=context.message(policy.CONTINUE), resume_goal=idle.goal == "active")


def _due(context: HookContext) -> bool:
    lines, likely = context.lines, context.likely
    over = lines.trigger_line is not None and likely >= lines.trigger_line
    return over and not policy.waits_for_notes(context.session, context.policy_state, likely, lines)


def _holds_dsh_back(context: HookContext) -> bool:
    """dsh's own summary stands down only while our reading can be believed and our cuts succeed.

    Against a count that is far too high our estimate is the better one: dsh believes it, and summarises at every step.
    """
    session, outcome = context.session, context.hook.outcome
    misleads_dsh = (session.meter.last_prompt or 0) > (context.route.context_window or math.inf)
    return (misleads_dsh or not session.estimator.doubted) and not (outcome and outcome.error)


def _may_act(context: HookContext, *, needs_room: bool = True) -> bool:
    if not context.settings.auto:
        return False
    reason = policy.no_room(context.session, context.lines) if needs_room else None
    if reason:
        context.report("standing-down", reason, context.route)
    elif context.loaded.failed_in.count(context.session.window_no) >= _TRIES_IN_A_WINDOW:
        reason = _("Rollovers keep failing, so this window is left to dsh's own compaction.")
    context.loaded.braked = reason is not None
    if reason:
        context.publisher.skipped(context.loaded.id, reason)
    return reason is None


def _roll(context: HookContext, trigger: Trigger) -> Directive:
    # Recovery from max-tokens has a bound of its own.
    if trigger != "max-tokens" and (reason := policy.no_progress(context.policy_state)):
        context.loaded.braked = True
        context.report("standing-down", reason)
        context.publisher.skipped(context.loaded.id, reason)
        return Directive()
    order = rollover.plan(context, trigger)
    return Directive() if isinstance(order, str) else Directive(cut=order)

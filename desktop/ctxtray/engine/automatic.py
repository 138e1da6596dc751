"""What the engine does unasked.

It acts before a step, before a request to another model, after an overflow, and between turns.
An empty Directive leaves the session to dsh, whose own summary may then run. One with `handled`
keeps that summary from running.

A line is a size in tokens: we roll over at the trigger line, and dsh summarises at the host line.
A silent turn is one that ended with nothing said.
"""

import math

from ctxtray.engine import rollover
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Idle, Overflow, Step
from ctxtray.i18n import _
from ctxtray.rules.carry.anchor_format import Trigger
from ctxtray.rules.policy import automatic as policy
from ctxtray.rules.wording import notices, reasons
from ctxtray.rules.wording.advice import crowded_out_text

_TRIES_IN_A_WINDOW = 2


def before_step(context: HookContext, step: Step) -> Directive:
    """Roll over if that is due or the model asked for it, and otherwise remind the model."""
    session = context.session
    if not _may_act(context):
        return Directive()
    if step.outcome:  # the step is asked about again after its cut
        return Directive(handled=_holds_dsh_back(context))
    if context.policy_state.new_context_asked:
        directive = _roll_over(context, "new_context")
        if directive.cut:
            return directive

    trigger_line = context.lines.trigger_line
    if trigger_line is None:
        context.log("left to dsh, since the window size is unknown")
        if context.route.key:
            context.publisher.skipped(context.loaded.id, _(reasons.UNKNOWN_WINDOW))
        return Directive()
    if not _is_due(context):
        return _remind(context)
    model_may_change = step.first or session.switching
    if model_may_change and session.likely_tokens >= trigger_line:
        context.log("a rollover is due, but waits to see whether the next model has more room")
        return Directive(handled=True, recheck=True)
    return _roll_over(context, "pressure")


def before_request(context: HookContext) -> Directive:
    """Roll over if the window is too full for the model that the step turns out to use.

    It is too late to add a message, so the model cannot be asked for its notes first.
    """
    trigger_line = context.lines.trigger_line
    if not _may_act(context) or trigger_line is None:
        return Directive()
    same_model = context.route.key == context.session.route.key
    if context.hook.outcome:
        due = False
    elif same_model and context.policy_state.told(notices.WRITE_NOTES):
        due = _is_due(context)
    else:
        due = context.likely >= trigger_line
    if not due:
        context.log("the request goes ahead")
        return Directive(handled=_holds_dsh_back(context))
    return _roll_over(context, "pressure" if same_model else "model-switch")


def after_overflow(context: HookContext, overflow: Overflow) -> Directive:
    """Roll over and retry if the request was refused for its size or its signed thinking.

    A step is retried once, since dsh does not bound retries.
    """
    position = (overflow.turn, overflow.step)
    if overflow.outcome:
        if overflow.outcome.trigger != "signed-thinking":
            context.loaded.retried_step = position
        return Directive(retry=not overflow.outcome.error)
    refused = context.session.refused
    if refused and refused.kind == "signature":
        return _drop_thinking(context)
    if _may_be_too_large(context) and context.loaded.retried_step != position:
        return _roll_over(context, "pressure") if _may_act(context) else Directive()
    if refused is None or refused.kind != "too-large":
        context.log("the error is left to dsh, since the request was not refused as too large")
        return Directive()
    crowded_out = crowded_out_text(context.session)
    if crowded_out:
        context.log("gives up, since the system prompt and the tools leave no room")
        context.report("recovery-gave-up", " ".join(crowded_out))
        return Directive()
    if not _may_act(context, needs_room=False):
        return Directive()

    if context.loaded.retried_step != position:
        directive = _roll_over(context, "context-overflow")
        if directive.cut:
            return directive
    context.log("gives up, since the request is too large and no rollover can shrink it")
    context.report("recovery-gave-up", _(reasons.STILL_TOO_LARGE))
    return Directive()


def when_idle(context: HookContext, idle: Idle) -> Directive:
    """Roll over if the model asked for it, and continue a turn that ended with nothing said."""
    if not context.can_cut:
        return Directive()
    policy_state = context.policy_state
    may_roll = not idle.outcome and _may_act(context)
    if may_roll and policy_state.new_context_asked:
        directive = _roll_over(context, "new_context")
        if directive.cut:
            return directive

    ended_silently = idle.turn_ended and idle.idle and policy_state.last_turn_silent
    if not ended_silently or context.loaded.recovered_turn == policy_state.last_turn:
        return Directive()
    if not context.settings.auto_continue or not context.session.top_level:
        context.log("a silent turn is left alone, since autoContinue is off or this is a subagent")
        return Directive()
    return _recover(context, idle, may_roll=may_roll)


def _may_be_too_large(context: HookContext) -> bool:
    """Return whether a refusal that names no cause may be due to the request's size.

    It may if the request was larger than any that was accepted, and dsh would have summarised.
    """
    refused = context.session.refused
    host_line = context.lines.host_line
    if refused is None or refused.kind != "unknown" or host_line is None:
        return False
    return refused.prompt > max(host_line, context.session.accepted_prompt)


def _drop_thinking(context: HookContext) -> Directive:
    """Roll over without the newest steps, whose signed thinking the provider has refused.

    If one of our rollovers or trims may be the cause, this is done even with `auto` off.
    """
    session = context.session
    we_changed_it = session.trims or session.rollovers
    if not context.settings.auto and not we_changed_it:
        context.log("the refused thinking is left to dsh, since automatic rollover is off")
        return Directive()
    return _roll_over(context, "signed-thinking")


def _recover(context: HookContext, idle: Idle, *, may_roll: bool) -> Directive:
    """Tell the agent to continue after a silent turn, in a new window if this one is too full."""
    policy_state = context.policy_state
    count = policy_state.silent_turns
    if count > context.settings.max_consecutive_recoveries:
        context.log(f"gives up after {count} silent turns")
        message = _(reasons.SILENT_TURNS).format(count=count)
        context.report("recovery-gave-up", message, f"turn {policy_state.last_turn}")
        return Directive()
    if may_roll and policy.needs_room_to_recover(context.session, context.lines):
        directive = _roll_over(context, "max-tokens")
        if directive.cut:
            return directive
    context.log(f"tells the agent to continue, after {count} silent turns")
    context.loaded.recovered_turn = policy_state.last_turn
    return Directive(followup=context.message(notices.CONTINUE), resume_goal=idle.goal == "active")


def _remind(context: HookContext) -> Directive:
    """Let the step go ahead, with the notice that is due, if any."""
    directive = Directive(handled=_holds_dsh_back(context))
    notice = policy.reminder(
        context.session, context.policy_state, context.likely, context.lines, context.settings
    )
    if notice:
        context.log(f"the step goes ahead with the notice {notice.tag}")
        directive.messages.append(context.message(notice))
    else:
        context.log("the step goes ahead, since no rollover or notice is due")
    return directive


def _is_due(context: HookContext) -> bool:
    """Return whether the window must roll over now."""
    lines = context.lines
    if lines.trigger_line is None or context.likely < lines.trigger_line:
        return False
    if policy.waits_for_notes(context.session, context.policy_state, context.likely, lines):
        context.log("a rollover is due, but waits one step for the notes")
        return False
    return True


def _holds_dsh_back(context: HookContext) -> bool:
    """Return whether to keep dsh from summarising: yes, unless our cut or count has failed."""
    outcome = context.hook.outcome
    if outcome and outcome.error:
        context.log("dsh may summarise, since our cut failed")
        return False
    if not context.session.estimator.doubted:
        return True
    # dsh believes a count that is far too high, and would summarise at every step.
    reported = context.session.meter.last_prompt or 0
    if reported > (context.route.context_window or math.inf):
        return True
    context.log(f"dsh may summarise, since the provider's count of {reported} is not believed")
    return False


def _may_act(context: HookContext, *, needs_room: bool = True) -> bool:
    """Return whether automatic rollover applies to the session, and publish why if it does not."""
    if not context.settings.auto:
        context.log("left to dsh, since automatic rollover is off")
        return False
    loaded = context.loaded
    reason = policy.no_room(context.session, context.lines) if needs_room else None
    if reason:
        context.report("standing-down", reason, context.route)
    elif loaded.failed_windows.count(context.session.window_no) >= _TRIES_IN_A_WINDOW:
        reason = _(reasons.ROLLOVERS_FAIL)
    loaded.left_to_dsh = reason is not None
    if reason:
        context.log(f"stands down: {reason}")
        context.publisher.skipped(loaded.id, reason)
    return reason is None


def _roll_over(context: HookContext, trigger: Trigger) -> Directive:
    """Order a cut. The directive is empty if there must be none."""
    reason = policy.no_progress(context.policy_state)
    if reason and trigger not in ("max-tokens", "signed-thinking"):  # they have their own bounds
        context.log(f"stands down: {reason}")
        context.loaded.left_to_dsh = True
        context.report("standing-down", reason)
        context.publisher.skipped(context.loaded.id, reason)
        return Directive()
    order = rollover.plan(context, trigger)
    if isinstance(order, str):
        context.log(f"no rollover for {trigger}: {order}")
        return Directive()
    context.log(f"rolls over for {trigger}, and archives {len(order.seqs)} messages")
    return Directive(cut=order)

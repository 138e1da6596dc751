"""What the engine does without being asked: rollovers, reminders and recovery from errors.

`hooks` calls one of the four public functions, depending on what dsh is about to do. Each returns a
Directive. An empty one leaves the session to dsh, which may then summarise it. One with `handled`
keeps dsh from summarising, and one with a `cut` orders a rollover.

We roll over when the next request reaches the number of tokens in `lines.trigger_line`. dsh would
summarise at `lines.host_line`. A step is one request to the model, and a turn is all the steps that
follow one prompt. A turn is "silent" if the model ran out of output tokens before it gave any text
or tool call. The model can also ask for a rollover itself, with our tool `new_context`.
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

_MAX_FAILURES_PER_WINDOW = 2


def before_step(context: HookContext, step: Step) -> Directive:
    """Roll over if that is due or the model asked for it, and otherwise remind the model."""
    if not _check_auto_rollover(context):
        return Directive()
    if step.outcome:  # the bridge has just carried out our rollover, and is asking again
        return Directive(handled=_should_block_summary(context))
    if context.policy_state.new_context_asked:
        directive = _roll_over(context, "new_context")
        if directive.cut:
            return directive

    trigger_line = context.lines.trigger_line
    if trigger_line is None:
        context.log("left to dsh, since the window size is unknown")
        if context.route.key:
            context.publisher.record_skip(context.loaded.id, _(reasons.UNKNOWN_WINDOW))
        return Directive()
    if not _is_rollover_due(context):
        return _remind(context)
    # dsh names a step's model only after this hook. `recheck` has `before_request` called then.
    model_may_change = step.first or context.session.switching
    if model_may_change and context.session.likely_tokens >= trigger_line:
        context.log("a rollover is due, but waits to see whether the next model has more room")
        return Directive(handled=True, recheck=True)
    return _roll_over(context, "pressure")


def before_request(context: HookContext) -> Directive:
    """Roll over if the window is too full for the model that the step turns out to use.

    It is too late to add a message, so the model cannot be asked for its notes first.
    """
    trigger_line = context.lines.trigger_line
    if not _check_auto_rollover(context) or trigger_line is None:
        return Directive()
    same_model = context.route.key == context.session.route.key
    if context.hook.outcome:  # the bridge has just carried out our rollover, and is asking again
        is_due = False
    elif same_model and context.policy_state.was_sent(notices.WRITE_NOTES):
        is_due = _is_rollover_due(context)  # it may wait a step for the notes that we asked for
    else:
        is_due = context.request_tokens >= trigger_line
    if not is_due:
        context.log("the request goes ahead")
        return Directive(handled=_should_block_summary(context))
    return _roll_over(context, "pressure" if same_model else "model-switch")


def after_overflow(context: HookContext, overflow: Overflow) -> Directive:
    """Handle a failed request: roll over and retry, if a fresh window can cure the failure.

    It can if the request was too large, or if the provider rejected the model's earlier thinking.
    A step is retried only once for its size, since dsh does not limit retries.
    """
    turn_and_step = (overflow.turn, overflow.step)
    if overflow.outcome:  # the bridge has just carried out our rollover, and is asking again
        if overflow.outcome.trigger != "signed-thinking":
            context.loaded.retried_step = turn_and_step
        return Directive(retry=not overflow.outcome.error)

    refused = context.session.refused  # the provider's error, as the log records it
    was_retried = context.loaded.retried_step == turn_and_step
    if refused and refused.kind == "signature":
        return _roll_over_without_thinking(context)
    if refused and refused.kind == "too-large":
        return _shrink_or_give_up(context, was_retried=was_retried)
    if _may_be_too_large(context) and not was_retried:
        return _roll_over(context, "pressure") if _check_auto_rollover(context) else Directive()
    context.log("the error is left to dsh, since the request was not refused as too large")
    return Directive()


def when_idle(context: HookContext, idle: Idle) -> Directive:
    """Between turns, roll over if the model asked for it, and continue after a silent turn."""
    if not context.can_roll_over:
        return Directive()
    policy_state = context.policy_state
    may_roll_over = not idle.outcome and _check_auto_rollover(context)
    if may_roll_over and policy_state.new_context_asked:
        directive = _roll_over(context, "new_context")
        if directive.cut:
            return directive

    ended_silently = idle.turn_ended and idle.idle and policy_state.last_turn_silent
    if not ended_silently or context.loaded.recovered_turn == policy_state.last_turn:
        return Directive()
    if not context.settings.auto_continue or not context.session.top_level:
        context.log("a silent turn is left alone, since autoContinue is off or this is a subagent")
        return Directive()
    return _continue_silent_turn(context, idle, may_roll_over=may_roll_over)


def _shrink_or_give_up(context: HookContext, *, was_retried: bool) -> Directive:
    """Roll over after a request that was too large, or tell the user why that cannot help."""
    cause_and_remedy = crowded_out_text(context.session)
    if cause_and_remedy:
        context.log("gives up, since the system prompt and the tools leave no room")
        context.report_incident("recovery-gave-up", " ".join(cause_and_remedy))
        return Directive()
    if not _check_auto_rollover(context, needs_room=False):
        return Directive()

    if not was_retried:
        directive = _roll_over(context, "context-overflow")
        if directive.cut:
            return directive
    context.log("gives up, since the request is too large and no rollover can shrink it")
    context.report_incident("recovery-gave-up", _(reasons.STILL_TOO_LARGE))
    return Directive()


def _may_be_too_large(context: HookContext) -> bool:
    """Return whether a provider's error that names no cause may be due to the request's size.

    We assume so if the request was larger than any that the provider has accepted, and large enough
    for dsh to summarise.
    """
    refused = context.session.refused
    host_line = context.lines.host_line
    if refused is None or refused.kind != "unknown" or host_line is None:
        return False
    return refused.request_tokens > max(host_line, context.session.max_accepted_tokens)


def _roll_over_without_thinking(context: HookContext) -> Directive:
    """Roll over without carrying the newest steps along, since their thinking was rejected.

    Some providers sign the model's thinking, and reject it once an earlier message has changed. If
    one of our rollovers or trims may be the cause, this is done even with `auto` off.
    """
    session = context.session
    we_changed_messages = session.trims or session.rollovers
    if not context.settings.auto and not we_changed_messages:
        context.log("the refused thinking is left to dsh, since automatic rollover is off")
        return Directive()
    return _roll_over(context, "signed-thinking")


def _continue_silent_turn(context: HookContext, idle: Idle, *, may_roll_over: bool) -> Directive:
    """Tell the agent to continue after a silent turn, in a new window if this one is too full."""
    policy_state = context.policy_state
    count = policy_state.silent_turns
    if count > context.settings.max_consecutive_recoveries:
        context.log(f"gives up after {count} silent turns")
        message = _(reasons.SILENT_TURNS).format(count=count)
        context.report_incident("recovery-gave-up", message, f"turn {policy_state.last_turn}")
        return Directive()
    if may_roll_over and policy.needs_room_to_recover(context.session, context.lines):
        directive = _roll_over(context, "max-tokens")
        if directive.cut:
            return directive
    context.log(f"tells the agent to continue, after {count} silent turns")
    context.loaded.recovered_turn = policy_state.last_turn
    return Directive(
        followup=context.as_message(notices.CONTINUE), resume_goal=idle.goal == "active"
    )


def _remind(context: HookContext) -> Directive:
    """Let the step go ahead. If it is time, tell the model how much room is left."""
    directive = Directive(handled=_should_block_summary(context))
    notice = policy.reminder(
        context.session,
        context.policy_state,
        context.request_tokens,
        context.lines,
        context.settings,
    )
    if notice:
        context.log(f"the step goes ahead with the notice {notice.tag}")
        directive.messages.append(context.as_message(notice))
    else:
        context.log("the step goes ahead, since no rollover or notice is due")
    return directive


def _is_rollover_due(context: HookContext) -> bool:
    lines = context.lines
    if lines.trigger_line is None or context.request_tokens < lines.trigger_line:
        return False
    if policy.waits_for_notes(context.session, context.policy_state, context.request_tokens, lines):
        context.log("a rollover is due, but waits one step for the notes")
        return False
    return True


def _should_block_summary(context: HookContext) -> bool:
    """Return whether to keep dsh from summarising in this step.

    Normally we do. dsh may summarise if our rollover has just failed, or if the provider's token
    counts look wrong, since we then cannot tell how full the window is.
    """
    outcome = context.hook.outcome
    if outcome and outcome.error:
        context.log("dsh may summarise, since our cut failed")
        return False
    if not context.session.estimator.counts_unreliable:
        return True
    # dsh believes the provider. With a count above the model's capacity, it would summarise at
    # every step.
    reported = context.session.meter.last_tokens or 0
    if reported > (context.route.context_window or math.inf):
        return True
    context.log(f"dsh may summarise, since the provider's count of {reported} is not believed")
    return False


def _check_auto_rollover(context: HookContext, *, needs_room: bool = True) -> bool:
    """Return whether the session may roll over automatically.

    If something rules that out, this sets `left_to_dsh` and records why, for `ctxtray doctor`. With
    `needs_room`, it is ruled out if the system prompt and the tools alone nearly fill a window.
    """
    if not context.settings.auto:
        context.log("left to dsh, since automatic rollover is off")
        return False
    loaded = context.loaded
    reason = policy.no_room_message(context.session, context.lines) if needs_room else None
    if reason:
        context.report_incident("standing-down", reason, context.route)
    elif loaded.failed_windows.count(context.session.window_no) >= _MAX_FAILURES_PER_WINDOW:
        reason = _(reasons.ROLLOVERS_FAIL)
    loaded.left_to_dsh = reason is not None
    if reason:
        context.log(f"stands down: {reason}")
        context.publisher.record_skip(loaded.id, reason)
    return reason is None


def _roll_over(context: HookContext, trigger: Trigger) -> Directive:
    """Return a directive that orders a rollover, or an empty one if a rollover would not help."""
    reason = policy.no_progress_message(context.policy_state)
    # These two cannot loop: silent turns are counted, and rejected thinking is not carried along.
    may_loop = trigger not in ("max-tokens", "signed-thinking")
    if reason and may_loop:
        context.log(f"stands down: {reason}")
        context.loaded.left_to_dsh = True
        context.report_incident("standing-down", reason)
        context.publisher.record_skip(context.loaded.id, reason)
        return Directive()
    try:
        order = rollover.plan(context, trigger)
    except rollover.RolloverRefused as refusal:
        context.log(f"no rollover for {trigger}: {refusal}")
        return Directive()
    context.log(f"rolls over for {trigger}, and archives {len(order.seqs)} messages")
    return Directive(cut=order)

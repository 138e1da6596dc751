"""Choosing the code that answers a hook, which is a question from the bridge about one session.

`Sessions` calls `decide` with the session locked and its log read. Commands from the inbox go to
`inbox_handlers`, slash commands to `slash`, and everything else to `automatic`.
"""

import json

from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Measurement
from ctxtray.engine import automatic, inbox_handlers, slash, standing_keeps
from ctxtray.engine.checkpoint_guard import possible_checkpoints, usual_checkpoints
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Execute, Idle, Overflow, SlashCommand, Step
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.calls import read_call


def decide(context: HookContext) -> Directive:
    """Answer any hook except a tool call, and publish the session's current size."""
    _guard_checkpoints(context)
    directive = Directive()
    if not is_stale(context):
        directive = _dispatch(context)
        # After a cut or a trim, the bridge asks again before it lets the request go.
        request_follows = isinstance(context.hook, Step | Overflow)
        if request_follows and not directive.cut and not directive.trim:
            directive.keeps = standing_keeps.for_request(context)
    context.loaded.engine_view = context.engine_view
    measurement = _measure(context)
    context.publisher.change(lambda state: state.sessions.append(measurement))
    return directive


def is_stale(context: HookContext) -> bool:
    """Return whether dsh has stopped waiting for the answer, so that nothing may be done now."""
    hook = context.hook
    session = context.session
    log_has_moved_on = session.next_seq > hook.seq
    if hook.turn is not None and hook.turn != session.turn and log_has_moved_on:
        context.log(f"decides nothing, since turn {hook.turn} is over")
        return True
    if hook.expires_at is not None and now_ms() >= hook.expires_at:
        context.log("decides nothing, since the bridge has stopped waiting")
        return True
    return False


def _guard_checkpoints(context: HookContext) -> None:
    """Back up each CHECKPOINT.md that the agent has changed, and watch those that it may next."""
    hook = context.hook
    session = context.session
    guard = context.loaded.checkpoints
    has_running_jobs = bool(session.work.jobs)
    try:
        guard.back_up_changed()
    except OSError as error:  # it stays watched, so the next hook tries again
        message = _("The old CHECKPOINT.md could not be copied yet: {cause}")
        context.report_incident("error", message.format(cause=explain(error)), "checkpoint")
    else:
        if isinstance(hook, Idle) and hook.turn_ended and hook.idle:
            guard.end_turn(has_running_jobs=has_running_jobs)
    if isinstance(hook, Step) or has_running_jobs:
        guard.watch(usual_checkpoints(session))
    if isinstance(hook, Step | Idle):
        guard.agent_is_writing = False
    elif isinstance(hook, Execute) and session.cwd:
        guard.agent_is_writing = True
        call = read_call(hook.name, json.dumps(hook.arguments))
        guard.watch(possible_checkpoints(call, session))


def _dispatch(context: HookContext) -> Directive:
    """Call the hook's handler. A command in the inbox comes before any automatic action."""
    hook = context.hook
    match hook:
        case Step():
            from_inbox = inbox_handlers.carry_out(context) or Directive()
            if from_inbox.cut or from_inbox.trim:
                return from_inbox
            directive = automatic.before_step(context, hook)
            directive.messages += from_inbox.messages
            return directive
        case Idle():
            return inbox_handlers.carry_out(context) or automatic.when_idle(context, hook)
        case Overflow():
            return automatic.after_overflow(context, hook)
        case Execute():  # it is sent only for `_guard_checkpoints`
            return Directive()
        case SlashCommand():
            return slash.run(context, hook)
        case _:  # Routed: dsh has named the model of the coming request
            return automatic.before_request(context)


def _measure(context: HookContext) -> Measurement:
    session = context.session
    lines = context.lines
    return Measurement(
        time=now_ms(),
        session_id=context.loaded.id,
        window_no=session.window_no,
        likely_tokens=context.request_tokens,
        projected_tokens=session.meter.projected,
        window=lines.window,
        usable_window=lines.usable_window,
        host_line=lines.host_line,
        rollover_line=lines.rollover_line,
        trigger_line=lines.trigger_line,
        rollovers=session.rollovers,
        foreign_compactions=session.summaries,
    )

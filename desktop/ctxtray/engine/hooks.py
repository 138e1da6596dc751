"""Passing a question about one session to the code that decides it."""

import json

from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Measurement
from ctxtray.engine import automatic, inbox_handlers, slash, standing_keeps
from ctxtray.engine.checkpoint_guard import in_own_folders, within_reach
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, Execute, Hook, Idle, Overflow, SlashCommand, Step
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.calls import read_call
from ctxtray.logs.dialect import can_append
from ctxtray.rules.session.state import Session
from ctxtray.rules.wording import reasons


def decide(context: HookContext) -> Directive:
    """Answer any hook but a tool call, and publish the session's reading."""
    _guard_checkpoints(context)
    directive = Directive()
    if not is_stale(context):
        directive = _dispatch(context)
        if isinstance(context.hook, Step | Overflow) and not directive.cut and not directive.trim:
            directive.keeps = standing_keeps.for_request(context)
    context.loaded.view = context.view
    measurement = _measure(context)
    context.publisher.change(lambda state: state.sessions.append(measurement))
    return directive


def unwritable(session: Session, hook: Hook) -> str | None:
    """Return why nothing may be decided from this log, or None if it is fit to act on."""
    if session.health != "ok":
        return session.note
    if not can_append(session.version):
        return _(reasons.DSH_TOO_OLD)
    if session.next_seq < hook.seq:
        return _(reasons.LOG_BEHIND)
    return None


def is_stale(context: HookContext) -> bool:
    """Return whether dsh has gone on without the answer. Such a question must decide nothing."""
    hook = context.hook
    session = context.session
    if hook.turn is not None and hook.turn != session.turn and session.next_seq > hook.seq:
        context.log(f"decides nothing, since turn {hook.turn} is over")
        return True
    if hook.expires_at is not None and now_ms() >= hook.expires_at:
        context.log("decides nothing, since the bridge has stopped waiting")
        return True
    return False


def _guard_checkpoints(context: HookContext) -> None:
    """Copy the checkpoints that have been replaced, and watch those that a coming call may."""
    hook = context.hook
    session = context.session
    guard = context.loaded.checkpoints
    jobs_run = bool(session.work.jobs)
    try:
        guard.keep_replaced()
    except OSError as error:  # it stays watched, so the next hook tries again
        message = _("The old CHECKPOINT.md could not be copied yet: {cause}")
        context.report("error", message.format(cause=explain(error)), "checkpoint")
    else:
        if isinstance(hook, Idle) and hook.turn_ended and hook.idle:
            guard.rest(jobs_run=jobs_run)
    if isinstance(hook, Step) or jobs_run:
        guard.watch(in_own_folders(session))
    if isinstance(hook, Step | Idle):
        guard.agent_is_writing = False
    elif isinstance(hook, Execute) and session.cwd:
        guard.agent_is_writing = True
        call = read_call(hook.name, json.dumps(hook.arguments))
        guard.watch(within_reach(call, session))


def _dispatch(context: HookContext) -> Directive:
    """Pass the hook on. A command in the inbox goes before what the engine would do unasked."""
    hook = context.hook
    match hook:
        case Step():
            ordered = inbox_handlers.carry_out(context) or Directive()
            if ordered.cut or ordered.trim:
                return ordered
            directive = automatic.before_step(context, hook)
            directive.messages += ordered.messages
            return directive
        case Idle():
            return inbox_handlers.carry_out(context) or automatic.when_idle(context, hook)
        case Overflow():
            return automatic.after_overflow(context, hook)
        case Execute():
            return Directive()
        case SlashCommand():
            return slash.run(context, hook)
        case _:
            return automatic.before_request(context)


def _measure(context: HookContext) -> Measurement:
    session = context.session
    lines = context.lines
    return Measurement(
        time=now_ms(),
        session_id=context.loaded.id,
        window_no=session.window_no,
        likely_tokens=context.likely,
        projected_tokens=session.meter.projected,
        window=lines.window,
        usable_window=lines.usable_window,
        host_line=lines.host_line,
        rollover_line=lines.rollover_line,
        trigger_line=lines.trigger_line,
        rollovers=session.rollovers,
        foreign_compactions=session.summaries,
    )

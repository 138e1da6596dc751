"""Passing a question about one session to the code that decides it."""

from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import Measurement
from ctxtray.engine import automatic, inbox_handlers, slash
from ctxtray.engine import protocol as p
from ctxtray.engine.hook_context import HookContext
from ctxtray.i18n import _
from ctxtray.logs.dialect import can_append
from ctxtray.rules.session.state import Session


def decide(context: HookContext) -> p.Directive:
    """Answer any hook but a tool call, and publish the session's reading."""
    directive = p.Directive() if is_stale(context) else _direct(context)
    context.loaded.view = context.view
    context.publisher.measured(_measure(context))
    return directive


def unwritable(session: Session, hook: p.Hook) -> str | None:
    """Why nothing may be decided from this log."""
    if session.health != "ok":
        return session.note
    if not can_append(session.version):
        return _("This dsh is too old for a rollover. Update it to 0.1.5 or later.")
    if session.next_seq < hook.seq:
        return _("dsh has not saved the session's latest events. Check that its disk has room.")
    return None


def is_stale(context: HookContext) -> bool:
    """Whether dsh has gone on without the answer. Such a question must decide nothing."""
    hook, session = context.hook, context.session
    turn_is_over = (
        hook.turn is not None and hook.turn != session.turn and session.next_seq > hook.seq
    )
    return turn_is_over or (hook.expires_at is not None and now_ms() >= hook.expires_at)


def _direct(context: HookContext) -> p.Directive:
    hook = context.hook
    if isinstance(hook, p.SlashCommand):
        return slash.run(context, hook)
    if isinstance(hook, p.Overflow):
        return automatic.after_overflow(context, hook)
    if isinstance(hook, p.Idle):
        return inbox_handlers.carry_out(context) or automatic.when_idle(context, hook)
    if not isinstance(hook, p.Step):
        return automatic.before_request(context)
    ordered = inbox_handlers.carry_out(context) or p.Directive()
    if ordered.cut or ordered.trim:
        return ordered
    directive = automatic.before_step(context, hook)
    directive.messages += ordered.messages
    return directive


def _measure(context: HookContext) -> Measurement:
    session, lines = context.session, context.lines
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
        rollovers=session.window_no - 1 - session.summaries,
        foreign_compactions=session.summaries,
    )

"""The table of the six tools that the model can call, and the code of the four small ones.

`ctx_notes` and `ctx_history` have their own modules. The model reads the results, so they are not
translated.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.protocol import Directive, ToolCall
from ctxtray.engine.tools import history, notes
from ctxtray.engine.tools.arguments import parse_arguments, schema_of
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.logs.calls import HISTORY_TOOL, NOTES_TOOL
from ctxtray.logs.dialect import Json
from ctxtray.rules.diagnosis.checkup import diagnose
from ctxtray.rules.policy import automatic as policy
from ctxtray.rules.status import percent
from ctxtray.settings import Settings
from ctxtray.text import well_formed

# A diagnosis lists what a session starts with, such as each tool's definition. The whole list would
# itself fill a small window.
_MAX_STARTUP_PARTS = 8
# The fields of the session's status that `context_pressure` and `context_history` return.
_PRESSURE_FIELDS = (
    "surfaceTokens",
    "window",
    "declaredWindow",
    "realWindow",
    "windowInflated",
    "windowSource",
    "routeKey",
    "cacheHitRate",
    "provider",
    "model",
)
_HISTORY_FIELDS = (
    "peakTokens",
    "lastTokens",
    "compactionCount",
    "compactionSuccess",
    "compactionError",
)


class _PressureArguments(Struct):
    diagnose: bool = False


class _Tool(Struct):
    """A tool as the model is offered it, and the function that runs it."""

    description: str
    run: Callable[[HookContext, Any], object]
    arguments: type[Struct] | None = None
    output: str = "string"
    """The JSON type of the tool's result."""


def definitions(settings: Settings) -> list[Json]:
    """Return the tools as the bridge registers them."""
    return [
        {
            "name": name,
            "description": tool.description,
            "parameters": schema_of(tool.arguments),
            "output": {"type": tool.output},
        }
        for name, tool in _TOOLS.items()
        if settings.enable_pressure_tool or not name.startswith("context_")
    ]


def run(context: HookContext, call: ToolCall) -> Directive:
    """Run the tool that the model called. An expected error is returned as a failed result."""
    try:
        return Directive(reply=_TOOLS[call.name].run(context, call.arguments))
    except (CtxtrayError, OSError) as error:
        return Directive(reply=well_formed(explain(error)), failed=True)


def decline(call: ToolCall, reason: str) -> Directive:
    """Answer a tool call that cannot be run, for the given reason.

    The two tools that return an object return it with null fields and the reason as a note. The
    others fail.
    """
    if call.name == "context_pressure":
        result: Json = dict.fromkeys(("pressureTokens", "pct", *_PRESSURE_FIELDS))
    elif call.name == "context_history":
        result = dict.fromkeys(_HISTORY_FIELDS)
    else:
        return Directive(reply=reason, failed=True)
    result["note"] = reason
    return Directive(reply=result)


def _get_context_remaining(context: HookContext, _arguments: Any) -> str:
    status = context.status
    if status.limit_tokens is None:
        return (
            f"Total {context.request_tokens} tokens. The window is unknown, and so is what remains."
        )
    left = max(0, status.limit_tokens - context.request_tokens)
    end = "it rolls over by itself" if status.auto else "it is full or summarised"
    return (
        f"Total {context.request_tokens} tokens, window {status.window}, remaining {left} "
        f"before {end}. This is window #{status.window_no}."
    )


def _new_context(context: HookContext, _arguments: Any) -> str:
    """Accept or refuse the model's request for a rollover.

    The rollover itself happens before the next step, when `automatic` finds this call in the log.
    """
    if not context.settings.auto:
        raise CtxtrayError("Automatic rollover is switched off. The person can run /rollover.")
    reason = (
        context.status.refusal
        or policy.no_room_message(context.session, context.lines)
        or policy.no_progress_message(context.policy_state)
    )
    if reason:
        raise CtxtrayError(reason)
    return "Accepted: a fresh window opens after this step. Do not call new_context again for it."


def _context_pressure(context: HookContext, arguments: Any) -> Json:
    status = context.status
    total = context.hook.meter_tokens if isinstance(context.hook, ToolCall) else None
    result = {
        "pressureTokens": total,
        "pct": percent(total, status.window),
        **_status_fields(context, _PRESSURE_FIELDS),
    }
    if parse_arguments(arguments, _PressureArguments).diagnose:
        diagnosis = diagnose(context.session, status, connected=True)
        result["diagnosis"] = replace(diagnosis, startup=diagnosis.startup[:_MAX_STARTUP_PARTS])
    if total is None:
        result["note"] = "dsh's meter gave no reading."
    elif not status.window:
        result["note"] = "The window is unknown."
    else:
        result["note"] = ""
    return result


def _status_fields(context: HookContext, names: tuple[str, ...]) -> Json:
    status = msgspec.to_builtins(context.status)
    return {name: status[name] for name in names}


_TOOLS = {
    NOTES_TOOL: _Tool(notes.DESCRIPTION, notes.run, notes.Arguments),
    HISTORY_TOOL: _Tool(history.DESCRIPTION, history.run, history.Arguments),
    "get_context_remaining": _Tool("Context tokens used and remaining.", _get_context_remaining),
    "new_context": _Tool(
        "Open a fresh context window, at a natural break. Write ctx_notes first.",
        _new_context,
    ),
    "context_pressure": _Tool(
        "How full the context is. diagnose adds advice.",
        _context_pressure,
        _PressureArguments,
        output="object",
    ),
    "context_history": _Tool(
        "Peak prompt size and compaction counts.",
        lambda context, _arguments: _status_fields(context, _HISTORY_FIELDS),
        output="object",
    ),
}

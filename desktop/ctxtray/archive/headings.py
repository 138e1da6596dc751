"""Windows and messages in words, the same in the terminal, the export and the viewer."""

from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import ToolRun
from ctxtray.clock import moment
from ctxtray.i18n import N_, _, ngettext
from ctxtray.logs.events import TurnEnd
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line

_TRIGGERS = {
    "manual": N_("manual"),
    "pressure": N_("pressure"),
    "new_context": N_("agent"),
    "context-overflow": N_("overflow"),
    "model-switch": N_("model switch"),
    "max-tokens": N_("output limit"),
}


def ending(window: Window) -> str:
    if window.closed_by == "rollover":
        if window.trigger in _TRIGGERS:
            return _("rollover ({trigger})").format(trigger=_(_TRIGGERS[window.trigger]))
        return _("rollover")
    return _("summary") if window.closed_by else _("live")


def item_marks(item: Item) -> list[str]:
    marks = [
        (item.is_error, _("failed")),
        (item.inherited, _("inherited")),
        (item.trimmed, _("trimmed; this is the original")),
        (item.pruned_seq is not None and not item.trimmed, _("pruned later; this is the original")),
        (item.superseded, _("replaced later")),
    ]
    return [mark for applies, mark in marks if applies]


def item_heading(item: Item) -> str:
    facts = [role_name(item.role), one_line(item.label, 60), f"seq {item.seq}", moment(item.time)]
    return " · ".join([*filter(None, facts), *item_marks(item)])


def run_heading(run: ToolRun) -> tuple[str, str, list[str]]:
    """How many calls a run of tool steps holds, of which tools, and its marks."""
    calls = run.calls
    title = ngettext("{count:,} tool call", "{count:,} tool calls", calls.total()).format(
        count=calls.total()
    )
    tools = (
        f"{name or '?'} ×{count}" if count > 1 else name or "?"
        for name, count in calls.most_common()
    )
    return (
        title,
        one_line(", ".join(tools)),
        [_("{count:,} failed").format(count=run.failures)] if run.failures else [],
    )


def failure_facts(end: TurnEnd) -> str:
    """All that is known of a failed turn but the provider's words."""
    facts = [end.error.status and f"HTTP {end.error.status}", end.error.code] if end.error else []
    return one_line(
        " · ".join(
            filter(None, [*map(str, filter(None, facts)), f"seq {end.seq}", moment(end.time)])
        )
    )

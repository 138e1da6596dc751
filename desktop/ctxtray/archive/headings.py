"""Translated headings for windows and messages, shared by the terminal, export and viewer."""

from ctxtray.archive.outline import Item, Window
from ctxtray.archive.steps import ToolRun
from ctxtray.clock import moment
from ctxtray.i18n import N_, _, ngettext
from ctxtray.logs.events import TurnEnd
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line

_MAX_LABEL_LENGTH = 60

# The reasons for a rollover, as its anchor records them, and their labels.
_TRIGGERS = {
    "manual": N_("manual"),
    "pressure": N_("pressure"),
    "new_context": N_("agent"),
    "context-overflow": N_("overflow"),
    "signed-thinking": N_("refused thinking"),
    "model-switch": N_("model switch"),
    "max-tokens": N_("output limit"),
}


def ending(window: Window) -> str:
    """Return how a window ended, such as "rollover (manual)" or "summary", or else "live"."""
    if window.closed_by == "rollover":
        if window.trigger in _TRIGGERS:
            return _("rollover ({trigger})").format(trigger=_(_TRIGGERS[window.trigger]))
        return _("rollover")
    return _("summary") if window.closed_by else _("live")


def item_marks(item: Item) -> list[str]:
    """Return short remarks to show beside a message, such as "failed" or "inherited"."""
    marks = []
    if item.is_error:
        marks.append(_("failed"))
    if item.inherited:
        marks.append(_("inherited"))
    if item.trimmed:
        marks.append(_("trimmed; this is the original"))
    elif item.pruned_seq is not None:
        marks.append(_("pruned later; this is the original"))
    if item.superseded:
        marks.append(_("replaced later"))
    return marks


def item_heading(item: Item) -> str:
    """Return a message's role, label, seq, time and remarks as one line."""
    label = one_line(item.label, _MAX_LABEL_LENGTH)
    facts = [role_name(item.role), label, f"seq {item.seq}", moment(item.time)]
    return " · ".join(fact for fact in facts + item_marks(item) if fact)


def run_heading(run: ToolRun) -> tuple[str, str, list[str]]:
    """Return the title, the list of tools and the remarks for a collapsed run of tool calls.

    For example: "3 tool calls", "read ×2, bash" and ["1 failed"].
    """
    calls = run.calls
    total = calls.total()
    title = ngettext("{count:,} tool call", "{count:,} tool calls", total).format(count=total)
    tools = []
    for name, count in calls.most_common():
        shown = name or "?"
        tools.append(f"{shown} ×{count}" if count > 1 else shown)
    marks = [_("{count:,} failed").format(count=run.failures)] if run.failures else []
    return title, one_line(", ".join(tools)), marks


def failure_facts(end: TurnEnd) -> str:
    """Return one line with a failed turn's HTTP status, error code, seq and time."""
    facts = []
    if end.error and end.error.status:
        facts.append(f"HTTP {end.error.status}")
    if end.error and end.error.code:
        facts.append(end.error.code)
    facts += [f"seq {end.seq}", moment(end.time)]
    return one_line(" · ".join(fact for fact in facts if fact))

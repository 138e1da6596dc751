"""The texts of a diagnosis: its findings, its recommendations and its names for messages.

`rules.diagnosis` chooses among them, and `wording.diagnosis` lays out the report. The constants are
only marked for translation here, so pass each through `_`.
"""

from collections.abc import Sequence

from ctxtray.i18n import N_, _, ngettext
from ctxtray.logs.calls import relative_path
from ctxtray.rules.session.state import Node
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line

_NAME_LENGTH = 60

BY_KIND = {
    "summary-possible": N_(
        "A summary can still work (under 95% of the window), with no guarantee."
    ),
    "summary-impossible": N_("The window is over 95% full: a summary request would not fit."),
    "summary-due": N_("dsh's own summary is due at the next step."),
    "inflated-window": N_(
        "dsh declares a window of {declared}, but the real one is {real}, so dsh's own figure "
        "reads low."
    ),
    "doubted-counts": N_(
        "The provider's token counts are missing or false. The gauge shows an estimate."
    ),
    "low-cache-rate": N_(
        "Only {percent} of the prompts came from the cache. Changing models, tools or history "
        "resets it."
    ),
    "model-switch": N_(
        "The model was switched. Run one turn before /compact, which uses the old one."
    ),
    "summaries": N_(
        "Windows closed by a model's summary: {count}. Their full text is still in the archive."
    ),
    "unknown-capacity": N_(
        "If this recurs, the window is smaller than declared. Find it by trial and put 80% in "
        "realWindows."
    ),
    "context-overflow": N_("Seq {seq}: the context overflowed. Roll over, or use a larger model."),
    "idle-timeout": N_("Seq {seq}: the stream timed out. Do not retry; roll over or hand off."),
    "summary-not-smaller": N_(
        "Seq {seq}: the summary was not smaller. There is nothing left to gain."
    ),
    "compaction-failed": N_(
        "Seq {seq}: a compaction failed. A rollover needs no model, so try that."
    ),
}
"""The text of each kind of finding."""

# What to do.
KEEP_WORKING = N_("Keep working.")
TRIM = N_("Trim the outdated results, and keep the window.")
TRIM_WOULD_HELP = N_("A trim would make this window last longer.")
ROLL_OVER = N_("Roll over: the old window stays in the archive.")
COMPACT = N_("Run /compact, or connect Context Tray and roll over.")
RUN_A_TURN = N_("Run one turn on the new model, then /compact.")
HAND_OFF = N_("Hand off to a new session.")
CONNECT_OR_HAND_OFF = N_("Connect Context Tray and roll over, or hand off to a new session.")
SET_REAL_WINDOW = N_('Add "{route}" = {size} to realWindows.')

# Why.
GAUGE_IS_AT = N_("The gauge is at {percent}: {usage}.")
MUCH_IS_OUTDATED = N_(
    "{percent} of the messages is outdated, above all {largest}. A trim costs one cache miss."
)
WINDOW_IS_SMALLER = N_(
    "The provider refuses above {size:,} tokens, but the window is taken to be {window}."
)
SUMMARY_UNLIKELY = N_("A summary is unlikely to work now.")
TURN_FAILED = N_("{cause} The error: {words}")
SUSPECTS = N_("New since the last accepted request: {names}")


def name_of(nodes: Sequence[Node], cwd: str | None) -> str:
    """Return a name for messages about one file or command, such as "7 reads of core.py".

    Paths are shown relative to `cwd`.
    """
    node = nodes[-1]
    label = one_line(node.label, 40)
    subject = node.subject
    if subject is None:
        return f"{role_name(node.role)} · {label}" if label else role_name(node.role)
    name = relative_path(subject.text, cwd)
    if subject.is_file and len(name) > _NAME_LENGTH:
        name = "…" + name[1 - _NAME_LENGTH :]
    name = one_line(name, _NAME_LENGTH)

    count = len(nodes)
    if count == 1:
        return f"{label} · {name}"
    if subject.kind == "read":
        text = ngettext("{count} read of {name}", "{count} reads of {name}", count)
    elif subject.kind == "command":
        text = ngettext("{count} run of {name}", "{count} runs of {name}", count)
    else:
        return f"{count} × {label} · {name}"
    return text.format(count=count, name=name)


def trim_group_text(nodes: Sequence[Node], name: str, tokens: int, *, older: bool) -> str:
    """Describe results that a trim would remove, as in "6 older reads of core.py, 61,000 tokens".

    `name` is their file or command. `older` is true if they were selected for being outdated.
    """
    node = nodes[0]
    count = len(nodes)
    is_file = node.subject and node.subject.is_file  # the caller has already shortened a path
    name = one_line(name, len(name) if is_file else _NAME_LENGTH)
    if not older:
        what = f"{one_line(node.label, _NAME_LENGTH)} {name}".strip() or _("Tool result")
    elif node.subject and node.subject.kind == "read":
        text = ngettext("{count} older read of {name}", "{count} older reads of {name}", count)
        what = text.format(count=count, name=name)
    else:
        text = ngettext("{count} older output of {name}", "{count} older outputs of {name}", count)
        what = text.format(count=count, name=name)
    return _("{what}, {tokens:,} tokens").format(what=what, tokens=tokens)

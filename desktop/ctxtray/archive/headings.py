"""Windows and messages in words, the same in the terminal, the export and the viewer."""

from ctxtray.archive.outline import Item, Window
from ctxtray.clock import moment
from ctxtray.i18n import N_, _
from ctxtray.rules.report import role_name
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
        (item.pruned_seq is not None, _("pruned later; this is the original")),
        (item.superseded, _("replaced later")),
    ]
    return [mark for applies, mark in marks if applies]


def item_heading(item: Item) -> str:
    facts = [role_name(item.role), one_line(item.label, 60), f"seq {item.seq}", moment(item.time)]
    return " · ".join([*filter(None, facts), *item_marks(item)])

"""A status in words, the same in the terminal, the panel, the tooltip and the toasts."""

from ctxtray.i18n import _
from ctxtray.logs.events import Health, Role
from ctxtray.rules.status import Band, Status
from ctxtray.rules.status import percent as share
from ctxtray.text import one_line

UNKNOWN = "–"


def count(tokens: int | None) -> str:
    return UNKNOWN if tokens is None else f"{tokens:,}"


def percent(value: float | None) -> str:
    # Rounded down, so that 85% is never shown before the band that starts there.
    return UNKNOWN if value is None else f"{int(value)}%"


def band(value: Band | None) -> str:
    names = {"quiet": _("Room to work"), "remind": _("Filling up"), "handoff": _("Almost full")}
    return names[value] if value else _("No reading yet")


def health(value: Health) -> str:
    return {"ok": _("healthy"), "damaged": _("damaged"), "unsupported": _("unsupported")}[value]


def role_name(role: Role) -> str:
    return {
        "system": _("System prompt"),
        "developer": _("Developer"),
        "person": _("You"),
        "injected": _("Injected context"),
        "assistant": _("Assistant"),
        "tool": _("Tool result"),
        "anchor": _("Rollover anchor"),
        "summary": _("Summary"),
    }[role]


def usage(status: Status) -> str:
    if status.likely_tokens is None:
        return _("No reading yet: the provider has not reported usage.")
    used = ("≈" if status.estimated else "") + count(status.likely_tokens)
    if status.remaining_tokens is None:
        return _("{used} tokens used. The window is unknown: add a realWindows entry.").format(
            used=used
        )
    return _("{used} tokens used, {left} left").format(
        used=used, left=count(status.remaining_tokens)
    )


def outlook(status: Status) -> str:
    """What will end this window, and roughly when."""
    if status.limit_tokens is None or status.health != "ok":
        return ""
    values = {"forecast": status.forecast, "limit": count(status.limit_tokens)}
    if status.auto:
        soon, later = (
            _("Rolls over by itself in {forecast}."),
            _("Rolls over by itself at {limit} tokens."),
        )
    elif status.limit_tokens == status.host_line:
        soon, later = _("dsh summarises in {forecast}."), _("dsh summarises at {limit} tokens.")
    else:
        soon, later = (
            _("The window is full in {forecast}."),
            _("The window is full at {limit} tokens."),
        )
    return (soon if status.forecast else later).format(**values)


def limit_name(status: Status) -> str:
    """What happens at `limit_tokens`, as a label."""
    if status.auto:
        return _("rolls over")
    return _("dsh summarises") if status.limit_tokens == status.host_line else _("window full")


def whereabouts(status: Status) -> str:
    window = _("Window #{number}").format(number=status.window_no)
    return f"{window} · {one_line(status.model, 60)}" if status.model else window


def host_reading(status: Status) -> str:
    """dsh's own figure, which uses another ruler."""
    return _("dsh shows {percent}: {tokens} of {window}").format(
        percent=percent(share(status.projected_tokens, status.declared_window)),
        tokens=count(status.projected_tokens),
        window=count(status.declared_window),
    )

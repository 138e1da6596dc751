"""Formatting a session's `Status` for the command line, the tray and the viewer."""

from ctxtray.i18n import _, ngettext
from ctxtray.logs.events import Health, Role
from ctxtray.rules.status import Band, Forecast, Status
from ctxtray.text import one_line

UNKNOWN = "–"


def count(tokens: int | None) -> str:
    """Format a number with thousands separators, or as a dash if it is unknown."""
    return UNKNOWN if tokens is None else f"{tokens:,}"


def percent(value: float | None) -> str:
    """Format a percentage as a whole number, or as a dash if it is unknown."""
    # Rounded down, so that 85% is never shown before the band that starts there. `round` only
    # removes the error of floating point, in which 0.29 * 100 is 28.999….
    return UNKNOWN if value is None else f"{int(round(value, 6))}%"


def gauge(status: Status) -> str:
    """Format the gauge's percentage, with `≈` in front if it is an estimate."""
    if status.gauge_pct is None:
        return UNKNOWN
    if status.gauge_pct < 1:
        return "<1%"
    if status.estimated:
        return "≈" + percent(status.gauge_pct)
    return percent(status.gauge_pct)


def band(value: Band | None) -> str:
    """Return the name of a band of the gauge."""
    names = {"quiet": _("Room to work"), "remind": _("Filling up"), "handoff": _("Almost full")}
    return names[value] if value else _("No reading yet")


def health(value: Health) -> str:
    """Return the word for a log's health."""
    return {"ok": _("healthy"), "damaged": _("damaged"), "unsupported": _("unsupported")}[value]


def role_name(role: Role) -> str:
    """Return what to call a message's author."""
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
    """Return a text such as "50,000 tokens used, 54,192 left"."""
    if status.likely_tokens is None:
        return _("No reading yet: the provider has not reported usage.")
    used = count(status.likely_tokens)
    if status.estimated:
        used = f"≈{used}"
    if status.remaining_tokens is None:
        text = _("{used} tokens used. The window is unknown: add a realWindows entry.")
    else:
        text = _("{used} tokens used, {left} left")
    return text.format(used=used, left=count(status.remaining_tokens))


def outlook(status: Status) -> str:
    """Return a sentence on what will end this window and when, or "" if that is unknown."""
    if status.limit_tokens is None or status.health != "ok":
        return ""
    if status.auto and status.remaining_tokens == 0:
        return _("Rolls over by itself at the next step.")
    if status.auto:
        in_time = _("Rolls over by itself in {forecast}.")
        at_size = _("Rolls over by itself at {limit} tokens.")
    elif status.limit_tokens == status.host_line:
        in_time = _("dsh summarises in {forecast}.")
        at_size = _("dsh summarises at {limit} tokens.")
    else:
        in_time = _("The window is full in {forecast}.")
        at_size = _("The window is full at {limit} tokens.")
    if status.forecast:
        return in_time.format(forecast=_forecast_text(status.forecast))
    return at_size.format(limit=count(status.limit_tokens))


def _forecast_text(forecast: Forecast) -> str:
    """Format a forecast, as in "about 12 steps, 5 min"."""
    minutes = round(forecast.seconds / 60)
    if minutes < 1:
        duration = _("under a minute")
    elif minutes < 120:
        duration = _("{count} min").format(count=minutes)
    else:
        duration = _("{count} h").format(count=round(minutes / 60))
    steps = forecast.steps
    text = ngettext("about {steps:,} step, {duration}", "about {steps:,} steps, {duration}", steps)
    return text.format(steps=steps, duration=duration)


def limit_name(status: Status) -> str:
    """Return a label for what happens at the limit."""
    if status.auto:
        return _("rolls over")
    return _("dsh summarises") if status.limit_tokens == status.host_line else _("window full")


def whereabouts(status: Status) -> str:
    """Return the window's number and the model, as in "Window #2 · deepseek-flash"."""
    window = _("Window #{number}").format(number=status.window_no)
    return f"{window} · {one_line(status.model, 60)}" if status.model else window

"""What the icon, the menu, the panel and the toasts say about a session."""

from pathlib import PureWindowsPath

from ctxtray.commands.inbox import ROLLOVER_ACTIONS
from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.session.activity import Activity
from ctxtray.rules.session.state import Closing
from ctxtray.rules.status import Status
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label
from ctxtray.rules.wording.diagnosis import advice_and_outlook
from ctxtray.text import one_line
from ctxtray.ui.common.icon import Look
from ctxtray.ui.common.theme import Tone

_ACTIVITY_LOOKS: dict[Activity, tuple[str, Tone]] = {
    "working": ("play", "muted"),
    "waiting": ("pause", "info"),
    "done": ("check", "muted"),
    "failed": ("break", "danger"),
    "stopped": ("stop", "muted"),
}


def activity_look(status: Status) -> tuple[str, Tone]:
    """Return the icon and the tone of a session's activity."""
    return ("stop", "accent") if status.stopped_short else _ACTIVITY_LOOKS[status.activity]


def dotted(*parts: str) -> str:
    """Join the parts that are not empty with middle dots."""
    return " · ".join(part for part in parts if part)


def name_of(view: SessionView, length: int = 80) -> str:
    """Return the session's name on one line."""
    return one_line(view.status.name, length)


def project_of(view: SessionView) -> str:
    """Return the name of the folder that the session works in."""
    folder = PureWindowsPath(view.status.cwd or "")  # it knows both kinds of slash
    return one_line(folder.name, 40)


def need_of(view: SessionView) -> str:
    """Return one line that says which session needs the person, and for what."""
    return _("{activity}: {session}").format(
        activity=activity_label(view.status), session=name_of(view, 32)
    )


def automatic_rollover(view: SessionView, now: int, within_ms: int) -> Closing | None:
    """Return the end of the last window, if nobody asked for it and it was this recent."""
    closing = view.closing
    if closing and closing.automatic and abs(now - closing.time) < within_ms:
        return closing
    return None


def headline(view: SessionView) -> str:
    """Return a few words on how full the session is, or say that it is idle or unknown."""
    status = view.status
    if status.health != "ok":
        return _("The log is {health}").format(health=words.health(status.health))
    if not view.active and not view.near_limit:
        return _("Idle")
    if status.gauge_pct is None:
        return words.band(None) if status.likely_tokens is None else _("The window is unknown")
    return words.band(status.band)


def look_of(view: SessionView | None, *, trouble: bool, waiting: bool = False) -> Look:
    """Return how the icon shows this session."""
    if view is None:
        return Look(trouble=trouble, waiting=waiting)
    status = view.status
    trouble = trouble or status.health != "ok"
    command = view.pending_command
    other_command = command is not None and command.action not in ROLLOVER_ACTIONS
    rollover_waits = view.waiting_message and not other_command
    if rollover_waits or status.compacting:
        return Look("rolling", None, trouble, waiting)
    percent = None if status.gauge_pct is None else int(status.gauge_pct)
    return Look(status.band or "unknown", percent, trouble, waiting)


def reading(view: SessionView) -> str:
    """Return the percentage, if there is one, and the headline."""
    if view.status.gauge_pct is None:
        return headline(view)
    return dotted(words.gauge(view.status), headline(view))


def summary(view: SessionView) -> str:
    """Return the session's name, its reading, any advice and its forecast, a line each."""
    outlook = view.waiting_message or advice_and_outlook(view.status, view.prescription)
    lines = (name_of(view, 48), reading(view), outlook)
    return "\n".join(line for line in lines if line)

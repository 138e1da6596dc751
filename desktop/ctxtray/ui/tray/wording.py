"""Short texts about a session, shared by the icon, the menu, the panel and the toasts."""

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
    """Return the name of the glyph and the colour that stand for a session's activity."""
    return ("stop", "accent") if status.stopped_short else _ACTIVITY_LOOKS[status.activity]


def join_with_dots(*parts: str) -> str:
    """Join the parts that are not empty with middle dots."""
    return " · ".join(part for part in parts if part)


def name_of(view: SessionView, length: int = 80) -> str:
    """Return the session's name on one line, shortened to `length` characters."""
    return one_line(view.status.name, length)


def project_of(view: SessionView) -> str:
    """Return the name of the folder that the session works in."""
    folder = PureWindowsPath(view.status.cwd or "")  # it knows both kinds of slash
    return one_line(folder.name, 40)


def needs_user_line(view: SessionView) -> str:
    """Return a line such as "Needs approval: Fix the importer"."""
    return _("{activity}: {session}").format(
        activity=activity_label(view.status), session=name_of(view, 32)
    )


def automatic_rollover(view: SessionView, now: int, within_ms: int) -> Closing | None:
    """Return the session's last rollover if it was automatic and less than `within_ms` ago."""
    closing = view.closing
    if closing and closing.automatic and abs(now - closing.time) < within_ms:
        return closing
    return None


def headline(view: SessionView) -> str:
    """Return a few words on the session's state, such as "Filling up" or "Idle"."""
    status = view.status
    if status.health != "ok":
        return _("The log is {health}").format(health=words.health(status.health))
    if not view.active and not view.near_limit:
        return _("Idle")
    if status.gauge_pct is None:
        return words.band(None) if status.likely_tokens is None else _("The window is unknown")
    return words.band(status.band)


def look_of(view: SessionView | None, *, trouble: bool, waiting: bool = False) -> Look:
    """Return what the tray icon should show for this session, or for no session.

    `trouble` adds the red badge, and `waiting` the blue one.
    """
    if view is None:
        return Look(trouble=trouble, waiting=waiting)
    status = view.status
    trouble = trouble or status.health != "ok"
    command = view.pending_command
    # A command that is still being sent has a `waiting_message`, but is not yet `pending_command`.
    other_command = command is not None and command.action not in ROLLOVER_ACTIONS
    rollover_waits = view.waiting_message and not other_command
    if rollover_waits or status.compacting:
        return Look("rolling", trouble=trouble, waiting=waiting)
    percent = None if status.gauge_pct is None else int(status.gauge_pct)
    return Look(status.band or "unknown", percent, trouble, waiting)


def gauge_line(view: SessionView) -> str:
    """Return a line such as "87% · Filling up". The percentage is left out if it is unknown."""
    if view.status.gauge_pct is None:
        return headline(view)
    return join_with_dots(words.gauge(view.status), headline(view))


def summary(view: SessionView) -> str:
    """Return the lines of a tooltip: the session's name, its gauge, and what happens next."""
    outlook = view.waiting_message or advice_and_outlook(view.status, view.prescription)
    lines = (name_of(view, 48), gauge_line(view), outlook)
    return "\n".join(line for line in lines if line)

"""What the icon, the menu, the panel and the toasts say about a session."""

from pathlib import PureWindowsPath
from typing import Literal, NamedTuple

from ctxtray.commands.inbox import ROLLOVER_ACTIONS
from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.session.activity import Activity
from ctxtray.rules.session.state import Closing
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label
from ctxtray.text import one_line
from ctxtray.ui.common.icon import Look
from ctxtray.ui.common.theme import Tone
from ctxtray.ui.tray.model import DONE_MS

Phase = Literal["ready", "waiting", "done", "grey"]

ACTIVITY_LOOKS: dict[Activity, tuple[str, Tone]] = {
    "working": ("play", "muted"),
    "waiting": ("pause", "info"),
    "done": ("check", "muted"),
    "failed": ("break", "danger"),
    "stopped": ("stop", "muted"),
}
"""The icon and the tone of each activity."""


class ButtonState(NamedTuple):
    """What the round button can do now, and the words beside it."""

    phase: Phase
    title: str
    detail: str


def name_of(view: SessionView, length: int = 80) -> str:
    return one_line(view.status.name, length)


def project_of(view: SessionView) -> str:
    return one_line(PureWindowsPath(view.status.cwd or "").name, 40)  # it knows both kinds of slash


def need_of(view: SessionView) -> str:
    """One line that says which session needs the person, and for what."""
    return _("{activity}: {session}").format(
        activity=activity_label(view.status), session=name_of(view, 32)
    )


def button_state(view: SessionView | None, now: int, *, fresh: bool = False) -> ButtonState:
    """`fresh` is for a clean start, which needs no gain."""
    title = _("Roll over")
    if view is None:
        return ButtonState("grey", title, _("No active session"))
    receipt = view.receipt
    # A trim may wait for an hour on an idle session, and a rollover makes it needless.
    trimming = view.waiting is not None and view.waiting.action == "trim"
    if view.waiting_message and not trimming:
        return ButtonState("waiting", _("Waiting"), view.waiting_message)
    if receipt and receipt.rolled_over and 0 <= now - receipt.time < DONE_MS:
        return ButtonState("done", _("Rolled over"), _("The old window stays in the archive."))
    if view.status.refusal and (not fresh or view.status.compacting):
        return ButtonState("grey", title, view.status.refusal)
    if not view.takes_commands:
        return ButtonState("grey", title, _("Connect to dsh to roll over."))
    detail = (
        _("A trim waits for the agent's next step.")
        if trimming
        else _("A fresh window, with no model call.")
    )
    return ButtonState("ready", title, detail)


def automatic_rollover(view: SessionView, now: int, within_ms: int) -> Closing | None:
    """The end of the last window, if nobody asked for it and it was this recent."""
    closing = view.closing
    return (
        closing if closing and closing.automatic and abs(now - closing.time) < within_ms else None
    )


def headline(view: SessionView) -> str:
    status = view.status
    if status.health != "ok":
        return _("The log is {health}").format(health=words.health(status.health))
    if status.gauge_pct is None:
        return words.band(None) if status.likely_tokens is None else _("The window is unknown")
    return words.band(status.band)


def gauge_text(view: SessionView) -> str:
    status = view.status
    if status.gauge_pct is not None and status.gauge_pct < 1:
        return "<1%"
    return ("≈" if status.estimated and status.gauge_pct is not None else "") + words.percent(
        status.gauge_pct
    )


def look_of(view: SessionView | None, *, trouble: bool, waiting: bool = False) -> Look:
    if view is None:
        return Look(trouble=trouble, waiting=waiting)
    status = view.status
    trouble = trouble or status.health != "ok"
    other_command = view.waiting is not None and view.waiting.action not in ROLLOVER_ACTIONS
    if (view.waiting_message and not other_command) or status.compacting:
        return Look("rolling", None, trouble, waiting)
    return Look(
        status.band or "unknown",
        None if status.gauge_pct is None else int(status.gauge_pct),
        trouble,
        waiting,
    )


def reading(view: SessionView) -> str:
    return (
        headline(view)
        if view.status.gauge_pct is None
        else f"{gauge_text(view)} · {headline(view)}"
    )


def summary(view: SessionView) -> str:
    """The title, the percentage and the forecast, a line each."""
    outlook = view.waiting_message or words.outlook(view.status)
    return "\n".join(filter(None, (name_of(view, 48), reading(view), outlook)))

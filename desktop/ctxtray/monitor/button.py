"""What the round button can do, the same in the tray and in dsh's page."""

from typing import Literal, NamedTuple

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView

Phase = Literal["ready", "waiting", "done", "grey"]

DONE_MS = 3000
"""How long the button shows that it has rolled over. A double click falls within it."""


class ButtonState(NamedTuple):
    """What the round button can do now, and the words beside it."""

    phase: Phase
    title: str
    detail: str


def button_state(view: SessionView | None, now: int, *, fresh: bool = False) -> ButtonState:
    """Return whether the session can be rolled over now, and the words that say so.

    `fresh` asks about a clean start, which is allowed even if it would free no room.
    """
    title = _("Roll over")
    if view is None:
        return ButtonState("grey", title, _("No active session"))
    receipt = view.receipt
    # A trim may wait for an hour on an idle session, and a rollover makes it needless.
    trimming = view.pending_command is not None and view.pending_command.action == "trim"
    if view.waiting_message and not trimming:
        return ButtonState("waiting", _("Waiting"), view.waiting_message)
    if receipt and receipt.rolled_over and 0 <= now - receipt.time < DONE_MS:
        return ButtonState("done", _("Rolled over"), _("The old window stays in the archive."))
    if view.status.refusal and (not fresh or view.status.compacting):
        return ButtonState("grey", title, view.status.refusal)
    if not view.takes_commands:
        return ButtonState("grey", title, _("Connect to dsh to roll over."))
    if trimming:
        return ButtonState("ready", title, _("A trim waits for the agent's next step."))
    return ButtonState("ready", title, _("A fresh window, with no model call."))

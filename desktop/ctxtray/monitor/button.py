"""Decides the state of the round "Roll over" button, for both the tray and dsh's web page."""

from typing import Literal, NamedTuple

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView

Phase = Literal["ready", "waiting", "done", "grey"]
"""Only a "ready" button can be clicked.

It is "waiting" while a command is pending, "done" just after a rollover, and "grey" if a rollover
is not possible.
"""

DONE_MS = 3000
"""How long the button stays "done". That is long enough to ignore a double click."""


class ButtonState(NamedTuple):
    """The button's phase, with the title and the explanation that are shown beside it."""

    phase: Phase
    title: str
    detail: str


def button_state(view: SessionView | None, now: int, *, fresh: bool = False) -> ButtonState:
    """Return the state of the button for a session, or for no session if `view` is None.

    With `fresh`, the state is that of "Start clean", which is allowed even if it frees no tokens.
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
    # `fresh` overrides a refusal for too little to archive, but not one for a running compaction.
    if view.status.refusal and (not fresh or view.status.compacting):
        return ButtonState("grey", title, view.status.refusal)
    if not view.takes_commands:
        return ButtonState("grey", title, _("Connect to dsh to roll over."))
    if trimming:
        return ButtonState("ready", title, _("A trim waits for the agent's next step."))
    return ButtonState("ready", title, _("A fresh window, with no model call."))

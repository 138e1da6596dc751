"""A session's activity in words, the same in the terminal, the tray and the receipts."""

from ctxtray.i18n import _
from ctxtray.rules.session.activity import WaitingFor
from ctxtray.rules.status import Status


def activity_label(status: Status) -> str:
    """Return the activity in a word or two, for a row in a list."""
    return {
        "approval": _("Needs approval"),
        "question": _("Has a question"),
        "plan": _("Plan to review"),
        "working": _("Working"),
        "done": _("Done"),
        "failed": _("Failed"),
        "stopped": _("Stopped"),
    }[status.waiting_for or status.activity]


def activity_sentence(status: Status) -> str:
    """Return the activity as a sentence."""
    if status.waiting_for:
        return wait_sentence(status.waiting_for)
    return {
        "working": _("The agent is working."),
        "done": _("The agent is done."),
        "failed": _("The last turn failed."),
        "stopped": _("dsh stopped in the middle of a turn."),
    }[status.activity]


def wait_sentence(waiting_for: WaitingFor) -> str:
    """Return a sentence that says what the agent waits for."""
    return {
        "approval": _("The agent is waiting for your approval in dsh."),
        "question": _("The agent is waiting for your answer in dsh."),
        "plan": _("The agent is waiting for you to review its plan in dsh."),
    }[waiting_for]

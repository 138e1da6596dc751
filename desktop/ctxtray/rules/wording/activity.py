"""Describing what a session's agent is doing, for the command line and the tray."""

from ctxtray.i18n import _
from ctxtray.rules.session.activity import WaitingFor
from ctxtray.rules.status import Status
from ctxtray.text import one_line

_NAMED_JOBS = 3


def activity_label(status: Status) -> str:
    """Return the activity in a word or two, for a row in a list."""
    if status.stopped_short:
        return _("Stopped short")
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
        "max-tokens": _("The reply was cut off at the model's output limit."),
        "goal-blocked": _("The goal is blocked."),
        "goal-rounds": _("The goal has run out of rounds."),
    }[status.stopped_short or status.activity]


def activity_detail(status: Status) -> str:
    """Return what a waiting agent asks, or which jobs are still running after its turn.

    The text is empty if there is nothing to add to the activity.
    """
    if status.activity == "waiting":
        return f"“{one_line(status.waiting_text)}”" if status.waiting_text else ""
    if status.activity == "working" or not status.jobs:
        return ""
    names = ", ".join(one_line(label, 60) for label in status.jobs[:_NAMED_JOBS])
    if len(status.jobs) > _NAMED_JOBS:
        names += f" (+{len(status.jobs) - _NAMED_JOBS})"
    return _("Still running: {jobs}").format(jobs=names)


def wait_sentence(waiting_for: WaitingFor) -> str:
    """Return a sentence that says what the agent waits for."""
    return {
        "approval": _("The agent is waiting for your approval in dsh."),
        "question": _("The agent is waiting for your answer in dsh."),
        "plan": _("The agent is waiting for you to review its plan in dsh."),
    }[waiting_for]

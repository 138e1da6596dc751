"""A session's activity in words, the same in the terminal, the tray and the receipts."""

from collections.abc import Sequence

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


def quoted_wait(text: str) -> str:
    """Return what the agent asks as a short quotation, or nothing if that is not known."""
    return f"“{one_line(text, 200)}”" if text else ""


def jobs_sentence(labels: Sequence[str]) -> str:
    """Return a sentence that names the jobs that still run, or nothing if there are none."""
    if not labels:
        return ""
    names = ", ".join(one_line(label, 60) for label in labels[:_NAMED_JOBS])
    if len(labels) > _NAMED_JOBS:
        names += f" (+{len(labels) - _NAMED_JOBS})"
    return _("Still running: {jobs}").format(jobs=names)


def activity_detail(status: Status) -> str:
    """Return what the agent asks, or else the jobs that have outlasted its turn."""
    if status.activity == "waiting":
        return quoted_wait(status.waiting_text or "")
    return "" if status.activity == "working" else jobs_sentence(status.jobs)


def wait_sentence(waiting_for: WaitingFor) -> str:
    """Return a sentence that says what the agent waits for."""
    return {
        "approval": _("The agent is waiting for your approval in dsh."),
        "question": _("The agent is waiting for your answer in dsh."),
        "plan": _("The agent is waiting for you to review its plan in dsh."),
    }[waiting_for]

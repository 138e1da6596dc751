"""The automatic policy: when to remind the model, when to wait for it, and when to stand down.

To stand down is to leave the session to dsh's own summary. `likely` is our estimate of the next
request in tokens, and `lines` explains the sizes that it is compared with.
"""

from ctxtray.i18n import _
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import Lines, least_line
from ctxtray.rules.policy.progress import Delivery, PolicyState
from ctxtray.rules.session.state import Session
from ctxtray.rules.wording import notices, reasons
from ctxtray.rules.wording.notices import NOTES_REQUEST_TOKENS, WRITE_NOTES, Notice
from ctxtray.settings import Settings

_MOST_FRUITLESS_WINDOWS = 2
_GUESS_ERROR = 0.25  # of the text that the provider has not counted yet


def no_room(session: Session, lines: Lines) -> str | None:
    """Return why automatic rollover stands down, if its line is too low to work under."""
    needed = least_line(session)
    if lines.rollover_line is None or lines.rollover_line > needed:
        return None
    if session.estimator.doubted:
        return _(reasons.FALSE_COUNTS)
    return _(reasons.NO_ROOM).format(line=lines.rollover_line, needed=needed)


def no_progress(policy_state: PolicyState) -> str | None:
    """Return why automatic rollover stops, if several windows in a row brought no new work.

    New work in the live window starts it again.
    """
    if policy_state.fruitless_windows >= _MOST_FRUITLESS_WINDOWS and policy_state.fruitless:
        return _(reasons.NO_PROGRESS)
    return None


def reminder(
    session: Session, policy_state: PolicyState, likely: int, lines: Lines, settings: Settings
) -> Notice | None:
    """Return the notice that is due in a window of this size. Each is given once in a window.

    From the rollover line on it is the request for notes. Below, it tells of the highest mark of
    `remindModelAt` that has been crossed.
    """
    line = lines.rollover_line or 0
    left = (lines.trigger_line or 0) - likely
    if likely >= line:
        if _standing_request(session, policy_state, lines):
            return None
        when = "after your next step"
        if left > NOTES_REQUEST_TOKENS:
            when = f"in about {left:,} tokens"
        budget = room_for(session, settings, lines).budget
        text = notices.ask_for_notes(when, budget, session.route.max_tokens)
        return Notice(WRITE_NOTES, "The window is nearly full: write notes now", text)

    if policy_state.told(WRITE_NOTES):
        return None
    for mark in sorted(settings.remind_model_at, reverse=True):
        tag = f"remind-{mark}"
        if policy_state.told(tag):
            return None
        if likely * 100 >= mark * line:
            text = notices.ROOM_LEFT.format(mark=mark, left=left)
            return Notice(tag, f"Context budget: {mark}% used", text)
    return None


def waits_for_notes(session: Session, policy_state: PolicyState, likely: int, lines: Lines) -> bool:
    """Return whether a rollover that is due waits one step for the model to write its notes.

    It waits if the model has had no chance to write them, and the request is sure to fit.
    """
    request = _standing_request(session, policy_state, lines)
    if request and policy_state.steps > request.steps:
        return False
    counted = session.points[-1].prompt if session.points else 0
    largest = likely + abs(likely - counted) * _GUESS_ERROR
    if request is None:
        largest += NOTES_REQUEST_TOKENS
    return largest <= (lines.ceiling or 0)


def needs_room_to_recover(session: Session, lines: Lines) -> bool:
    """Return whether a turn that ended on max-tokens should roll over before it goes on."""
    size_is_known = session.estimator.last and lines.usable_window
    return not size_is_known or session.likely_tokens > lines.recovery_line


def _standing_request(session: Session, policy_state: PolicyState, lines: Lines) -> Delivery | None:
    """Return the live window's request for notes.

    It lapses if a trim or a larger model has made room since.
    """
    if not policy_state.told(WRITE_NOTES):
        return None
    request = policy_state.delivered[WRITE_NOTES]
    for point in session.points:
        if point.time > request.time and point.prompt < lines.room_again_line:
            return None
    return request

"""Decisions about automatic rollover, which `engine.automatic` asks for before each request.

As a window fills, the model is first reminded of the room that is left, and then asked to write its
notes. The rollover may wait one step for those notes. If rolling over cannot help, the session is
left to dsh's own summary.

Notes are asked for at the rollover line, and the window rolls over at the trigger line, a little
higher. No request may exceed the ceiling. `likely_tokens` is our estimate of the next request, and
a *step* is one request with its reply.
"""

from ctxtray.i18n import _
from ctxtray.rules.carry.room import room_for
from ctxtray.rules.policy.lines import Lines, min_rollover_line
from ctxtray.rules.policy.progress import Delivery, PolicyState
from ctxtray.rules.session.state import Session
from ctxtray.rules.wording import notices, reasons
from ctxtray.rules.wording.notices import NOTES_REQUEST_TOKENS, WRITE_NOTES, Notice
from ctxtray.settings import Settings

_MAX_STALLED_WINDOWS = 2
_GUESS_ERROR = 0.25  # how wrong our estimate may be for text that the provider has not counted


def no_room_message(session: Session, lines: Lines) -> str | None:
    """Return a message for the user if the rollover line is too low to work under, else None.

    That happens when the system prompt and the tools alone nearly reach the line.
    """
    needed = min_rollover_line(session)
    if lines.rollover_line is None or lines.rollover_line > needed:
        return None
    if session.estimator.counts_unreliable:
        return _(reasons.FALSE_COUNTS)
    return _(reasons.NO_ROOM).format(line=lines.rollover_line, needed=needed)


def no_progress_message(policy_state: PolicyState) -> str | None:
    """Return a message for the user if several windows in a row made no progress, else None.

    Automatic rollover then pauses until the current window contains new work.
    """
    if policy_state.stalled_windows >= _MAX_STALLED_WINDOWS and policy_state.is_stalled:
        return _(reasons.NO_PROGRESS)
    return None


def reminder(
    session: Session,
    policy_state: PolicyState,
    likely_tokens: int,
    lines: Lines,
    settings: Settings,
) -> Notice | None:
    """Return the notice to send to the model now, or None. Each is sent once per window.

    At or above the rollover line, this is the request for notes. Below it, it is a reminder for the
    highest percentage in `remindModelAt` that has been reached.
    """
    line = lines.rollover_line or 0
    left = (lines.trigger_line or 0) - likely_tokens
    if likely_tokens >= line:
        if _asked_for_notes(session, policy_state, lines):
            return None
        when = "after your next step"
        if left > NOTES_REQUEST_TOKENS:
            when = f"in about {left:,} tokens"
        budget = room_for(session, settings, lines).budget
        text = notices.ask_for_notes(when, budget, session.route.max_tokens)
        return Notice(WRITE_NOTES, "The window is nearly full: write notes now", text)

    if policy_state.was_sent(WRITE_NOTES):
        return None
    for percentage in sorted(settings.remind_model_at, reverse=True):
        tag = f"remind-{percentage}"
        if policy_state.was_sent(tag):
            return None
        if likely_tokens * 100 >= percentage * line:
            text = notices.ROOM_LEFT.format(mark=percentage, left=left)
            return Notice(tag, f"Context budget: {percentage}% used", text)
    return None


def waits_for_notes(
    session: Session, policy_state: PolicyState, likely_tokens: int, lines: Lines
) -> bool:
    """Return whether a rollover that is due should wait one step for the model's notes.

    It waits if the model has had no chance to write them, and the next request is sure to fit.
    """
    asked = _asked_for_notes(session, policy_state, lines)
    if asked and policy_state.steps > asked.steps:  # the model has replied since
        return False
    counted_tokens = session.request_sizes[-1].tokens if session.request_sizes else 0
    guessed_tokens = abs(likely_tokens - counted_tokens)
    worst_case = likely_tokens + guessed_tokens * _GUESS_ERROR
    if asked is None:
        worst_case += NOTES_REQUEST_TOKENS
    return worst_case <= (lines.ceiling or 0)


def needs_room_to_recover(session: Session, lines: Lines) -> bool:
    """Return whether to roll over before continuing a turn that ran out of output tokens.

    That is so if the window is over half full, or if we cannot tell how full it is.
    """
    size_is_known = session.estimator.last and lines.usable_window
    return not size_is_known or session.likely_tokens > lines.recovery_line


def _asked_for_notes(session: Session, policy_state: PolicyState, lines: Lines) -> Delivery | None:
    """Return when the model was asked for notes in this window, or None if it was not.

    That no longer counts if a trim or a larger model has made room since.
    """
    if not policy_state.was_sent(WRITE_NOTES):
        return None
    asked = policy_state.delivered[WRITE_NOTES]
    for size in session.request_sizes:
        if size.time > asked.time and size.tokens < lines.room_again_line:
            return None
    return asked

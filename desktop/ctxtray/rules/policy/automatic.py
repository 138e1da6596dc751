"""The automatic policy: when to remind the model, when to roll over, and when to stand down."""

import math

from msgspec import Struct

from ctxtray.i18n import _
from ctxtray.rules.carry.room import carry_budget
from ctxtray.rules.policy.lines import Lines, least_line
from ctxtray.rules.policy.progress import Delivery, PolicyState
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings

WRITE_NOTES = "write-notes"

_MOST_FRUITLESS_WINDOWS = 2
NOTES_REQUEST_TOKENS = 350  # the request's own size, at most
_ROOM_AGAIN_BELOW = 0.8
_GUESS_ERROR = 0.25  # of the text that the provider has not counted yet

_USUAL_BUDGET = 25_000  # the carry budget of a 100,000-token window
_USUAL_WORDS = 1500
_TOKENS_PER_WORD = 2  # notes are dense with names and paths

_NOTES_REQUEST = (
    "[ctxtray] This context window rolls over {when}. {kept} So write your notes now with "
    "ctx_notes, as fully as the work needs (often {fewest:,} to {most:,} words):\n"
    "- Findings: what you learnt from files and output, with the exact names, signatures, values, "
    "paths and error texts that you will need again.\n"
    "- Decisions: what you chose or rejected, and why; what you tried that failed.\n"
    "- State: what is done, what is verified, what is not, and the next step.\n"
    "Keep what still holds of your earlier notes. Leave out passwords and keys.\n\n"
    "{then}"
)
_KEPT = (
    "The new window keeps what you and the person said, and one line for each call that you made. "
    "It does not keep your reasoning, or what the tools returned."
)
_KEPT_BY_A_CLEAN_START = "The new window starts clean, and keeps little of this one."


class Notice(Struct, frozen=True):
    """A message of ours to the model. The person sees its summary."""

    tag: str
    summary: str
    text: str


CONTINUE = Notice(
    "continue",
    "Continuing after the output limit",
    "[ctxtray] Your last turn hit the output limit before it said or did anything. "
    "Continue the task now: think briefly, and take one concrete step.",
)


def ask_for_notes(
    when: str, budget: int, max_tokens: int | None, *, working: bool = True, fresh: bool = False
) -> str:
    """Return the text that asks the model for its notes before a rollover.

    `when` completes "This context window rolls over", `budget` is the carry budget, and
    `max_tokens` is the longest answer that the model may give. An agent that is not `working`
    was woken only for its notes. `fresh` is a clean start.
    """
    # A larger window holds more work, but what is worth noting grows more slowly than the work.
    words = _USUAL_WORDS * math.sqrt(budget / _USUAL_BUDGET)
    words = min(words, budget / 3 / _TOKENS_PER_WORD)  # the anchor has no more room for notes
    if max_tokens:
        words = min(words, max_tokens * 0.75 / _TOKENS_PER_WORD)  # they are written in one answer
    most = max(100, int(round(words, -2)))
    return _NOTES_REQUEST.format(
        when=when,
        kept=_KEPT_BY_A_CLEAN_START if fresh else _KEPT,
        fewest=max(50, round(most // 3, -2)),
        most=most,
        then="Then go on with the work." if working else "Then end your turn.",
    )


def no_room(session: Session, lines: Lines) -> str | None:
    """Why automatic rollover stands down, if its line is too low to work under."""
    needed = least_line(session)
    if lines.rollover_line is None or lines.rollover_line > needed:
        return None
    if session.estimator.doubted:
        return _(
            "The provider's token counts are missing or false, so this window is left to dsh's own compaction."
        )
    return _(
        "Automatic rollover stands down for this session: its line ({line:,} tokens) leaves no room above the system "
        "prompt, tools and anchor ({needed:,}). Lower the model's maxTokens, or use a larger window."
    ).format(line=lines.rollover_line, needed=needed)


def no_progress(policy_state: PolicyState) -> str | None:
    """Why automatic rollover stops, if windows follow each other in vain. New work in the window starts it again."""
    if policy_state.fruitless_windows < _MOST_FRUITLESS_WINDOWS or not policy_state.fruitless:
        return None
    return _(
        "Automatic rollover has stopped for this session: windows followed each other with no progress. "
        "Look at what the agent repeats, and tell it how to go on."
    )


def reminder(
    session: Session, policy_state: PolicyState, likely: int, lines: Lines, settings: Settings
) -> Notice | None:
    """The notice for the highest mark that has been crossed, once in a window."""
    trigger = lines.trigger_line or 0
    line, left = trigger - settings.fallback_buffer_tokens, trigger - likely
    if likely >= line:
        when = "after your next step"
        if left > NOTES_REQUEST_TOKENS:
            when = f"in about {left:,} tokens"
        text = ask_for_notes(when, carry_budget(trigger, settings), session.route.max_tokens)
        notice = Notice(WRITE_NOTES, "The window is nearly full: write notes now", text)
        return None if notes_request(session, policy_state, lines) else notice
    mark = max(
        (mark for mark in settings.remind_model_at if likely * 100 >= mark * line), default=None
    )
    higher = [f"remind-{other}" for other in settings.remind_model_at if other >= (mark or 0)]
    if mark is None or any(map(policy_state.told, [*higher, WRITE_NOTES])):
        return None
    return Notice(
        f"remind-{mark}",
        f"Context budget: {mark}% used",
        f"[ctxtray] Over {mark}% of this context window's budget is used; about {left:,} tokens are left. It will roll "
        "over by itself and stay searchable, so do not cut the work short. Keep what matters in ctx_notes.",
    )


def notes_request(session: Session, policy_state: PolicyState, lines: Lines) -> Delivery | None:
    """The live window's request to write notes. It lapses if a trim or a larger model has made room since."""
    if not policy_state.told(WRITE_NOTES):
        return None
    asked, low = policy_state.delivered[WRITE_NOTES], (lines.rollover_line or 0) * _ROOM_AGAIN_BELOW
    lapsed = any(point.time > asked.time and point.prompt < low for point in session.points)
    return None if lapsed else asked


def waits_for_notes(session: Session, policy_state: PolicyState, likely: int, lines: Lines) -> bool:
    """Whether a rollover that is due waits one step, since the model has had no chance to write its notes."""
    asked = notes_request(session, policy_state, lines)
    if asked and policy_state.steps > asked.steps:
        return False
    guessed = abs(likely - (session.points[-1].prompt if session.points else 0))
    return likely + (0 if asked else NOTES_REQUEST_TOKENS) + guessed * _GUESS_ERROR <= (
        lines.ceiling or 0
    )


def needs_room_to_recover(session: Session, lines: Lines) -> bool:
    """Whether a turn that ended on max-tokens should roll over before it goes on."""
    return (
        not session.estimator.last
        or not lines.usable_window
        or session.likely_tokens > lines.usable_window / 2
    )

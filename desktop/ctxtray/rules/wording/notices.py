"""Our messages to the model. They are in English whatever the person's language."""

import math
import re

from msgspec import Struct

WRITE_NOTES = "write-notes"
"""The tag of the request for notes before an automatic rollover."""

NOTES_REQUEST_TOKENS = 350
"""The size of a request for notes, at most."""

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

ROOM_LEFT = (
    "[ctxtray] Over {mark}% of this context window's budget is used; about {left:,} tokens are "
    "left. It will roll over by itself and stay searchable, so do not cut the work short. Keep "
    "what matters in ctx_notes."
)

_TRIM_STUB = re.compile(r"\[ctxtray trim (\w+)\] .{1,200}")


class Notice(Struct, frozen=True):
    """A message of ours to the model."""

    tag: str
    """What the log will know it by."""
    summary: str
    """What the person sees of it."""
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


def trim_stub(mark: str, seq: int) -> str:
    """Return what the model sees in place of the trimmed result at this seq.

    The mark shows in the log which command put it there.
    """
    return (
        f"[ctxtray trim {mark}] This result was removed to make room. "
        f"ctx_history reads it at seq {seq}."
    )


def trim_mark_of(text: str) -> str | None:
    """Return the mark in a trim's stub, or None if the text is no stub."""
    found = _TRIM_STUB.fullmatch(text)
    return found[1] if found else None

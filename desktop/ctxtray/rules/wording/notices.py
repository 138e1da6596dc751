"""The messages that we send to the model, such as the request to write notes.

They are always in English, whatever the user's language.
"""

import math
import re

from msgspec import Struct

WRITE_NOTES = "write-notes"
"""The tag of the request for notes before an automatic rollover."""

NOTES_REQUEST_TOKENS = 350
"""An upper bound on the size of the request for notes."""

# The *budget* is how many tokens a rollover may carry into the new window. At the usual budget,
# that of a 100,000-token window, we ask for up to the usual number of words.
_USUAL_BUDGET = 25_000
_USUAL_WORDS = 1500
_TOKENS_PER_WORD = 2  # notes are dense with names and paths
_BUDGET_PER_NOTES_TOKEN = 3  # a new window gives the notes at most a third of its budget
_MOST_TO_FEWEST_WORDS = 3  # as in "500 to 1,500 words"
_SHARE_OF_ANSWER = 0.75  # the notes must fit in one answer, with room to spare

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
    """A message from us to the model."""

    tag: str
    """The kind of notice. It is stored in the log, so that we can tell that it was sent."""
    summary: str
    """The short form that dsh shows to the user."""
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
    """Return the message that asks the model to write its notes before a rollover.

    - `when` completes the sentence "This context window rolls over …".
    - `budget` is how many tokens the rollover may carry into the new window.
    - `max_tokens` is the length of the longest answer that the model may give.
    - `working` is false if the agent was idle, and is woken only to write its notes.
    - `fresh` is true if the new window will start nearly empty.
    """
    most = _max_notes_words(budget, max_tokens)
    return _NOTES_REQUEST.format(
        when=when,
        kept=_KEPT_BY_A_CLEAN_START if fresh else _KEPT,
        fewest=max(50, round(most // _MOST_TO_FEWEST_WORDS, ndigits=-2)),
        most=most,
        then="Then go on with the work." if working else "Then end your turn.",
    )


def _max_notes_words(budget: int, max_tokens: int | None) -> int:
    """Return the most words to ask for, in whole hundreds."""
    # A larger window holds more work, but what is worth noting grows more slowly than the work.
    useful_words = _USUAL_WORDS * math.sqrt(budget / _USUAL_BUDGET)
    fitting_tokens = budget / _BUDGET_PER_NOTES_TOKEN
    if max_tokens:
        fitting_tokens = min(fitting_tokens, max_tokens * _SHARE_OF_ANSWER)
    words = min(useful_words, fitting_tokens / _TOKENS_PER_WORD)
    return max(100, int(round(words, ndigits=-2)))


def trim_stub(mark: str, seq: int) -> str:
    """Return the line that the model sees in place of the trimmed result at this seq.

    `mark` identifies the trim command, so that the log shows that it has been carried out.
    """
    return (
        f"[ctxtray trim {mark}] This result was removed to make room. "
        f"ctx_history reads it at seq {seq}."
    )


def trim_mark_of(text: str) -> str | None:
    """Return the `mark` in a text made by `trim_stub`, or None for any other text."""
    found = _TRIM_STUB.fullmatch(text)
    return found[1] if found else None

"""Where a rollover cuts the surface, and when it is refused."""

from itertools import accumulate

from msgspec import Struct

from ctxtray.i18n import N_, _
from ctxtray.rules.session import Node, Session

ANCHOR_TOKENS = 2000
MIN_FREED_TOKENS = 1000
NOTHING_TO_ARCHIVE = N_("Nothing to archive yet: a rollover would free less than 1,000 tokens.")

_BARE_ANCHOR_TOKENS = 150
_FULLEST_START = 0.75  # of the line; a new window that starts fuller would soon roll over again


class Cut(Struct, frozen=True):
    archived: list[Node]
    unseen: list[Node]
    """Tool results too big for the new window, archived before the model has read them."""

    @property
    def worthwhile(self) -> bool:
        # An old anchor only makes way for a new one.
        freed = accumulate(node.weight for node in self.archived if node.role != "anchor")
        return any(so_far - _BARE_ANCHOR_TOKENS >= MIN_FREED_TOKENS for so_far in freed)


def find_cut(session: Session, line: int | None) -> Cut:
    """Keep the system message, all unanswered input, and the last step whole, unless it is too large."""
    surface, first = session.surface, int(session.head is not None)
    last = next(
        (i for i in reversed(range(len(surface))) if surface[i].role == "assistant" and surface[i].tokens), None
    )
    if last is None:
        return Cut([], [])
    results = [i for i in range(last + 1, len(surface)) if surface[i].role == "tool"]
    answered = max(results, default=last) + 1
    # Input that came between the results is unanswered, and a cut cannot go round it.
    if len(results) < surface[last].calls or len(results) < answered - last - 1:
        return Cut(surface[first:last], [])
    if _fits(session, surface[last:], line):
        return Cut(surface[first:last], [])
    return Cut(surface[first:answered], [surface[i] for i in results])


def refusal(session: Session, cut: Cut) -> str | None:
    """Why the session cannot roll over now. The button's grey state and the engine both ask this."""
    if session.compacting:
        return _("Another compaction is under way.")
    if not cut.worthwhile:
        return _(NOTHING_TO_ARCHIVE)
    return None


def _fits(session: Session, tail: list[Node], line: int | None) -> bool:
    if not line:
        return True
    size = session.estimator.tokens(sum(node.narrow for node in tail), sum(node.wide for node in tail))
    room = line - session.fixed_tokens - ANCHOR_TOKENS
    return size <= max(room * _FULLEST_START, MIN_FREED_TOKENS)

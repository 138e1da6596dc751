"""How much a new window can take."""

from collections.abc import Sequence
from copy import copy

from msgspec import Struct

from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.policy.lines import SHARE_OF_REFUSED, Lines, limit_tokens
from ctxtray.rules.session.state import Node, Session
from ctxtray.settings import Settings

LEAST_BUDGET = 2000

_FULLEST_START = (
    0.75  # of the way to the line; a window that starts fuller would soon roll over again
)
_SAFE_SHARE = 0.95  # of the largest request, since our count is an estimate


class Room(Struct, frozen=True):
    """Sizes in tokens, without what every window holds: the system prompt, the tools and what dsh sends again."""

    budget: int
    """For all that crosses the cut."""
    comfortable: int
    """The most that a window can start with, and not need another rollover soon."""
    capacity: int
    """The most that the provider will take."""
    overfull: bool
    """The live window is past its line."""

    @property
    def for_keeps(self) -> int:
        return self.budget // 2


def room_for(session: Session, settings: Settings, lines: Lines, incoming: int = 0) -> Room:
    """`incoming` is the size of input that is about to join the window."""
    likely, line = session.likely_tokens + incoming, lines.rollover_line
    if settings.auto and line is not None:
        limit: int | None = line + settings.fallback_buffer_tokens
    else:
        limit = line = limit_tokens(lines, auto=False)
    ceiling = lines.ceiling or 10**12
    limit = limit or max(
        likely, session.meter.peak_prompt
    )  # an unknown window is at least as large as this
    refused = session.refused if session.refused and session.refused.kind == "too-large" else None
    if refused and likely <= ceiling:  # the lines do not explain the refusal
        ceiling = int(min(likely, refused.window or likely) * SHARE_OF_REFUSED)
    fixed = tokens_after(session, session.surface[int(session.head is not None) :], (0, 0))
    line = min(line if line and line > fixed + LEAST_BUDGET else ceiling, ceiling)
    return Room(
        budget=carry_budget(min(limit, ceiling), settings),
        comfortable=int((line - fixed) * _FULLEST_START) - incoming,
        capacity=int(ceiling * _SAFE_SHARE) - fixed - incoming,
        overfull=refused is not None
        or (lines.window is not None and likely >= min(limit, ceiling)),
    )


def carry_budget(limit: int, settings: Settings) -> int:
    return max(LEAST_BUDGET, min(int(settings.carry_ratio * limit), settings.max_carry_tokens))


def tokens_of(session: Session, nodes: Sequence[Node]) -> int:
    return session.estimator.tokens(
        sum(node.narrow for node in nodes), sum(node.wide for node in nodes)
    )


def tokens_after(session: Session, archived: Sequence[Node], anchor: tuple[int, int]) -> int:
    """What `likely_tokens` will be once these nodes have made way for an anchor of that weight."""
    estimator = copy(session.estimator)
    estimator.remove(sum(node.narrow for node in archived), sum(node.wide for node in archived))
    estimator.add(*anchor)
    resent = session.returning | {
        n.label: (n.narrow, n.wide) for n in archived if n.label in RESENT_AFTER_CUT
    }
    return estimator.likely(session.fixed_weight) + sum(
        estimator.tokens(*weight) for weight in resent.values()
    )

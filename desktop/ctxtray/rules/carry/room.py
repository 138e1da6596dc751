"""Works out how many tokens a new context window has room for, and estimates messages' sizes.

A *line* is a threshold in tokens, such as the rollover line (see `rules.policy.lines`). A *weight*
is a first guess at a text's tokens, as one number for its Latin characters and one for its CJK
ones. The session's estimator converts it to the provider's tokens (see `rules.session.estimate`).
"""

from collections.abc import Callable, Sequence
from copy import copy

from msgspec import Struct

from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.policy.lines import Lines, is_overfull, next_window_lines
from ctxtray.rules.session.estimate import Weight, weigh_text
from ctxtray.rules.session.state import Node, Session
from ctxtray.settings import Settings

LEAST_BUDGET = 2000
"""The fewest tokens that a rollover carries, however small the window or the setting is."""

# What the keeps may take while the model's window is unknown, as it is before the first request.
# This is half of a small model's window.
_KEEP_TOKENS_IN_UNKNOWN_WINDOW = 16_000
# A new window fills at most this share of its space below the rollover line, so that it lasts.
_FULLEST_START = 0.75
# Our counts are estimates, so only this share of the provider's limit is used.
_SAFE_SHARE = 0.95
_RATE_SAMPLE = 10**6  # a weight so large that rounding its tokens does not change the rate


class Room(Struct, frozen=True):
    """The room in a new window, in tokens.

    It leaves out what every window holds: the system prompt, the tools, and the context that dsh
    sends again after a rollover, such as AGENTS.md.
    """

    budget: int
    """How much is carried over from the old window, as the settings ask."""
    comfortable_tokens: int
    """The most that a window can start with, and not need another rollover soon."""
    max_tokens: int
    """The most that the provider will take."""
    overfull: bool
    """Whether the current window is already past its limit."""
    max_keep_tokens: int
    """The most that the keeps may take in a request. Those that do not fit are left out."""

    @property
    def max_tokens_for_new_keeps(self) -> int:
        """The stricter limit for adding a keep: it is refused if all of them would take more."""
        return self.budget // 2


def room_for(session: Session, settings: Settings, lines: Lines, incoming: int = 0) -> Room:
    """Return the room in the window that a rollover would open now.

    `lines` holds the current window's thresholds. `incoming` is the size of input that dsh is about
    to add, and that the log does not show yet.
    """
    current_tokens = session.likely_tokens + incoming
    next_lines = next_window_lines(session, settings, lines, current_tokens)
    empty_tokens = _empty_window_tokens(session)
    rollover_at = next_lines.rollover_line
    if rollover_at <= empty_tokens + LEAST_BUDGET:  # no new window could stay that small
        rollover_at = next_lines.ceiling  # the largest request that the engine lets through
    budget = carry_budget(next_lines.limit, settings)
    return Room(
        budget=budget,
        comfortable_tokens=int((rollover_at - empty_tokens) * _FULLEST_START) - incoming,
        max_tokens=int(next_lines.ceiling * _SAFE_SHARE) - empty_tokens - incoming,
        overfull=is_overfull(session, settings, lines, current_tokens),
        max_keep_tokens=budget if lines.window else max(budget, _KEEP_TOKENS_IN_UNKNOWN_WINDOW),
    )


def carry_budget(limit: int, settings: Settings) -> int:
    """Return how many tokens may be carried into a window with this limit."""
    return max(LEAST_BUDGET, min(int(settings.carry_ratio * limit), settings.max_carry_tokens))


def tokens_of(session: Session, nodes: Sequence[Node]) -> int:
    """Return our estimate of these messages, as the session's provider counts tokens."""
    latin = sum(node.latin for node in nodes)
    cjk = sum(node.cjk for node in nodes)
    return session.estimator.tokens(latin, cjk)


def tokens_after(session: Session, archived: Sequence[Node], anchor: Weight) -> int:
    """Estimate the next request's size if an anchor replaced the `archived` messages.

    The result includes the context that dsh sends again after every rollover.
    """
    estimator = copy(session.estimator)
    estimator.remove(sum(node.latin for node in archived), sum(node.cjk for node in archived))
    estimator.add(*anchor)
    # Each source counts once, whether it is still due from the last rollover or is archived now.
    resent = session.resent_weights | {
        node.label: (node.latin, node.cjk) for node in archived if node.label in RESENT_AFTER_CUT
    }
    resent_tokens = sum(estimator.tokens(*weight) for weight in resent.values())
    return estimator.likely(session.fixed_weight) + resent_tokens


def token_counter(session: Session) -> Callable[[str], int]:
    """Return a function that estimates a text's tokens as this session's provider counts them."""
    latin_rate = session.estimator.tokens(latin=_RATE_SAMPLE, cjk=0) / _RATE_SAMPLE
    cjk_rate = session.estimator.tokens(latin=0, cjk=_RATE_SAMPLE) / _RATE_SAMPLE

    def count_tokens(text: str) -> int:
        latin, cjk = weigh_text(text)
        return round(latin * latin_rate + cjk * cjk_rate)

    return count_tokens


def _empty_window_tokens(session: Session) -> int:
    """Estimate the size of a new window into which nothing is carried."""
    # `surface` is the window's messages. The system prompt at its start outlasts a rollover.
    conversation = session.surface[1:] if session.system_message else session.surface
    return tokens_after(session, conversation, anchor=(0, 0))

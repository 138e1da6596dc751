"""Plans a rollover: which messages are archived, and which text replaces them.

The new window starts with the *anchor*, a message that we write, followed by the *tail*, the newest
steps of the old window unchanged. A *cut* is the index of the tail's first message. The anchor may
hold a *focus*, a few words of the person's on what to do next.

The anchor and the tail share one budget of tokens. With a budget of 30,000, the tail first gets a
quarter, 7,500, and the anchor is written in the other 22,500. If it needs only 12,000, the tail
grows to about 18,000, and the anchor is written again without the steps that the tail now shows.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.carry.anchor import AnchorWriter
from ctxtray.rules.carry.cut import MIN_ANCHOR_TOKENS, archived_by, cut_with_tail, deepest_cut
from ctxtray.rules.carry.inputs import RolloverOptions, Sources
from ctxtray.rules.carry.keeps import Keep, SentKeeps, standing_text
from ctxtray.rules.carry.ladder import FittedJournal
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, token_counter, tokens_after, tokens_of
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.estimate import weigh_text
from ctxtray.rules.session.state import Node, Session

# When the anchor is written again for a longer tail, it may grow by this many tokens.
_REWRITE_MARGIN = 300
_MIN_TOKENS_BESIDE_FOCUS = 1000
_MIN_TAIL_SHARE_OF_BUDGET = 1 / 4
# The tail is limited even if the budget is large, so that a rollover frees most of the window.
_MAX_TAIL_SHARE_OF_WINDOW = 1 / 3


class RolloverPlan(Struct, frozen=True):
    """A planned rollover."""

    archived: list[Node]
    anchor: str
    journal: FittedJournal
    anchor_tokens: int
    tail_tokens: int
    after_tokens: int
    """The size of the whole new window, as the gauge will show it."""


def plan_rollover(
    session: Session,
    recap: Recap,
    room: Room,
    sources: Sources,
    options: RolloverOptions,
    masker: Masker | None,
) -> RolloverPlan:
    """Choose the cut and write its anchor. The caller must have checked `cut.is_archivable`.

    `recap` holds what was said and done in the session. If `masker` is None, the person's private
    terms could not be read, and the anchor quotes no text.
    """
    writer = AnchorWriter(session, recap, sources, options, masker)
    count_tokens = token_counter(session)
    room = _subtract_keeps(room, sources.keeps, recap.keeps, count_tokens)
    focus = writer.focus(_max_focus_tokens(room))
    split = _BudgetSplit(session, room, count_tokens(focus), fresh=options.fresh)

    cut = split.first_cut()
    anchor_limit = split.anchor_limit(cut)
    anchor = writer.write(cut, focus, split.budget, anchor_limit)

    # If the anchor has left tokens over, the tail gets them, and the anchor is written again.
    anchor_needs = min(anchor_limit, anchor.tokens + _REWRITE_MARGIN)
    longer_tail_cut = split.cut_beside(anchor_needs)
    if longer_tail_cut < cut:
        cut = longer_tail_cut
        anchor = writer.write(cut, focus, split.budget, anchor_needs)

    archived = archived_by(session, cut)
    return RolloverPlan(
        archived=archived,
        anchor=anchor.text,
        journal=anchor.journal,
        anchor_tokens=anchor.tokens,
        tail_tokens=tokens_of(session, session.surface[cut:]),
        after_tokens=tokens_after(session, archived, weigh_text(anchor.text)),
    )


def plan_continuation(
    session: Session, recap: Recap, room: Room, sources: Sources, focus: str, masker: Masker
) -> str:
    """Write the anchor that opens a new session which continues this one. It has no tail."""
    recap.close_calls()  # such as a question that still waits for the person
    writer = AnchorWriter(session, recap, sources, RolloverOptions(focus=masker(focus)), masker)
    count_tokens = token_counter(session)
    room = _subtract_keeps(room, sources.keeps, recap.keeps, count_tokens)
    focus = writer.focus(_max_focus_tokens(room))
    budget = _budget(room, count_tokens(focus), unanswered_tokens=0, fresh=False)
    return writer.write_for_new_session(focus, budget).text


class _BudgetSplit:
    """Divides a rollover's budget between the anchor and the steps of the tail.

    Input that the model has not answered yet stays in the tail too, but outside the budget.
    """

    def __init__(self, session: Session, room: Room, focus_tokens: int, *, fresh: bool) -> None:
        self._session = session
        self._room = replace(room, max_tokens=room.max_tokens - focus_tokens)
        deepest = deepest_cut(session, self._room)
        self._unanswered_tokens = tokens_of(session, session.surface[deepest:])
        self.budget = _budget(self._room, focus_tokens, self._unanswered_tokens, fresh=fresh)

        window_tokens = tokens_of(session, archived_by(session, deepest))
        self._max_step_tokens = int(window_tokens * _MAX_TAIL_SHARE_OF_WINDOW)
        self._reserved_for_anchor = min(self.budget, focus_tokens + LEAST_BUDGET)
        self._reserved_for_steps = min(
            int(self.budget * _MIN_TAIL_SHARE_OF_BUDGET),
            self.budget - self._reserved_for_anchor,
            self._max_step_tokens,
        )

    def first_cut(self) -> int:
        """Return the cut at which the tail's steps take no more than their reserved share."""
        return cut_with_tail(
            self._session, self._room, self._reserved_for_anchor, self._reserved_for_steps
        )

    def anchor_limit(self, cut: int) -> int:
        """Return how many tokens the anchor may take beside the tail that this cut leaves."""
        tail_tokens = tokens_of(self._session, self._session.surface[cut:])
        # A step with unread results may exceed the tail's share. The anchor does not pay for that.
        step_tokens = min(tail_tokens - self._unanswered_tokens, self._reserved_for_steps)
        left_in_budget = self.budget - step_tokens
        left_in_window = self._room.comfortable_tokens - tail_tokens
        available = min(left_in_budget, left_in_window)
        return max(available, self._reserved_for_anchor)

    def cut_beside(self, anchor_tokens: int) -> int:
        """Return the cut at which the tail's steps take all that an anchor of this size leaves."""
        step_tokens = min(self.budget - anchor_tokens, self._max_step_tokens)
        return cut_with_tail(self._session, self._room, anchor_tokens, step_tokens)


def _max_focus_tokens(room: Room) -> int:
    """Return how long the focus may be, so that the rest of a minimal anchor still fits."""
    return min(room.budget, room.max_tokens) - MIN_ANCHOR_TOKENS


def _subtract_keeps(
    room: Room, keeps: Sequence[Keep], sent: SentKeeps, count_tokens: Callable[[str], int]
) -> Room:
    """Return the room that is left once the keeps, the person's standing rules, are in the window.

    The keeps count against the budget in full. The other two sizes already allow for the keeps as
    they were last sent, so they shrink only if the keeps have grown since.
    """
    tokens = count_tokens(standing_text(keeps, sent, room.max_keep_tokens, count_tokens))
    unsent = max(0, tokens - count_tokens(sent.text))
    return replace(
        room,
        budget=max(LEAST_BUDGET, room.budget - tokens),
        comfortable_tokens=room.comfortable_tokens - unsent,
        max_tokens=room.max_tokens - unsent,
    )


def _budget(room: Room, focus_tokens: int, unanswered_tokens: int, *, fresh: bool) -> int:
    """Return how many tokens the anchor and the tail's steps may take together.

    A clean start (`fresh`) gets the smallest budget that still holds the focus. No budget exceeds
    what the provider accepts beside the unanswered input.
    """
    wanted = 0 if fresh else min(room.budget, room.comfortable_tokens - unanswered_tokens)
    lower_bound = max(LEAST_BUDGET, focus_tokens + _MIN_TOKENS_BESIDE_FOCUS)
    upper_bound = focus_tokens + max(MIN_ANCHOR_TOKENS, room.max_tokens - unanswered_tokens)
    return min(max(wanted, lower_bound), upper_bound)

"""Plans a rollover: which messages are archived, and which text replaces them.

The new window starts with the *anchor*, a message that we write, followed by the *tail*, the newest
steps of the old window unchanged. This module divides one budget of tokens between the two. A *cut*
is the index of the first message of the tail.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.carry.anchor import AnchorWriter
from ctxtray.rules.carry.cut import SMALLEST_ANCHOR, archived_by, cut_with_tail, deepest_cut
from ctxtray.rules.carry.inputs import RolloverOptions, Sources
from ctxtray.rules.carry.keeps import Keep, SentKeeps, standing_text
from ctxtray.rules.carry.ladder import FittedJournal
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, token_counter, tokens_after, tokens_of
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.estimate import by_script
from ctxtray.rules.session.state import Node, Session

# When the anchor is written again for a longer tail, it may grow by this many tokens.
_REWRITE_MARGIN = 300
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
    """Choose the cut and write its anchor.

    The caller must have checked `cut.is_archivable`. If `masker` is None, the person's private
    terms could not be read, and the anchor quotes no text.
    """
    writer = AnchorWriter(session, recap, sources, options, masker)
    count_tokens = token_counter(session)
    room = _subtract_keeps(room, sources.keeps, recap.keeps, count_tokens)
    focus = writer.focus(min(room.budget, room.capacity) - SMALLEST_ANCHOR)
    focus_tokens = count_tokens(focus)
    room = replace(room, capacity=room.capacity - focus_tokens)

    # Input that the model has not answered yet stays in the window, whatever the budget is.
    deepest = deepest_cut(session, room)
    unanswered_tokens = tokens_of(session, session.surface[deepest:])
    budget = _budget(room, focus_tokens, unanswered_tokens, fresh=options.fresh)
    min_anchor = min(budget, focus_tokens + LEAST_BUDGET)
    max_tail = int(tokens_of(session, archived_by(session, deepest)) * _MAX_TAIL_SHARE_OF_WINDOW)

    # First give the tail its share, and write the anchor in the rest.
    tail_share = min(int(budget * _MIN_TAIL_SHARE_OF_BUDGET), budget - min_anchor, max_tail)
    cut = cut_with_tail(session, room, min_anchor, tail_share)
    tail_tokens = tokens_of(session, session.surface[cut:])
    # A step whose results the model has not read may exceed the share, and is not charged for it.
    charged_tokens = min(tail_tokens - unanswered_tokens, tail_share)
    anchor_limit = max(min_anchor, min(budget - charged_tokens, room.comfortable - tail_tokens))
    anchor = writer.write(cut, focus, budget, anchor_limit)

    # Then lengthen the tail by what the anchor has left over.
    anchor_limit = min(anchor_limit, anchor.tokens + _REWRITE_MARGIN)
    earlier_cut = cut_with_tail(session, room, anchor_limit, min(budget - anchor_limit, max_tail))
    if earlier_cut < cut:
        cut = earlier_cut
        anchor = writer.write(cut, focus, budget, anchor_limit)

    archived = archived_by(session, cut)
    return RolloverPlan(
        archived=archived,
        anchor=anchor.text,
        journal=anchor.journal,
        anchor_tokens=anchor.tokens,
        tail_tokens=tokens_of(session, session.surface[cut:]),
        after_tokens=tokens_after(session, archived, by_script(anchor.text)),
    )


def plan_continuation(
    session: Session, recap: Recap, room: Room, sources: Sources, focus: str, masker: Masker
) -> str:
    """Write the anchor that opens a new session which continues this one. It has no tail."""
    recap.close_calls()  # such as a question that still waits for the person
    writer = AnchorWriter(session, recap, sources, RolloverOptions(focus=masker(focus)), masker)
    count_tokens = token_counter(session)
    room = _subtract_keeps(room, sources.keeps, recap.keeps, count_tokens)
    focus = writer.focus(min(room.budget, room.capacity) - SMALLEST_ANCHOR)
    budget = _budget(room, count_tokens(focus), unanswered_tokens=0, fresh=False)
    return writer.write_for_new_session(focus, budget).text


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
        comfortable=room.comfortable - unsent,
        capacity=room.capacity - unsent,
    )


def _budget(room: Room, focus_tokens: int, unanswered_tokens: int, *, fresh: bool) -> int:
    """Return how many tokens the anchor and the tail's steps may take together.

    A clean start (`fresh`) gets the smallest budget that still holds the focus. No budget exceeds
    what the provider accepts beside the unanswered input.
    """
    wanted = 0 if fresh else min(room.budget, room.comfortable - unanswered_tokens)
    least = max(LEAST_BUDGET, focus_tokens + LEAST_BUDGET // 2)
    most = focus_tokens + max(SMALLEST_ANCHOR, room.capacity - unanswered_tokens)
    return min(max(wanted, least), most)

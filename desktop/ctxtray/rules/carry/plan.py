"""Planning one rollover: where to cut, and the anchor that takes the place of what is archived."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.carry.anchor import AnchorWriter
from ctxtray.rules.carry.cut import SMALLEST_ANCHOR, archived_by, cut_with_tail, deepest_cut
from ctxtray.rules.carry.inputs import RolloverOptions, Sources
from ctxtray.rules.carry.keeps import Keep, SentKeeps, standing_text
from ctxtray.rules.carry.ladder import FittedJournal
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, tokens_after, tokens_of
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.estimate import by_script
from ctxtray.rules.session.state import Node, Session

_SLACK = 300  # the anchor is written with margins, and says more when there is a tail
_TAIL_SHARE_OF_BUDGET = 1 / 4  # at least
_TAIL_SHARE_OF_WINDOW = 1 / 3  # at most, so that a click frees most of the window


class RolloverPlan(Struct, frozen=True):
    """A planned rollover."""

    archived: list[Node]
    anchor: str
    journal: FittedJournal
    anchor_tokens: int
    tail_tokens: int
    after_tokens: int
    """The whole of the new window, as the gauge will read it."""


def plan_rollover(
    session: Session,
    recap: Recap,
    room: Room,
    sources: Sources,
    options: RolloverOptions,
    masker: Masker | None,
) -> RolloverPlan:
    """Choose the cut and write its anchor. The session must be one that `cut.is_archivable`."""
    writer = AnchorWriter(session, recap, sources, options, masker)
    room = _beside_keeps(room, sources.keeps, recap.keeps, writer.quote.measure)
    focus = writer.focus(min(room.budget, room.capacity) - SMALLEST_ANCHOR)
    focus_tokens = writer.quote.measure(focus)
    room = replace(room, capacity=room.capacity - focus_tokens)  # it comes before a new prompt

    deepest = deepest_cut(session, room)
    unanswered = tokens_of(session, session.surface[deepest:])
    budget = _budget(room, focus_tokens, unanswered, fresh=options.fresh)
    least_anchor = min(budget, focus_tokens + LEAST_BUDGET)
    most_steps = int(tokens_of(session, archived_by(session, deepest)) * _TAIL_SHARE_OF_WINDOW)

    # The tail gets its share first. If the anchor then leaves tokens over, it gets those too.
    share = min(int(budget * _TAIL_SHARE_OF_BUDGET), budget - least_anchor, most_steps)
    cut = cut_with_tail(session, room, least_anchor, share)
    tail = tokens_of(session, session.surface[cut:])
    steps = min(tail - unanswered, share)  # an unread step may stay beyond the budget
    for_anchor = max(least_anchor, min(budget - steps, room.comfortable - tail))
    anchor = writer.write(cut, focus, budget, for_anchor)

    for_anchor = min(for_anchor, anchor.tokens + _SLACK)
    longer_cut = cut_with_tail(session, room, for_anchor, min(budget - for_anchor, most_steps))
    if longer_cut < cut:
        cut = longer_cut
        anchor = writer.write(cut, focus, budget, for_anchor)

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
    writer = AnchorWriter(session, recap, sources, RolloverOptions(focus=masker(focus)), masker)
    room = _beside_keeps(room, sources.keeps, recap.keeps, writer.quote.measure)
    focus = writer.focus(min(room.budget, room.capacity) - SMALLEST_ANCHOR)
    budget = _budget(room, writer.quote.measure(focus), unanswered=0, fresh=False)
    return writer.write_for_new_session(focus, budget).text


def _beside_keeps(
    room: Room, keeps: Sequence[Keep], told: SentKeeps, measure: Callable[[str], int]
) -> Room:
    """Return the room that is left once the keeps are in the window.

    `room` already allows for the keeps as they were last sent, so only their growth reduces it. The
    budget is reduced by all of them.
    """
    tokens = measure(standing_text(keeps, told, room.max_keep_tokens, measure))
    unsent = max(0, tokens - measure(told.text))
    return replace(
        room,
        budget=max(LEAST_BUDGET, room.budget - tokens),
        comfortable=room.comfortable - unsent,
        capacity=room.capacity - unsent,
    )


def _budget(room: Room, focus_tokens: int, unanswered: int, *, fresh: bool) -> int:
    """Return the tokens for the anchor and the tail's steps, beside the input that must stay."""
    wanted = 0 if fresh else min(room.budget, room.comfortable - unanswered)
    least = max(LEAST_BUDGET, focus_tokens + LEAST_BUDGET // 2)
    most = focus_tokens + max(SMALLEST_ANCHOR, room.capacity - unanswered)
    return min(max(wanted, least), most)

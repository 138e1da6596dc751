"""Planning one rollover: where to cut, and the anchor that takes the place of what is archived."""

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.rules.carry.anchor import AnchorWriter
from ctxtray.rules.carry.cut import SMALLEST_ANCHOR, archived_by, cut_with_tail, deepest_cut
from ctxtray.rules.carry.inputs import Occasion, Sources
from ctxtray.rules.carry.quoting import Quoter
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, tokens_after, tokens_of
from ctxtray.rules.masking import Masker
from ctxtray.rules.session.estimate import by_script
from ctxtray.rules.session.state import Node, Session

_SLACK = 150  # the anchor is written with margins, and says more when there is a tail
_TAIL_SHARE = (
    3  # the tail takes at most a third of the live window, so that a click frees most of it
)


class Carry(Struct, frozen=True):
    """A planned rollover."""

    archived: list[Node]
    anchor: str
    anchor_tokens: int
    tail_tokens: int
    after_tokens: int
    """The whole of the new window, as the gauge will read it."""


def plan_carry(
    session: Session,
    recap: Recap,
    room: Room,
    sources: Sources,
    occasion: Occasion,
    masker: Masker | None,
) -> Carry:
    """Only for a session that `cut.is_archivable`."""
    quote = quoter_for(session, masker)
    writer = AnchorWriter(session, recap, sources, occasion, quote)
    keeps = writer.keeps(min(room.budget, room.capacity) - SMALLEST_ANCHOR)
    keeps_tokens = quote.measure(keeps)
    room = replace(
        room, capacity=room.capacity - keeps_tokens
    )  # they come before even an unanswered prompt
    deepest = deepest_cut(session, room)
    unanswered = tokens_of(session, session.surface[deepest:])
    wanted = 0 if occasion.fresh else min(room.budget, room.comfortable - unanswered)
    budget = max(wanted, LEAST_BUDGET, keeps_tokens + LEAST_BUDGET // 2)
    budget = min(budget, keeps_tokens + max(SMALLEST_ANCHOR, room.capacity - unanswered))

    # The tail gets what the fullest anchor leaves. The anchor then leaves out what the tail shows.
    for_anchor = min(budget, writer.fullest_size(deepest, keeps, budget) + _SLACK)
    for_steps = min(
        budget - for_anchor, tokens_of(session, archived_by(session, deepest)) // _TAIL_SHARE
    )
    cut = cut_with_tail(session, room, max(for_anchor, LEAST_BUDGET), for_steps)
    tail = tokens_of(session, session.surface[cut:])
    steps = tail - unanswered
    anchor = writer.write(
        cut, keeps, budget, max(for_anchor, budget - steps), spare=max(0, for_steps - steps)
    )
    archived = archived_by(session, cut)
    return Carry(
        archived,
        anchor,
        quote.measure(anchor),
        tail,
        tokens_after(session, archived, by_script(anchor)),
    )


def quoter_for(session: Session, masker: Masker | None) -> Quoter:
    """It counts tokens as this session's provider does."""
    narrow_rate, wide_rate = (
        session.estimator.tokens(*weight) / 10**6 for weight in ((10**6, 0), (0, 10**6))
    )

    def measure(text: str) -> int:
        narrow, wide = by_script(text)
        return round(narrow * narrow_rate + wide * wide_rate)

    return Quoter(masker, measure)

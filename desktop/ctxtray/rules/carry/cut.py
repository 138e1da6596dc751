"""Where a rollover cuts the surface, and when it is refused. A cut is the index of the first node that stays."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from ctxtray.i18n import N_, _
from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, tokens_of
from ctxtray.rules.session.state import Node, Session

LEAST_GAIN = 1000
SMALLEST_ANCHOR = 600
NOTHING_TO_ARCHIVE = N_("Nothing to archive yet: the window has gained less than 1,000 tokens.")


def archived_by(session: Session, cut: int) -> list[Node]:
    """No cut takes the system message."""
    return session.surface[int(session.head is not None) : cut]


def deepest_cut(session: Session, room: Room) -> int:
    """Keeps only the input that the model has yet to answer, and of that only what the provider will take."""
    surface, deepest = session.surface, None
    for cut, size in _cuts(session):
        has_step = any(
            node.role == "assistant" and node.tokens for node in surface[cut : deepest or cut]
        )
        if deepest is not None and (
            has_step or size > room.capacity - SMALLEST_ANCHOR or _is_filtered(session)
        ):
            break
        deepest = cut
    return len(surface) if deepest is None else deepest


def cut_with_tail(session: Session, room: Room, anchor_tokens: int, tail_tokens: int) -> int:
    """Keeps the newest whole steps as well, up to `tail_tokens`.

    A step whose results the model has not read may take more, since the model would only ask for them again.
    """
    surface, chosen = session.surface, deepest_cut(session, room)
    waiting = tokens_of(session, surface[chosen:])
    unread = next(
        (node for node in reversed(surface) if node.role == "assistant" and node.tokens), None
    )
    for cut, size in () if _is_filtered(session) else _cuts(session):
        if cut == int(session.head is not None):  # something must make way for the anchor
            break
        is_unread = surface[cut : cut + 1] == [unread] and surface[cut].calls
        if size - waiting <= tail_tokens or (
            is_unread and size + anchor_tokens <= room.comfortable
        ):
            chosen = min(chosen, cut)
        elif unread is None or surface[cut].seq < unread.seq:
            break
    return chosen


def is_archivable(session: Session, room: Room, *, fresh: bool = False) -> bool:
    """Whether a rollover would do any good. The button's grey state and the engine both ask this."""
    archived = archived_by(session, cut_with_tail(session, room, LEAST_BUDGET, 0))
    if fresh or _is_filtered(session):
        return bool(archived)
    if room.overfull and tokens_of(session, archived) >= LEAST_BUDGET + LEAST_GAIN:
        return True
    opened_at = next((node.seq for node in archived if node.role == "anchor"), -1)
    gained = (
        node for node in archived_by(session, len(session.surface)) if node.original > opened_at
    )
    return _is_a_gain(gained) and _is_a_gain(archived)


def refusal(session: Session, *, archivable: bool) -> str | None:
    """Why the session cannot roll over now."""
    if session.compacting:
        return _("Another compaction is under way.")
    return None if archivable else _(NOTHING_TO_ARCHIVE)


def _is_a_gain(nodes: Iterable[Node]) -> bool:
    """Whether they weigh enough without what would only come back: an anchor, and the context that dsh sends again."""
    weights = (
        node.weight
        for node in nodes
        if node.role != "anchor" and node.label not in RESENT_AFTER_CUT
    )
    return any(total >= LEAST_GAIN for total in accumulate(weights))


def _is_filtered(session: Session) -> bool:
    """The provider refuses something that came since its last answer, so nothing new may stay."""
    return session.refused is not None and session.refused.kind == "content"


def _cuts(session: Session) -> Iterator[tuple[int, int]]:
    """Each cut that parts no call from its result and leaves no old anchor, deepest first, with the size that stays."""
    surface, first = session.surface, int(session.head is not None)
    narrow = wide = 0
    results = 0  # that would stay without their call
    last = next((i for i in reversed(range(len(surface))) if surface[i].role == "assistant"), None)
    awaits_results = last is not None and surface[last].calls > sum(
        node.role == "tool" for node in surface[last:]
    )
    for cut in range(len(surface), first - 1, -1):
        if cut < len(surface):
            node = surface[cut]
            if node.role in ("anchor", "summary"):
                return
            narrow, wide = narrow + node.narrow, wide + node.wide
            results = 0 if node.role == "assistant" else results + (node.role == "tool")
        if not results and not (awaits_results and last is not None and cut > last):
            yield cut, session.estimator.tokens(narrow, wide)

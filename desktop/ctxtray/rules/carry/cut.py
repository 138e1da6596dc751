"""Chooses which messages a rollover archives, and tells when a rollover would do no good.

`session.surface` is the list of messages that the model is sent. A *cut* is an index into that
list. The messages before it are archived, except for the system message, and the others stay as the
*tail*. A *deeper* cut has a higher index, so it archives more:

    index    0       1       2          3     4          5
    message  system  person  assistant  tool  assistant  person

Here cut 5 keeps only the unanswered message, and cut 2 also keeps both steps. 3 is not a possible
cut, since it would separate a tool's result from its call.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from ctxtray.i18n import N_, _
from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, tokens_of
from ctxtray.rules.session.provider_errors import MAY_BE_CONTENT
from ctxtray.rules.session.state import Node, Session

LEAST_GAIN = 1000
"""A rollover must free at least this many tokens."""
SMALLEST_ANCHOR = 600
"""The tokens that are always left for the anchor, the message that replaces the archived ones."""

NOTHING_TO_ARCHIVE = N_("Nothing to archive yet: the window has gained less than 1,000 tokens.")


def archived_by(session: Session, cut: int) -> list[Node]:
    """Return the messages that a cut archives: all before it, except for the system message."""
    return session.surface[_first_archivable(session) : cut]


def deepest_cut(session: Session, room: Room) -> int:
    """Return the cut that keeps only the input which the model has not answered yet.

    If that input is too large for the provider, or was refused by it, the cut archives it too.
    """
    cuts = _possible_cuts(session)
    deepest, _size = next(cuts, (len(session.surface), 0))
    if _content_was_refused(session):
        return deepest
    for cut, size in cuts:
        is_too_large = size > room.capacity - SMALLEST_ANCHOR
        if is_too_large or any(map(_is_step, session.surface[cut:deepest])):
            break
        deepest = cut
    return deepest


def cut_with_tail(session: Session, room: Room, anchor_tokens: int, tail_tokens: int) -> int:
    """Return the cut that keeps the unanswered input and up to `tail_tokens` of the newest steps.

    The last step may exceed `tail_tokens` if the model has not read its results yet, since it would
    only call the tools again. No step is kept if the provider signs the model's reasoning, since
    the signature is invalid once earlier messages have changed.
    """
    surface = session.surface
    chosen = deepest_cut(session, room)
    if _content_was_refused(session) or session.signs_thinking:
        return chosen
    unanswered = tokens_of(session, surface[chosen:])
    last_step = _last_index(surface, _is_step)
    for cut, size in _possible_cuts(session):
        if cut == _first_archivable(session):  # something must make way for the anchor
            break
        is_unread = cut == last_step and surface[cut].calls > 0
        fits_unread = is_unread and size + anchor_tokens <= room.comfortable
        if size - unanswered <= tail_tokens or fits_unread:
            chosen = min(chosen, cut)
        elif last_step is None or cut < last_step:
            break
    return chosen


def is_archivable(session: Session, room: Room, *, fresh: bool = False) -> bool:
    """Return whether a rollover would do any good. The button and the engine both use this.

    Normally the window must have grown by `LEAST_GAIN` since it opened. That is not required for a
    clean start (`fresh`), or if the rollover would remove what the provider has refused.
    """
    archived = archived_by(session, cut_with_tail(session, room, LEAST_BUDGET, tail_tokens=0))
    if fresh or _content_was_refused(session):
        return bool(archived)
    if session.refused and session.refused.kind == "signature":
        return any(node.role == "assistant" for node in archived)
    if room.overfull and tokens_of(session, archived) >= LEAST_BUDGET + LEAST_GAIN:
        return True

    last_anchor_seq = next((node.seq for node in archived if node.role == "anchor"), -1)
    everything = archived_by(session, len(session.surface))
    added_since = (node for node in everything if node.original > last_anchor_seq)
    return _is_worth_archiving(added_since) and _is_worth_archiving(archived)


def refusal(session: Session, *, archivable: bool) -> str | None:
    """Return a message that says why the session cannot roll over now, or None if it can."""
    if session.compacting:
        return _("Another compaction is under way.")
    return None if archivable else _(NOTHING_TO_ARCHIVE)


def _first_archivable(session: Session) -> int:
    return 0 if session.head is None else 1


def _is_step(node: Node) -> bool:
    return node.role == "assistant" and node.tokens > 0


def _last_index(surface: list[Node], matches: Callable[[Node], bool]) -> int | None:
    return next((i for i in reversed(range(len(surface))) if matches(surface[i])), None)


def _is_worth_archiving(nodes: Iterable[Node]) -> bool:
    """Return whether the messages reach `LEAST_GAIN`, not counting what the next window has too."""
    weights = (
        node.weight
        for node in nodes
        if node.role != "anchor" and node.label not in RESENT_AFTER_CUT
    )
    return any(total >= LEAST_GAIN for total in accumulate(weights))


def _content_was_refused(session: Session) -> bool:
    """Tell whether the last request may have been refused for its content, which must then go."""
    return session.refused is not None and session.refused.kind in MAY_BE_CONTENT


def _possible_cuts(session: Session) -> Iterator[tuple[int, int]]:
    """Yield each possible cut with the size of its tail in tokens, deepest first.

    No cut separates a call from its result, or leaves an old anchor or summary in the tail.
    """
    surface = session.surface
    deepest = len(surface)
    last = _last_index(surface, lambda node: node.role == "assistant")
    if last is not None:
        results = sum(node.role == "tool" for node in surface[last:])
        if results < surface[last].calls:  # the step still waits for results, so it must stay
            deepest = last
    if deepest == len(surface):
        yield deepest, 0

    narrow = 0
    wide = 0
    orphans_results = False
    for cut in reversed(range(_first_archivable(session), len(surface))):
        node = surface[cut]
        if node.role in ("anchor", "summary"):
            return
        narrow += node.narrow
        wide += node.wide
        if node.role in ("assistant", "tool"):
            orphans_results = node.role == "tool"
        if cut <= deepest and not orphans_results:
            yield cut, session.estimator.tokens(narrow, wide)

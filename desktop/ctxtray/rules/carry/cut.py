"""Chooses which messages a rollover archives, and tells when a rollover would do no good.

`session.surface` is the list of messages that the model is sent, each as a `Node` with its role and
its size. A *cut* is an index into that list. The messages before it are archived, except for the
system message, and the others stay as the *tail*. A *deeper* cut archives more. A *step* is one
reply of the model with the results of its tool calls.

    index    0       1       2          3     4          5
    message  system  person  assistant  tool  assistant  person

Here cut 5 keeps only the unanswered message, and cut 2 also keeps both steps. 3 is not a possible
cut, since it would separate a tool's result from its call.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from ctxtray.i18n import N_, _
from ctxtray.logs.events import RESENT_AFTER_CUT
from ctxtray.rules.carry.room import LEAST_BUDGET, Room, tokens_of
from ctxtray.rules.session.provider_errors import MAY_BE_CONTENT
from ctxtray.rules.session.state import Node, Session

LEAST_GAIN = 1000
"""A rollover must free at least this many tokens."""
MIN_ANCHOR_TOKENS = 600
"""The tokens that are always left for the anchor, the message that replaces the archived ones."""

NOTHING_TO_ARCHIVE = N_("Nothing to archive yet: the window has gained less than 1,000 tokens.")


class _Cut(NamedTuple):
    """A possible cut, with the size of the tail that it leaves."""

    position: int
    tail_tokens: int


def archived_by(session: Session, cut: int) -> list[Node]:
    """Return the messages that a cut archives: all before it, except for the system message."""
    return session.surface[_first_archivable(session) : cut]


def deepest_cut(session: Session, room: Room) -> int:
    """Return the cut that keeps only the input which the model has not answered yet.

    If that input is too large for the provider, or was refused by it, the cut archives it too.
    """
    cuts = _possible_cuts(session)
    deepest = next(cuts, _Cut(len(session.surface), tail_tokens=0)).position
    if _content_was_refused(session):
        return deepest
    for cut in cuts:
        is_too_large = cut.tail_tokens > room.max_tokens - MIN_ANCHOR_TOKENS
        keeps_a_step = any(map(_starts_step, session.surface[cut.position : deepest]))
        if is_too_large or keeps_a_step:
            break
        deepest = cut.position
    return deepest


def cut_with_tail(session: Session, room: Room, anchor_tokens: int, max_step_tokens: int) -> int:
    """Return the cut that keeps the unanswered input and the newest steps that fit their limit.

    `anchor_tokens` is the expected size of the anchor, which shares the new window with the tail.
    """
    deepest = deepest_cut(session, room)
    # A provider that signs the model's reasoning refuses it once earlier messages have changed.
    if session.signs_thinking or _content_was_refused(session):
        return deepest

    max_tail_tokens = tokens_of(session, session.surface[deepest:]) + max_step_tokens
    chosen = deepest
    for cut in _possible_cuts(session):
        if cut.tail_tokens > max_tail_tokens or _archives_nothing(session, cut):
            break
        chosen = min(chosen, cut.position)

    # If the model lost results that it has not read yet, it would only call the tools again. So
    # that step stays even beyond the limit, as long as the new window does not start too full.
    unread = _cut_before_unread_step(session)
    if unread and unread.tail_tokens + anchor_tokens <= room.comfortable_tokens:
        chosen = min(chosen, unread.position)
    return chosen


def is_archivable(session: Session, room: Room, *, fresh: bool = False) -> bool:
    """Return whether a rollover would do any good. The button and the engine both use this.

    Normally the window must have grown by `LEAST_GAIN` since it opened. That is not required for a
    clean start (`fresh`), or if the rollover would remove what the provider has refused.
    """
    cut = cut_with_tail(session, room, anchor_tokens=LEAST_BUDGET, max_step_tokens=0)
    archived = archived_by(session, cut)
    if fresh or _content_was_refused(session):
        return bool(archived)
    # The provider has refused the model's earlier reasoning, so archiving any reply helps.
    if session.refused and session.refused.kind == "signature":
        return any(node.role == "assistant" for node in archived)
    # A window past its limit need not have grown, if even the smallest anchor would shrink it.
    if room.overfull and tokens_of(session, archived) >= LEAST_BUDGET + LEAST_GAIN:
        return True

    last_anchor_seq = next((node.seq for node in archived if node.role == "anchor"), -1)
    everything = archived_by(session, len(session.surface))
    added_since = (node for node in everything if node.original_seq > last_anchor_seq)
    return _is_worth_archiving(added_since) and _is_worth_archiving(archived)


def refusal(session: Session, *, archivable: bool) -> str | None:
    """Return a message that says why the session cannot roll over now, or None if it can."""
    if session.compacting:
        return _("Another compaction is under way.")
    return None if archivable else _(NOTHING_TO_ARCHIVE)


def _first_archivable(session: Session) -> int:
    """Return the index of the first message after the system message."""
    return 0 if session.system_message is None else 1


def _archives_nothing(session: Session, cut: _Cut) -> bool:
    return cut.position == _first_archivable(session)


def _starts_step(node: Node) -> bool:
    """Return whether this is a reply of the model's. An empty one is not sent, and is no step."""
    return node.role == "assistant" and node.tokens > 0


def _is_worth_archiving(nodes: Iterable[Node]) -> bool:
    """Return whether archiving the messages frees about `LEAST_GAIN` tokens.

    An anchor does not count, nor context such as AGENTS.md, since the next window has those too.
    """
    weights = (
        node.weight
        for node in nodes
        if node.role != "anchor" and node.label not in RESENT_AFTER_CUT
    )
    return any(total >= LEAST_GAIN for total in accumulate(weights))


def _content_was_refused(session: Session) -> bool:
    """Tell whether the last request may have been refused for its content, which must then go."""
    return session.refused is not None and session.refused.kind in MAY_BE_CONTENT


def _cut_before_unread_step(session: Session) -> _Cut | None:
    """Return the cut just before the last step, if that step called tools, and otherwise None."""
    for cut in _possible_cuts(session):
        tail = session.surface[cut.position :]
        steps = [node for node in tail if _starts_step(node)]
        if steps:
            is_unread = len(steps) == 1 and steps[0] is tail[0] and steps[0].calls > 0
            return cut if is_unread and not _archives_nothing(session, cut) else None
    return None


def _possible_cuts(session: Session) -> Iterator[_Cut]:
    """Yield each possible cut with the size of its tail, deepest first."""
    latin = 0
    cjk = 0
    counted_from = len(session.surface)
    for position in _possible_positions(session):
        for node in session.surface[position:counted_from]:
            latin += node.latin
            cjk += node.cjk
        counted_from = position
        yield _Cut(position, session.estimator.tokens(latin, cjk))


def _possible_positions(session: Session) -> Iterator[int]:
    """Yield each index at which the window can be cut, from the end backwards.

    No cut separates a call from its result, or leaves an old anchor or summary in the tail.
    """
    surface = session.surface
    deepest = _end_of_finished_steps(surface)
    if deepest == len(surface):
        yield deepest

    is_inside_step = False
    for position in reversed(range(_first_archivable(session), len(surface))):
        role = surface[position].role
        if role in ("anchor", "summary"):
            return
        # Going backwards, a step begins at a tool's result and ends at the reply that called it.
        if role == "tool":
            is_inside_step = True
        elif role == "assistant":
            is_inside_step = False
        if position <= deepest and not is_inside_step:
            yield position


def _end_of_finished_steps(surface: list[Node]) -> int:
    """Return the index of a last step that still waits for results, or else the list's length."""
    results = 0
    for position in reversed(range(len(surface))):
        node = surface[position]
        if node.role == "tool":
            results += 1
        elif node.role == "assistant":
            return position if results < node.calls else len(surface)
    return len(surface)

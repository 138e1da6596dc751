"""Which tool results a trim takes."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import N_, _
from ctxtray.rules.session.state import Node, Session
from ctxtray.rules.session.subjects import END_OF_FILE, Subject
from ctxtray.rules.wording import reasons
from ctxtray.rules.wording.findings import trim_group_text

NOTHING_OUTDATED = N_("Nothing is outdated: no large tool result in this window has a newer copy.")

_STUB_TOKENS = 50  # at most
_WORTH_A_STUB = 2 * _STUB_TOKENS

_LineRange = tuple[int, int]


class TrimGroup(Struct, rename="camel"):
    """Results that a trim would take and that are about the same thing."""

    text: str
    """Such as "6 older reads of core.py, 61,000 tokens"."""
    seqs: list[int]
    tokens: int
    """By dsh's meter."""


def outdated(session: Session) -> list[TrimGroup]:
    """Return what a trim with no seqs would take, largest first."""
    return _grouped(_outdated_results(session), older=True)


def chosen(session: Session, seqs: Sequence[int]) -> list[TrimGroup]:
    """Return what a trim of these seqs would take, largest first."""
    return _grouped(choose(session, seqs), older=False)


def choose(session: Session, seqs: Sequence[int] = ()) -> list[Node]:
    """Return the results at these seqs, or with no seqs the outdated ones.

    Raises CtxtrayError with the reason if the trim must be refused.
    """
    if not seqs:
        results = list(_outdated_results(session))
        if not results:
            raise CtxtrayError(_(NOTHING_OUTDATED))
        return results
    # A pruned result can be named by its own seq or by that of its original.
    live = {seq: node for node in session.surface for seq in (node.seq, node.original)}
    found = {}
    for seq in seqs:
        refusal = _refusal(session, live.get(seq), seq)
        if refusal:
            reason = _(refusal).format(seq=seq)
            raise CtxtrayError(_(reasons.NOTHING_TRIMMED).format(reason=reason))
        found[live[seq].seq] = live[seq]
    return list(found.values())


def _refusal(session: Session, node: Node | None, seq: int) -> str | None:
    if not 0 <= seq < session.next_seq:
        return reasons.NO_SUCH_SEQ
    if node is None:
        return reasons.NOT_IN_WINDOW
    if node.role != "tool":
        return reasons.NOT_A_RESULT
    if node.trimmed:
        return reasons.TRIMMED_ALREADY
    if node.tokens <= _STUB_TOKENS:
        return reasons.TOO_SHORT_TO_TRIM
    return None


def _outdated_results(session: Session) -> Iterator[Node]:
    """Yield the results that have a newer copy, newest first.

    These are reads whose lines later reads or a later write cover, and outputs of a command that
    was run again.
    """
    newer_copies: dict[int, list[_LineRange]] = {}
    for node in reversed(session.surface):
        subject = node.subject
        if subject is None or subject.kind == "other":
            continue
        copies = newer_copies.setdefault(subject.key, [])
        if _is_covered(subject, copies):
            if subject.kind != "write" and node.tokens >= _WORTH_A_STUB:
                yield node
        elif node.seq == node.original:  # what was pruned or trimmed is no copy any more
            copies.append((subject.first, END_OF_FILE if subject.to_end else subject.last))


def _is_covered(subject: Subject, copies: list[_LineRange]) -> bool:
    """Return whether the copies together hold every line that the subject showed."""
    reached = subject.first - 1
    for first, last in sorted(copies):
        if first <= reached + 1:
            reached = max(reached, last)
    return reached >= max(subject.first, subject.last)


def _grouped(nodes: Iterable[Node], *, older: bool) -> list[TrimGroup]:
    """Group `older` copies by their file or command. Any other result stands alone."""
    alike: dict[int, list[Node]] = {}
    for node in nodes:
        key = node.subject.key if older and node.subject else node.original
        alike.setdefault(key, []).append(node)
    groups = []
    for members in alike.values():
        tokens = sum(node.tokens for node in members)
        seqs = sorted(node.original for node in members)
        groups.append(TrimGroup(trim_group_text(members, tokens, older=older), seqs, tokens))
    return sorted(groups, key=lambda group: group.tokens, reverse=True)

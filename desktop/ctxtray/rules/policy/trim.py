"""Choosing the tool results that a trim takes.

A trim replaces results in the live window with one-line stubs. By default it takes the outdated
ones, whose whole content a later message repeats, such as the first of two reads of one file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import N_, _
from ctxtray.rules.session.state import Node, Session
from ctxtray.rules.session.subjects import Subject, short_name
from ctxtray.rules.wording import reasons
from ctxtray.rules.wording.findings import trim_group_text

NOTHING_OUTDATED = N_("Nothing is outdated: no large tool result in this window has a newer copy.")

_STUB_TOKENS = 50  # at most
_WORTH_A_STUB = 2 * _STUB_TOKENS


class TrimGroup(Struct, rename="camel"):
    """Results that a trim would take and that are about the same thing."""

    text: str
    """Such as "6 older reads of core.py, 61,000 tokens"."""
    seqs: list[int]
    tokens: int
    """By dsh's meter."""


class _NewerCopies:
    """What the later calls that stay in the window tell of one file or command."""

    def __init__(self) -> None:
        self._results: set[int | None] = set()
        self._numbered_lines: set[tuple[int, int]] = set()
        self._lines: set[int] = set()
        self._was_changed = False

    def add(self, subject: Subject) -> None:
        """Take in a call that stays."""
        self._lines.update(subject.lines)
        if subject.kind in ("write", "edit"):
            self._was_changed = True
        else:
            self._results.add(subject.checksum)
            self._numbered_lines.update(enumerate(subject.lines, subject.first))

    def cover(self, subject: Subject) -> bool:
        """Tell whether they repeat an older result, or each line of an older read."""
        if subject.checksum in self._results:
            return True
        if not subject.lines:
            return False
        if self._was_changed:  # the agent's own change moves lines, and its call shows how
            return self._lines.issuperset(subject.lines)
        return self._numbered_lines.issuperset(enumerate(subject.lines, subject.first))


def outdated(session: Session) -> list[TrimGroup]:
    """Return what a trim with no seqs would take, largest first."""
    if session.signs_thinking:
        return []
    return _grouped(session, _outdated_results(session), older=True)


def chosen(session: Session, seqs: Sequence[int]) -> list[TrimGroup]:
    """Return what a trim of these seqs would take, largest first."""
    return _grouped(session, choose(session, seqs), older=False)


def check_allowed(session: Session) -> None:
    """Raise CtxtrayError if the provider would refuse the window after any trim."""
    if session.signs_thinking:
        raise CtxtrayError(_(reasons.NOTHING_TRIMMED).format(reason=_(reasons.SIGNED_THINKING)))


def choose(session: Session, seqs: Sequence[int] = ()) -> list[Node]:
    """Return the results at these seqs, or with no seqs the outdated ones.

    Raises CtxtrayError with the reason if the trim must be refused.
    """
    check_allowed(session)
    if not seqs:
        results = list(_outdated_results(session))
        if not results:
            raise CtxtrayError(_(NOTHING_OUTDATED))
        return results
    # A pruned result can be named by its own seq or by that of its original.
    live = {seq: node for node in session.surface for seq in (node.seq, node.original)}
    by_seq = {}
    for seq in seqs:
        refusal = _refusal(session, live.get(seq), seq)
        if refusal:
            reason = _(refusal).format(seq=seq)
            raise CtxtrayError(_(reasons.NOTHING_TRIMMED).format(reason=reason))
        by_seq[live[seq].seq] = live[seq]
    return list(by_seq.values())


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
    """Yield the results, newest first, whose whole content later messages repeat."""
    assert session.with_subjects
    newer: defaultdict[int, _NewerCopies] = defaultdict(_NewerCopies)
    for node in reversed(session.surface):
        subject = node.subject
        if subject is None or subject.checksum is None:
            continue
        copies = newer[subject.key]
        if subject.kind in ("read", "command") and copies.cover(subject):
            if node.tokens >= _WORTH_A_STUB:
                yield node
        elif node.seq == node.original:  # what was pruned or trimmed is no copy any more
            copies.add(subject)


def _grouped(session: Session, nodes: Iterable[Node], *, older: bool) -> list[TrimGroup]:
    """Group `older` copies by their file or command. Any other result stands alone."""
    alike: dict[int, list[Node]] = {}
    for node in nodes:
        key = node.subject.key if older and node.subject else node.original
        alike.setdefault(key, []).append(node)
    subjects = [node.subject for node in session.surface if node.subject]
    groups = []
    for members in alike.values():
        tokens = sum(node.tokens for node in members)
        seqs = sorted(node.original for node in members)
        subject = members[0].subject
        name = short_name(subject, subjects) if subject else ""
        groups.append(TrimGroup(trim_group_text(members, name, tokens, older=older), seqs, tokens))
    return sorted(groups, key=lambda group: group.tokens, reverse=True)

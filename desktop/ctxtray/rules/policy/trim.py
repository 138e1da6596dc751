"""Selecting the tool results that a trim removes.

A trim makes room without a rollover, by replacing tool results in the current window with one-line
stubs. The user can name the results by seq. By default a trim takes the outdated results: those
whose whole content appears again later, such as the first of two reads of an unchanged file.

A `Node` stands for one message in the window. A result's `Subject` names its file or command, and
holds checksums in place of its text. Here a "line" is the checksum of one line of a file.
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
_MIN_OUTDATED_TOKENS = 2 * _STUB_TOKENS


class TrimGroup(Struct, rename="camel"):
    """Results about the same file or command that a trim would remove, for display."""

    text: str
    """Such as "6 older reads of core.py, 61,000 tokens"."""
    seqs: list[int]
    tokens: int
    """Their total size, as dsh counts it."""


class _NewerCopies:
    """The content that later calls show of one file or command, as checksums."""

    def __init__(self) -> None:
        self._result_checksums: set[int | None] = set()
        self._numbered_lines: set[tuple[int, int]] = set()
        self._written: list[Sequence[int]] = []
        self._edited_out_lines: set[int] = set()

    def add(self, subject: Subject) -> None:
        """Add a call that will stay in the window."""
        if subject.kind == "write":
            self._written.append(subject.lines)
        elif subject.kind == "edit":
            self._edited_out_lines.update(subject.lines)
        else:
            self._result_checksums.add(subject.checksum)
            self._numbered_lines.update(enumerate(subject.lines, subject.first_line_no))

    def contain(self, subject: Subject) -> bool:
        """Return whether the added calls repeat this older result, whole or line by line."""
        if subject.checksum in self._result_checksums:
            return True
        if not subject.lines:
            return False
        if self._numbered_lines.issuperset(enumerate(subject.lines, subject.first_line_no)):
            return True
        if not self._written and not self._edited_out_lines:
            return False
        # The agent's change shifts the lines, so their numbers may differ, but not their order.
        unedited = [line for line in subject.lines if line not in self._edited_out_lines]
        read = [line for _number, line in sorted(self._numbered_lines)]
        return any(_occur_in_order(unedited, newer) for newer in (read, *self._written))


def _occur_in_order(lines: Sequence[int], newer: Sequence[int]) -> bool:
    """Return whether `newer` has all these lines in this order, perhaps with others between."""
    found = 0
    for line in newer:
        if found < len(lines) and line == lines[found]:
            found += 1
    return found == len(lines)


def outdated(session: Session) -> list[TrimGroup]:
    """Describe the outdated results, largest group first. Empty if a trim is not allowed."""
    if session.signs_thinking:  # see `check_allowed`
        return []
    return _grouped(session, _outdated_results(session), older=True)


def chosen(session: Session, seqs: Sequence[int]) -> list[TrimGroup]:
    """Describe the results at these seqs, largest first. Raises CtxtrayError like `choose`."""
    return _grouped(session, choose(session, seqs), older=False)


def check_allowed(session: Session) -> None:
    """Raise CtxtrayError if a trim would make the provider refuse the next request.

    Some providers sign the model's thinking, and reject it once an earlier message has changed.
    """
    if session.signs_thinking:
        raise CtxtrayError(_(reasons.NOTHING_TRIMMED).format(reason=_(reasons.SIGNED_THINKING)))


def choose(session: Session, seqs: Sequence[int] = ()) -> list[Node]:
    """Return the results to remove: those at `seqs`, or the outdated ones if `seqs` is empty.

    Raises CtxtrayError if any of them cannot be trimmed, or if nothing is outdated.
    """
    check_allowed(session)
    if not seqs:
        results = list(_outdated_results(session))
        if not results:
            raise CtxtrayError(_(NOTHING_OUTDATED))
        return results
    # A result that dsh has shortened can be named by its own seq or by that of its original.
    in_window = {seq: node for node in session.surface for seq in (node.seq, node.original_seq)}
    by_seq = {}
    for seq in seqs:
        refusal = _refusal(session, in_window.get(seq), seq)
        if refusal:
            reason = _(refusal).format(seq=seq)
            raise CtxtrayError(_(reasons.NOTHING_TRIMMED).format(reason=reason))
        by_seq[in_window[seq].seq] = in_window[seq]
    return list(by_seq.values())


def _refusal(session: Session, node: Node | None, seq: int) -> str | None:
    """Return the untranslated reason why this seq cannot be trimmed, or None if it can."""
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
        if subject is None or subject.checksum is None:  # such as a prompt, or a failed call
            continue
        copies = newer[subject.key]
        if subject.kind in ("read", "command") and copies.contain(subject):
            if node.tokens >= _MIN_OUTDATED_TOKENS:
                yield node
        elif node.seq == node.original_seq:  # a shortened result does not count as a copy
            copies.add(subject)


def _grouped(session: Session, nodes: Iterable[Node], *, older: bool) -> list[TrimGroup]:
    """Group outdated results (`older`) by file or command. Otherwise make a group of each."""
    nodes_by_key: dict[int, list[Node]] = {}
    for node in nodes:
        key = node.subject.key if older and node.subject else node.original_seq
        nodes_by_key.setdefault(key, []).append(node)
    subjects = [node.subject for node in session.surface if node.subject]
    groups = []
    for members in nodes_by_key.values():
        tokens = sum(node.tokens for node in members)
        seqs = sorted(node.original_seq for node in members)
        subject = members[0].subject
        name = short_name(subject, subjects) if subject else ""
        groups.append(TrimGroup(trim_group_text(members, name, tokens, older=older), seqs, tokens))
    return sorted(groups, key=lambda group: group.tokens, reverse=True)

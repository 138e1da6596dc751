"""Which tool results a trim takes, and the stub that it leaves for each."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import N_, _, ngettext
from ctxtray.rules.session.state import Node, Session
from ctxtray.rules.session.subjects import END_OF_FILE, Subject
from ctxtray.text import one_line

NOTHING_OUTDATED = N_("Nothing is outdated: no large tool result in this window has a newer copy.")

_STUB_TOKENS = 50  # at most
_WORTH_A_STUB = 2 * _STUB_TOKENS
_STUB = re.compile(r"\[ctxtray trim (\w+)\] .{1,200}")

_Lines = tuple[int, int]


class TrimGroup(Struct, rename="camel"):
    """Results that a trim would take and that are about the same thing."""

    text: str
    """Such as "6 older reads of core.py, 61,000 tokens"."""
    seqs: list[int]
    tokens: int
    """At dsh's prices."""


def stub(mark: str, node: Node) -> str:
    """What the model sees in place of a result. The mark shows in the log which command put it there."""
    return f"[ctxtray trim {mark}] This result was removed to make room. ctx_history reads it at seq {node.original}."


def mark_of(text: str) -> str | None:
    """None if the text is no stub."""
    found = _STUB.fullmatch(text)
    return found[1] if found else None


def outdated(session: Session) -> list[TrimGroup]:
    """What a trim with no seqs would take, largest first."""
    return _grouped(_outdated(session), older=True)


def chosen(session: Session, seqs: Sequence[int]) -> list[TrimGroup]:
    """What a trim of these seqs would take, largest first."""
    return _grouped(choose(session, seqs), older=False)


def choose(session: Session, seqs: Sequence[int] = ()) -> list[Node]:
    """The results at these seqs, or with none the outdated ones. Raises CtxtrayError with the reason to refuse."""
    if not seqs:
        if nodes := list(_outdated(session)):
            return nodes
        raise CtxtrayError(_(NOTHING_OUTDATED))
    live = {seq: node for node in session.surface for seq in (node.seq, node.original)}
    found = {}
    for seq in seqs:
        if reason := _refusal(session, live.get(seq), seq):
            raise CtxtrayError(
                _("Nothing was trimmed: {reason}").format(reason=reason.format(seq=seq))
            )
        found[live[seq].seq] = live[seq]
    return list(found.values())


def _refusal(session: Session, node: Node | None, seq: int) -> str | None:
    if not 0 <= seq < session.next_seq:
        return _("this session has no seq {seq}.")
    if node is None:
        return _("seq {seq} is no message of the live window.")
    if node.role != "tool":
        return _("seq {seq} is no tool result.")
    if node.trimmed:
        return _("seq {seq} is trimmed already.")
    if node.tokens <= _STUB_TOKENS:
        return _("seq {seq} is no longer than the line that would replace it.")
    return None


def _outdated(session: Session) -> Iterator[Node]:
    """Reads whose lines later reads or a later write cover, and outputs of a command that was run again."""
    newer: dict[int, list[_Lines]] = {}
    for node in reversed(session.surface):
        subject = node.subject
        if subject is None or subject.kind == "other":
            continue
        copies = newer.setdefault(subject.key, [])
        if _covered(subject, copies):
            if subject.kind != "write" and node.tokens >= _WORTH_A_STUB:
                yield node
        elif node.seq == node.original:  # what was pruned or trimmed is no copy any more
            copies.append((subject.first, END_OF_FILE if subject.to_end else subject.last))


def _covered(subject: Subject, copies: list[_Lines]) -> bool:
    reached = subject.first - 1
    for first, last in sorted(copies):
        if first <= reached + 1:
            reached = max(reached, last)
    return reached >= max(subject.first, subject.last)


def _grouped(nodes: Iterable[Node], *, older: bool) -> list[TrimGroup]:
    alike: dict[object, list[Node]] = {}
    for node in nodes:
        key = node.subject.key if older and node.subject else node.original
        alike.setdefault(key, []).append(node)
    groups = []
    for members in alike.values():
        tokens = sum(node.tokens for node in members)
        text = _("{what}, {tokens:,} tokens").format(
            what=_describe(members, older=older), tokens=tokens
        )
        groups.append(TrimGroup(text, sorted(node.original for node in members), tokens))
    return sorted(groups, key=lambda group: -group.tokens)


def _describe(nodes: list[Node], *, older: bool) -> str:
    node, count = nodes[0], len(nodes)
    name = one_line(node.subject.name, 60) if node.subject else ""
    if not older:
        return f"{one_line(node.label, 60)} {name}".strip() or _("Tool result")
    if node.subject and node.subject.kind == "read":
        text = ngettext("{count} older read of {name}", "{count} older reads of {name}", count)
    else:
        text = ngettext("{count} older output of {name}", "{count} older outputs of {name}", count)
    return text.format(count=count, name=name)

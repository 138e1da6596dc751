"""What takes the room in the live window, named by file and command."""

import heapq
from collections.abc import Collection, Sequence

from msgspec import Struct

from ctxtray.i18n import ngettext
from ctxtray.logs.events import Role
from ctxtray.rules.session.state import Node, Session
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line

_NAME_LENGTH = 60


class Group(Struct, rename="camel"):
    """The tool results about one file or command, or one other message. Sizes are at dsh's prices."""

    name: str
    """Such as "7 reads of core.py"."""
    role: Role
    seqs: list[int]
    tokens: int
    outdated_tokens: int
    """The part that a trim would take."""


def heaviest_groups(
    session: Session, nodes: Sequence[Node], most: int, outdated: Collection[int] = ()
) -> list[Group]:
    """Largest first. `outdated` holds the seqs that a trim would take."""
    alike: dict[object, list[Node]] = {}
    for node in nodes:
        subject = None if node.trimmed else node.subject
        alike.setdefault(
            (node.label, subject.key or subject.text) if subject else node.seq, []
        ).append(node)
    return [
        Group(
            name_of(session, members),
            members[0].role,
            [node.original for node in members],
            sum(node.tokens for node in members),
            sum(node.tokens for node in members if node.original in outdated),
        )
        for members in heapq.nlargest(
            most, alike.values(), key=lambda members: sum(node.tokens for node in members)
        )
    ]


def name_of(session: Session, nodes: Sequence[Node]) -> str:
    """A few words for messages that are about the same thing."""
    node, count = nodes[-1], len(nodes)
    label = one_line(node.label, 40)
    if node.subject is None:
        return f"{role_name(node.role)} · {label}" if label else role_name(node.role)
    text = node.subject.text
    if session.cwd and text.startswith((f"{session.cwd}/", f"{session.cwd}\\")):
        text = text[len(session.cwd) + 1 :]
    is_path = node.subject.kind in ("read", "write")
    name = one_line(
        node.subject.name if is_path and len(text) > _NAME_LENGTH else text, _NAME_LENGTH
    )
    if count == 1:
        return f"{label} · {name}"
    if node.subject.kind == "read":
        return ngettext("{count} read of {name}", "{count} reads of {name}", count).format(
            count=count, name=name
        )
    if node.subject.kind == "command":
        return ngettext("{count} run of {name}", "{count} runs of {name}", count).format(
            count=count, name=name
        )
    return f"{count} × {label} · {name}"

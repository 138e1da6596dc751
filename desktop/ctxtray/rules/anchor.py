"""The message that opens a new window. It is derived mechanically, and its budgets sum to about 2,000 tokens."""

import re
from typing import Literal

from msgspec import Struct

from ctxtray.rules.cut import ANCHOR_TOKENS, Cut
from ctxtray.rules.estimate import rough_tokens
from ctxtray.rules.masking import Masker
from ctxtray.rules.quoting import Quoter
from ctxtray.rules.recap import Recap
from ctxtray.rules.session import Session

Trigger = Literal["manual", "pressure", "new_context", "context-overflow", "model-switch", "max-tokens"]

_TRIGGER_LINE = re.compile(r"^Reason: ([\w-]+)$", re.MULTILINE)


class NotesCopy(Struct, frozen=True):
    text: str
    written_at: int


def trigger_of(anchor: str) -> str | None:
    found = _TRIGGER_LINE.search(anchor, 0, 200)
    return found[1] if found else None


def write_anchor(
    session: Session, recap: Recap, cut: Cut, trigger: Trigger, notes: NotesCopy | None, masker: Masker | None
) -> str:
    quote, seqs = Quoter(masker), [node.seq for node in cut.archived]
    lines = [
        f"[ctxtray rollover] Context window #{session.window_no + 1} opened.",
        f"Reason: {trigger}",
        f"Window #{session.window_no} ({len(seqs)} messages, seqs {min(seqs)}-{max(seqs)}) is archived word for word. "
        "Recall any detail with ctx_history: search by query, then read by seqs. "
        "Go on with the work; do not start over.",
    ]
    if cut.unseen:
        unseen = ", ".join(str(node.original) for node in cut.unseen)
        lines.append(f"Too large for this window, so archived unread: the tool result at seq {unseen}.")
    lines.append(f"Task: {quote.line(session.title, 40) if session.title else '(untitled)'}")
    lines += _request(recap, quote)
    if recap.goal:
        lines.append(f"Last goal round: {quote.cite(recap.goal, 160)}")
    if recap.agent_message and not session.top_level:
        lines.append(f"Last message from an agent: {quote.cite(recap.agent_message, 160)}")
    lines += _progress(recap, quote)
    lines += _notes(session, recap, notes, quote, ANCHOR_TOKENS - rough_tokens("\n".join(lines)))
    return "\n".join(lines)


def _request(recap: Recap, quote: Quoter) -> list[str]:
    if recap.opening is None:
        return ["Request: (no message from the person yet)"]
    later = recap.latest_requests()
    lines = [f"Request: {quote.cite(recap.opening, 280 if later else 500)}"]
    return lines + [f"- later: {quote.cite(request, 360 // len(later))}" for request in later]


def _progress(recap: Recap, quote: Quoter) -> list[str]:
    recent = sorted(filter(None, [recap.said, *list(recap.actions)[-1:]]), key=lambda excerpt: excerpt.seq)
    lines = ["Last action: " + ("; ".join(quote.cite(excerpt, 70) for excerpt in recent) or "(none)")]
    if todos := quote.items([f"({todo.status}) {todo.content}" for todo in recap.todos], 200):
        lines += ["Open todos:", *(f"- {todo}" for todo in todos)]
    if files := quote.items(list(reversed(recap.files)), 130):
        lines.append("Files changed: " + ", ".join(files))
    return lines


def _notes(session: Session, recap: Recap, notes: NotesCopy | None, quote: Quoter, budget: int) -> list[str]:
    if notes is None:
        return ["Notes: none were written. Use ctx_history to recall, and ctx_notes to keep what matters."]
    heading, tail = "Notes (ctx_notes has them in full):", []
    if notes.written_at < session.worked_at:
        heading = "Notes, ⚠️ STALE (the work went on after they were written; ctx_notes has them in full):"
        since = sorted((e for e in [*recap.requests, *recap.actions] if e.time > notes.written_at), key=lambda e: e.seq)
        tail = ["Since the notes:", *(f"- {quote.cite(excerpt, 30)}" for excerpt in since[-5:])]
    budget -= rough_tokens("\n".join([heading, *tail])) + 10
    return [heading, quote.block(notes.text, budget, keep_end=True), *tail]

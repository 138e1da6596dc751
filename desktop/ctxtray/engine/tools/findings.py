"""Chooses the search hits that the model is shown, and how much of each.

An *exact* hit contains the query as it was written, and a *ranked* hit contains some of its words.
A hit is *in view* if it is still in the model's window. Those go last, since the model has them.
An *exchange* is a tool call together with its result.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ctxtray.archive.content import block_text, message_text
from ctxtray.archive.history import current_history
from ctxtray.archive.search.hits import Hit, SessionHits
from ctxtray.archive.steps import Exchange, exchanges_of
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message
from ctxtray.text import clip, one_line

MAX_EXACT_HITS = 200
MAX_RANKED_HITS = 12
_MAX_RANKED_AFTER_EXACT = 3
_HITS_WITH_LONG_EXCERPT = 12

MAX_WHOLE_CHARACTERS = 2000  # a shorter message can be given whole
LONG_EXCERPT_CHARACTERS = 600
_SHORT_EXCERPT_CHARACTERS = 120


class Finding(Struct):
    """A search hit, with the message that it is in."""

    session_id: str
    hit: Hit
    message: Message
    exchange: Exchange | None
    """None unless the hit is in a call or a result."""
    in_view: bool

    def text(self, position: int, home: Path) -> str:
        """Return what to show at this position of the list, from 0. Later hits get less room."""
        if position == 0:
            whole = self._whole_text(home)
            if len(whole) < MAX_WHOLE_CHARACTERS:
                return f"{whole}\n[end of this hit, which is whole]" if "\n" in whole else whole
        if position >= _HITS_WITH_LONG_EXCERPT:
            return _excerpt(self.hit, _SHORT_EXCERPT_CHARACTERS)

        text = _excerpt(self.hit, LONG_EXCERPT_CHARACTERS)
        if self.exchange and self.exchange.result:
            label = "its call" if self.hit.role == "tool" else "its result"
            text += f" [{label}: {one_line(self.counterpart(), _SHORT_EXCERPT_CHARACTERS)}]"
        return text

    def counterpart(self) -> str:
        """Return the text of a call's result, or of a result's call."""
        if not self.exchange:
            return ""
        if self.hit.role == "tool":
            return block_text(self.exchange.call)
        return self.exchange.result.text if self.exchange.result else ""

    def _whole_text(self, home: Path) -> str:
        """Return the message, or a call with its result. If both are long, a result goes alone."""
        if self.exchange and self.exchange.result:
            call = format_message(self.exchange.call_alone(), home)
            both = f"\n{call}\n{format_message(self.exchange.result, home)}"
            if len(both) < MAX_WHOLE_CHARACTERS or self.hit.role != "tool":
                return both
        return message_text(self.message, home)


def from_hits(sessions: Sequence[SessionHits], own_log: LogFile) -> list[Finding]:
    """Return a finding for each distinct hit, in the same order. Each log is opened only once."""
    hits_by_log: dict[LogFile, list[Hit]] = {}
    for session in sessions:
        for hit in session.hits:
            hits_by_log.setdefault(session.log, []).append(hit)
    by_row = {}  # a row is a message's position in its log, which is unique even if seqs repeat
    for log, hits in hits_by_log.items():
        for finding in _findings_in(log, hits, own_log):
            by_row[log, finding.hit.row] = finding
    findings = [by_row[session.log, hit.row] for session in sessions for hit in session.hits]
    return _one_per_text(_one_per_exchange(findings))


def choose(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings to show, in order. `findings` has the best first."""
    exact = _in_view_last(each for each in findings if each.hit.exact)
    all_ranked = [each for each in findings if not each.hit.exact]
    ranked = _in_view_last(all_ranked[:MAX_RANKED_HITS])
    if not exact:
        return ranked
    shown = exact[:MAX_EXACT_HITS] + ranked[:_MAX_RANKED_AFTER_EXACT]
    if all(each.in_view for each in exact):
        return shown  # putting them last would open the answer with an inexact hit
    return _in_view_last(shown)


def format_message(message: Message, home: Path) -> str:
    return f"[seq {message.seq}, {message.role}]\n{message_text(message, home)}"


def _findings_in(log: LogFile, hits: Sequence[Hit], own_log: LogFile) -> Iterator[Finding]:
    history = current_history(log)
    items = {item.row: item for _window_no, item in history.all_items()}
    messages = history.load([items[hit.row] for hit in hits])
    exchanges = exchanges_of(history, messages)
    # A result that dsh pruned or we trimmed is not in view: the window has only a shortened copy,
    # under another seq.
    seqs_in_view = set(history.windows[-1].seqs) if history.log == own_log else set()
    for hit, message in zip(hits, messages, strict=True):
        exchange = _exchange_with_hit(exchanges[message.seq], hit, message)
        last_message = exchange.result if exchange and exchange.result else message
        in_view = last_message.seq in seqs_in_view
        yield Finding(history.session.id, hit, message, exchange, in_view)


def _exchange_with_hit(exchanges: list[Exchange], hit: Hit, message: Message) -> Exchange | None:
    """Return the one of a message's exchanges that holds the hit. A result has only one."""
    for exchange in exchanges:
        if hit.role == "tool" or exchange.call is message.blocks[hit.match.block]:
            return exchange
    return None


def _one_per_exchange(findings: Iterable[Finding]) -> Iterable[Finding]:
    """Where both a call and its result have a hit, keep only one."""
    chosen: dict[tuple[str, int], Finding] = {}
    for finding in findings:
        hit = finding.hit
        result = finding.exchange.result if finding.exchange else None
        place = (finding.session_id, result.seq if result else hit.seq)
        first = chosen.setdefault(place, finding)
        if hit.role == "tool" and hit.exact == first.hit.exact:
            chosen[place] = finding  # the result's passage tells more than the call's
    return chosen.values()


def _one_per_text(findings: Iterable[Finding]) -> list[Finding]:
    """Keep only the first of the findings that would read alike, as from a repeated command."""
    chosen: dict[tuple[str, str, str], Finding] = {}
    for finding in findings:
        wording = (finding.hit.role, finding.hit.match.snippet, finding.counterpart())
        chosen.setdefault(wording, finding)
    return list(chosen.values())


def _in_view_last(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: finding.in_view)


def _excerpt(hit: Hit, characters: int) -> str:
    """Return about this many characters around a match, of which a third come before it."""
    before, match, after = hit.match.pieces
    max_before = characters // 3
    max_after = characters - max_before - len("…")
    lead = "…" if hit.match.snippet_start or len(before) > max_before else ""
    text = before[-max_before:] + match + clip(after, max_after)
    return lead + " ".join(text.split())

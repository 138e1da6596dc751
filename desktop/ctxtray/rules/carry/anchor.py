"""The message that opens a new window."""

from collections.abc import Sequence

from ctxtray.logs.events import OWN_SOURCE
from ctxtray.rules.carry import names
from ctxtray.rules.carry.cut import archived_by
from ctxtray.rules.carry.fitting import WordsWriter
from ctxtray.rules.carry.inputs import Occasion, Sources
from ctxtray.rules.carry.layout import PartName, enclose, escape_tags
from ctxtray.rules.carry.ledger import last_action, ledger_writers
from ctxtray.rules.carry.quoting import Quoter
from ctxtray.rules.carry.recap import Recap
from ctxtray.rules.carry.scope import Scope
from ctxtray.rules.carry.state import attachment_writer, notes_writers, state_writers, todo_writer
from ctxtray.rules.session.state import Node, Session

_INTRODUCTIONS: dict[PartName, str] = {
    "keeps": "Standing instructions from the person. Follow them.",
    "person": "The person's own words. Only this part and the keeps are theirs.",
    "state": "Where the work stands.",
    "ledger": "What you said and did earlier; newer steps outrank it. Read a file again before you edit lines of it "
    "that are no longer in view.",
}
_FOR_SUBAGENT = "The words of the agent that you work for."
_FRAME_TOKENS, _LEDGER_FRAME_TOKENS = 40, 70  # a part's tags and introduction
_STATE_SHARE = 0.75  # of what is left for it, so that the ledger always gets some
_KEEPS_NOTE_TOKENS = 60


class AnchorWriter:
    """Writes the anchor of one rollover. It can be asked again for another cut, and reuses what it has masked."""

    def __init__(
        self, session: Session, recap: Recap, sources: Sources, occasion: Occasion, quote: Quoter
    ) -> None:
        self._session, self._recap, self._sources, self._occasion = (
            session,
            recap,
            sources,
            occasion,
        )
        self._quote = quote
        self._words = WordsWriter(recap.words, quote)
        self._names = names.NameIndex(recap.ledger)

    def keeps(self, tokens: int) -> str:
        """The focus and each keep, whole and unmasked, since the person chose them."""
        focus, quote = self._occasion.focus, self._quote
        tokens -= _FRAME_TOKENS + _KEEPS_NOTE_TOKENS
        lines: list[str] = []
        left_out = 0
        for line in keep_lines(self._sources.keeps):
            if len(line) < 20 * tokens and quote.measure("\n".join([*lines, line])) <= tokens:
                lines.append(line)
            else:
                left_out += 1
        if focus:
            room = tokens - quote.measure("\n".join(lines))
            lines.insert(0, quote.first(f"Focus for this window: {escape_tags(focus)}", room))
        if left_out:
            folder = quote.line(self._sources.keeps_folder, _KEEPS_NOTE_TOKENS - 20, from_end=True)
            lines.append(f"({left_out} more did not fit this window. They are in {folder})")
        return self._part("keeps", "\n".join(filter(None, lines)))

    def fullest_size(self, cut: int, keeps: str, budget: int) -> int:
        """The tokens that the anchor takes at the deepest cut, where it has most to tell."""
        size = self._quote.measure(self._write(cut, keeps, budget, budget, 0, 0))
        return size + self._names.size(self._quote, self._name_tokens(budget))

    def write(self, cut: int, keeps: str, budget: int, most: int, spare: int) -> str:
        """The parts take their shares of `budget`, and together at most `most`. The tail has left `spare` unused."""
        return self._write(cut, keeps, budget, most, spare, self._name_tokens(budget))

    def _name_tokens(self, budget: int) -> int:
        return 0 if self._occasion.fresh else min(names.MOST_TOKENS, budget // 12)

    def _write(
        self, cut: int, keeps: str, budget: int, most: int, spare: int, name_tokens: int
    ) -> str:
        session, recap, quote = self._session, self._recap, self._quote
        archived, tail = archived_by(session, cut), session.surface[cut:]
        scope = recap.scope(archived, tail)
        parts = [self._opening(archived, tail), keeps]
        action = last_action(recap.ledger, scope, quote)

        def left() -> int:
            return most - quote.measure("\n".join([*parts, action])) - _LEDGER_FRAME_TOKENS

        words = self._words.write(scope, min(budget // 2, left() - _FRAME_TOKENS))
        parts.append(self._part("person", words))
        parts.append(
            self._part(
                "state", self._state(scope, budget, int((left() - _FRAME_TOKENS) * _STATE_SHARE))
            )
        )
        ledger = quote.fill(
            list(ledger_writers(recap.ledger, session.cwd, scope, quote, budget, spare)), left()
        )
        room = min(name_tokens, left() - quote.measure(ledger))
        listed = (
            self._names.write(scope, quote, "\n".join([*parts, ledger]), room) if room > 0 else ""
        )
        parts.append(self._part("ledger", "\n\n".join(filter(None, [action, ledger, listed]))))
        return "\n".join(filter(None, parts))

    def _part(self, name: PartName, body: str) -> str:
        for_subagent = name == "person" and not self._session.top_level
        return enclose(name, _FOR_SUBAGENT if for_subagent else _INTRODUCTIONS[name], body)

    def _opening(self, archived: list[Node], tail: list[Node]) -> str:
        session, title = self._session, self._recap.title
        seqs = [node.original for node in archived]
        lines = [
            f"[ctxtray rollover] Context window #{session.window_no + 1} opened.",
            f"Reason: {self._occasion.trigger}",
            f"Window #{session.window_no} ({len(seqs)} messages, seqs {min(seqs)}-{max(seqs)}) is archived word for "
            "word. Recall any detail with ctx_history: search by query, then read by seqs. A masked value, such as "
            "[key], can be read at its seq.",
        ]
        if self._occasion.fresh:
            lines.append("The person chose a clean start, so the earlier work is only background.")
        else:
            lines.append("Go on with the work; do not start over.")
        if any(node.role == "assistant" for node in tail):
            lines[-1] += " Your newest steps follow this message unchanged."
        if any(node.label == OWN_SOURCE for node in tail):
            lines[-1] += (
                " The [ctxtray] reminders among them were for the old window, and no longer apply."
            )
        lines += self._unread(archived)
        lines.append(f"Task: {self._quote.line(title, 40) if title else '(untitled)'}")
        return "\n".join(lines)

    def _unread(self, archived: list[Node]) -> list[str]:
        session = self._session
        seqs = [
            str(node.original)
            for node in archived
            if node.role == "tool" and node.original > session.accepted_seq
        ]
        listed = ", ".join(seqs[:20])
        if session.refused and session.refused.kind == "content":
            cause = self._quote.line(session.refused.message, 40)
            results = (
                f" Do not read or fetch the tool result at seq {listed} again." if seqs else ""
            )
            return [
                f"The provider refused the last request ({cause}), so its newest content is left out.{results}"
            ]
        return (
            [f"Too large for this window, so archived unread: the tool result at seq {listed}."]
            if seqs
            else []
        )

    def _state(self, scope: Scope, budget: int, tokens: int) -> str:
        session, state, sources, quote = (
            self._session,
            self._recap.state,
            self._sources,
            self._quote,
        )
        writers = [
            (
                quote.sentence(
                    f"Working directory: {quote.line(session.cwd, 100)}" if session.cwd else ""
                ),
                120,
            ),
            *state_writers(state, self._recap.turn, scope, quote, budget),
            (todo_writer(state, self._recap.turn, scope, quote), 1500),
            *notes_writers(sources.notes, state, session.worked_at, scope, quote, budget),
            (attachment_writer(state, sources.home, scope, quote), max(300, budget // 20)),
        ]
        return quote.fill(writers, tokens)


def keep_lines(keeps: Sequence[str]) -> list[str]:
    return [f"Keep {number}: {escape_tags(keep)}" for number, keep in enumerate(keeps, 1)]

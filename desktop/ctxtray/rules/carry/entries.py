"""The entries of the journal, and the wording of each entry's line.

There are four kinds of entry, which `render` writes like this:

    Prompt        <person seq="12">Make the importer accept semicolons.</person>
    Lookups       - read src/parse.py, src/cli.py (seqs 20-26)
    AgentMessage  The delimiter is hard-coded in `split_row`.
    Call          - ran `pytest -q` (seq 44): exit 1, "2 failed, 31 passed"

`journal` makes the entries. Each can be rendered at several lengths, and its `rungs` say how
important each length is. `ladder` uses them to choose what fits. Text from the log goes through a
`Quoter`, which masks its secrets and shortens it to a number of tokens.
"""

import sys
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby

from ctxtray.logs.calls import relative_path
from ctxtray.rules.carry.anchor_format import PERSON, enclose_message, escape_labels, escape_tags
from ctxtray.rules.carry.excerpts import Excerpt
from ctxtray.rules.carry.quoting import Quoter
from ctxtray.rules.carry.scope import QuoteScope

WHOLE = sys.maxsize  # as a number of tokens: no limit

# An agent's message that gets this many tokens or fewer is shortened to a single line.
_LINE_TOKENS = 150
# An agent's message stays whole if it exceeds its tokens by no more than this factor.
_TOLERATED_EXCESS = 1.25
# How much of a shortened message comes from its start. The rest comes from its end.
_START_SHARE = 0.65
_ANSWERED_START_SHARE = 0.3
_QUESTION_TOKENS = 200
_BRIEF_TOKENS = 30
_DETAIL_TOKENS = 100
_MAX_LOOKUPS = 40
_LOOKUP_OVERHEAD = 200  # the memory that a Lookup takes besides its topic
_DROPPED_TOPIC = Excerpt("", "", 0)
_REFUSED_WORDS = (
    "(Left out, because the provider refused even a new window that held it. Do not read it; "
    "ask the person to put it differently.)"
)


class Rung(IntEnum):
    """A level of importance. When the journal is too long, the lowest rungs are left out first.

    The value is a weight: a rung with twice the weight is kept for entries that are twice as old.
    """

    DETAIL = 1  # a call's changes and output, and the rest of a long message
    READS = 3
    PROSE = 6  # what the agent said in the middle of a turn
    CALLS = 8
    CLOSING_PARAGRAPH = 12  # a paragraph of the agent's last message in a turn
    EFFECTS = 48  # calls that act outside the project, or that the person refused
    CLOSING_LINE = 64  # one line of the agent's last message in a turn


Rungs = dict[Rung, int]
"""The rungs that an entry is on, each with the tokens that its text gets if that rung fits.

For example, an entry with CLOSING_WORDS is whole while it is recent. As it ages it shrinks to 250
tokens, then to 50, and is then left out. These tables also mark an entry's kind, tested with `is`.
"""

PROSE: Rungs = {Rung.PROSE: 250, Rung.DETAIL: WHOLE}
CLOSING_WORDS: Rungs = {Rung.CLOSING_LINE: 50, Rung.CLOSING_PARAGRAPH: 250, Rung.PROSE: WHOLE}
ANSWERED_WORDS: Rungs = {**CLOSING_WORDS, Rung.CLOSING_LINE: _LINE_TOKENS}
"""For a message of the agent's that got a short reply, such as "yes"."""
CALL: Rungs = {Rung.CALLS: _BRIEF_TOKENS, Rung.DETAIL: _DETAIL_TOKENS}
CALL_WITH_EFFECT: Rungs = {Rung.EFFECTS: _BRIEF_TOKENS, Rung.DETAIL: _DETAIL_TOKENS}
LOOKUPS: Rungs = {Rung.READS: _BRIEF_TOKENS}
INSTRUCTION: Rungs = {}
"""The person's messages are on no rung, since everything else is left out before they are."""


@dataclass
class RenderContext:
    """What entries need in order to render themselves, for one anchor."""

    quoter: Quoter
    terms_only_quoter: Quoter
    """Masks only the person's list of private terms, and no keys or phone numbers."""
    scope: QuoteScope
    """Which events may be quoted: not those that stay in the window, or that a provider refused."""
    cwd: str | None
    open_turn: int | None
    """The number of the turn in progress, whose prompts get `terms_only_quoter`, or None."""
    folder: str = ""
    """A folder outside `cwd`, already masked. The anchor names it once, and paths say "…/"."""
    rendered: dict[tuple["Entry", int], tuple[str, int]] = field(default_factory=dict)
    """The cache of `render`."""

    def render(self, entry: "Entry", tokens: int) -> tuple[str, int]:
        """Return an entry's line with this many tokens for its text, and the line's own tokens."""
        # A run of lookups can reach into the tail, so its line changes when another cut is tried.
        if isinstance(entry, Lookups) or (entry, tokens) not in self.rendered:
            line = entry.render(self, tokens)
            line_tokens = self.quoter.count_tokens(line) + 1  # one for the line break
            self.rendered[entry, tokens] = (line, line_tokens)
        return self.rendered[entry, tokens]

    def path(self, path: str) -> str:
        """Return a short form of a path. Mask it first, as a private term can span folders."""
        masked = self.quoter.mask(path)
        if self.folder and masked.startswith(self.folder):
            masked = "…/" + masked.removeprefix(self.folder)
        masked = relative_path(masked, self.cwd and self.quoter.mask(self.cwd))
        return self.quoter.end_of(escape_tags(" ".join(masked.split())), _DETAIL_TOKENS)


@dataclass(slots=True, eq=False)
class AgentMessage:
    """A message of the agent's."""

    seq: int
    text: Excerpt
    rungs: Rungs
    position: int = 0

    def render(self, context: RenderContext, tokens: int) -> str:
        """Return the message, shortened to about `tokens`.

        If the person gave it a short reply such as "yes", more of its end is kept, since the
        question is there.
        """
        quoter = context.quoter
        is_answered = self.rungs is ANSWERED_WORDS
        tolerated = tokens * _TOLERATED_EXCESS
        if self.text.is_whole and quoter.count_tokens(self.text.start) <= tolerated:
            text = quoter.mask(self.text.start)
        elif tokens > _LINE_TOKENS:
            start_share = _ANSWERED_START_SHARE if is_answered else _START_SHARE
            text = quoter.multiline(self.text, tokens, self.seq, start_share=start_share)
        else:
            text = f"{quoter.one_line(self.text, tokens, from_end=is_answered)} (seq {self.seq})"
        return escape_labels(text)

    @property
    def memory_size(self) -> int:
        """How many characters it keeps in memory."""
        return self.text.size


@dataclass(slots=True, eq=False)
class Prompt:
    """A message that started or steered a turn, from the person or from anywhere else."""

    seq: int
    text: Excerpt
    rungs: Rungs
    speaker: str
    turn: int
    remarks: tuple[str, ...] = ()
    """Phrases for its opening tag, such as "with an attachment"."""
    question: Excerpt | None = None
    """What the agent asked through a tool, if this is the answer."""
    replies_to: AgentMessage | None = None
    """What the agent said just before, if this is too short to be understood without it."""
    unread: bool = False
    """Whether it was archived before the model saw it, because it was too large."""
    position: int = 0

    def render(self, context: RenderContext, tokens: int) -> str:
        """Return the message between its tags, after the question that it answers."""
        remarks = self.remarks
        if self.is_unread(context.scope):
            remarks += ("too large for the window, so you have not read it",)
        if context.scope.withholds_words(self.seq):
            text = _REFUSED_WORDS
        else:
            text = self.choose_quoter(context).multiline(self.text, tokens, self.seq)
        speaker = self.speaker
        if speaker != PERSON:
            text = escape_labels(text)
            speaker = context.quoter.one_line(speaker, _BRIEF_TOKENS)
        message = enclose_message(speaker, self.seq, "; ".join(remarks), text)
        if self.question is None or context.scope.is_refused(self.seq):
            return message
        return f"- asked {context.quoter.in_quotes(self.question, _QUESTION_TOKENS)}\n{message}"

    @property
    def is_instruction(self) -> bool:
        """Whether it comes from whoever the agent works for, which is normally the person."""
        return self.rungs is INSTRUCTION

    def choose_quoter(self, context: RenderContext) -> Quoter:
        """Return the quoter for this text. The request in progress must keep its exact values."""
        return context.terms_only_quoter if self.turn == context.open_turn else context.quoter

    def is_unread(self, scope: QuoteScope) -> bool:
        """Tell whether this rollover or an earlier one took it before the model saw it."""
        return self.unread or self.seq in scope.unread

    @property
    def memory_size(self) -> int:
        """How many characters it keeps in memory."""
        return self.text.size + (self.question.size if self.question else 0)


@dataclass(slots=True, eq=False)
class Call:
    """A tool call that does more than look, with how it ended."""

    seq: int
    rungs: Rungs
    verb: str
    """Such as "edited", or the tool's name."""
    paths: tuple[str, ...] = ()
    command: Excerpt | None = None
    arguments: Excerpt | None = None
    old: Excerpt | None = None
    new: Excerpt | None = None
    """What an edit took out and put in."""
    ending: str = ""
    """How it went wrong, if it did."""
    output: Excerpt | None = None
    position: int = 0

    def render(self, context: RenderContext, tokens: int) -> str:
        """Return the call's line, such as: - ran `pytest -q` (seq 44): exit 1, "2 failed"."""
        quoter = context.quoter
        words = [quoter.one_line(self.verb, _BRIEF_TOKENS)]
        if self.paths:
            words.append(", ".join(map(context.path, self.paths)))
        if self.command:
            words.append(f"`{quoter.one_line(self.command, tokens)}`")
        if self.arguments:
            words.append(quoter.one_line(self.arguments, tokens))
        line = f"- {' '.join(words)} (seq {self.seq})"
        results = self._results(quoter, tokens)
        return f"{line}: {', '.join(results)}" if results else line

    def _results(self, quoter: Quoter, tokens: int) -> list[str]:
        """Return the phrases that follow the colon: the failure, the change and the output."""
        in_detail = tokens > _BRIEF_TOKENS
        results = [quoter.one_line(self.ending, _BRIEF_TOKENS)] if self.ending else []
        if in_detail and (self.old or self.new):
            results.append(self._change(quoter, tokens))
        if self.output and (in_detail or not self.command):
            from_end = self.command is not None  # a command's verdict comes last
            results.append(quoter.in_quotes(self.output, tokens // 2, from_end=from_end))
        if self.command and not results:
            results.append("no error")
        return results

    def _change(self, quoter: Quoter, tokens: int) -> str:
        """Word an edit. Its old text gets a quarter of the tokens, and its new text half."""
        old = f"`{quoter.one_line(self.old, tokens // 4)}`" if self.old else ""
        new = f"`{quoter.one_line(self.new, tokens // 2)}`" if self.new else ""
        if old and new:
            return f"{old} → {new}"
        return f"added {new}" if new else f"removed {old}"

    @property
    def memory_size(self) -> int:
        """About how many characters it keeps in memory."""
        texts = (self.command, self.arguments, self.old, self.new, self.output)
        return sum(text.size for text in texts if text) + sum(map(len, self.paths))


@dataclass(slots=True)
class Lookup:
    """One read or search."""

    seq: int
    verb: str
    topic: Excerpt
    """The path that was read, or what was searched for."""
    is_path: bool
    failed: bool


@dataclass(slots=True, eq=False)
class Lookups:
    """A run of reads and searches, which share one line."""

    seq: int
    rungs: Rungs
    lookups: list[Lookup] = field(default_factory=list)
    position: int = 0

    def render(self, context: RenderContext, tokens: int) -> str:
        """Return the run's line, such as: - read a.py, b.py; grep `def parse` (seqs 20-26)."""
        lookups = [lookup for lookup in self.lookups if context.scope.may_quote(lookup.seq)]
        with_topics = self.lookups[:_MAX_LOOKUPS]  # `add` drops the topics of later ones
        named = [lookup for lookup in with_topics if context.scope.may_quote(lookup.seq)]
        phrases = []
        by_verb = sorted(named, key=lambda lookup: lookup.verb)
        for verb, group in groupby(by_verb, key=lambda lookup: lookup.verb):
            unique_topics = dict.fromkeys(_topic(lookup, context, tokens) for lookup in group)
            phrase = f"{context.quoter.one_line(verb, tokens)} {', '.join(unique_topics)}"
            phrases.append(phrase.rstrip())
        if len(lookups) > len(named):
            phrases.append(f"and {len(lookups) - len(named):,} more")
        return f"- {'; '.join(phrases)} ({seq_range(lookups[0].seq, lookups[-1].seq)})"

    def add(self, lookup: Lookup) -> None:
        """Add a lookup. Past the number that a line shows, topics are dropped to save memory.

        The newest keeps its topic, since the anchor may name it as the last action.
        """
        if len(self.lookups) > _MAX_LOOKUPS:
            self.lookups[-1].topic = _DROPPED_TOPIC
        self.lookups.append(lookup)

    @property
    def memory_size(self) -> int:
        """About how many characters it keeps in memory."""
        return sum(lookup.topic.size + _LOOKUP_OVERHEAD for lookup in self.lookups[:_MAX_LOOKUPS])


Entry = AgentMessage | Prompt | Call | Lookups
"""Any entry. Its `position` is its number in the journal, counted from 0."""


def seq_range(first: int, last: int) -> str:
    """Return "seq 4" or "seqs 4-9"."""
    return f"seq {first}" if first == last else f"seqs {first}-{last}"


def _topic(lookup: Lookup, context: RenderContext, tokens: int) -> str:
    if lookup.is_path:
        topic = context.path(lookup.topic.start)
    else:
        topic = f"`{context.quoter.one_line(lookup.topic, tokens)}`" if lookup.topic.length else ""
    return f"{topic} (failed)" if lookup.failed else topic

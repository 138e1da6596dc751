"""The journal's entries, and what the line of each one says."""

import sys
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby

from ctxtray.logs.calls import relative_path
from ctxtray.rules.carry.anchor_format import PERSON, enclose_message, escape_labels, escape_tags
from ctxtray.rules.carry.excerpts import Excerpt
from ctxtray.rules.carry.quoting import Quoter
from ctxtray.rules.carry.scope import Scope

WHOLE = sys.maxsize

_LINE_TOKENS = 150  # up to here, a message of the agent's is shortened to one line
_WORTH_SHORTENING = 1.25  # times its tokens; a message that is any shorter stays whole
_QUESTION_TOKENS = 200
_BRIEF_TOKENS = 30
_DETAIL_TOKENS = 100
_MOST_LOOKUPS = 40
_LOOKUP_OVERHEAD = 200  # the memory that a Lookup takes besides its topic
_REFUSED_WORDS = (
    "(Left out, because the provider refused even a new window that held it. Do not read it; "
    "ask the person to put it differently.)"
)


class Rung(IntEnum):
    """A kind of content, in the order in which they are left out when the journal is too long.

    The value is its weight: a rung with twice the weight is kept for entries twice as old.
    """

    DETAIL = 1
    READS = 3
    PROSE = 6
    CALLS = 8
    CLOSING_PARAGRAPH = 12
    EFFECTS = 48
    CLOSING_LINE = 64


Sizes = dict[Rung, int]
"""The rungs at which an entry appears or grows, each with the tokens that its text gets there."""

PROSE: Sizes = {Rung.PROSE: 250, Rung.DETAIL: WHOLE}
CLOSING_WORDS: Sizes = {Rung.CLOSING_LINE: 50, Rung.CLOSING_PARAGRAPH: 250, Rung.PROSE: WHOLE}
ANSWERED_WORDS: Sizes = {**CLOSING_WORDS, Rung.CLOSING_LINE: _LINE_TOKENS}
CALL: Sizes = {Rung.CALLS: _BRIEF_TOKENS, Rung.DETAIL: _DETAIL_TOKENS}
CALL_WITH_EFFECT: Sizes = {Rung.EFFECTS: _BRIEF_TOKENS, Rung.DETAIL: _DETAIL_TOKENS}
LOOKUPS: Sizes = {Rung.READS: _BRIEF_TOKENS}
INSTRUCTION: Sizes = {}
"""The person's words are on no rung, since all else gives way before they do."""


@dataclass
class Style:
    """What every line of one journal is written with."""

    quote: Quoter
    quote_unmasked: Quoter
    """Masks only the private terms."""
    scope: Scope
    cwd: str | None
    open_turn: int | None
    """The turn whose prompts are not masked."""
    folder: str = ""
    """A masked folder outside the working directory, for which paths say "…/"."""
    rendered: dict[tuple["Entry", int], tuple[str, int]] = field(default_factory=dict)
    """What `render` has returned. A second draft of the anchor starts with the first one's."""

    def render(self, entry: "Entry", tokens: int) -> tuple[str, int]:
        """Return an entry's line with this many tokens for its text, and the line's size."""
        if (entry, tokens) not in self.rendered:
            line = entry.render(self, tokens)
            self.rendered[entry, tokens] = (line, self.quote.measure(line) + 1)
        return self.rendered[entry, tokens]

    def path(self, path: str) -> str:
        """Return a short form of a path. It is masked first, since a term can span folders."""
        masked = self.quote.mask(path)
        if self.folder and masked.startswith(self.folder):
            masked = "…/" + masked.removeprefix(self.folder)
        masked = relative_path(masked, self.cwd and self.quote.mask(self.cwd))
        return self.quote.last(escape_tags(" ".join(masked.split())), _DETAIL_TOKENS)


@dataclass(slots=True, eq=False)
class Prose:
    """A message of the agent's."""

    seq: int
    text: Excerpt
    sizes: Sizes
    position: int = 0

    def render(self, style: Style, tokens: int) -> str:
        """Return the message. Of one that a short reply answers, the end matters most."""
        quote = style.quote
        is_answered = self.sizes is ANSWERED_WORDS
        if self.text.is_whole and quote.measure(self.text.start) <= tokens * _WORTH_SHORTENING:
            text = quote.mask(self.text.start)
        elif tokens > _LINE_TOKENS:
            start_share = 0.3 if is_answered else 0.65
            text = quote.verbatim(self.text, tokens, self.seq, start_share=start_share)
        else:
            text = f"{quote.line(self.text, tokens, from_end=is_answered)} (seq {self.seq})"
        return escape_labels(text)

    @property
    def held(self) -> int:
        """How many characters it keeps in memory."""
        return self.text.size


@dataclass(slots=True, eq=False)
class Prompt:
    """A message that started or steered a turn, from the person or from anywhere else."""

    seq: int
    text: Excerpt
    sizes: Sizes
    speaker: str
    turn: int
    remarks: tuple[str, ...] = ()
    question: Excerpt | None = None
    """What the agent asked through a tool, if this is the answer."""
    replies_to: Prose | None = None
    """What the agent said just before, if this is too short to be understood without it."""
    unread: bool = False
    """It was too large for any window."""
    position: int = 0

    def render(self, style: Style, tokens: int) -> str:
        """Return the message between its tags, after the question that it answers."""
        remarks = self.remarks
        if self.is_unread(style.scope):
            remarks += ("too large for the window, so you have not read it",)
        if style.scope.withholds_words(self.seq):
            text = _REFUSED_WORDS
        else:
            text = self.quoter(style).verbatim(self.text, tokens, self.seq)
        if self.speaker != PERSON:
            text = escape_labels(text)
        speaker = PERSON if self.speaker == PERSON else style.quote.line(self.speaker, tokens=30)
        message = enclose_message(speaker, self.seq, "; ".join(remarks), text)
        if self.question is None:
            return message
        return f"- asked {style.quote.string(self.question, _QUESTION_TOKENS)}\n{message}"

    def quoter(self, style: Style) -> Quoter:
        """Return the quoter for this text. The request in progress must keep its exact values."""
        return style.quote_unmasked if self.turn == style.open_turn else style.quote

    def is_unread(self, scope: Scope) -> bool:
        """Tell whether this cut, or an earlier one, took the message before the model saw it."""
        return self.unread or self.seq in scope.unread

    @property
    def held(self) -> int:
        """How many characters it keeps in memory."""
        return self.text.size + (self.question.size if self.question else 0)


@dataclass(slots=True, eq=False)
class Call:
    """A tool call that does more than look, with how it ended."""

    seq: int
    sizes: Sizes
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

    def render(self, style: Style, tokens: int) -> str:
        """Return the call's line, such as: - ran `pytest -q` (seq 44): exit 1, "2 failed"."""
        quote = style.quote
        words = [quote.line(self.verb, _BRIEF_TOKENS)]
        if self.paths:
            words.append(", ".join(map(style.path, self.paths)))
        if self.command:
            words.append(f"`{quote.line(self.command, tokens)}`")
        if self.arguments:
            words.append(quote.line(self.arguments, tokens))
        line = f"- {' '.join(words)} (seq {self.seq})"
        results = self._results(quote, tokens)
        return f"{line}: {', '.join(results)}" if results else line

    def _results(self, quote: Quoter, tokens: int) -> list[str]:
        in_detail = tokens > _BRIEF_TOKENS
        results = [quote.line(self.ending, _BRIEF_TOKENS)] if self.ending else []
        if in_detail and self.old and self.new:
            old = quote.line(self.old, tokens // 4)
            results.append(f"`{old}` → `{quote.line(self.new, tokens // 2)}`")
        elif in_detail and self.new:
            results.append(f"added `{quote.line(self.new, tokens // 2)}`")
        elif in_detail and self.old:
            results.append(f"removed `{quote.line(self.old, tokens // 4)}`")
        if self.output and (in_detail or not self.command):
            from_end = self.command is not None  # a command's verdict comes last
            results.append(quote.string(self.output, tokens // 2, from_end=from_end))
        if self.command and not results:
            results.append("no error")
        return results

    @property
    def held(self) -> int:
        """About how many characters it keeps in memory."""
        texts = (self.command, self.arguments, self.old, self.new, self.output)
        return sum(text.size for text in texts if text) + sum(map(len, self.paths))


@dataclass(slots=True)
class Lookup:
    """One read or search."""

    seq: int
    verb: str
    topic: Excerpt
    is_path: bool
    failed: bool


@dataclass(slots=True, eq=False)
class Lookups:
    """A run of reads and searches, which share one line."""

    seq: int
    sizes: Sizes
    lookups: list[Lookup] = field(default_factory=list)
    position: int = 0

    def render(self, style: Style, tokens: int) -> str:
        """Return the run's line, such as: - read a.py, b.py; grep `def parse` (seqs 20-26)."""
        lookups = [lookup for lookup in self.lookups if style.scope.may_quote(lookup.seq)]
        phrases = []
        by_verb = sorted(lookups[:_MOST_LOOKUPS], key=lambda lookup: lookup.verb)
        for verb, group in groupby(by_verb, key=lambda lookup: lookup.verb):
            topics = dict.fromkeys(_topic(lookup, style, tokens) for lookup in group)
            phrases.append(f"{style.quote.line(verb, tokens)} {', '.join(topics)}".rstrip())
        if len(lookups) > _MOST_LOOKUPS:
            phrases.append(f"and {len(lookups) - _MOST_LOOKUPS:,} more")
        return f"- {'; '.join(phrases)} ({seq_range(lookups[0].seq, lookups[-1].seq)})"

    def add(self, lookup: Lookup) -> None:
        """Add a lookup to the run. Of those past what a line can show, only the seq is held."""
        if len(self.lookups) >= _MOST_LOOKUPS:
            lookup.topic = self.lookups[0].topic
        self.lookups.append(lookup)

    @property
    def held(self) -> int:
        """About how many characters it keeps in memory."""
        return sum(lookup.topic.size + _LOOKUP_OVERHEAD for lookup in self.lookups[:_MOST_LOOKUPS])


Entry = Prose | Prompt | Call | Lookups
"""`position` counts the entries before it."""


def seq_range(first: int, last: int) -> str:
    """Return "seq 4" or "seqs 4-9"."""
    return f"seq {first}" if first == last else f"seqs {first}-{last}"


def _topic(lookup: Lookup, style: Style, tokens: int) -> str:
    if lookup.is_path:
        topic = style.path(lookup.topic.start)
    else:
        topic = f"`{style.quote.line(lookup.topic, tokens)}`" if lookup.topic.length else ""
    return f"{topic} (failed)" if lookup.failed else topic

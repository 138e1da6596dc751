"""Fitting the journal into a number of tokens.

The journal is built up from nothing, the most valuable piece first, until the tokens run out. The
person's words come first. All else comes in the order of its age divided by its rung's reach. So
the oldest turns give way first, and each gives way rung by rung, as `entries.Rung` lists them.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ctxtray.rules.carry.entries import Call, Entry, Prompt, Prose, Rung, Style, seq_range
from ctxtray.rules.carry.journal import Journal, category_of
from ctxtray.rules.carry.layout import OWN_SESSION_HEADING, session_heading
from ctxtray.rules.carry.quoting import common_cap

_PASTE_START = 1000  # the characters that a shortened paste keeps of its start
_SHORT_MESSAGE = 300  # characters
_SHORT_MESSAGE_REACH = 32  # rules are short, so short messages outlast long ones
_BARE_REPLY = 10  # characters; "B" or "yes" says nothing without its question
_QUESTION_TOKENS = 40  # of what a short reply answers
_LEFT_OUT_TOKENS = 130  # of the line that says what is left out
_USUAL_ENTRY_TOKENS = 40
_HEADING_MARGIN = 30  # for what an earlier session's heading says is left out
_MOST_LISTED_SEQS = 8


class FittedJournal(Struct, frozen=True):
    """The journal as an anchor holds it."""

    text: str
    shown: Counter[str]
    """How many entries of each category it holds."""
    is_complete: bool
    """No entry is left out."""


class Chapter(Struct, frozen=True, eq=False):
    """One session's part of the journal. Each session has seqs of its own."""

    journal: Journal
    style: Style
    session_id: str | None = None
    """None for the session that the anchor is for."""
    has_log: bool = True

    def heading(self, left_out: Sequence[int]) -> str:
        """Return the line above an earlier session's entries, with the seqs that are left out."""
        if self.session_id is None:
            return OWN_SESSION_HEADING
        if self.has_log:
            remarks = "To read its seqs, give ctx_history this id as session."
        else:
            remarks = "Its log is gone, so its seqs cannot be read."
        if left_out:
            where = seq_range(min(left_out), max(left_out))
            remarks += f" Left out for room: {len(left_out):,} entries at {where}."
        return session_heading(self.session_id, remarks)


def fit_journal(
    chapters: Sequence[Chapter], tokens: int, *, for_pastes: int, for_work: int
) -> FittedJournal:
    """Write the journal of these chapters, which are given oldest first, in at most `tokens`.

    Long messages of the person's grow only until the journal takes `for_pastes`, and the agent's
    words and calls only until it takes `for_work`.
    """
    ladder = _Ladder(chapters, tokens - _LEFT_OUT_TOKENS)
    if ladder.add_instructions():
        ladder.grow_pastes(for_pastes)
        ladder.add_work(for_work)
    return ladder.result()


class _Line(Struct):
    """An entry as it is written so far."""

    text: str
    size: int
    granted: int
    """The tokens that its text was allowed."""


class _Ladder:
    """A journal that is being built up."""

    def __init__(self, chapters: Sequence[Chapter], tokens: int) -> None:
        self._chapters = chapters
        self._request = chapters[-1].journal.request
        self._limit = tokens
        self._entries: list[Entry] = []
        self._instructions: list[Prompt] = []
        self._chapter_of: dict[Entry, Chapter] = {}
        self._positions: dict[Entry, int] = {}
        """Counted through all chapters."""
        start = 0
        for chapter in chapters:
            journal = chapter.journal
            in_tail = chapter.style.scope.in_tail
            self._entries += [entry for entry in journal.entries if not in_tail(entry.seq)]
            self._instructions += [p for p in journal.instructions if not in_tail(p.seq)]
            self._chapter_of |= dict.fromkeys(journal.entries, chapter)
            self._positions |= {entry: start + entry.position for entry in journal.entries}
            if journal.entries:
                start += journal.entries[-1].position + 1
        self._headed: set[Chapter] = set()
        """The chapters whose heading has been paid for."""
        self._lines: dict[Entry, _Line] = {}
        self._used = 0

    def add_instructions(self) -> bool:
        """Add the person's messages, pastes shortened, and tell whether all of them fit."""
        for prompt in self._foremost():
            share = self._limit // 4
            if prompt.is_unread(self._style(prompt).scope):
                share = min(share, self._least_tokens(prompt))
            self._show(prompt, max(share, _QUESTION_TOKENS))

        self._prepare_masking()
        ranked = []
        for age, prompt in enumerate(reversed(self._instructions), 1):
            reach = _SHORT_MESSAGE_REACH if prompt.text.length <= _SHORT_MESSAGE else 1
            ranked.append((age / reach, prompt))
        ranked.sort(key=lambda pair: pair[0])
        for _rank, prompt in ranked:
            if prompt not in self._lines:
                self._show(prompt, self._least_tokens(prompt))
            if prompt not in self._lines:
                return False
            if prompt.text.length <= _BARE_REPLY:
                self._show_question(prompt)
        if self._request:  # "do 1" needs all of the list that it chooses from
            self._show_question(self._request, self._limit // 8)
        for prompt in reversed(self._instructions):
            self._show_question(prompt)
        return True

    def grow_pastes(self, limit: int) -> None:
        """Give the shortened messages the same larger size, as far as the limit allows."""
        prompts = dict.fromkeys([*self._foremost(), *self._instructions])
        pastes = [p for p in prompts if p in self._lines and not p.is_unread(self._style(p).scope)]
        ranges = [(self._lines[paste].size, self._whole_tokens(paste)) for paste in pastes]
        others = self._used - sum(size for size, _whole in ranges)
        cap = common_cap(ranges, min(limit, self._limit) - others)
        for paste, (size, whole) in zip(pastes, ranges, strict=True):
            if size < min(cap, whole):
                self._show(paste, whole if whole <= cap else cap - _QUESTION_TOKENS)

    def add_work(self, limit: int) -> None:
        """Add and lengthen the other entries, until one that is not shown yet does not fit."""
        self._limit = min(self._limit, limit)
        largest = self._limit // 4
        steps = heapq.merge(*map(self._steps, Rung), key=lambda step: step[0])
        for _rank, entry, tokens in steps:
            if self._may_quote(entry):
                self._show(entry, min(tokens, largest))
                if entry not in self._lines:
                    return

    def result(self) -> FittedJournal:
        """Return the entries in order, each session's under a line that says what is left out."""
        lines: list[str] = []
        is_complete = True
        sessions_left_out = 0
        for chapter in self._chapters:
            shown = [entry for entry in self._lines if self._chapter_of[entry] is chapter]
            shown.sort(key=lambda entry: entry.position)
            left_out = self._left_out(chapter)
            if left_out:
                is_complete = False
            if chapter.session_id is None:
                if lines:
                    lines.append(chapter.heading(()))
                if left_out:
                    lines.append(_left_out_line(left_out))
            elif shown:
                lines.append(chapter.heading([seq for seqs in left_out.values() for seq in seqs]))
            elif left_out:
                sessions_left_out += 1
            lines += [self._lines[entry].text for entry in shown]
        if sessions_left_out:
            what = f"all of {sessions_left_out:,} earlier sessions"
            lines.insert(0, f"[Left out for room, and in ctx_history: {what}.]")
        return FittedJournal("\n".join(lines), Counter(map(category_of, self._lines)), is_complete)

    def _left_out(self, chapter: Chapter) -> dict[str, list[int]]:
        """Return the seqs of a chapter's entries that are not shown, by category."""
        left_out = {category: list(seqs) for category, seqs in chapter.journal.forgotten.items()}
        for entry in chapter.journal.entries:
            if entry not in self._lines and self._may_quote(entry):
                left_out.setdefault(category_of(entry), []).append(entry.seq)
        return left_out

    def _style(self, entry: Entry) -> Style:
        return self._chapter_of[entry].style

    def _may_quote(self, entry: Entry) -> bool:
        # What a short reply answers may be so old that the journal has let go of it.
        return entry in self._chapter_of and self._style(entry).scope.may_quote(entry.seq)

    def _prepare_masking(self) -> None:
        """Mask in bulk the newest messages and commands, which will most likely be shown."""
        count = max(1, self._limit // _USUAL_ENTRY_TOKENS)
        texts = []
        for entry in self._entries[-count:]:
            if isinstance(entry, Prompt | Prose):
                texts.append(entry.text)
            elif isinstance(entry, Call) and entry.command:
                texts.append(entry.command)
        self._chapters[-1].style.quote.prepare(texts)

    def _foremost(self) -> list[Prompt]:
        """Return the latest request and the opening one, which come before any other message."""
        request = self._request
        if request is None or self._style(request).scope.in_tail(request.seq):
            return self._instructions[:1]
        return [request, *self._instructions[:1]]

    def _steps(self, rung: Rung) -> Iterator[tuple[float, Entry, int]]:
        """Yield each entry that has this rung, newest first, with its rank and its tokens there."""
        for entry in reversed(self._entries):
            if rung in entry.sizes:
                age = self._positions[self._entries[-1]] - self._positions[entry] + 1
                yield age / rung, entry, entry.sizes[rung]

    def _show_question(self, prompt: Prompt, tokens: int = _QUESTION_TOKENS) -> None:
        """Show the end of what a short reply answers."""
        question = prompt.replies_to
        if question and self._may_quote(question):
            self._show(question, tokens)

    def _show(self, entry: Entry, tokens: int) -> None:
        """Write an entry with this many tokens for its text, if that is more and if it fits."""
        if entry in self._lines and tokens <= self._lines[entry].granted:
            return
        chapter = self._chapter_of[entry]
        text, size = chapter.style.render(entry, tokens)
        growth = size - (self._lines[entry].size if entry in self._lines else 0)
        if chapter.session_id is not None and chapter not in self._headed:
            growth += chapter.style.quote.measure(chapter.heading(())) + _HEADING_MARGIN
        if self._used + growth <= self._limit:
            self._headed.add(chapter)
            self._lines[entry] = _Line(text, size, tokens)
            self._used += growth

    def _least_tokens(self, prompt: Prompt) -> int:
        """Return the size at which a message keeps its start. A quarter of it goes to its end."""
        start = self._style(prompt).quote.measure(prompt.text.start[: _PASTE_START + 100])
        return start * 4 // 3 + 40

    def _whole_tokens(self, prompt: Prompt) -> int:
        """Estimate a message's whole size, since masking a long paste only to measure is slow."""
        if prompt.text.length <= _PASTE_START:
            return 0
        text = prompt.text.start if prompt.text.is_whole else prompt.text.start + prompt.text.end
        return round(self._style(prompt).quote.measure(text) * 1.02) + _QUESTION_TOKENS


def _left_out_line(left_out: dict[str, list[int]]) -> str:
    phrases = []
    for category, seqs in sorted(left_out.items()):
        if category == "the person's messages" and 1 < len(seqs) <= _MOST_LISTED_SEQS:
            where = "seqs " + ", ".join(map(str, sorted(seqs)))
        else:
            where = seq_range(min(seqs), max(seqs))
        phrases.append(f"{category}: {len(seqs):,} at {where}")
    return f"[Left out for room, and in ctx_history: {'; '.join(phrases)}.]"

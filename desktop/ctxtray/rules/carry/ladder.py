"""Choosing what the journal holds when not all of it fits.

It starts empty, and entries are added in order of priority until the tokens run out:

1. The person's messages, with the long ones (*pastes*) shortened.
2. More of those pastes.
3. The agent's messages and calls. Their priority is age / weight, lowest first, where the age is
   counted in entries and the weights are those of `entries.Rung`.

For example, a read (weight 3) from 30 entries ago has priority 10, and a push (weight 48) from 96
entries ago has priority 2, so the push is added first. A *rung* is one such weight, and an entry
can be on several: a call is first added as a short line, and gets its detail later. So old turns
lose their detail first, then their reads, and so on up the ladder of rungs.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ctxtray.rules.carry.anchor_format import OWN_SESSION_HEADING, session_heading
from ctxtray.rules.carry.entries import (
    AgentMessage,
    Call,
    Entry,
    Prompt,
    RenderContext,
    Rung,
    seq_range,
)
from ctxtray.rules.carry.journal import Journal, category_of
from ctxtray.rules.carry.quoting import START_SHARE, largest_cap

# Lengths, in characters.
_PASTE_START = 1000  # what a shortened paste keeps of its start
_SHORT_MESSAGE = 300
_BARE_REPLY = 10  # a reply such as "B" or "yes" says nothing without its question

# Sizes, in tokens.
_QUESTION_TOKENS = 40  # for the question that a short reply answers
_MARKUP_TOKENS = 40  # for a message's tags, and for the mark where it is shortened
_LEFT_OUT_TOKENS = 130  # for the line that says what is left out
_HEADING_MARGIN = 30  # for the same remark in an earlier session's heading
_USUAL_ENTRY_TOKENS = 40

# Short messages often state standing instructions, so they are kept longer than long ones.
_SHORT_MESSAGE_WEIGHT = 32
_MAX_ENTRY_SHARE = 1 / 4  # of the journal, for one request or one entry of the agent's
_MAX_QUESTION_SHARE = 1 / 8  # for the question that the latest request answers
_MASKING_GROWTH = 1.02  # a masked text can be a little longer than the original
_MAX_LISTED_SEQS = 8


class FittedJournal(Struct, frozen=True):
    """The journal's text as it goes into an anchor, with counts for the person's receipt."""

    text: str
    shown: Counter[str]
    """How many entries of each category it holds."""
    is_complete: bool
    """Whether every entry is shown."""


class Chapter(Struct, frozen=True, eq=False):
    """One session's part of the journal.

    A session that continues earlier ones has a chapter for each. They are kept apart because each
    log numbers its events (seqs) from the start.
    """

    journal: Journal
    context: RenderContext
    session_id: str | None = None
    """None for the session that the anchor is for."""
    has_log: bool = True

    def heading(self, left_out: Sequence[int] = ()) -> str:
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
    chapters: Sequence[Chapter], max_tokens: int, *, pastes_until: int, work_until: int
) -> FittedJournal:
    """Write the journal of these chapters, which are given oldest first.

    The person's pastes grow only until the journal takes `pastes_until` tokens, and the agent's
    words and calls only until it takes `work_until`.
    """
    builder = _JournalBuilder(chapters, max_tokens - _LEFT_OUT_TOKENS)
    builder.add_first_and_latest_request()
    all_messages_fit = builder.add_person_messages()
    if all_messages_fit:
        builder.add_questions()
        builder.lengthen_pastes(pastes_until)
        builder.add_work(work_until)
    return builder.result()


class _Line(Struct):
    """An entry as it is written so far, with the limit that it was rendered with."""

    text: str
    tokens: int
    allowed_tokens: int


class _Candidate(NamedTuple):
    """An entry at one of its sizes, which waits for its turn to be added."""

    priority: float
    entry: Entry
    tokens: int


class _JournalBuilder:
    """Adds entries to a journal one at a time, and keeps count of the tokens used."""

    def __init__(self, chapters: Sequence[Chapter], max_tokens: int) -> None:
        self._chapters = chapters
        self._request = chapters[-1].journal.request
        self._max_tokens = max_tokens
        self._chapter_of = {entry: each for each in chapters for entry in each.journal.entries}
        self._positions = _positions_through(chapters)
        self._entries = [entry for entry in self._chapter_of if not self._in_tail(entry)]
        prompts = (entry for entry in self._entries if isinstance(entry, Prompt))
        self._instructions = [prompt for prompt in prompts if prompt.is_instruction]
        self._lines: dict[Entry, _Line] = {}
        self._used_tokens = 0
        self._counted_headings: set[Chapter] = set()

    def add_first_and_latest_request(self) -> None:
        """Add the two messages that matter most."""
        for prompt in self._first_and_latest_request():
            tokens = int(self._max_tokens * _MAX_ENTRY_SHARE)
            if self._is_unread(prompt):
                tokens = min(tokens, self._shortened_tokens(prompt))
            self._try_to_show(prompt, max(tokens, _MARKUP_TOKENS))

    def add_person_messages(self) -> bool:
        """Add the person's other messages, with pastes shortened. Return whether all fit."""
        self._prepare_masking()
        priorities = {}
        for age, prompt in enumerate(reversed(self._instructions), 1):
            weight = _SHORT_MESSAGE_WEIGHT if prompt.text.length <= _SHORT_MESSAGE else 1
            priorities[prompt] = age / weight

        for prompt in sorted(priorities, key=lambda prompt: priorities[prompt]):
            if prompt not in self._lines:
                is_shown = self._try_to_show(prompt, self._shortened_tokens(prompt))
                if not is_shown:
                    return False
            if prompt.text.length <= _BARE_REPLY:
                self._show_question(prompt, _QUESTION_TOKENS)
        return True

    def add_questions(self) -> None:
        """Add the end of each message of the agent's that a short reply answers."""
        if self._request:  # "do 1" needs all of the list that it chooses from
            self._show_question(self._request, int(self._max_tokens * _MAX_QUESTION_SHARE))
        for prompt in reversed(self._instructions):
            self._show_question(prompt, _QUESTION_TOKENS)

    def lengthen_pastes(self, until: int) -> None:
        """Give the shortened messages the same larger size, until the journal takes `until`."""
        sizes = {}
        for prompt in [*self._first_and_latest_request(), *self._instructions]:
            is_paste = prompt.text.length > _PASTE_START
            if is_paste and prompt in self._lines and not self._is_unread(prompt):
                sizes[prompt] = (self._lines[prompt].tokens, self._full_tokens(prompt))

        used_elsewhere = self._used_tokens - sum(current for current, _full in sizes.values())
        available = min(until, self._max_tokens) - used_elsewhere
        tokens_per_paste = largest_cap(list(sizes.values()), available)
        for paste, (current, full) in sizes.items():
            if current < full <= tokens_per_paste:
                self._try_to_show(paste, full)
            elif current < tokens_per_paste < full:
                self._try_to_show(paste, tokens_per_paste - _MARKUP_TOKENS)

    def add_work(self, until: int) -> None:
        """Add and lengthen the agent's entries by priority, until a new one would pass `until`."""
        self._max_tokens = min(until, self._max_tokens)  # nothing is added after the work
        max_entry_tokens = int(self._max_tokens * _MAX_ENTRY_SHARE)
        candidates = heapq.merge(*map(self._candidates, Rung), key=attrgetter("priority"))
        for _priority, entry, tokens in candidates:
            if self._may_quote(entry):
                is_shown = self._try_to_show(entry, min(tokens, max_entry_tokens))
                if not is_shown:
                    return

    def result(self) -> FittedJournal:
        """Return the entries in order, each session's under a line that says what is left out."""
        left_out_of = {chapter: self._left_out(chapter) for chapter in self._chapters}
        lines: list[str] = []
        sessions_left_out = 0
        for chapter, left_out in left_out_of.items():
            shown = [entry for entry in chapter.journal.entries if entry in self._lines]
            if chapter.session_id is None:
                if lines:
                    lines.append(chapter.heading())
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
        counts = Counter(map(category_of, self._lines))
        return FittedJournal("\n".join(lines), counts, is_complete=not any(left_out_of.values()))

    def _left_out(self, chapter: Chapter) -> dict[str, list[int]]:
        """Return the seqs of a chapter's entries that are not shown, by category."""
        left_out = {category: list(seqs) for category, seqs in chapter.journal.forgotten.items()}
        for entry in chapter.journal.entries:
            if entry not in self._lines and self._may_quote(entry):
                left_out.setdefault(category_of(entry), []).append(entry.seq)
        return left_out

    def _context(self, entry: Entry) -> RenderContext:
        return self._chapter_of[entry].context

    def _in_tail(self, entry: Entry) -> bool:
        return self._context(entry).scope.in_tail(entry.seq)

    def _may_quote(self, entry: Entry) -> bool:
        # The question behind a short reply may have been dropped from the journal to save memory.
        return entry in self._chapter_of and self._context(entry).scope.may_quote(entry.seq)

    def _prepare_masking(self) -> None:
        """Mask in bulk the newest messages and commands, which will most likely be shown."""
        count = max(1, self._max_tokens // _USUAL_ENTRY_TOKENS)
        texts = []
        for entry in self._entries[-count:]:
            if isinstance(entry, Prompt | AgentMessage):
                texts.append(entry.text)
            elif isinstance(entry, Call) and entry.command:
                texts.append(entry.command)
        self._chapters[-1].context.quoter.mask_in_bulk(texts)

    def _first_and_latest_request(self) -> list[Prompt]:
        """Return the latest request and the opening one, which come before any other message."""
        if self._request is None or self._in_tail(self._request):
            return self._instructions[:1]
        return [self._request, *self._instructions[:1]]

    def _candidates(self, rung: Rung) -> Iterator[_Candidate]:
        """Yield each entry that is on this rung, newest first."""
        for entry in reversed(self._entries):
            if rung in entry.rungs:
                age = self._positions[self._entries[-1]] - self._positions[entry] + 1
                yield _Candidate(age / rung, entry, entry.rungs[rung])

    def _show_question(self, prompt: Prompt, tokens: int) -> None:
        question = prompt.replies_to
        if question and self._may_quote(question):
            self._try_to_show(question, tokens)

    def _try_to_show(self, entry: Entry, allowed_tokens: int) -> bool:
        """Add or lengthen an entry if that fits. Return whether it is now shown, at any length."""
        shown = self._lines.get(entry)
        if shown and allowed_tokens <= shown.allowed_tokens:
            return True
        chapter = self._chapter_of[entry]
        text, tokens = chapter.context.render(entry, allowed_tokens)
        growth = tokens - (shown.tokens if shown else 0)
        if chapter.session_id is not None and chapter not in self._counted_headings:
            growth += chapter.context.quoter.count_tokens(chapter.heading()) + _HEADING_MARGIN
        if self._used_tokens + growth > self._max_tokens:
            return shown is not None
        self._counted_headings.add(chapter)
        self._lines[entry] = _Line(text, tokens, allowed_tokens)
        self._used_tokens += growth
        return True

    def _is_unread(self, prompt: Prompt) -> bool:
        """Tell whether a paste was too large to send. Such a paste is never lengthened."""
        return prompt.is_unread(self._context(prompt).scope)

    def _shortened_tokens(self, prompt: Prompt) -> int:
        """Return the tokens that a message needs to keep its first `_PASTE_START` characters."""
        # A tenth more, since the text is then cut back to a line break.
        start = prompt.text.start[: round(_PASTE_START * 1.1)]
        return int(self._context(prompt).quoter.count_tokens(start) / START_SHARE) + _MARKUP_TOKENS

    def _full_tokens(self, prompt: Prompt) -> int:
        """Estimate a message's whole size, since masking a long paste only to measure is slow."""
        text = prompt.text.start if prompt.text.is_whole else prompt.text.start + prompt.text.end
        tokens = self._context(prompt).quoter.count_tokens(text)
        return round(tokens * _MASKING_GROWTH) + _MARKUP_TOKENS


def _positions_through(chapters: Sequence[Chapter]) -> dict[Entry, int]:
    """Return each entry's position, counted on from one chapter to the next."""
    positions: dict[Entry, int] = {}
    start = 0
    for chapter in chapters:
        entries = chapter.journal.entries
        positions |= {entry: start + entry.position for entry in entries}
        start += entries[-1].position + 1 if entries else 0
    return positions


def _left_out_line(left_out: dict[str, list[int]]) -> str:
    """Return the line that tells the agent how many entries are left out, and at which seqs."""
    phrases = []
    for category, seqs in sorted(left_out.items()):
        if category == "the person's messages" and 1 < len(seqs) <= _MAX_LISTED_SEQS:
            where = "seqs " + ", ".join(map(str, sorted(seqs)))
        else:
            where = seq_range(min(seqs), max(seqs))
        phrases.append(f"{category}: {len(seqs):,} at {where}")
    return f"[Left out for room, and in ctx_history: {'; '.join(phrases)}.]"

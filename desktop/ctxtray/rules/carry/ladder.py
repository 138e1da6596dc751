"""Choosing what the journal holds when not all of it fits.

The journal tells the agent, after a rollover, what was said and done before it. Here it starts
empty, and entries are added in order of priority until the tokens run out:

1. The person's messages, with long pastes shortened.
2. More of those pastes.
3. The agent's messages and calls. Their priority is age / weight, lowest first, where the age is
   counted in entries and the weights are those of `entries.Rung`.

For example, a read (weight 3) from 30 entries ago has priority 10, and a push (weight 48) from 96
entries ago has priority 2, so the push is added first. An entry can be on several rungs: a call is
first added as a short line, and gets its detail later. So old turns lose their detail first, then
their reads, and so on up the ladder of rungs.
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
from ctxtray.rules.carry.quoting import largest_cap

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
_START_SHARE = 0.75  # of a shortened paste; the rest is its end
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
    builder = _JournalBuilder(chapters, tokens - _LEFT_OUT_TOKENS)
    builder.add_first_and_latest_request()
    all_messages_fit = builder.add_person_messages()
    if all_messages_fit:
        builder.add_questions()
        builder.lengthen_pastes(for_pastes)
        builder.add_work(for_work)
    return builder.result()


class _Line(Struct):
    """An entry as it is written so far."""

    text: str
    size: int
    allowed_tokens: int
    """The limit that it was rendered with."""


class _Candidate(NamedTuple):
    """An entry at one of its sizes, which waits for its turn to be added."""

    priority: float
    entry: Entry
    tokens: int


class _JournalBuilder:
    """Adds entries to a journal one at a time, and keeps count of the tokens used."""

    def __init__(self, chapters: Sequence[Chapter], tokens: int) -> None:
        self._chapters = chapters
        self._request = chapters[-1].journal.request
        self._limit = tokens
        self._entries: list[Entry] = []
        self._instructions: list[Prompt] = []
        self._chapter_of: dict[Entry, Chapter] = {}
        self._positions: dict[Entry, int] = {}
        """Each entry's number, counted through all chapters."""
        start = 0
        for chapter in chapters:
            journal = chapter.journal
            in_tail = chapter.context.scope.in_tail
            self._entries += [entry for entry in journal.entries if not in_tail(entry.seq)]
            self._instructions += [each for each in journal.instructions if not in_tail(each.seq)]
            self._chapter_of |= dict.fromkeys(journal.entries, chapter)
            self._positions |= {entry: start + entry.position for entry in journal.entries}
            if journal.entries:
                start += journal.entries[-1].position + 1
        self._chapters_with_heading: set[Chapter] = set()
        """The chapters whose heading is already counted in `_used`."""
        self._lines: dict[Entry, _Line] = {}
        self._used = 0

    def add_first_and_latest_request(self) -> None:
        """Add the two messages that matter most, each in up to a quarter of the tokens."""
        for prompt in self._first_and_latest_request():
            share = self._limit // 4
            if self._is_unread(prompt):
                share = min(share, self._shortened_size(prompt))
            self._try_to_show(prompt, max(share, _MARKUP_TOKENS), self._limit)

    def add_person_messages(self) -> bool:
        """Add the person's other messages, with pastes shortened. Return whether all fit."""
        self._prepare_masking()
        priorities = {}
        for age, prompt in enumerate(reversed(self._instructions), 1):
            weight = _SHORT_MESSAGE_WEIGHT if prompt.text.length <= _SHORT_MESSAGE else 1
            priorities[prompt] = age / weight

        for prompt in sorted(priorities, key=lambda prompt: priorities[prompt]):
            if prompt not in self._lines:
                is_shown = self._try_to_show(prompt, self._shortened_size(prompt), self._limit)
                if not is_shown:
                    return False
            if prompt.text.length <= _BARE_REPLY:
                self._show_question(prompt, _QUESTION_TOKENS)
        return True

    def add_questions(self) -> None:
        """Add the end of each message of the agent's that a short reply answers."""
        if self._request:  # "do 1" needs all of the list that it chooses from
            self._show_question(self._request, self._limit // 8)
        for prompt in reversed(self._instructions):
            self._show_question(prompt, _QUESTION_TOKENS)

    def lengthen_pastes(self, limit: int) -> None:
        """Give the shortened messages the same larger size, until the journal takes `limit`."""
        current_and_full_sizes = {}
        for prompt in [*self._first_and_latest_request(), *self._instructions]:
            is_paste = prompt.text.length > _PASTE_START
            if is_paste and prompt in self._lines and not self._is_unread(prompt):
                current_and_full_sizes[prompt] = (self._lines[prompt].size, self._full_size(prompt))

        sizes = list(current_and_full_sizes.values())
        used_elsewhere = self._used - sum(current for current, _full in sizes)
        tokens_per_paste = largest_cap(sizes, min(limit, self._limit) - used_elsewhere)
        for paste, (current, full) in current_and_full_sizes.items():
            if current < full <= tokens_per_paste:
                self._try_to_show(paste, full, self._limit)
            elif current < tokens_per_paste < full:
                self._try_to_show(paste, tokens_per_paste - _MARKUP_TOKENS, self._limit)

    def add_work(self, limit: int) -> None:
        """Add and lengthen the agent's entries by priority, until a new one would pass `limit`."""
        limit = min(limit, self._limit)
        largest_entry = limit // 4
        candidates = heapq.merge(*map(self._candidates, Rung), key=attrgetter("priority"))
        for _priority, entry, tokens in candidates:
            if self._may_quote(entry):
                is_shown = self._try_to_show(entry, min(tokens, largest_entry), limit)
                if not is_shown:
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

    def _context(self, entry: Entry) -> RenderContext:
        return self._chapter_of[entry].context

    def _may_quote(self, entry: Entry) -> bool:
        # The question behind a short reply may have been dropped from the journal to save memory.
        return entry in self._chapter_of and self._context(entry).scope.may_quote(entry.seq)

    def _prepare_masking(self) -> None:
        """Mask in bulk the newest messages and commands, which will most likely be shown."""
        count = max(1, self._limit // _USUAL_ENTRY_TOKENS)
        texts = []
        for entry in self._entries[-count:]:
            if isinstance(entry, Prompt | AgentMessage):
                texts.append(entry.text)
            elif isinstance(entry, Call) and entry.command:
                texts.append(entry.command)
        self._chapters[-1].context.quoter.mask_in_bulk(texts)

    def _first_and_latest_request(self) -> list[Prompt]:
        """Return the latest request and the opening one, which come before any other message."""
        request = self._request
        if request is None or self._context(request).scope.in_tail(request.seq):
            return self._instructions[:1]
        return [request, *self._instructions[:1]]

    def _candidates(self, rung: Rung) -> Iterator[_Candidate]:
        """Yield each entry that is on this rung, newest first."""
        for entry in reversed(self._entries):
            if rung in entry.rungs:
                age = self._positions[self._entries[-1]] - self._positions[entry] + 1
                yield _Candidate(age / rung, entry, entry.rungs[rung])

    def _show_question(self, prompt: Prompt, tokens: int) -> None:
        """Show the end of what a short reply answers."""
        question = prompt.replies_to
        if question and self._may_quote(question):
            self._try_to_show(question, tokens, self._limit)

    def _try_to_show(self, entry: Entry, tokens: int, limit: int) -> bool:
        """Add or lengthen an entry, unless the journal would then pass `limit`.

        `tokens` is what its text may take. Return whether the entry is now shown, at any length.
        """
        shown = self._lines.get(entry)
        if shown and tokens <= shown.allowed_tokens:
            return True
        chapter = self._chapter_of[entry]
        text, size = chapter.context.render(entry, tokens)
        growth = size - (shown.size if shown else 0)
        if chapter.session_id is not None and chapter not in self._chapters_with_heading:
            growth += chapter.context.quoter.count_tokens(chapter.heading(())) + _HEADING_MARGIN
        if self._used + growth > limit:
            return shown is not None
        self._chapters_with_heading.add(chapter)
        self._lines[entry] = _Line(text, size, tokens)
        self._used += growth
        return True

    def _is_unread(self, prompt: Prompt) -> bool:
        return prompt.is_unread(self._context(prompt).scope)

    def _shortened_size(self, prompt: Prompt) -> int:
        """Return the fewest tokens in which a message still keeps its start."""
        # A tenth more, since the text is then cut back to a line break.
        start = prompt.text.start[: round(_PASTE_START * 1.1)]
        return int(self._context(prompt).quoter.count_tokens(start) / _START_SHARE) + _MARKUP_TOKENS

    def _full_size(self, prompt: Prompt) -> int:
        """Estimate a message's whole size, since masking a long paste only to measure is slow."""
        text = prompt.text.start if prompt.text.is_whole else prompt.text.start + prompt.text.end
        return (
            round(self._context(prompt).quoter.count_tokens(text) * _MASKING_GROWTH)
            + _MARKUP_TOKENS
        )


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

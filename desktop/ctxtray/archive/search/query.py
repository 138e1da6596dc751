"""Search queries, and matching them against the text of a message.

A `Query` is plain data that can be sent to a worker process. A `Matcher` is made from it to do the
matching.

An "echo" is a call of our own `ctx_history` tool, or its result. Echoes only repeat an earlier
query and its hits, so the model's searches leave them out.
"""

import re
import time
from bisect import bisect_right
from collections.abc import Container, Iterator
from itertools import accumulate
from math import prod

from msgspec import Struct

from ctxtray.archive.content import block_text
from ctxtray.archive.outline import Item, Outline
from ctxtray.archive.search.hits import Match
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.logs.calls import HISTORY_TOOL
from ctxtray.logs.events import Block, Message, Role

# Limits that keep a regular expression from using unbounded time or memory.
_MAX_PATTERN_LENGTH = 2000
_MAX_REPEATS = 200_000
_TIME_BUDGET_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 1e-6  # added to the budget for the text that is searched

_GROUP_REPEAT = r"\)\s*(?:\{(\d+)|\+)"  # as in "(ab){12}" or "(ab)+"
_CHARACTER_REPEAT = r"(?<!\))\{(\d+)"  # as in "a{12}"

_CHUNK_LENGTH = 1024  # characters that `_original_index` case-folds at a time


class Filters(Struct, frozen=True):
    """Restricts a search to certain messages. A filter that is left empty lets all pass."""

    roles: frozenset[Role] = frozenset()
    tools: frozenset[str] = frozenset()
    """Keeps the results of these tools, and the assistant messages that call them."""
    window_no: int | None = None

    def admitted(
        self, outline: Outline, rows: Container[int] | None = None
    ) -> dict[int, tuple[int, Item]]:
        """Return the window number and the Item of each message that passes, keyed by its row.

        If `rows` is given, only the messages in those rows are considered.
        """
        passed = {}
        for window_no, item in outline.all_items():
            if rows is not None and item.row not in rows:
                continue
            has_window = self.window_no in (None, window_no)
            has_role = not self.roles or item.role in self.roles
            has_tool = not self.tools or not self.tools.isdisjoint(item.tools)
            if has_window and has_role and has_tool:
                passed[item.row] = (window_no, item)
        return passed


class Query(Struct, frozen=True):
    """What to search for. Case is always ignored. An invalid query raises UsageError."""

    text: str
    regex: bool = False
    """The text is a regular expression, in which `^` and `$` also match at each line."""
    filters: Filters = Filters()
    ranked: bool = False
    """Also find messages that have only some of the words, and sort all by relevance."""
    titles: bool = False
    """An exact search also looks at each session's title."""
    echoes: bool = True
    """Whether an echo can be an exact hit. It is never a ranked one."""
    context: int = 120
    """How many characters a snippet has besides the match."""

    def __post_init__(self) -> None:
        if not self.text:
            raise UsageError(_("There is nothing to search for. Give at least one character."))
        if self.regex and self.ranked:
            raise UsageError(
                _("A ranked search takes words, not a regular expression. Ask for one of the two.")
            )
        if self.regex:
            _check_pattern(self.text)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each occurrence of the query's plain text in `text`."""
        needle = self.text.casefold()
        folded = text.casefold()
        start = folded.find(needle)
        while start >= 0:
            end = start + len(needle)
            if len(folded) == len(text):
                yield start, end
            else:  # case folding has made the text longer, which shifts the positions
                yield _original_index(text, start), _original_index(text, end - 1) + 1
            start = folded.find(needle, end)


class Matcher:
    """Finds the exact matches of a query.

    A regular expression has a time budget of two seconds, plus one second for each megabyte
    searched. If it takes longer, CtxtrayError is raised.
    """

    def __init__(self, query: Query) -> None:
        self.query = query
        self._folded_query = query.text.casefold()
        self._seconds_left = _TIME_BUDGET_SECONDS
        if query.regex:
            import regex  # unlike `re` it has a timeout, but it is slow to import

            try:
                self._pattern = regex.compile(query.text, regex.IGNORECASE | regex.MULTILINE)
            except (regex.error, RecursionError) as error:
                raise _invalid(error) from None

    def first_in(self, message: Message, tool: str) -> Match | None:
        """Return the first match in a message. If that is a tool's result, `tool` is its name."""
        for block_index, block in enumerate(message.blocks):
            if block.type == "opaque":
                continue
            if not self.query.echoes and is_echo(message, block, tool):
                continue
            text = block_text(block)
            span = self._first_span(text)
            if span:
                return Match.within(text, span, self.query.context, message, block_index)
        return None

    def in_title(self, title: str | None) -> Match | None:
        """Return the first match in a session's title, or None if titles are not searched."""
        if not title or not self.query.titles:
            return None
        span = self._first_span(title)
        return Match.within(title, span, self.query.context, None, 0) if span else None

    def _first_span(self, text: str) -> tuple[int, int] | None:
        """Return the start and end of the first match in `text`, or None if there is none."""
        if not text:
            return None
        if not self.query.regex:
            if self._folded_query not in text.casefold():  # the usual case, and the quickest test
                return None
            return next(self.query.spans(text))

        allowed = self._seconds_left + len(text) * _SECONDS_PER_CHARACTER
        started = time.process_time()
        try:
            found = self._pattern.search(text, timeout=max(0.001, allowed))
        except (TimeoutError, MemoryError):
            message = _(
                "The regular expression takes too long, so the search was stopped. "
                "Avoid nested repeats like (a+)+."
            )
            raise CtxtrayError(message) from None
        spent = time.process_time() - started
        # Time that is saved on easy texts does not pile up for a hard one.
        self._seconds_left = min(_TIME_BUDGET_SECONDS, allowed - spent)
        return found.span() if found else None


def is_echo(message: Message, block: Block, tool: str) -> bool:
    """Return whether a block is an echo. If the message is a tool's result, `tool` is its name."""
    return block.name == HISTORY_TOOL or (message.role == "tool" and tool == HISTORY_TOOL)


def _check_pattern(pattern: str) -> None:
    """Raise UsageError if a regular expression is invalid, or too large to compile safely."""
    if len(pattern) > _MAX_PATTERN_LENGTH:
        raise UsageError(_("A regular expression has at most 2,000 characters. Shorten it."))
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise _invalid(error) from None

    # When `regex` compiles a pattern, it writes out every required repeat, and nested repeats
    # multiply. No timeout covers that, so estimate the size first. "(a{500}){500}" is too large.
    group_repeats = prod(int(count or 1) + 1 for count in re.findall(_GROUP_REPEAT, pattern))
    character_repeats = sum(int(count) for count in re.findall(_CHARACTER_REPEAT, pattern))
    if group_repeats * max(1, character_repeats) > _MAX_REPEATS:
        raise UsageError(_("The regular expression asks for too many repeats. Use smaller counts."))


def _invalid(error: Exception) -> UsageError:
    """Return the error to show for a regular expression that does not compile."""
    message = _(
        "The regular expression is not valid: {cause}. Correct it, or search for plain text."
    )
    return UsageError(message.format(cause=error))


def _original_index(text: str, position: int) -> int:
    """Convert a position in `text.casefold()` to the index of its character in `text`.

    The two differ because folding can lengthen a text. For example, "ß" becomes "ss".
    """
    # Skip whole chunks until the one that contains the position.
    for chunk_start in range(0, len(text), _CHUNK_LENGTH):
        chunk = text[chunk_start : chunk_start + _CHUNK_LENGTH]
        folded_length = len(chunk.casefold())
        if position < folded_length:
            break
        position -= folded_length

    folded_ends = list(accumulate(len(character.casefold()) for character in chunk))
    return chunk_start + bisect_right(folded_ends, position)

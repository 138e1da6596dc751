"""What to search for, and where it stands in a text."""

import re
import time
from bisect import bisect_right
from collections.abc import Container, Iterator
from math import prod

from msgspec import Struct

from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Match
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.logs.events import Message, Role

RECALL_TOOL = "ctx_history"

_LONGEST_PATTERN = 2000
_MOST_REPEATS = 200_000
_PATIENCE_SECONDS, _SECONDS_PER_CHARACTER = 2.0, 1e-6
_FOLD_STEP = 1024


class Filters(Struct, frozen=True):
    """Which messages are searched."""

    roles: frozenset[Role] = frozenset()
    tools: frozenset[str] = frozenset()
    """Keeps these tools' results, and the assistant messages that call them."""
    window_no: int | None = None

    def admits(self, window_no: int, item: Item) -> bool:
        return (
            self.window_no in (None, window_no)
            and (not self.roles or item.role in self.roles)
            and (not self.tools or not self.tools.isdisjoint(item.tools))
        )

    def admitted(
        self, history: History, rows: Container[int] | None = None
    ) -> dict[int, tuple[int, Item]]:
        """Of these rows or of all, by row, each item with its window's number."""
        return {
            item.row: (window_no, item)
            for window_no, item in history.all_items()
            if (rows is None or item.row in rows) and self.admits(window_no, item)
        }


class Query(Struct, frozen=True):
    """What to search for. Case is ignored. In a regular expression, `^` and `$` also match at each line."""

    text: str
    regex: bool = False
    filters: Filters = Filters()
    ranked: bool = False
    titles: bool = False
    """An exact search also looks at each session's title."""
    echoes: bool = True
    """Whether calls of `ctx_history` and their results, which repeat a query and its hits, can be exact hits."""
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

    def texts(self, item: Item, message: Message) -> Iterator[tuple[int, str]]:
        return (
            (block, text)
            for block, text, echo in texts_of(item, message)
            if self.echoes or not echo
        )

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each place that holds the query as plain text."""
        needle, folded = self.text.casefold(), text.casefold()
        end = 0
        while (start := folded.find(needle, end)) >= 0:
            end = start + len(needle)
            yield (
                (start, end)
                if len(folded) == len(text)
                else (_unfolded(text, start), _unfolded(text, end - 1) + 1)
            )


class Matcher:
    """Finds a query's exact matches. A regular expression gets two seconds, and one more for each megabyte."""

    def __init__(self, query: Query) -> None:
        self.query, self._folded, self._seconds_left = (
            query,
            query.text.casefold(),
            _PATIENCE_SECONDS,
        )
        if query.regex:
            import regex  # unlike `re` it has a timeout, but it is slow to import

            try:
                self._pattern = regex.compile(query.text, regex.IGNORECASE | regex.MULTILINE)
            except (regex.error, RecursionError) as error:
                raise _invalid(error) from None

    def first_in(self, item: Item, message: Message) -> Match | None:
        if self.query.regex or self.anywhere_in(message):
            for block, text in self.query.texts(item, message):
                if span := self._first_span(text):
                    return Match.within(block, text, *span, self.query.context)
        return None

    def anywhere_in(self, message: Message) -> bool:
        """A quick test for plain text, which most messages fail."""
        return any(
            self._folded in (block.text or block.arguments).casefold() for block in message.blocks
        )

    def in_title(self, title: str | None) -> Match | None:
        span = self._first_span(title) if title and self.query.titles else None
        return Match.within(0, title, *span, self.query.context) if title and span else None

    def _first_span(self, text: str) -> tuple[int, int] | None:
        if not self.query.regex:
            return next(self.query.spans(text), None)
        allowed, started = (
            self._seconds_left + len(text) * _SECONDS_PER_CHARACTER,
            time.process_time(),
        )
        try:
            found = self._pattern.search(text, timeout=max(0.001, allowed))
        except (TimeoutError, MemoryError):
            raise CtxtrayError(
                _(
                    "The regular expression takes too long, so the search was stopped. Avoid nested repeats like (a+)+."
                )
            ) from None
        self._seconds_left = min(_PATIENCE_SECONDS, allowed - (time.process_time() - started))
        return found.span() if found else None


def texts_of(item: Item, message: Message) -> Iterator[tuple[int, str, bool]]:
    """Each block's number and searchable text, and whether it is an echo: a call of `ctx_history`, or its result."""
    result = item.role == "tool" and item.label == RECALL_TOOL
    for number, block in enumerate(message.blocks):
        if block.type != "opaque" and (text := block.text or block.arguments):
            yield number, text, result or block.name == RECALL_TOOL


def _check_pattern(pattern: str) -> None:
    if len(pattern) > _LONGEST_PATTERN:
        raise UsageError(_("A regular expression has at most 2,000 characters. Shorten it."))
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise _invalid(error) from None
    # `regex` writes out each required repeat when it compiles, which no timeout covers, and nested repeats multiply.
    of_groups = prod(int(count or 1) + 1 for count in re.findall(r"\)\s*(?:\{(\d+)|\+)", pattern))
    of_characters = sum(map(int, re.findall(r"(?<!\))\{(\d+)", pattern)))
    if of_groups * max(1, of_characters) > _MOST_REPEATS:
        raise UsageError(_("The regular expression asks for too many repeats. Use smaller counts."))


def _invalid(error: Exception) -> UsageError:
    message = _(
        "The regular expression is not valid: {cause}. Correct it, or search for plain text."
    )
    return UsageError(message.format(cause=error))


def _unfolded(text: str, position: int) -> int:
    """The character that a position in the folded text comes from. Folding can lengthen: ß becomes ss."""
    start = 0
    while (length := len((piece := text[start : start + _FOLD_STEP]).casefold())) <= position:
        start, position = start + _FOLD_STEP, position - length
    return start + bisect_right(
        range(len(piece)), position, key=lambda index: len(piece[: index + 1].casefold())
    )

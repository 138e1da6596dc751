"""What to search for, and where it stands in a text."""

import re
import time
from bisect import bisect_right
from collections.abc import Container, Iterator
from math import prod

from msgspec import Struct

from ctxtray.archive.content import block_text
from ctxtray.archive.outline import Item, Outline
from ctxtray.archive.search.hits import Match
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.logs.calls import HISTORY_TOOL
from ctxtray.logs.events import Message, Role

_LONGEST_PATTERN = 2000
_MOST_REPEATS = 200_000
_PATIENCE_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 1e-6
_FOLD_STEP = 1024


class Filters(Struct, frozen=True):
    """Which messages are searched."""

    roles: frozenset[Role] = frozenset()
    tools: frozenset[str] = frozenset()
    """Keeps these tools' results, and the assistant messages that call them."""
    window_no: int | None = None

    def admitted(
        self, outline: Outline, rows: Container[int] | None = None
    ) -> dict[int, tuple[int, Item]]:
        """Return the items that pass, by row, each with its window's number.

        Given `rows`, only those are considered.
        """
        return {
            item.row: (window_no, item)
            for window_no, item in outline.all_items()
            if (rows is None or item.row in rows)
            and self.window_no in (None, window_no)
            and (not self.roles or item.role in self.roles)
            and (not self.tools or not self.tools.isdisjoint(item.tools))
        }


class Query(Struct, frozen=True):
    """What to search for. Case is ignored."""

    text: str
    regex: bool = False
    """The text is a regular expression, in which `^` and `$` also match at each line."""
    filters: Filters = Filters()
    ranked: bool = False
    titles: bool = False
    """An exact search also looks at each session's title."""
    echoes: bool = True
    """Whether an echo can be an exact hit. See `texts_of`."""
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
        """Yield the start and end of each place that holds the query as plain text."""
        needle = self.text.casefold()
        folded = text.casefold()
        start = folded.find(needle)
        while start >= 0:
            end = start + len(needle)
            if len(folded) == len(text):
                yield start, end
            else:
                yield _unfolded(text, start), _unfolded(text, end - 1) + 1
            start = folded.find(needle, end)


class Matcher:
    """Finds a query's exact matches.

    A regular expression gets two seconds, and one more for each megabyte.
    """

    def __init__(self, query: Query) -> None:
        self.query = query
        self._folded = query.text.casefold()
        self._seconds_left = _PATIENCE_SECONDS
        if query.regex:
            import regex  # unlike `re` it has a timeout, but it is slow to import

            try:
                self._pattern = regex.compile(query.text, regex.IGNORECASE | regex.MULTILINE)
            except (regex.error, RecursionError) as error:
                raise _invalid(error) from None

    def first_in(self, message: Message, tool: str = "") -> Match | None:
        """Return the first match in a message. `tool` is the one whose result it is, if known."""
        for block, text, is_echo in texts_of(message, tool):
            if is_echo and not self.query.echoes:
                continue
            span = self._first_span(text)
            if span:
                return Match.within(text, span, self.query.context, message, block)
        return None

    def in_title(self, title: str | None) -> Match | None:
        """Return the first match in a session's title, if the query looks at titles."""
        if not title or not self.query.titles:
            return None
        span = self._first_span(title)
        return Match.within(title, span, self.query.context, None, 0) if span else None

    def _first_span(self, text: str) -> tuple[int, int] | None:
        if not self.query.regex:
            return next(self.query.spans(text)) if self._folded in text.casefold() else None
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
        self._seconds_left = min(_PATIENCE_SECONDS, allowed - spent)
        return found.span() if found else None


def texts_of(message: Message, tool: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each searchable block's number, its text, and whether it is an echo.

    An echo is a call of `ctx_history` or its result, which only repeat a query and its hits.
    `tool` names the tool if the message is a result.
    """
    is_echoed_result = message.role == "tool" and tool == HISTORY_TOOL
    for number, block in enumerate(message.blocks):
        text = "" if block.type == "opaque" else block_text(block)
        if text:
            yield number, text, is_echoed_result or block.name == HISTORY_TOOL


def _check_pattern(pattern: str) -> None:
    if len(pattern) > _LONGEST_PATTERN:
        raise UsageError(_("A regular expression has at most 2,000 characters. Shorten it."))
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise _invalid(error) from None
    # `regex` writes out each required repeat when it compiles, which no timeout covers, and
    # nested repeats multiply.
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
    """Return the index of the character that a position in the folded text comes from.

    Folding can lengthen a text: ß becomes ss.
    """
    for start in range(0, len(text), _FOLD_STEP):
        piece = text[start : start + _FOLD_STEP]
        length = len(piece.casefold())
        if position < length:
            break
        position -= length
    indexes = range(len(piece))
    return start + bisect_right(indexes, position, key=lambda at: len(piece[: at + 1].casefold()))

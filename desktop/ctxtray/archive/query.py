"""What to search for, and where it stands in a text."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from msgspec import Struct

from ctxtray.archive.outline import Item
from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.logs.events import Role

_LONGEST_PATTERN = 2000
_FOLD_STEP = 1024


class Query(Struct, frozen=True):
    """Case is ignored. In a regular expression, `^` and `$` also match at each line."""

    text: str
    regex: bool = False
    roles: frozenset[Role] = frozenset()
    tools: frozenset[str] = frozenset()
    """Keeps these tools' results, and the assistant messages that call them."""
    window_no: int | None = None

    def __post_init__(self) -> None:
        if not self.text:
            raise UsageError(_("There is nothing to search for. Give at least one character."))
        if not self.regex:
            return
        if len(self.text) > _LONGEST_PATTERN:
            raise UsageError(_("A regular expression has at most 2,000 characters. Shorten it."))
        try:
            self._pattern()
        except (re.error, RecursionError, OverflowError) as error:
            message = _("The regular expression is not valid: {cause}. Correct it, or search for plain text.")
            raise UsageError(message.format(cause=error)) from None

    def admits(self, window_no: int, item: Item) -> bool:
        return (
            self.window_no in (None, window_no)
            and (not self.roles or item.role in self.roles)
            and (not self.tools or not self.tools.isdisjoint(item.tools))
        )

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Each match's start and end. A regular expression can run away: outside a worker, use a hit's own span."""
        if self.regex:
            yield from (found.span() for found in self._pattern().finditer(text))
            return
        needle, folded = self.text.casefold(), text.casefold()
        end = 0
        while (start := folded.find(needle, end)) >= 0:
            end = start + len(needle)
            yield (start, end) if len(folded) == len(text) else (_unfolded(text, start), _unfolded(text, end - 1) + 1)

    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.text, re.IGNORECASE | re.MULTILINE)


def _unfolded(text: str, position: int) -> int:
    """The character that a position in the folded text comes from. Folding can lengthen: ß becomes ss."""
    start = 0
    while (length := len((piece := text[start : start + _FOLD_STEP]).casefold())) <= position:
        start, position = start + _FOLD_STEP, position - length
    return start + bisect_right(range(len(piece)), position, key=lambda index: len(piece[: index + 1].casefold()))

"""Making session text fit to repeat: masked first, then shortened to a number of tokens."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

from ctxtray.rules.carry.anchor_format import escape_labels, escape_tags
from ctxtray.rules.carry.excerpts import MARGIN, Excerpt
from ctxtray.text import well_formed

WITHHELD = "(withheld: the private terms cannot be read)"

_GAP_TOKENS = 24  # of the line that stands for a text's middle
_BREAK_TOKENS = 2  # of the line breaks after a heading or an item
_MORE_TOKENS = 8  # of the "(and more)" that ends a list
_MEASURED_START = 1000  # characters, which are enough to show that a text is not tiny
_LONGEST_SCRAP = 100  # characters of a broken word or line that may be dropped beside a cut
_SHORT_TEXT = 400  # characters
_BATCH = 16
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")

Writer = Callable[[int], str]
"""Writes one item of the anchor in at most that many tokens."""


class Item(NamedTuple):
    """An item of the anchor that has yet to be written, such as the todo list or one note."""

    write: Writer
    most_tokens: int


class Quoter:
    """Quotes text for one anchor.

    `mask` is None if the private terms cannot be read, and all text is then withheld. `measure`
    counts a text's tokens.
    """

    def __init__(self, mask: Callable[[str], str] | None, measure: Callable[[str], int]) -> None:
        self.measure = measure
        self._mask = mask
        self._masked: dict[str, str] = {}
        self._characters_a_token = 10_000 / measure("x" * 10_000)

    def mask(self, text: str) -> str:
        """Return the whole text, masked and unable to open or close one of the anchor's tags."""
        if self._mask is None:
            return WITHHELD
        if text not in self._masked:  # a text is tried at several lengths
            self._masked[text] = escape_tags(self._mask(well_formed(text)))
        return self._masked[text]

    def prepare(self, excerpts: Iterable[Excerpt]) -> None:
        """Speed up the masking of many short texts. Most hold no secret, as one call can show."""
        short = (each.start for each in excerpts if each.is_whole and each.length <= _SHORT_TEXT)
        texts = [text for text in short if text not in self._masked]
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            joined = "\n\n".join(batch)
            if self.mask(joined) == joined:
                self._masked.update(zip(batch, batch, strict=True))

    def line(self, text: Excerpt | str, tokens: int, *, from_end: bool = False) -> str:
        """Return the start of a text, or its end, on one line."""
        if self._mask is None:
            return WITHHELD
        length = self._characters_in(tokens)
        excerpt = Excerpt(text, text, len(text)) if isinstance(text, str) else text
        excerpt = excerpt.shortened(0, length) if from_end else excerpt.shortened(length)
        masked = self._masked_end(excerpt) if from_end else self._masked_start(excerpt)
        line = escape_tags(" ".join(_COLOUR_CODE.sub("", masked).split()))
        if excerpt.is_whole and self.measure(line) <= tokens:
            return line
        if from_end:
            return "…" + _from_break(self.last(line, tokens - 1), " ")
        return _to_break(self.first(line, tokens - 1), " ") + "…"

    def string(self, text: Excerpt | str, tokens: int, *, from_end: bool = False) -> str:
        """Return a `line` between quotation marks that nothing in it can close."""
        return json.dumps(self.line(text, tokens, from_end=from_end), ensure_ascii=False)

    def verbatim(
        self, excerpt: Excerpt, tokens: int, seq: int | None, *, start_share: float = 0.75
    ) -> str:
        """Return a text with its line breaks. If it is too long, a line stands for its middle."""
        if self._mask is None:
            return WITHHELD
        length = self._characters_in(min(tokens, excerpt.length))
        excerpt = excerpt.shortened(ceil(length * start_share), ceil(length * (1 - start_share)))
        if excerpt.is_whole and self.measure(self.mask(excerpt.start)) <= tokens:
            return self.mask(excerpt.start)
        tokens = max(0, tokens - _GAP_TOKENS)
        start = self.first(self._masked_start(excerpt), round(tokens * start_share))
        start = _to_break(start, "\n")
        end = _from_break(self.last(self._masked_end(excerpt), tokens - self.measure(start)), "\n")
        left_out = max(1, excerpt.length - len(start) - len(end))
        place = "" if seq is None else f"; the whole is at seq {seq}"
        return escape_tags(f"{start}\n[… {left_out:,} characters left out{place} …]\n{end}")

    def block(
        self, heading: str, excerpt: Excerpt, seq: int | None, *, start_share: float = 0.75
    ) -> Writer:
        """Make a writer of a heading over a text that is not the person's."""

        def write(tokens: int) -> str:
            room = tokens - self.measure(heading) - _BREAK_TOKENS
            if room < 2 * _GAP_TOKENS and self.measure(excerpt.start[:_MEASURED_START]) > room:
                return heading if room >= 0 else ""
            text = self.verbatim(excerpt, room, seq, start_share=start_share)
            return self.first(f"{heading}\n{escape_labels(text)}", tokens)

        return write

    def listing(self, heading: str, items: Sequence[str], *, separator: str = "\n- ") -> Writer:
        """Make a writer of a heading over as many of the items as fit. They are quoted already."""

        def write(tokens: int) -> str:
            shown: list[str] = []
            room = tokens - self.measure(heading) - _MORE_TOKENS
            for item in items:
                room -= self.measure(separator + item) + 1
                if room < 0:
                    break
                shown.append(item)
            if not shown:
                return ""
            if len(shown) < len(items):
                shown.append("(and more)")
            lead = separator if "\n" in separator else " "
            return heading + lead + separator.join(shown)

        return write

    def sentence(self, text: str) -> Writer:
        """Make a writer of a text that is shown whole or not at all."""
        return lambda tokens: text if self.measure(text) <= tokens else ""

    def fill(self, items: Sequence[Item], tokens: int) -> list[str]:
        """Return each item's text. If together they exceed `tokens`, the largest are shortened."""
        drafts = [item.write(min(item.most_tokens, tokens)) for item in items]
        sizes = [self.measure(draft) + _BREAK_TOKENS if draft else 0 for draft in drafts]
        cap = common_cap([(0, size) for size in sizes], tokens)
        return [
            draft if size <= cap else item.write(cap - _BREAK_TOKENS)
            for item, draft, size in zip(items, drafts, sizes, strict=True)
        ]

    def first(self, text: str, tokens: int) -> str:
        """Return as much of a text's start as fits."""
        tokens = max(0, tokens)
        text = text[: self._characters_in(tokens)]
        while self.measure(text) > tokens:
            text = text[: len(text) * tokens // self.measure(text)]
        return text

    def last(self, text: str, tokens: int) -> str:
        """Return as much of a text's end as fits."""
        return self.first(text[::-1], tokens)[::-1]

    def _characters_in(self, tokens: int) -> int:
        """Return the most characters that these tokens can hold."""
        return max(1, int(tokens * self._characters_a_token))

    def _masked_start(self, excerpt: Excerpt) -> str:
        masked = self.mask(excerpt.start)
        return masked if excerpt.is_whole else masked[: -MARGIN // 2]

    def _masked_end(self, excerpt: Excerpt) -> str:
        masked = self.mask(excerpt.end)
        return masked if excerpt.is_whole else masked[MARGIN // 2 :]


def common_cap(ranges: Sequence[tuple[int, int]], total: int) -> int:
    """Return the largest cap at which items of these least and full sizes fit in the total.

    Full sizes of 10, 50 and 80 in a total of 100 give a cap of 45, since 10 + 45 + 45 is 100.
    """

    def size_at(cap: int) -> int:
        return sum(max(least, min(full, cap)) for least, full in ranges)

    largest = max((full for _least, full in ranges), default=0)
    return bisect_right(range(1, largest + 1), total, key=size_at)


def _to_break(text: str, separator: str) -> str:
    """Drop a broken word or line from the end of a text, unless that is much of it."""
    position = text.rfind(separator, max(len(text) * 3 // 4, len(text) - _LONGEST_SCRAP))
    return text[:position] if position > 0 else text


def _from_break(text: str, separator: str) -> str:
    return _to_break(text[::-1], separator)[::-1]

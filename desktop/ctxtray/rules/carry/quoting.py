"""Prepares text from a session for quoting in an anchor.

Text is first masked, which replaces secrets with placeholders such as "[key]", and only then
shortened to a number of tokens. In the other order, the rest of a secret that was cut in two would
no longer be recognised.
"""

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
START_SHARE = 0.75  # of a text whose middle is left out; the rest is its end

# Sizes, in tokens.
_GAP_TOKENS = 24  # the line that replaces the middle of a long text
_MIN_SHORTENED_TOKENS = 2 * _GAP_TOKENS  # in less, a shortened text would be mostly that line
_BREAK_TOKENS = 2  # the line breaks after a heading or an item
_MORE_TOKENS = 8  # the "(and more)" that ends a list

# Lengths, in characters.
_MEASURED_START = 1000  # enough to tell that a text needs more than _MIN_SHORTENED_TOKENS
_LONGEST_FRAGMENT = 100  # a partial word or line that may be dropped where a text is shortened
_SHORT_TEXT = 400
# What is dropped where an excerpt breaks off, since half of a secret may be left unmasked there.
_UNSAFE_MARGIN = MARGIN // 2

_TEXTS_IN_A_BATCH = 16
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")  # a terminal's, such as ESC[1;31m

Writer = Callable[[int], str]
"""A function that takes a limit in tokens, and returns one item of the anchor within it."""


class Item(NamedTuple):
    """An item of the anchor that has yet to be written, such as the todo list or one note."""

    write: Writer
    max_tokens: int


class Quoter:
    """Masks and shortens text for one anchor.

    `mask` is None if the person's private terms cannot be read. Every text is then replaced with
    `WITHHELD`, since it might hold one of them.
    """

    def __init__(
        self, mask: Callable[[str], str] | None, count_tokens: Callable[[str], int]
    ) -> None:
        self.count_tokens = count_tokens
        self._mask = mask
        self._masked: dict[str, str] = {}
        self._characters_per_token = 10_000 / count_tokens("x" * 10_000)

    def mask(self, text: str) -> str:
        """Return the whole text, masked and unable to open or close one of the anchor's tags."""
        if self._mask is None:
            return WITHHELD
        if text not in self._masked:  # a text is tried at several lengths
            self._masked[text] = escape_tags(self._mask(well_formed(text)))
        return self._masked[text]

    def mask_in_bulk(self, excerpts: Iterable[Excerpt]) -> None:
        """Fill the cache of `mask` for many short texts, faster than one by one.

        Most texts hold no secret. If masking a joined batch changes nothing, none of its texts
        does.
        """
        short = (each.start for each in excerpts if each.is_whole and each.length <= _SHORT_TEXT)
        texts = [text for text in short if text not in self._masked]
        for start in range(0, len(texts), _TEXTS_IN_A_BATCH):
            batch = texts[start : start + _TEXTS_IN_A_BATCH]
            joined = "\n\n".join(batch)
            if self.mask(joined) == joined:
                self._masked.update(zip(batch, batch, strict=True))

    def one_line(self, text: Excerpt | str, tokens: int, *, from_end: bool = False) -> str:
        """Return the start of a text, or its end, as one line of at most `tokens`."""
        if self._mask is None:
            return WITHHELD
        length = self._characters_in(tokens)
        excerpt = Excerpt(text, text, len(text)) if isinstance(text, str) else text
        if from_end:
            excerpt = excerpt.shortened(start_length=0, end_length=length)
            masked = self._masked_end(excerpt)
        else:
            excerpt = excerpt.shortened(start_length=length)
            masked = self._masked_start(excerpt)
        line = escape_tags(" ".join(_COLOUR_CODE.sub("", masked).split()))
        if excerpt.is_whole and self.count_tokens(line) <= tokens:
            return line
        if from_end:
            return "…" + _drop_partial_start(self.end_of(line, tokens - 1), " ")
        return _drop_partial_end(self.start_of(line, tokens - 1), " ") + "…"

    def in_quotes(self, text: Excerpt | str, tokens: int, *, from_end: bool = False) -> str:
        """Return `one_line` as a JSON string, so that the text cannot close its quotation marks."""
        return json.dumps(self.one_line(text, tokens, from_end=from_end), ensure_ascii=False)

    def multiline(
        self, excerpt: Excerpt, tokens: int, seq: int | None, *, start_share: float = START_SHARE
    ) -> str:
        """Return a text with its line breaks, in at most `tokens`.

        If it is too long, its start gets `start_share` of the tokens and its end the rest. A line
        between them names `seq`, the place in the log where the agent can read the whole:

            [… 5,120 characters left out; the whole is at seq 44 …]
        """
        if self._mask is None:
            return WITHHELD
        max_length = self._characters_in(min(tokens, excerpt.length))
        end_share = 1 - start_share
        excerpt = excerpt.shortened(ceil(max_length * start_share), ceil(max_length * end_share))
        if excerpt.is_whole and self.count_tokens(self.mask(excerpt.start)) <= tokens:
            return self.mask(excerpt.start)

        text_tokens = max(0, tokens - _GAP_TOKENS)
        start = self.start_of(self._masked_start(excerpt), round(text_tokens * start_share))
        start = _drop_partial_end(start, "\n")
        end = self.end_of(self._masked_end(excerpt), text_tokens - self.count_tokens(start))
        end = _drop_partial_start(end, "\n")
        left_out = max(1, excerpt.length - len(start) - len(end))
        place = "" if seq is None else f"; the whole is at seq {seq}"
        return escape_tags(f"{start}\n[… {left_out:,} characters left out{place} …]\n{end}")

    def block_writer(
        self, heading: str, excerpt: Excerpt, seq: int | None, *, start_share: float = START_SHARE
    ) -> Writer:
        """Return a writer of a heading with a `multiline` text below it.

        Lines that look like the anchor's own are escaped, so this is not for the person's messages,
        which must stay word for word.
        """

        def write(tokens: int) -> str:
            text_tokens = tokens - self.count_tokens(heading) - _BREAK_TOKENS
            may_fit_whole = self.count_tokens(excerpt.start[:_MEASURED_START]) <= text_tokens
            if text_tokens < _MIN_SHORTENED_TOKENS and not may_fit_whole:
                return heading if text_tokens >= 0 else ""
            text = self.multiline(excerpt, text_tokens, seq, start_share=start_share)
            return self.start_of(f"{heading}\n{escape_labels(text)}", tokens)

        return write

    def list_writer(self, heading: str, items: Sequence[str], *, separator: str = "\n- ") -> Writer:
        """Return a writer of a heading with as many items as fit. They must be masked already."""

        def write(tokens: int) -> str:
            shown: list[str] = []
            tokens_left = tokens - self.count_tokens(heading) - _MORE_TOKENS
            for item in items:
                tokens_left -= self.count_tokens(separator + item) + 1
                if tokens_left < 0:
                    break
                shown.append(item)
            if not shown:
                return ""
            if len(shown) < len(items):
                shown.append("(and more)")
            lead = separator if "\n" in separator else " "
            return heading + lead + separator.join(shown)

        return write

    def fixed_writer(self, text: str) -> Writer:
        """Return a writer of a text that is shown whole or not at all."""
        return lambda tokens: text if self.count_tokens(text) <= tokens else ""

    def write_items(self, items: Sequence[Item], tokens: int) -> list[str]:
        """Return each item's text. If together they exceed `tokens`, the largest are shortened."""
        drafts = [item.write(min(item.max_tokens, tokens)) for item in items]
        sizes = [self.count_tokens(draft) + _BREAK_TOKENS if draft else 0 for draft in drafts]
        cap = largest_cap([(0, size) for size in sizes], tokens)
        return [
            draft if size <= cap else item.write(cap - _BREAK_TOKENS)
            for item, draft, size in zip(items, drafts, sizes, strict=True)
        ]

    def start_of(self, text: str, tokens: int) -> str:
        """Return as much of a text's start as fits."""
        tokens = max(0, tokens)
        text = text[: self._characters_in(tokens)]
        while self.count_tokens(text) > tokens:
            text = text[: len(text) * tokens // self.count_tokens(text)]
        return text

    def end_of(self, text: str, tokens: int) -> str:
        """Return as much of a text's end as fits."""
        return self.start_of(text[::-1], tokens)[::-1]

    def _characters_in(self, tokens: int) -> int:
        """Return the most characters that these tokens can hold."""
        return max(1, int(tokens * self._characters_per_token))

    def _masked_start(self, excerpt: Excerpt) -> str:
        masked = self.mask(excerpt.start)
        return masked if excerpt.is_whole else masked[:-_UNSAFE_MARGIN]

    def _masked_end(self, excerpt: Excerpt) -> str:
        masked = self.mask(excerpt.end)
        return masked if excerpt.is_whole else masked[_UNSAFE_MARGIN:]


def largest_cap(ranges: Sequence[tuple[int, int]], total: int) -> int:
    """Return the largest size limit under which all items together fit in `total`.

    Each item is a pair of its smallest and its full size. Full sizes of 10, 50 and 80 in a total of
    100 give a limit of 45, since 10 + 45 + 45 is 100.
    """

    def size_at(cap: int) -> int:
        return sum(max(least, min(full, cap)) for least, full in ranges)

    largest = max((full for _least, full in ranges), default=0)
    # Of the limits 1, 2, 3…, the number that fit is also the largest that does.
    return bisect_right(range(1, largest + 1), total, key=size_at)


def _drop_partial_end(text: str, separator: str) -> str:
    """Drop a partial word or line from the end of a text, if it is a quarter of it at most."""
    longest_dropped = min(ceil(len(text) / 4), _LONGEST_FRAGMENT)
    position = text.rfind(separator, len(text) - longest_dropped)
    return text[:position] if position > 0 else text


def _drop_partial_start(text: str, separator: str) -> str:
    return _drop_partial_end(text[::-1], separator)[::-1]

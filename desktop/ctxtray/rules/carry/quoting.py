"""Session text made fit to repeat: masked first, then shortened to a number of tokens."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ctxtray.rules.carry.layout import escape_labels, escape_tags
from ctxtray.rules.masking import Masker
from ctxtray.rules.masking.keys import private_keys
from ctxtray.text import well_formed

WITHHELD = "(withheld: the private terms cannot be read)"

MASKING_MARGIN = 2000
"""Characters that are masked but not shown beside a cut, so that masking sees a secret whole."""

_MOST_CHARACTERS_A_TOKEN = 6
_LONGEST_SCRAP = 100  # characters
_BATCH = 24
_GAP_TOKENS = 24  # the note that stands for a text's middle

Writer = Callable[[int], str]
"""Writes one item of the anchor in at most that many tokens."""


class Excerpt(Struct, gc=False):
    """A text from the log. Of a very long one only the two ends are held, as halves of `text`."""

    seq: int
    text: str
    length: int

    @classmethod
    def of(cls, seq: int, text: str, most: int) -> "Excerpt":
        text = without_private_keys(text)
        return cls(seq, text, len(text)).abridged(most)

    def abridged(self, most: int) -> "Excerpt":
        text, half = self.text, most // 2
        return (
            self
            if len(text) <= most
            else Excerpt(self.seq, text[:half] + text[-half:], self.length)
        )


class Quoter:
    """Quotes text for one anchor. With no masker, because the private terms cannot be read, it withholds the text."""

    def __init__(self, masker: Masker | None, measure: Callable[[str], int]) -> None:
        self._masker, self.measure = masker, measure
        self._masked: dict[str, str] = {}

    def mask(self, text: str) -> str:
        if self._masker is None:
            return WITHHELD
        if text not in self._masked:  # an anchor is drafted twice
            self._masked[text] = escape_tags(self._masker(well_formed(text)))
        return self._masked[text]

    def prepare(self, texts: Sequence[str]) -> None:
        """Speed up the masking of many short texts. Most hold nothing to mask, and one call can show that of many."""
        texts = [text for text in texts if text not in self._masked]
        for start in range(0, len(texts), _BATCH) if self._masker else ():
            joined = "\n\n".join(batch := texts[start : start + _BATCH])
            if self.mask(joined) == joined:
                self._masked.update(zip(batch, batch, strict=True))

    def line(self, text: str, tokens: int, *, from_end: bool = False) -> str:
        """One line with the start of the text, or its end."""
        if self._masker is None:
            return WITHHELD
        reach = min(tokens * _MOST_CHARACTERS_A_TOKEN, len(text))
        masked = self._end(text, reach) if from_end else self._start(text, reach)
        line = " ".join(masked.split())
        if len(text) <= reach + MASKING_MARGIN and self.measure(line) <= tokens:
            return line
        if from_end:
            return "…" + _from_break(self.last(line, tokens - 1), " ")
        return _to_break(self.first(line, tokens - 1), " ") + "…"

    def verbatim(self, excerpt: Excerpt, tokens: int, *, start_share: float = 0.75) -> str:
        """The text with its line breaks. If it is too long, a note that gives the seq stands for its middle."""
        if self._masker is None:
            return WITHHELD
        text, reach = excerpt.text, tokens * _MOST_CHARACTERS_A_TOKEN
        if excerpt.length == len(text) <= reach + 2 * MASKING_MARGIN:
            start = end = self.mask(text)
            if self.measure(start) <= tokens:
                return start
        else:
            most = len(text) // 2 - MASKING_MARGIN - 1 if excerpt.length > len(text) else len(text)
            start = self._start(text, min(most, round(reach * start_share)))
            end = self._end(text, min(most, round(reach * (1 - start_share))))
        tokens = max(0, tokens - _GAP_TOKENS)
        start = _to_break(self.first(start, round(tokens * start_share)), "\n")
        end = _from_break(self.last(end, tokens - self.measure(start)), "\n")
        place = f"; the whole is at seq {excerpt.seq}" if excerpt.seq >= 0 else ""
        return f"{start}\n[… {max(1, excerpt.length - len(start) - len(end)):,} characters left out{place} …]\n{end}"

    def block(self, heading: str, excerpt: Excerpt, *, start_share: float = 0.75) -> Writer:
        """A heading over a text that is not the person's."""

        def write(tokens: int) -> str:
            room = tokens - self.measure(heading) - 2
            if room < 2 * _GAP_TOKENS and self.measure(excerpt.text[:1000]) > room:
                return heading if room >= 0 else ""
            text = (
                f"{heading}\n{escape_labels(self.verbatim(excerpt, room, start_share=start_share))}"
            )
            return self.first(text, tokens)

        return write

    def listing(
        self, heading: str, items: Callable[[], Iterable[str]], *, separator: str = "\n- "
    ) -> Writer:
        """A heading over as many of the quoted items as fit."""

        def write(tokens: int) -> str:
            shown: list[str] = []
            room = tokens - self.measure(heading) - 6
            for item in items():
                room -= self.measure(separator + item) + 1
                if room < 0:
                    shown += ["(and more)"] if shown else []
                    break
                shown.append(item)
            lead = separator if "\n" in separator else " "
            return heading + lead + separator.join(dict.fromkeys(shown)) if shown else ""

        return write

    def sentence(self, text: str) -> Writer:
        """A text that is shown whole or not at all."""
        return lambda tokens: text if self.measure(text) <= tokens else ""

    def fill(self, writers: Sequence[tuple[Writer, int]], tokens: int) -> str:
        """Share the tokens among writers, each given with the most that it may take. The largest give way first."""
        texts = [write(min(most, tokens)) for write, most in writers]
        sizes = [self.measure(text) + 2 if text else 0 for text in texts]
        if sum(sizes) > tokens:
            cap = common_cap([(0, size) for size in sizes], tokens)
            texts = [
                text if size <= cap else write(cap - 2)
                for (write, _most), text, size in zip(writers, texts, sizes, strict=True)
            ]
        return "\n\n".join(filter(None, texts))

    def first(self, text: str, tokens: int) -> str:
        """The longest start of the text that fits."""
        text = text[: max(0, tokens) * _MOST_CHARACTERS_A_TOKEN]
        if self.measure(text) <= tokens:
            return text
        return text[
            : bisect_right(
                range(1, len(text)), tokens, key=lambda length: self.measure(text[:length])
            )
        ]

    def last(self, text: str, tokens: int) -> str:
        return self.first(text[::-1], tokens)[::-1]

    def _start(self, text: str, length: int) -> str:
        masked = self.mask(text[: length + MASKING_MARGIN])
        return masked if len(text) <= length + MASKING_MARGIN else masked[: -MASKING_MARGIN // 2]

    def _end(self, text: str, length: int) -> str:
        masked = self.mask(text[-length - MASKING_MARGIN :])
        return masked if len(text) <= length + MASKING_MARGIN else masked[MASKING_MARGIN // 2 :]


def without_private_keys(text: str) -> str:
    """Such a key is longer than the masking margin, so it must go before the text is cut anywhere."""
    edges = [0, *(edge for span in private_keys(text) for edge in span), len(text)]
    return "[key]".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _to_break(text: str, separator: str) -> str:
    """Without a broken word or line at its end, unless that is much of it."""
    at = text.rfind(separator, max(len(text) * 3 // 4, len(text) - _LONGEST_SCRAP))
    return text[:at] if at > 0 else text


def _from_break(text: str, separator: str) -> str:
    return _to_break(text[::-1], separator)[::-1]


def common_cap(ranges: Sequence[tuple[int, int]], total: int) -> int:
    """The largest cap at which items of these least and full sizes fit in the total together."""
    caps = range(1, max((full for _least, full in ranges), default=0) + 1)
    return bisect_right(
        caps, total, key=lambda cap: sum(max(least, min(full, cap)) for least, full in ranges)
    )

"""Stores only the start and the end of a long text, to save memory.

The text is masked later, when it is quoted, and masking cannot recognise half of a secret. So we
store the rest of the word at each cut, and a margin beyond it. The margin's own end may split a
secret, and is dropped after masking.
"""

import re

from msgspec import Struct

from ctxtray.rules.masking.keys import find_private_keys

MARGIN = 120
"""Extra characters stored at each cut, so that masking sees a label such as "password:"."""

_LONGEST_WORD = 2000
_WORD = re.compile(rf"[!-~]{{0,{_LONGEST_WORD}}}")  # printable ASCII, with no space


class Excerpt(Struct, gc=False):
    """A text from the log: all of it, or its start and its end."""

    start: str
    """The whole text, unless its middle has been dropped."""
    end: str
    """The whole text too, or else its last part."""
    length: int
    """Of the whole text."""
    is_whole: bool = True

    @classmethod
    def of(cls, text: str, start_length: int, end_length: int = 0) -> "Excerpt":
        """Return an excerpt with at least this many of the text's first and last characters."""
        return cls(text, text, len(text)).shortened(start_length, end_length)

    def shortened(self, start_length: int, end_length: int = 0) -> "Excerpt":
        """Return an excerpt of the same text, with a shorter start and end."""
        if self.is_whole and self.length <= start_length + end_length + 2 * MARGIN:
            return self
        start = _start_of(self.start, start_length) if start_length else ""
        end = _end_of(self.end, end_length) if end_length else ""
        return Excerpt(start, end, self.length, is_whole=False)

    @property
    def size(self) -> int:
        """How many characters it holds."""
        return self.length if self.is_whole else len(self.start) + len(self.end)


def without_private_keys(text: str) -> str:
    """Replace each private key in a text with "[key]". A key is longer than the margin."""
    pieces = []
    copied_until = 0
    for start, end in find_private_keys(text):
        pieces += [text[copied_until:start], "[key]"]
        copied_until = end
    return "".join([*pieces, text[copied_until:]])


def _start_of(text: str, length: int) -> str:
    """Return the first `length` characters, the rest of the word there, and the margin."""
    text = without_private_keys(text)
    rest_of_word = _first_word_length(text[length : length + _LONGEST_WORD])
    return text[: length + rest_of_word + MARGIN]


def _end_of(text: str, length: int) -> str:
    """Return the last `length` characters, the rest of the word there, and the margin."""
    text = without_private_keys(text)
    before_cut = text[-length - _LONGEST_WORD : -length]
    rest_of_word = _first_word_length(before_cut[::-1])  # read backwards from the cut
    return text[-(length + rest_of_word + MARGIN) :]


def _first_word_length(text: str) -> int:
    word = _WORD.match(text)
    return word.end() if word else 0

"""Decoding a text before it is searched for secrets, and search helpers for the finders.

Escapes, terminal colour codes and full-width letters would hide a secret from our patterns. So the
finders search a decoded copy of the text, and `DecodedText.source_span` maps what they find back to
the original.
"""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

Span = tuple[int, int]
"""The start and the end of a range of text, as in a slice."""

_FULL_WIDTH_OFFSET = 0xFEE0
_TO_HALF_WIDTH = str.maketrans("\u00a0\u202f\u3000\u2010\u2011", "   --") | {
    ord(character) + _FULL_WIDTH_OFFSET: ord(character)
    for character in string.ascii_letters + string.digits + "@+-._="
}
_FULL_WIDTH = re.compile(f"[{''.join(map(chr, _TO_HALF_WIDTH))}]")

# A "code" is an escape such as \n or \u00e9, or a terminal's colour code such as ESC[31m.
_COLOUR_TAIL = r"\[[0-9;:]{0,40}[mK]"
_COLOUR = re.compile(f"\x1b{_COLOUR_TAIL}")
# JSON inside JSON doubles the backslashes, so any number up to three levels' worth counts as one.
_ESCAPE = (
    r"\\\\{0,6}+"
    rf"""(?:(?:u001[bB]|x1[bB]|033|e){_COLOUR_TAIL}|[nrt"'/]|u[0-9a-fA-F]{{4}})"""
)
_SURROGATE_PAIR = r"\\\\{0,6}+u[dD][89abAB][0-9a-fA-F]{2}\\{1,7}+u[dD][c-fC-F][0-9a-fA-F]{2}"
_CODE = re.compile(f"({_SURROGATE_PAIR}|{_ESCAPE}|{_COLOUR.pattern})")
_WHITE_SPACE = {"n": "\n", "r": "\r", "t": "\t"}


class DecodedText:
    """A decoded text, with the mapping from its positions back to those in the source."""

    def __init__(self, pieces: list[str], replacements: dict[str, str]) -> None:
        """Decode a source that has been split into `pieces`.

        The pieces alternate between ordinary text (even indexes) and codes (odd indexes).
        `replacements` maps each code to the text that it stands for.
        """
        self._source = pieces
        self._decoded = pieces.copy()
        self._decoded[1::2] = map(replacements.__getitem__, pieces[1::2])
        self.text = to_half_width("".join(self._decoded))

    def source_span(self, span: Span) -> Span:
        """Return the span of the source that a span of the decoded text came from."""
        start, _end = self._source_span_of(span[0])
        _start, end = self._source_span_of(span[1] - 1)
        return start, end

    def _source_span_of(self, character: int) -> Span:
        """Return the span of the source that produced the decoded character at this index."""
        source_starts, decoded_starts = self._piece_starts
        piece = bisect_right(decoded_starts, character) - 1
        is_code = piece % 2 == 1
        if is_code:
            return source_starts[piece], source_starts[piece + 1]
        start = source_starts[piece] + character - decoded_starts[piece]
        return start, start + 1

    @cached_property
    def _piece_starts(self) -> tuple[list[int], list[int]]:
        """The offset of each piece in the source, and its offset in the decoded text."""
        in_source = accumulate(map(len, self._source), initial=0)
        in_decoded = accumulate(map(len, self._decoded), initial=0)
        return list(in_source), list(in_decoded)


def decode(text: str) -> list[DecodedText]:
    """Return the decoded versions of a text. Usually there is only one.

    Text with colour codes has two, because a code may stand inside a word or between two words. The
    first version drops the codes, and the second replaces each with a space.
    """
    pieces = _CODE.split(text) if "\\" in text or "\x1b" in text else [text]
    replacements = {code: _decode_code(code) for code in set(pieces[1::2])}
    versions = [DecodedText(pieces, replacements)]
    if "" in replacements.values():
        colours_as_spaces = {code: replacement or " " for code, replacement in replacements.items()}
        versions.append(DecodedText(pieces, colours_as_spaces))
    return versions


def to_half_width(text: str) -> str:
    """Convert full-width letters and digits, and typographic spaces and hyphens, to ASCII.

    The result has the same length as the text, so positions stay valid.
    """
    if text.isascii():
        return text
    return _FULL_WIDTH.sub(lambda found: found[0].translate(_TO_HALF_WIDTH), text)


def find_all(literals: Iterable[str], text: str) -> list[int]:
    """Return every position at which one of the literals occurs, sorted.

    For common letters this is faster than a regular expression with alternatives.
    """
    positions = []
    for literal in literals:
        position = text.find(literal)
        while position >= 0:
            positions.append(position)
            position = text.find(literal, position + 1)
    return sorted(positions)


def is_preceded_by(pattern: re.Pattern[str], text: str, position: int, *, reach: int) -> bool:
    """Return whether the pattern is found in the `reach` characters before `position`."""
    return pattern.search(text, max(0, position - reach), position) is not None


def _decode_code(code: str) -> str:
    """Return the character that an escape stands for, or "" for a colour code."""
    if "[" in code:
        return ""
    code = code.replace("\\", "")
    if code[0] == "u":
        return bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "surrogatepass")
    return _WHITE_SPACE.get(code, code)

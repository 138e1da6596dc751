"""A text as a reader would see it, without JSON escapes, colour codes or full-width letters."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

Span = tuple[int, int]

_FULL_WIDTH_OFFSET = 0xFEE0
_NARROW = str.maketrans("\u00a0\u202f\u3000\u2010\u2011", "   --") | {
    ord(character) + _FULL_WIDTH_OFFSET: ord(character)
    for character in string.ascii_letters + string.digits + "@+-._="
}
_WIDE = re.compile(f"[{''.join(map(chr, _NARROW))}]")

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


class PlainForm:
    """The decoded text, and the way back from a place in it to the same place in its source."""

    def __init__(self, pieces: list[str], meanings: dict[str, str]) -> None:
        """`pieces` is the source, with ordinary text at even positions and codes at odd ones."""
        self._source = pieces
        self._decoded = pieces.copy()
        self._decoded[1::2] = map(meanings.__getitem__, pieces[1::2])
        self.text = narrowed("".join(self._decoded))

    def in_source(self, span: Span) -> Span:
        """Return the span of the source that a span of the decoded text came from."""
        start, _end = self._source_of(span[0])
        _start, end = self._source_of(span[1] - 1)
        return start, end

    def _source_of(self, character: int) -> Span:
        source_starts, decoded_starts = self._piece_starts
        piece = bisect_right(decoded_starts, character) - 1
        is_code = piece % 2 == 1
        if is_code:
            return source_starts[piece], source_starts[piece + 1]
        start = source_starts[piece] + character - decoded_starts[piece]
        return start, start + 1

    @cached_property
    def _piece_starts(self) -> tuple[list[int], list[int]]:
        in_source = accumulate(map(len, self._source), initial=0)
        in_decoded = accumulate(map(len, self._decoded), initial=0)
        return list(in_source), list(in_decoded)


def plain_forms(text: str) -> list[PlainForm]:
    """Decode a text.

    Coloured text has two forms, since a colour can change inside a word or between two: one leaves
    the codes out, and the other has a space for each.
    """
    pieces = _CODE.split(text) if "\\" in text or "\x1b" in text else [text]
    meanings = {code: _meaning(code) for code in set(pieces[1::2])}
    forms = [PlainForm(pieces, meanings)]
    if "" in meanings.values():
        colours_as_spaces = {code: meaning or " " for code, meaning in meanings.items()}
        forms.append(PlainForm(pieces, colours_as_spaces))
    return forms


def narrowed(text: str) -> str:
    """Turn full-width letters and digits, and typographic spaces and hyphens, into ASCII.

    The length stays.
    """
    return text if text.isascii() else _WIDE.sub(lambda found: found[0].translate(_NARROW), text)


def places_of(literals: Iterable[str], text: str) -> list[int]:
    """Return each place where one of the literals starts, in order.

    For common letters that is quicker than a search for a pattern that opens with alternatives.
    """
    places = []
    for literal in literals:
        place = text.find(literal)
        while place >= 0:
            places.append(place)
            place = text.find(literal, place + 1)
    return sorted(places)


def follows(pattern: re.Pattern[str], text: str, position: int, *, reach: int) -> bool:
    """Return whether the pattern is found in the `reach` characters before `position`."""
    return pattern.search(text, max(0, position - reach), position) is not None


def _meaning(code: str) -> str:
    """Return the character that an escape stands for, or nothing for a colour code."""
    if "[" in code:
        return ""
    code = code.replace("\\", "")
    if code[0] == "u":
        return bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "surrogatepass")
    return _WHITE_SPACE.get(code, code)

"""A text as a reader would see it, without JSON escapes, colour codes or full-width letters."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

Span = tuple[int, int]

_NARROW = str.maketrans("\u00a0\u202f\u3000\u2010\u2011", "   --") | {
    code + 0xFEE0: code for code in range(128) if chr(code).isalnum() or chr(code) in "@+-._="
}
_WIDE = re.compile(f"[{''.join(map(chr, _NARROW))}]")

_COLOUR_TAIL = r"\[[0-9;:]{0,40}[mK]"
_COLOUR = re.compile(f"\x1b{_COLOUR_TAIL}")
# JSON inside JSON doubles the backslashes, so any number up to three levels' worth counts as one.
_ESCAPE = rf"""\\\\{{0,6}}+(?:(?:u001[bB]|x1[bB]|033|e){_COLOUR_TAIL}|[nrt"'/]|u[0-9a-fA-F]{{4}})"""
_SURROGATE_PAIR = r"\\\\{0,6}+u[dD][89abAB][0-9a-fA-F]{2}\\{1,7}+u[dD][c-fC-F][0-9a-fA-F]{2}"
_CODE = re.compile(f"({_SURROGATE_PAIR}|{_ESCAPE}|{_COLOUR.pattern})")
_WHITE_SPACE = {"n": "\n", "r": "\r", "t": "\t"}


class PlainForm:
    """The decoded text, and the way back from a place in it to the same place in its source."""

    def __init__(self, pieces: list[str], meanings: dict[str, str]) -> None:
        """`pieces` is the source, with ordinary text at even positions and codes at odd ones."""
        self._source, self._decoded = pieces, pieces.copy()
        self._decoded[1::2] = map(meanings.__getitem__, pieces[1::2])
        self.text = narrowed("".join(self._decoded))

    def in_source(self, span: Span) -> Span:
        return self._source_of(span[0])[0], self._source_of(span[1] - 1)[1]

    def _source_of(self, character: int) -> Span:
        source, decoded = self._offsets
        piece = bisect_right(decoded, character) - 1
        if piece % 2:
            return source[piece], source[piece + 1]
        start = source[piece] + character - decoded[piece]
        return start, start + 1

    @cached_property
    def _offsets(self) -> tuple[list[int], list[int]]:
        return [0, *accumulate(map(len, self._source))], [0, *accumulate(map(len, self._decoded))]


def plain_forms(text: str) -> list[PlainForm]:
    """One form, or two of coloured text: a colour can change between two words, or inside one."""
    pieces = _CODE.split(text) if "\\" in text or "\x1b" in text else [text]
    meanings = {code: _meaning(code) for code in set(pieces[1::2])}
    forms = [PlainForm(pieces, meanings)]
    if "" in meanings.values():
        forms.append(
            PlainForm(pieces, {code: meaning or " " for code, meaning in meanings.items()})
        )
    return forms


def narrowed(text: str) -> str:
    """Full-width letters and digits, and typographic spaces and hyphens, as ASCII. The length stays."""
    return text if text.isascii() else _WIDE.sub(lambda found: found[0].translate(_NARROW), text)


def lowered(text: str) -> str:
    """In lower case, at the same length."""
    return text.replace("İ", "I").lower()


def _meaning(code: str) -> str:
    if "[" in code:
        return ""
    code = code.replace("\\", "")
    if code[0] == "u":
        return bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "surrogatepass")
    return _WHITE_SPACE.get(code, code)

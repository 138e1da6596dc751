"""Decoding a text before it is searched for secrets.

Escapes, terminal colour codes and full-width letters would hide a secret from our patterns. So the
finders search a decoded copy of the text, and `DecodedText.source_span` maps what they find back to
the original.
"""

import re
import string
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from ctxtray.rules.masking.spans import Span

_TYPOGRAPHIC = {
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{IDEOGRAPHIC SPACE}": " ",
    "\N{HYPHEN}": "-",
    "\N{NON-BREAKING HYPHEN}": "-",
}
_FULL_WIDTH_OFFSET = ord("Ａ") - ord("A")
_FULL_WIDTH = {
    chr(ord(character) + _FULL_WIDTH_OFFSET): character
    for character in string.ascii_letters + string.digits + "@+-._="
}
_ASCII_FORMS = _TYPOGRAPHIC | _FULL_WIDTH
_HAS_ASCII_FORM = re.compile(f"[{''.join(_ASCII_FORMS)}]")

# A "code" is an escape such as \n or \u00e9, or a terminal's colour code such as ESC[31m.
# JSON inside JSON doubles the backslashes, so one to seven count as one. The first is written
# apart, since `re` is much faster when a pattern begins with a literal.
_BACKSLASH = r"\\\\{0,6}+"
_HEX = "[0-9a-fA-F]"
_COLOUR = r"\[[0-9;:]{0,40}[mK]"
_CODES = (
    rf"{_BACKSLASH}u[dD][89abAB]{_HEX}{{2}}{_BACKSLASH}u[dD][c-fC-F]{_HEX}{{2}}",  # \ud83d\ude00
    rf"{_BACKSLASH}(?:u001[bB]|x1[bB]|033|e){_COLOUR}",  # \033[31m
    rf"""{_BACKSLASH}(?:[nrt"'/]|u{_HEX}{{4}})""",  # \n or \u00e9
    f"\x1b{_COLOUR}",
)
_CODE = re.compile(f"({'|'.join(_CODES)})")  # with one group, `split` returns the codes too
_WHITE_SPACE = {"n": "\n", "r": "\r", "t": "\t"}


class DecodedText:
    """A decoded text, with the mapping from its positions back to those in the source."""

    def __init__(self, pieces: list[str], replacements: dict[str, str]) -> None:
        r"""Decode a source that has been split into `pieces`, such as ["caf", r"\u00e9", "s"].

        The pieces alternate between ordinary text (even indexes) and codes (odd indexes).
        `replacements` maps each code to the text that it stands for, here "é".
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

    def _source_span_of(self, index: int) -> Span:
        """Return the span of the source that produced the decoded character at this index."""
        source_starts, decoded_starts = self._piece_starts
        piece = bisect_right(decoded_starts, index) - 1
        is_code = piece % 2 == 1
        if is_code:
            return source_starts[piece], source_starts[piece + 1]
        start = source_starts[piece] + index - decoded_starts[piece]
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
    has_colours = "" in replacements.values()
    if has_colours:
        colours_as_spaces = {code: replacement or " " for code, replacement in replacements.items()}
        versions.append(DecodedText(pieces, colours_as_spaces))
    return versions


def to_half_width(text: str) -> str:
    """Convert full-width letters and digits, and typographic spaces and hyphens, to ASCII.

    The result has the same length as the text, so positions stay valid.
    """
    if text.isascii():
        return text
    return _HAS_ASCII_FORM.sub(lambda found: _ASCII_FORMS[found[0]], text)


def _decode_code(code: str) -> str:
    """Return the character that an escape stands for, or "" for a colour code."""
    if "[" in code:
        return ""
    code = code.replace("\\", "")
    if code[0] == "u":
        return bytes.fromhex(code.replace("u", "")).decode("utf-16-be", "surrogatepass")
    return _WHITE_SPACE.get(code, code)

"""Cutting text into the words that the index holds, and a query into the terms that ranking looks for.

A word is a run of letters, digits, `_` and `-`, so an identifier, a flag or a ticket's number is one word. Chinese,
Japanese and Korean give a word for each pair of neighbouring characters. Whether a character belongs to a word never
depends on its neighbours, so the words of any piece of a text are pieces of the text's words. Exact search
relies on that.
"""

import re
from collections.abc import Iterable
from operator import add
from os.path import commonprefix
from string import ascii_letters, digits

from msgspec import Struct

SEAM = b"\x01"
"""Marks where the parts of a word meet with nothing between them, as in `camelCase`."""

_MOST_PIECES = 8  # they tell enough, and every candidate is checked anyway
_MOST_TERMS, _LONGEST_TERM = 24, 200

_IN_WORDS = (ascii_letters + digits + "_-").encode() + SEAM + bytes(range(128, 256))
_SPACES = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
# These are compiled on first use, since their ranges take longer to compile than a search with the index takes.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
_NEW_PART = rb"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))"

_STOP_WORDS = frozenset(
    """a about an and are as at be but by can could did do does for from had has have how i if in is it its me my of on
    or our s should so t that the their then there these they this to us was we were what when where which who why will
    with would you your 的 了 是 在 和 吗 呢 什么 怎么 我们 这个 那个 一下""".split()  # noqa: SIM905
)


def words_of(text: str) -> list[bytes]:
    """Case is folded, except for ASCII letters, whose case `with_seams` still needs."""
    if not text.isascii():
        text = re.sub("[^\x00-\x7f]+", _beyond_ascii, text)
    # A call's arguments are JSON, where a line's first word follows the `n` of an escape.
    data = text.encode().replace(b"\\n", b"\\n" + SEAM).replace(b"\\t", b"\\t" + SEAM)
    return data.translate(_SPACES).split()


def with_seams(words: Iterable[bytes]) -> list[bytes]:
    """Each word in lower case, with its seams marked."""
    return re.sub(_NEW_PART, lambda found: SEAM + found[0], b" ".join(words)).lower().split()


class Probe(Struct, frozen=True):
    """Something to look for in a vocabulary, which has a word on each line."""

    start: bytes
    """It is found with `bytes.find`, which is several times faster than a pattern's search."""
    pattern: re.Pattern[bytes] | None = None
    """What must then match at that place. Its group takes part if the form is another than the query's."""


def pieces_of(text: str) -> list[Probe]:
    """What a vocabulary must hold if its messages hold this text, the longest first. Its two ends may cut words."""
    words = [word.replace(SEAM, b"").lower() for word in words_of(text)]
    last = len(words) - 1
    pieces = {
        b"\n" * (at > 0) + word + b"\n" * (at < last) for at, word in enumerate(words) if word
    }
    return [
        Probe(piece)
        for piece in sorted(pieces, key=lambda piece: (-len(piece), piece))[:_MOST_PIECES]
    ]


class Term(Struct, frozen=True):
    """A word of a ranked query, with its other forms."""

    probe: Probe
    in_text: str
    """A regular expression that finds it in a message."""
    stop_word: bool = False


def terms_of(query: str) -> list[Term]:
    """The query's first words, and the parts of those that have parts. Short stop words count only if all are such."""
    found: dict[str, None] = {}
    for word in map(bytes.decode, with_seams(words_of(query))):
        parts = re.findall("[^\x01_-]+", word)
        found |= dict.fromkeys([*parts, word.replace("\x01", "").strip("_-")] if parts else [])
    telling = [word for word in found if word not in _STOP_WORDS]
    if not telling:
        return [_term(word) for word in list(found)[:_MOST_TERMS]]
    others = [word for word in found if word in _STOP_WORDS and len(word) > 3]
    return [_term(word, stop_word=word in _STOP_WORDS) for word in (telling + others)[:_MOST_TERMS]]


def _beyond_ascii(run: re.Match[str]) -> str:
    return re.sub(_UNSPACED, _pairs, re.sub(r"\W", " ", run[0].casefold()))


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(map(add, run[0], run[0][1:])) or run[0]} "


def _term(word: str, *, stop_word: bool = False) -> Term:
    if not word.isascii() and re.match(_UNSPACED, word):
        return Term(Probe(word.encode()), word)
    word = word[:_LONGEST_TERM]
    forms = sorted({word} if stop_word else _forms(word))
    stem = commonprefix(forms)  # noqa: RUF071 - these are words, not paths
    body = f"{stem}(?:{word[len(stem) :]}|({'|'.join(form[len(stem) :] for form in forms)}))"
    before, after = (
        "[0-9]" if edge.isdigit() else r"[a-z\x80-\xff]" for edge in (word[0], word[-1])
    )
    probe = Probe(stem.encode(), re.compile(f"(?<!{before}){body}(?!{after})".encode()))
    return Term(
        probe, rf"(?:(?<![A-Za-z])|(?=[A-Z0-9])|(?<=\\[nt]))(?i:{body})(?![a-z])", stop_word
    )


def _forms(word: str) -> set[str]:
    """An English word with its regular endings, whichever it came with. Forms that are no words do no harm."""
    if not re.fullmatch("[a-z]{3,}", word):
        return {word}
    bases = {word}
    if found := re.fullmatch("(.{2,})ie[sd]", word):
        bases |= {found[1] + "y"}
    elif found := re.fullmatch("(.*[aeiouy].*)(?:ing|(?<!e)ed)", word):
        root = found[1]
        bases |= {root, root + "e", root[:-1] if root[-2:] == root[-1] * 2 else root}
    elif found := re.fullmatch("(.*[^s])s", word):
        bases |= {found[1], re.sub("(?<=[sxh])e$", "", found[1])}
    forms = set()
    for base in (base for base in bases if len(base) >= 3):
        roots = {base.removesuffix("e"), base + base[-1]}
        forms |= {
            base,
            base + "s",
            base + "es",
            *(root + ending for root in roots for ending in ("ed", "ing")),
        }
        forms |= {base[:-1] + "ies", base[:-1] + "ied"} if base.endswith("y") else set()
    return forms

"""Cutting text into the words that the index holds, and a query into the terms to look for.

A word is a run of letters, digits, `_` and `-`, so an identifier, a flag or a ticket's number is
one word. Chinese, Japanese and Korean give a word for each pair of neighbouring characters.
Whether a character belongs to a word never depends on its neighbours, so the words of any piece of
a text are pieces of the text's words. Exact search relies on that.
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
_MOST_TERMS = 24
_LONGEST_TERM = 200

_IN_WORDS = (ascii_letters + digits + "_-").encode() + bytes(range(128, 256))
_OTHERS_TO_SPACES = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
# These are compiled on first use, since that takes longer than a search with the index does.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
_NEW_PART = rb"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))"

_STOP_WORDS = frozenset(
    """a about an and are as at be but by can could did do does for from had has have how i if in
    is it its me my of on or our s should so t that the their then there these they this to us was
    we were what when where which who why will with would you your
    的 了 是 在 和 吗 呢 什么 怎么 我们 这个 那个 一下""".split()  # noqa: SIM905
)


class Probe(Struct, frozen=True):
    """Something to look for in a vocabulary, which has a word on each line."""

    start: bytes
    """It is found with `bytes.find`, which is several times faster than a pattern's search."""
    pattern: re.Pattern[bytes] | None = None
    """What must then match there. Its group matches any form of the word but the query's own."""


class Term(Struct, frozen=True):
    """A word of a ranked query, with its other forms."""

    probe: Probe
    in_text: str
    """A regular expression that finds it in a message."""
    stop_word: bool = False


def words_of(text: str) -> list[bytes]:
    """Return a text's words. Case is folded, except in ASCII, where `with_seams` needs it."""
    if not text.isascii():
        text = re.sub("[^\x00-\x7f]+", _spaced_words, text)
    return text.encode().translate(_OTHERS_TO_SPACES).split()


def with_seams(words: Iterable[bytes]) -> list[bytes]:
    """Return each word in lower case, with its seams marked."""
    return re.sub(_NEW_PART, lambda found: SEAM + found[0], b" ".join(words)).lower().split()


def pieces_of(text: str) -> list[Probe]:
    """Return what a vocabulary must hold if one of its messages holds this text, longest first."""
    words = words_of(text)
    pieces = set()
    for number, word in enumerate(words):
        # A line feed stands at each end of a whole word. The text's own ends may cut words.
        start = b"\n" if number > 0 else b""
        end = b"\n" if number < len(words) - 1 else b""
        pieces.add(start + word.lower() + end)
    longest_first = sorted(pieces, key=lambda piece: (-len(piece), piece))
    return [Probe(piece) for piece in longest_first[:_MOST_PIECES]]


def terms_of(query: str) -> list[Term]:
    """Return a term for each of the query's first words, and for the parts of compound ones.

    Short stop words count only if the query has nothing else.
    """
    found: list[str] = []
    for word in map(bytes.decode, with_seams(words_of(query))):
        parts = re.findall("[^\x01_-]+", word)
        if parts:
            found += parts
            found.append(word.replace("\x01", "").strip("_-"))
    words = list(dict.fromkeys(found))

    telling = [word for word in words if word not in _STOP_WORDS]
    if not telling:
        return [_term(word) for word in words[:_MOST_TERMS]]
    others = [word for word in words if word in _STOP_WORDS and len(word) > 3]
    return [_term(word, stop_word=word in _STOP_WORDS) for word in (telling + others)[:_MOST_TERMS]]


def _spaced_words(run: re.Match[str]) -> str:
    """Fold a run of characters that are not ASCII, and put spaces between its words."""
    return re.sub(_UNSPACED, _pairs, re.sub(r"\W", " ", run[0].casefold()))


def _pairs(run: re.Match[str]) -> str:
    characters = run[0]
    pairs = " ".join(map(add, characters, characters[1:]))
    return f" {pairs or characters} "


def _term(word: str, *, stop_word: bool = False) -> Term:
    if not word.isascii() and re.match(_UNSPACED, word):
        return Term(Probe(word.encode()), word)
    word = word[:_LONGEST_TERM]
    forms = [word] if stop_word else sorted(_forms(word))
    stem = commonprefix(forms)  # noqa: RUF071 - these are words, not paths
    own_ending = word.removeprefix(stem)
    other_endings = "|".join(form.removeprefix(stem) for form in forms)
    any_form = f"{stem}(?:{own_ending}|({other_endings}))"

    # A number must not be part of a longer number, nor a word of a longer word.
    before = "[0-9]" if word[0].isdigit() else r"[a-z\x80-\xff]"
    after = "[0-9]" if word[-1].isdigit() else r"[a-z\x80-\xff]"
    in_vocabulary = re.compile(f"(?<!{before}){any_form}(?!{after})".encode())
    in_text = f"(?:(?<![A-Za-z])|(?=[A-Z0-9]))(?i:{any_form})(?![a-z])"
    return Term(Probe(stem.encode(), in_vocabulary), in_text, stop_word)


def _forms(word: str) -> set[str]:
    """Return an English word with each regular ending. Forms that are no words do no harm."""
    if not re.fullmatch("[a-z]{3,}", word):
        return {word}
    forms = set()
    for base in {word, *_bases(word)}:
        if len(base) < 3:
            continue
        forms |= {base, base + "s", base + "es"}
        for root in (base.removesuffix("e"), base + base[-1]):
            forms |= {root + "ed", root + "ing"}
        if base.endswith("y"):
            forms |= {base[:-1] + "ies", base[:-1] + "ied"}
    return forms


def _bases(word: str) -> list[str]:
    """Guess what an English word is without its ending."""
    if re.fullmatch(".{2,}ie[sd]", word):  # retries
        return [word[:-3] + "y"]
    if re.fullmatch(".*[aeiouy].*(?:ing|(?<!e)ed)", word):  # tested, caching, stopped
        root = re.sub("(?:ing|ed)$", "", word)
        undoubled = root[:-1] if root.endswith(root[-1] * 2) else root
        return [root, root + "e", undoubled]
    if re.fullmatch(".*[^s]s", word):  # tests, patches
        return [word[:-1], re.sub("(?<=[sxh])e$", "", word[:-1])]
    return []

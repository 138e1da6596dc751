"""Splitting text into words for the index, and a query into the terms to look up in it.

A word is a run of letters, digits, `_` and `-`, so an identifier, a flag or a ticket number is one
word. Chinese, Japanese and Korean are not written with spaces, so there every pair of neighbouring
characters counts as a word:

    "Run max_retries 导入失败"  gives  Run, max_retries, 导入, 入失, 失败

Whether a character is part of a word never depends on its neighbours. So if a message contains the
query's text, then each word of the query is contained in a word of the message. Exact search relies
on this.

A "vocabulary" is how the index stores words: in lower case, as UTF-8, one on each line.
"""

import re
from collections.abc import Iterable
from operator import add
from os.path import commonprefix
from string import ascii_letters, digits

from msgspec import Struct

PART_SEPARATOR = b"\x01"
"""Inserted between the parts of a camelCase word, so that ranked search can find each part."""

_MAX_FRAGMENTS = 8  # enough to narrow a search down, and every candidate is checked afterwards
_MAX_TERMS = 24
_MAX_TERM_LENGTH = 200
_SHORT_WORD_LENGTH = 3  # a stop word of up to this many letters is dropped

# In UTF-8, the bytes from 128 up belong to non-ASCII characters.
_WORD_BYTES = (ascii_letters + digits + "_-").encode() + bytes(range(128, 256))
_OTHER_BYTES_TO_SPACES = bytes(byte if byte in _WORD_BYTES else ord(" ") for byte in range(256))

# These patterns are not compiled on import, which would take longer than a search with the index.
# Japanese kana, Chinese characters and Korean syllables.
_CJK_RUN = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
# A capital that begins a new part of a word: the C in "camelCase", or the S in "HTTPServer".
_PART_START = rb"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))"

_STOP_WORDS = frozenset(
    """a about an and are as at be but by can could did do does for from had has have how i if in
    is it its me my of on or our s should so t that the their then there these they this to us was
    we were what when where which who why will with would you your
    的 了 是 在 和 吗 呢 什么 怎么 我们 这个 那个 一下""".split()  # noqa: SIM905
)


class Term(Struct, frozen=True):
    """One word of a ranked query, with the patterns that find it in any of its forms.

    The forms of "cache" include "caches", "cached" and "caching". Their stem is "cach".
    """

    stem: bytes
    """What all forms begin with. Finding these bytes is much faster than searching by pattern."""
    in_vocabulary: re.Pattern[bytes] | None
    """Must match where the stem is found. Its group matches if the form is not the query's own.

    It is None if finding the stem is enough.
    """
    in_text: str
    """A regular expression that finds the word in the text of a message."""
    is_stop_word: bool = False
    """The word is so common that it says little about a message."""


def words_of(text: str) -> list[bytes]:
    """Return the words of a text as UTF-8.

    ASCII letters keep their case, which `mark_parts` needs. All other letters are case-folded.
    """
    if not text.isascii():
        text = re.sub("[^\x00-\x7f]+", _separate_non_ascii, text)
    return text.encode().translate(_OTHER_BYTES_TO_SPACES).split()


def mark_parts(words: Iterable[bytes]) -> list[bytes]:
    """Return the words in lower case, with PART_SEPARATOR between the parts of camelCase ones."""
    marked = re.sub(_PART_START, lambda capital: PART_SEPARATOR + capital[0], b" ".join(words))
    return marked.lower().split()


def required_fragments(text: str) -> list[bytes]:
    """Return byte strings that a vocabulary must contain if one of its messages contains `text`.

    "ix the bu" gives "ix\\n", "\\nthe\\n" and "\\nbu". The longest come first, since they rule out
    the most messages.
    """
    words = words_of(text)
    fragments = set()
    for position, word in enumerate(words):
        # A whole word has a line feed on both sides. But the text may begin and end in mid-word.
        start = b"\n" if position > 0 else b""
        end = b"\n" if position < len(words) - 1 else b""
        fragments.add(start + word.lower() + end)
    longest_first = sorted(fragments, key=lambda fragment: (-len(fragment), fragment))
    return longest_first[:_MAX_FRAGMENTS]


def terms_of(query: str) -> list[Term]:
    """Return the terms of a ranked query.

    A compound word gives a term for each part and one for the whole: "maxRetries" gives "max",
    "retries" and "maxretries". Short stop words are dropped, unless the query has only stop words.
    """
    separator = PART_SEPARATOR.decode()
    all_words: list[str] = []
    for word in map(bytes.decode, mark_parts(words_of(query))):
        parts = re.findall(f"[^{separator}_-]+", word)
        if parts:
            all_words += parts
            all_words.append(word.replace(separator, "").strip("_-"))
    words = list(dict.fromkeys(all_words))  # without duplicates, and in the same order

    keywords = [word for word in words if word not in _STOP_WORDS]
    if not keywords:
        return [_term(word, is_stop_word=False) for word in words[:_MAX_TERMS]]
    stop_words = [word for word in words if word in _STOP_WORDS and len(word) > _SHORT_WORD_LENGTH]
    chosen = (keywords + stop_words)[:_MAX_TERMS]
    return [_term(word, is_stop_word=word in _STOP_WORDS) for word in chosen]


def _separate_non_ascii(run: re.Match[str]) -> str:
    """Case-fold a run of non-ASCII characters, and put spaces between its words."""
    letters_and_spaces = re.sub(r"\W", " ", run[0].casefold())
    return re.sub(_CJK_RUN, _character_pairs, letters_and_spaces)


def _character_pairs(run: re.Match[str]) -> str:
    """Turn a run such as "导入失败" into " 导入 入失 失败 ". A single character stays as it is."""
    characters = run[0]
    pairs = " ".join(map(add, characters, characters[1:]))
    return f" {pairs or characters} "


def _term(word: str, *, is_stop_word: bool) -> Term:
    """Build the Term for a lower-case word."""
    if not word.isascii() and re.match(_CJK_RUN, word):
        return Term(stem=word.encode(), in_vocabulary=None, in_text=word)

    word = word[:_MAX_TERM_LENGTH]
    forms = [word] if is_stop_word else sorted(_inflections(word))
    stem = commonprefix(forms)  # noqa: RUF071 - these are words, not paths
    own_ending = word.removeprefix(stem)
    other_endings = "|".join(form.removeprefix(stem) for form in forms)
    # For "cache" this is like "cach(?:e|(ed|es|ing))", so the group matches only the other forms.
    any_form = f"{stem}(?:{own_ending}|({other_endings}))"

    # A number must not be part of a longer number, nor a word of a longer word.
    before = "[0-9]" if word[0].isdigit() else r"[a-z\x80-\xff]"
    after = "[0-9]" if word[-1].isdigit() else r"[a-z\x80-\xff]"
    in_vocabulary = re.compile(f"(?<!{before}){any_form}(?!{after})".encode())

    # In a message, a word begins after a non-letter, or with a capital or a digit as in camelCase.
    word_start = "(?:(?<![A-Za-z])|(?=[A-Z0-9]))"
    in_text = f"{word_start}(?i:{any_form})(?![a-z])"
    return Term(stem.encode(), in_vocabulary, in_text, is_stop_word)


def _inflections(word: str) -> set[str]:
    """Return an English word with every regular ending, such as -s, -ed and -ing.

    Some of the results are not real words. That does no harm, since no message contains them.
    """
    if not re.fullmatch("[a-z]{3,}", word):
        return {word}
    forms = set()
    for base in {word, *_base_forms(word)}:
        if len(base) < 3:
            continue
        forms |= {base, base + "s", base + "es"}
        for root in (base.removesuffix("e"), base + base[-1]):  # as in "caching" and "stopping"
            forms |= {root + "ed", root + "ing"}
        if base.endswith("y"):
            forms |= {base[:-1] + "ies", base[:-1] + "ied"}
    return forms


def _base_forms(word: str) -> list[str]:
    """Return guesses at what an English word is without its ending."""
    if re.fullmatch(".{2,}ie[sd]", word):  # retries
        return [word[:-3] + "y"]
    if re.fullmatch(".*[aeiouy].*(?:ing|(?<!e)ed)", word):  # tested, caching, stopped
        root = re.sub("(?:ing|ed)$", "", word)
        undoubled = root[:-1] if root.endswith(root[-1] * 2) else root
        return [root, root + "e", undoubled]
    if re.fullmatch(".*[^s]s", word):  # tests, patches
        return [word[:-1], re.sub("(?<=[sxh])e$", "", word[:-1])]
    return []

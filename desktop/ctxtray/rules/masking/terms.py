"""Finding the person's private terms, however their words are joined."""

import re
from collections.abc import Iterable, Iterator

from ctxtray.rules.masking.plain import Span, narrowed

_SEPARATOR = r"[\s_-]"


class PrivateTerms:
    """The names that the person asked us to mask."""

    def __init__(self, terms: Iterable[str]) -> None:
        worded = (_words(narrowed(term)) for term in terms if term.strip())
        self._terms = [([_fold(word) for word in words], _pattern(words)) for words in worded]

    def __bool__(self) -> bool:
        return bool(self._terms)

    def find(self, text: str) -> Iterator[Span]:
        folded = _fold(text) if self._terms else ""
        for words, pattern in self._terms:
            if all(
                word in folded for word in words
            ):  # far quicker than the pattern, and most terms are absent
                yield from (found.span() for found in re.finditer(pattern, text, re.IGNORECASE))


def _words(term: str) -> list[str]:
    return [word for word in re.split(_SEPARATOR, term) if word] or term.split()


def _pattern(words: list[str]) -> str:
    pattern = f"{_SEPARATOR}*+".join(map(re.escape, words))
    if re.fullmatch("[A-Za-z]{1,3}", "".join(words)):  # so short a name is inside many other words
        return f"(?<![A-Za-z]){pattern}(?![A-Za-z])"
    return pattern


def _fold(text: str) -> str:
    return text.replace("İ", "I").upper()

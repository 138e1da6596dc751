"""Masking secrets and personal data in text that we derive from a session.

Each finder looks for something cheap first, such as a literal or a run of digits, and judges only
the text near it. Every repeat is bounded or consumes what it scans, so the time is linear.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxtray.rules.masking.companies import find_chinese_companies, find_western_companies
from ctxtray.rules.masking.contacts import find_cards, find_emails, find_ids, find_phones
from ctxtray.rules.masking.keys import find_keys
from ctxtray.rules.masking.labelled import find_labelled
from ctxtray.rules.masking.plain import Span, narrowed, plain_forms

_FINDERS = (
    ("key", find_keys),
    ("key", find_labelled),
    ("email", find_emails),
    ("id", find_ids),
    ("card", find_cards),
    ("phone", find_phones),
    ("company", find_western_companies),
    ("company", find_chinese_companies),
)
_TERM_SEPARATOR = r"[\s_-]"


class Place(NamedTuple):
    """A stretch of text to mask."""

    start: int
    end: int
    kind: str


class Masker:
    """Replaces secrets, personal data and private terms in a text with their kind, such as `[key]`.

    The text may be JSON or coloured terminal output. `counts` tells how many of each kind have been
    masked, which is all that may be logged.
    """

    def __init__(self, private_terms: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._terms = [_read_term(term) for term in private_terms if term.strip()]

    def __call__(self, text: str) -> str:
        """Return the text, masked."""
        return self._replace(text, self.find(text))

    def mask_private_terms(self, text: str) -> str:
        """Return the text with only the private terms masked."""
        if not self._terms:
            return text
        terms = (place for place in self._candidates(text) if place.kind == "private")
        return self._replace(text, _joined(terms))

    def find(self, text: str) -> list[Place]:
        """Return each place to mask, in order, with overlaps joined."""
        return _joined(self._candidates(text))

    def _replace(self, text: str, places: list[Place]) -> str:
        pieces = []
        copied_until = 0
        for start, end, kind in places:
            pieces += [text[copied_until:start], f"[{kind}]"]
            self.counts[kind] += 1
            copied_until = end
        pieces.append(text[copied_until:])
        return "".join(pieces)

    def _candidates(self, text: str) -> Iterator[Place]:
        """Run every finder on the whole text, so that masking one thing never hides another."""
        forms = plain_forms(text)
        for form in forms:
            for kind, finder in (*_FINDERS, ("private", self._find_terms)):
                for span in finder(form.text):
                    start, end = form.in_source(span)
                    yield Place(start, end, kind)
        # What was decoded may have been no escape, like the `\n` in `C:\nancy`.
        if self._terms and len(forms[0].text) < len(text):
            for start, end in self._find_terms(narrowed(text)):
                yield Place(start, end, "private")

    def _find_terms(self, text: str) -> Iterator[Span]:
        if not self._terms:
            return
        folded = _fold(text)
        for words, pattern in self._terms:
            # Most terms are absent, and this tells so far more quickly than the pattern does.
            if all(word in folded for word in words):
                for found in re.finditer(pattern, text, re.IGNORECASE):
                    yield found.span()


def _joined(candidates: Iterable[Place]) -> list[Place]:
    """Sort places, and join those that overlap under the kind of the first and longest."""
    places: list[Place] = []
    for place in sorted(candidates, key=lambda place: (place.start, -place.end)):
        if not places or place.start >= places[-1].end:
            places.append(place)
        elif place.end > places[-1].end:
            places[-1] = places[-1]._replace(end=place.end)
    return places


def _read_term(term: str) -> tuple[list[str], str]:
    """Return a private term's words in upper case, and a pattern that finds the term.

    The pattern for "Blue Fox" also finds "blue-fox", "blue_fox" and "BlueFox".
    """
    term = narrowed(term)
    words = [word for word in re.split(_TERM_SEPARATOR, term) if word] or term.split()
    pattern = f"{_TERM_SEPARATOR}*+".join(map(re.escape, words))
    if re.fullmatch("[A-Za-z]{1,3}", "".join(words)):  # so short a name is inside many other words
        pattern = f"(?<![A-Za-z]){pattern}(?![A-Za-z])"
    return [_fold(word) for word in words], pattern


def _fold(text: str) -> str:
    return text.replace("İ", "I").upper()

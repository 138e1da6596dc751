"""Masking of secrets and personal data in text that we derive from a session.

    >>> Masker(["Blue Fox"])("Send the blue-fox report to ann@acme.com")
    'Send the [private] report to [email]'

`Masker` first decodes the text (see `decoding`), and then runs each function in `_FINDERS` on it. A
finder yields the start and end of everything that it recognises.

To stay fast on large texts, a finder first searches for something cheap, such as a literal or a run
of digits, and examines only the text around it. The patterns are written so that they cannot
backtrack without limit, which keeps the time linear.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxtray.rules.masking.companies import find_chinese_companies, find_western_companies
from ctxtray.rules.masking.decoding import decode, to_half_width
from ctxtray.rules.masking.emails import find_emails
from ctxtray.rules.masking.id_numbers import find_cards, find_ids
from ctxtray.rules.masking.keys import (
    find_keys_by_context,
    find_password_options,
    find_prefixed_keys,
    find_private_keys,
)
from ctxtray.rules.masking.labelled import find_labelled
from ctxtray.rules.masking.phones import find_phones
from ctxtray.rules.masking.spans import Span

_FINDERS = (
    ("key", find_prefixed_keys),
    ("key", find_private_keys),
    ("key", find_keys_by_context),
    ("key", find_password_options),
    ("key", find_labelled),
    ("email", find_emails),
    ("id", find_ids),
    ("card", find_cards),
    ("phone", find_phones),
    ("company", find_western_companies),
    ("company", find_chinese_companies),
)
_TERM_SEPARATOR = r"[\s_-]"


class Finding(NamedTuple):
    """A range of the text to mask, and the kind of data in it, such as "email"."""

    start: int
    end: int
    kind: str


class Masker:
    """Replaces secrets, personal data and private terms with their kind, such as `[key]`.

    Private terms are words that the user has asked us to hide. The text may be JSON or coloured
    terminal output. `counts` holds the number of replacements of each kind, and is safe to log.
    """

    def __init__(self, private_terms: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._terms = [_compile_term(term) for term in private_terms if term.strip()]

    def __call__(self, text: str) -> str:
        """Return the text, masked."""
        return self._replace(text, self.find(text))

    def mask_private_terms(self, text: str) -> str:
        """Return the text with only the private terms masked."""
        if not self._terms:
            return text
        terms = (finding for finding in self._candidates(text) if finding.kind == "private")
        return self._replace(text, _merge_overlaps(terms))

    def find(self, text: str) -> list[Finding]:
        """Return the ranges to mask, sorted, with overlapping ones merged."""
        return _merge_overlaps(self._candidates(text))

    def _replace(self, text: str, findings: list[Finding]) -> str:
        """Replace each finding with its kind in brackets, and count it."""
        pieces = []
        copied_until = 0
        for start, end, kind in findings:
            pieces += [text[copied_until:start], f"[{kind}]"]
            self.counts[kind] += 1
            copied_until = end
        pieces.append(text[copied_until:])
        return "".join(pieces)

    def _candidates(self, text: str) -> Iterator[Finding]:
        """Yield the results of every finder, unsorted and possibly overlapping."""
        versions = decode(text)
        for decoded in versions:
            for kind, finder in (*_FINDERS, ("private", self._find_terms)):
                for span in finder(decoded.text):
                    start, end = decoded.source_span(span)
                    yield Finding(start, end, kind)
        # Decoding can destroy a term, as the `\n` does in `C:\nancy`, so search the source too.
        if self._terms and len(versions[0].text) < len(text):
            for start, end in self._find_terms(to_half_width(text)):
                yield Finding(start, end, "private")

    def _find_terms(self, text: str) -> Iterator[Span]:
        """Yield each occurrence of a private term."""
        if not self._terms:
            return
        upper = _upper_case(text)
        for words, pattern in self._terms:
            # Most terms are absent, and a substring test shows that much faster than the pattern.
            if all(word in upper for word in words):
                for found in re.finditer(pattern, text, re.IGNORECASE):
                    yield found.span()


def _merge_overlaps(candidates: Iterable[Finding]) -> list[Finding]:
    """Sort findings and merge those that overlap. A merged one keeps the kind of the first."""
    findings: list[Finding] = []
    for finding in sorted(candidates, key=lambda finding: (finding.start, -finding.end)):
        if not findings or finding.start >= findings[-1].end:
            findings.append(finding)
        elif finding.end > findings[-1].end:
            findings[-1] = findings[-1]._replace(end=finding.end)
    return findings


def _compile_term(term: str) -> tuple[list[str], str]:
    """Return a private term's words in upper case, and a pattern that finds the term.

    The pattern for "Blue Fox" also finds "blue-fox", "blue_fox" and "BlueFox".
    """
    term = to_half_width(term)
    words = [word for word in re.split(_TERM_SEPARATOR, term) if word] or term.split()
    pattern = f"{_TERM_SEPARATOR}*+".join(map(re.escape, words))
    if re.fullmatch("[A-Za-z]{1,3}", "".join(words)):  # very short: match whole words only
        pattern = f"(?<![A-Za-z]){pattern}(?![A-Za-z])"
    return [_upper_case(word) for word in words], pattern


def _upper_case(text: str) -> str:
    """Return the text in upper case. Turkish İ becomes I, as `re.IGNORECASE` treats it."""
    return text.replace("İ", "I").upper()

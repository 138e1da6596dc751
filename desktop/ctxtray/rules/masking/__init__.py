"""Masking secrets and personal data in text that we derive from a session.

Each finder looks for something cheap first, such as a literal or a run of digits, and judges only the text near it.
Every repeat is bounded or consumes what it scans, so the time is linear in the text.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from ctxtray.rules.masking.companies import find_companies
from ctxtray.rules.masking.contacts import find_emails, find_ids, find_phones
from ctxtray.rules.masking.keys import find_keys
from ctxtray.rules.masking.labelled import find_labelled
from ctxtray.rules.masking.plain import narrowed, plain_forms
from ctxtray.rules.masking.terms import PrivateTerms

_FINDERS = (
    ("key", find_keys),
    ("key", find_labelled),
    ("email", find_emails),
    ("id", find_ids),
    ("phone", find_phones),
    ("company", find_companies),
)


class Masker:
    """Replaces secrets, personal data and private terms in a text with their kind, such as `[key]`.

    The text may be JSON or coloured terminal output. `counts` tells how many of each kind have been masked, which is
    all that may be logged.
    """

    def __init__(self, private_terms: Iterable[str] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self._terms = PrivateTerms(private_terms)

    def __call__(self, text: str) -> str:
        pieces, done = [], 0
        for start, end, kind in self.find(text):
            pieces += [text[done:start], f"[{kind}]"]
            self.counts[kind] += 1
            done = end
        return "".join([*pieces, text[done:]])

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """The start, end and kind of each place to mask, in order. Places that overlap are joined."""
        places: list[tuple[int, int, str]] = []
        for start, end, kind in sorted(
            self._candidates(text), key=lambda place: (place[0], -place[1])
        ):
            if places and start < places[-1][1]:
                places[-1] = places[-1][0], max(end, places[-1][1]), places[-1][2]
            else:
                places.append((start, end, kind))
        return places

    def _candidates(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Every finder sees the whole text, so that masking one thing never uncovers part of another."""
        forms = plain_forms(text)
        for form in forms:
            for kind, finder in (*_FINDERS, ("private", self._terms.find)):
                yield from ((*form.in_source(span), kind) for span in finder(form.text))
        if self._terms and len(forms[0].text) < len(text):  # the `\n` in `C:\nancy` was no escape
            yield from ((*span, "private") for span in self._terms.find(narrowed(text)))

"""Finding the numbers of payment cards and of Chinese identity cards."""

import re
from collections.abc import Iterator

from ctxtray.rules.masking.spans import NUMBER_END, NUMBER_START, Span, find_all, is_preceded_by

# An ID number is a region, a date of birth and four more digits, as in 110105 19491231 002X.
_BIRTH_DATE = r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_ID = re.compile(rf"{NUMBER_START}[1-9]\d{{5}} ?{_BIRTH_DATE} ?\d{{3}}[\dXx]{NUMBER_END}")
# `_ID` is tried only where a year of birth may start, which is faster than searching for it.
_CENTURIES = ("18", "19", "20")
_REGION_DIGITS = 6

_CARD = re.compile(
    rf"""
    (?P<number> [2-6]\d{{3}}
        (?: (?P<gap>[ -]) \d{{4}} (?P=gap) \d{{4}} (?P=gap) \d{{4}}  # 4111 1111 1111 1111
          | [ -]\d{{6}} [ -]\d{{5}}                                 # 3782 822463 10005
          | \d{{11,15}} ) )                                         # not in groups
    (?: (?P=gap) \d{{3}} )?  # the end of a number with 19 digits, or the security code
    {NUMBER_END}
    """,
    re.VERBOSE,
)
_NUMBER_START = re.compile(NUMBER_START)
# Such as "card number: " or "卡号是".
_CARD_LABEL = re.compile(
    r"(?:(?i:card|visa|amex|\bpan|\bcc)(?i:[ _-]?(?:number|num|no))?(?: is)?|卡号?)"
    r"""[ .:：=#"'是为]{0,5}\Z"""
)
# Four digits beside a number, unless they are an expiry date such as 1228.
_OTHER_GROUP = r"(?!(?:0[1-9]|1[0-2])[2-4]\d)\d{4}"
_GROUP_BEFORE = re.compile(rf"{_OTHER_GROUP} \Z")
_GROUP_AFTER = re.compile(rf" {_OTHER_GROUP}")


def find_ids(text: str) -> Iterator[Span]:
    """Yield the span of each Chinese ID number."""
    for birth_year_at in find_all(_CENTURIES, text):
        region_end = birth_year_at - 1 if text[birth_year_at - 1] == " " else birth_year_at
        start = region_end - _REGION_DIGITS
        found = _ID.match(text, start) if start >= 0 else None
        if found:
            yield found.span()


def find_cards(text: str) -> Iterator[Span]:
    """Yield the span of each valid card number that has a label or is written in groups."""
    cards = [found for found in _CARD.finditer(text) if _is_valid_card(text, found)]
    starts = {card.start() for card in cards}
    ends = {card.end() for card in cards}
    for card in cards:
        start, end = card.span()
        # Among other groups of four digits, a valid check digit is likely to be chance.
        # A neighbour that is itself a card, one space away, does not count as such a group.
        is_first = start - 1 in ends or not is_preceded_by(_GROUP_BEFORE, text, start, reach=5)
        is_last = end + 1 in starts or not _GROUP_AFTER.match(text, end)
        is_among_groups = card["gap"] and not (is_first and is_last)
        is_grouped = not card["number"].isdecimal()
        if (is_grouped and not is_among_groups) or _has_label(text, start):
            yield start, end


def _is_valid_card(text: str, found: re.Match[str]) -> bool:
    """Return whether a match of `_CARD` stands alone, and has a valid check digit."""
    # Three more digits may be a security code or the number's end, so both readings are tried.
    has_check_digit = _passes_luhn(found["number"]) or _passes_luhn(found[0])
    return has_check_digit and _NUMBER_START.match(text, found.start()) is not None


def _has_label(text: str, start: int) -> bool:
    return is_preceded_by(_CARD_LABEL, text, start, reach=24)


def _passes_luhn(number: str) -> bool:
    """Return whether a number has a valid Luhn check digit, as every card number does."""
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    doubled = [sum(divmod(2 * digit, 10)) for digit in digits[1::2]]
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0

"""Telling a generated value from a name that somebody wrote."""

import re

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNPRONOUNCEABLE = re.compile(
    r"[^aeiouy]{6}|[jq][^aeiouls]|[^aeiouybdnrsz][jqz]|[^aeiouyn]x|[vz][^aeiouyz]"
)
_VOWEL = re.compile("[aeiouy]")
_JOINTS = re.compile(r"[^A-Za-z0-9]+")
_SAMPLE = 200


def looks_random(value: str) -> bool:
    """True of `x7Kq92LmPa0Zr4Tb` and of hex, false of `pk_customer_orders_2024_id` and `getOAuth2Token`."""
    parts = _JOINTS.split(value[:_SAMPLE])
    noise = sum(map(_noise, parts))
    return noise >= 6 and noise >= 0.4 * sum(map(len, parts))


def _noise(part: str) -> int:
    """How many characters of a run of letters and digits belong to no word."""
    pieces = _PIECE.findall(part)
    if len(pieces) == 1 and len(part) <= 6:  # an abbreviation or a small number
        return 0
    shortest = (
        5 if len(pieces) > 3 and len(part) < 3 * len(pieces) else 3
    )  # among scraps, short words are chance
    return sum(
        len(piece) for piece in pieces if len(piece) < shortest or not _is_word(piece.lower())
    )


def _is_word(piece: str) -> bool:
    return (
        bool(_VOWEL.search(piece))
        and not _UNPRONOUNCEABLE.search(piece)
        and bool(piece.strip("abcdef"))
    )

"""What the finders share: the type of their results, boundaries, and two cheap searches."""

import re
from collections.abc import Iterable

Span = tuple[int, int]
"""The start and the end of a range of text, as in a slice."""

# Patterns spell out their boundaries with this, since `\b` sees none between 电话 and a digit.
LATIN = "A-Za-z0-9À-ÖØ-öø-ɏ"

# The boundaries of a number that stands by itself, and not in a path, a hash or a version.
NUMBER_START = (
    r"(?=[\d+(（])"
    r"(?:(?<![A-Za-z0-9_/\\])(?<![A-Za-z0-9][.-])"  # not after "a", "/" or "v1."
    r"|(?<=[Tt]el\.)|(?<=[Nn]o\.))"  # but after "Tel." or "No."
)
NUMBER_END = r"(?![A-Za-z0-9_]|[.\-/\\][A-Za-z0-9])"  # not before "a", ".5" or "/b"


def find_all(literals: Iterable[str], text: str) -> list[int]:
    """Return every position at which one of the literals occurs, sorted.

    For common letters this is faster than a regular expression with alternatives.
    """
    positions = []
    for literal in literals:
        position = text.find(literal)
        while position >= 0:
            positions.append(position)
            position = text.find(literal, position + 1)
    return sorted(positions)


def is_preceded_by(pattern: re.Pattern[str], text: str, position: int, *, reach: int) -> bool:
    r"""Return whether the pattern is found in the `reach` characters before `position`.

    In the pattern, `\Z` matches at `position`.
    """
    return pattern.search(text, max(0, position - reach), position) is not None

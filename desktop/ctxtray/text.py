"""Making untrusted text safe to store, and to show on one line."""

import re

_SURROGATES = re.compile("[\ud800-\udfff]")
# Control characters other than tab and line feed, and those that change the direction of text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(
    r"""
      [\\`*\[\]<>|&~@]              # a sign that Markdown reads anywhere
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore, unless it is inside a word
    | :(?=//) | (?<=www)\.          # what turns a bare address into a link
    | ^[-+#]                        # the start of a list item or a heading
    """,
    re.VERBOSE,
)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which logs can hold and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def inert(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    # For the escape character, `ascii` gives '\x1b', with the quotes.
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], well_formed(text))


def markdown_text(line: str) -> str:
    """Escape a line so that Markdown shows it as it is, also in a table."""
    return _MARKDOWN.sub(r"\\\g<0>", inert(line))


def clip(text: str, length: int) -> str:
    """Shorten a text to at most `length` characters, ending it with an ellipsis if it was cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str, length: int = 200) -> str:
    """Return the start of a text as one line that is safe to show."""
    words = text[: length * 8].split()  # a huge text is not split whole
    return clip(inert(" ".join(words)), length)

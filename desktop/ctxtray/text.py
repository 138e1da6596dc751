"""Making untrusted text safe to store, and to show on one line."""

import re

_SURROGATES = re.compile("[\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(
    r"[\\`*_\[\]<>|&~@]|:(?=//)|(?<=www)\.|^[-+#]"
)  # with what makes a bare address a link


def well_formed(text: str) -> str:
    """Replace lone surrogates, which logs can hold and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def inert(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], well_formed(text))


def markdown_text(line: str) -> str:
    """One line that Markdown shows as it is, also in a table."""
    return _MARKDOWN.sub(r"\\\g<0>", inert(line))


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str, length: int = 200) -> str:
    return clip(inert(" ".join(text[: length * 8].split())), length)

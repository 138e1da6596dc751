"""The anchor's fixed form, for those who write it and those who read it."""

import re
from typing import Literal, NamedTuple, get_args

Trigger = Literal[
    "manual", "pressure", "new_context", "context-overflow", "model-switch", "max-tokens"
]
PartName = Literal["keeps", "person", "state", "ledger"]

_NAMES = "|".join(get_args(PartName))
_TRIGGER_LINE = re.compile(r"^Reason: ([\w-]+)$", re.MULTILINE)
_PART = re.compile(rf"^<({_NAMES})>\n(.*?)\n</\1>$", re.MULTILINE | re.DOTALL)
_TAG = re.compile(rf"<(?=\s{{0,9}}/?\s{{0,9}}(?:{_NAMES})\s{{0,9}}>)", re.IGNORECASE)
_OWN_LINE = re.compile(
    r"(?<![^\n\r\v\f\x85\u2028\u2029])(?=[ \t]{0,20}(?:\[(?:seq \d|ctxtray)|(?:Reason|Task|Request|Focus|Keep \d+):))"
)


class AnchorPart(NamedTuple):
    """Where a part stands in the anchor's text. The opening lines have no name."""

    name: str
    start: int
    end: int


def trigger_of(anchor: str) -> str | None:
    found = _TRIGGER_LINE.search(anchor, 0, 200)
    return found[1] if found else None


def anchor_parts(anchor: str) -> list[AnchorPart]:
    found = list(_PART.finditer(anchor))
    opening = AnchorPart("", 0, found[0].start() - 1 if found else len(anchor))
    return [opening, *(AnchorPart(part[1], *part.span(2)) for part in found)]


def enclose(name: PartName, introduction: str, body: str) -> str:
    """A part of the anchor, or nothing if it would be empty."""
    return f"<{name}>\n{introduction}\n{body}\n</{name}>" if body else ""


def escape_tags(text: str) -> str:
    """Keep quoted text from opening or closing a part."""
    return _TAG.sub("&lt;", text)


def escape_labels(text: str) -> str:
    """Keep a line that the person did not write from starting like one that they did."""
    return _OWN_LINE.sub("| ", text)

"""The text format of the anchor: a few opening lines, and then *parts* between tags.

    [ctxtray rollover] Context window #2 opened.
    Reason: manual
    Task: Fix the importer
    <journal>
    What was said and done, oldest first.
    <person seq="12">Make the importer accept semicolons.</person>
    - ran `pytest -q` (seq 44): exit 1
    </journal>

Quoted text is escaped, so that a tool's output cannot imitate these tags and pass for the person.
"""

import json
import re
from typing import Literal, NamedTuple, get_args

Trigger = Literal[
    "manual",
    "pressure",
    "new_context",
    "context-overflow",
    "model-switch",
    "max-tokens",
    "signed-thinking",
]
"""The cause of a rollover, which the anchor gives after "Reason:"."""
PartName = Literal["notes", "state", "journal"]

PERSON = "person"
"""The `speaker` of a message that the person wrote."""

# Logs hold the anchors of release 0.1, which had `keeps`, and `person` and `ledger` in place of
# the journal.
_PARTS = "|".join([*get_args(PartName), "keeps", "person", "ledger"])
_PART = re.compile(rf"^<({_PARTS})>\n(.*?)\n</\1>$", re.MULTILINE | re.DOTALL)
_TRIGGER_LINE = re.compile(r"^Reason: ([\w-]+)$", re.MULTILINE)
_TRIGGER_SEARCH_LENGTH = 200  # the trigger is on the anchor's second line
# The < of anything that a model could take for one of our tags, such as "</person" or "< notes".
_TAG_START = re.compile(
    rf"[<＜](?=[^\w<>]{{0,20}}(?:{_PARTS}|prompt|keep)(?![\w.-]))", re.IGNORECASE
)
# The break before a line that starts like one of the anchor's own, such as "Task: …".
_LABELLED_LINE = re.compile(
    r"[\n\r\v\f\x85\u2028\u2029]"
    r"(?=[ \t]{0,20}(?:\[ctxtray|(?:Reason|Task|Request|Last action|Focus[ \w]{0,20}|Keep \d+):))"
)
MESSAGE = re.compile(
    r'^<(?P<tag>person|prompt) seq="(?P<seq>\d+)"(?: from="(?P<source>[^"\n]*)")?'
    r'(?: remark="(?P<remark>[^"\n]*)")?>(?P<text>.*?)</(?P=tag)>$',
    re.MULTILINE | re.DOTALL,
)
"""Matches what `enclose_message` writes, such as <prompt seq="7" from="a webhook">Go</prompt>."""
SESSION_HEADING = re.compile(
    r'^\[ctxtray: from session (?P<id>"(?:[^"\\\n]|\\.)*").*\]$', re.MULTILINE
)
"""Matches what `session_heading` writes: [ctxtray: from session "a1". Its log is gone…]."""
OWN_SESSION_HEADING = "[ctxtray: from this session.]"


class AnchorPart(NamedTuple):
    """Where a part stands in the anchor's text. The opening lines have no name."""

    name: str
    start: int
    end: int


def trigger_of(anchor: str) -> str | None:
    """Return the cause of the rollover that wrote this anchor, or None if it names none."""
    found = _TRIGGER_LINE.search(anchor, 0, _TRIGGER_SEARCH_LENGTH)
    return found[1] if found else None


def anchor_parts(anchor: str) -> list[AnchorPart]:
    """Split an anchor into its opening lines and its parts."""
    parts = list(_PART.finditer(anchor))
    opening = AnchorPart("", 0, parts[0].start() - 1 if parts else len(anchor))
    return [opening, *(AnchorPart(part[1], *part.span(2)) for part in parts)]


def enclose_part(name: PartName, introduction: str, body: str) -> str:
    """Return a part of the anchor between its tags, or nothing if it has no body."""
    return f"<{name}>\n{introduction}\n{body}\n</{name}>" if body else ""


def enclose_message(speaker: str, seq: int, remark: str, text: str) -> str:
    """Return a message to the agent between tags that say who sent it.

    Only the person's messages get a `person` tag. All others get a `prompt` tag that names the
    sender.
    """
    tag = "person" if speaker == PERSON else "prompt"
    attributes = f'seq="{seq}"'
    if speaker != PERSON:
        attributes += f' from="{speaker}"'
    if remark:
        attributes += f' remark="{remark}"'
    return f"<{tag} {attributes}>{text}</{tag}>"


def session_heading(session_id: str, remarks: str) -> str:
    """Return the line above the part of a journal that comes from an earlier session."""
    return f"[ctxtray: from session {quoted_id(session_id)}. {remarks}]"


def quoted_id(session_id: str) -> str:
    """Return a session's id as a JSON string. It is never masked, since it must be followed."""
    return escape_tags(json.dumps(session_id))


def escape_tags(text: str) -> str:
    """Replace the < of anything in quoted text that looks like one of our tags with &lt;."""
    return _TAG_START.sub("&lt;", text)


def escape_labels(text: str) -> str:
    """Put "| " before each quoted line that starts like one of the anchor's, such as "Task:"."""
    return _LABELLED_LINE.sub(r"\g<0>| ", "\n" + text)[1:]

"""The data types that the worker sends to the viewer's transcript.

A transcript is a list of *sources*, such as the steps of the agent. Each is loaded as a whole:

    source -> cards -> sections -> chunks -> paragraphs

A card is a box with a heading, and has a section for each block of text. A long section is
collapsed to a preview. Once expanded, it is loaded in chunks of about one screen.

A section shows either text as it was logged, or a *rendering*, which is a more readable version of
it. For example, the JSON arguments of an edit are rendered as a diff.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

from msgspec import Struct

from ctxtray.archive.outline import Item
from ctxtray.archive.steps import Step, ToolRun
from ctxtray.logs.events import Break, Role, TurnEnd
from ctxtray.notes.notebook import Note
from ctxtray.rules.carry.keeps import Keep


class WindowLink(Struct):
    """A link to the session's previous or next context window."""

    window_no: int
    onward: bool
    """True for the next window, and False for the previous one."""
    detail: str


class RawEvent(Struct):
    """An event to show as JSON."""

    seq: int


class NumberedKeep(Struct):
    """A keep, with its number in the list."""

    number: int
    keep: Keep


class SubagentLink(Struct):
    """A link from a tool call to the session of the subagent that it started."""

    session_id: str | None
    """None if dsh did not log it. The session is then found by its prompt and start time."""
    prompt: str
    called_at: int


Source = Step | ToolRun | Break | TurnEnd | WindowLink | RawEvent | Note | NumberedKeep
"""An element of a transcript. The worker turns each into one or more cards."""

TextType = Literal[
    "prose",
    "typed",
    "part",
    "reasoning",
    "context",
    "checklist",
    "remark",
    "arguments",
    "code",
    "diff",
    "output",
    "event",
]
"""What a section's text is, which decides how it is styled.

`prose`, `reasoning` and `context` (injected by dsh) are Markdown. `typed` is plain text, such as
what the user typed, and `part` is a section of a rollover's opening message. `remark` is our own
text, `arguments` is a tool call's JSON, `output` is its result, and `event` is a raw log event.
"""
CardCategory = Role | Literal["break", "link", "run", "keep", "note", "event"]
"""Decides how a card's frame and heading are drawn.

A message's card has its role. `break` is damage in the log or a failure, `link` leads to another
window or session, and `run` is a series of tool calls that is collapsed into one line.
"""
LineKind = Literal[
    "text",
    "gap",
    "rule",
    "h1",
    "h2",
    "h3",
    "code",
    "code-top",
    "code-end",
    "cell",
    "head-cell",
    "added",
    "removed",
]
"""The type of a paragraph. `gap` is an empty line, and `code-top` and `code-end` are fences."""

PREVIEW = -1
"""The number of the chunk that a collapsed section shows."""


class CardKey(NamedTuple):
    """Identifies a card by the index of its source, and its index among that source's cards."""

    source: int
    card: int


class SectionKey(NamedTuple):
    """Identifies a section by its card, and its index in that card."""

    source: int
    card: int
    section: int

    @property
    def card_key(self) -> CardKey:
        return CardKey(self.source, self.card)


class Position(NamedTuple):
    """A character position in a transcript. Positions compare in reading order."""

    source: int
    card: int
    section: int
    offset: int

    @property
    def card_key(self) -> CardKey:
        return CardKey(self.source, self.card)

    @property
    def section_key(self) -> SectionKey:
        return SectionKey(self.source, self.card, self.section)


class Origin(NamedTuple):
    """Where a section's text is in the log: the index of the event, and of the block in it."""

    row: int
    block: int


class MatchLocation(NamedTuple):
    """Where a search match is among a source's cards: a range of one section's text."""

    card: int
    section: int
    start: int
    end: int


class ChunkRequest(NamedTuple):
    """Identifies a chunk of text for the worker to load."""

    source: Source
    key: SectionKey
    chunk: int


class Style(IntEnum):
    """The style of one character. The first four are flags, and combine."""

    BOLD = 1
    ITALIC = 2
    STRUCK = 4
    CODE = 8
    FAINT = 16
    KEYWORD = 17
    STRING = 18
    NUMBER = 19
    NAME = 20
    COMMENT = 21
    ADDED = 22
    REMOVED = 23
    CONTROL = 24
    HIDDEN = 25


class Line(Struct, gc=False):
    """A range of the logged text that is shown as one paragraph, and how to format it."""

    start: int
    end: int
    kind: LineKind = "text"
    indent: int = 0
    marker: str = ""
    """The bullet or the number of a list item."""
    quoted: bool = False
    columns: tuple[float, float] = (0, 1)
    """The share of the width at which a table's cell starts and ends."""
    checkbox: str = ""
    """The icon before a checklist's entry."""


class Paragraph(Struct, gc=False):
    """A `Line` with its text and styles, ready to be laid out."""

    line: Line
    text: str
    """What is shown: without Markdown's marks, and with control characters spelled out."""
    offsets: Sequence[int]
    """For each UTF-16 unit of `text`, and for its end, where that is in the logged text."""
    runs: list[tuple[int, int, int]]
    """The start, length and `Style` of each styled range of `text`, in UTF-16 units."""


class Section(Struct):
    """One block of text in a card. It holds the preview, but not the full text."""

    form: TextType
    origin: Origin | None
    """Where the text is in the log, or None if the section is a rendering."""
    length: int
    lines: int
    preview_end: int
    """How many characters are shown while the section is collapsed."""
    preview: list[Paragraph]
    chunk_starts: list[int]
    """Where each chunk of the expanded text starts. Empty if the preview is all of it."""
    title: str = ""
    image: str | None = None
    """The path of an attached image, from the dsh home."""

    @property
    def hidden(self) -> bool:
        """Whether the section has no preview, and so is invisible until it is expanded."""
        return bool(self.chunk_starts) and not self.preview


class Card(Struct):
    """A heading and the sections under it."""

    category: CardCategory
    title: str
    """Empty for a remark between tool steps, which has no heading."""
    detail: str = ""
    """What follows the title, such as a tool call's path or command."""
    marks: list[str] = []
    """Badges in the heading, such as "failed"."""
    item: Item | None = None
    """The message that the card shows, if any."""
    sections: list[Section] = []
    icon: str = ""
    """An icon to show in place of the category's default."""
    options: str = ""
    """A tool call's minor arguments, which are shown at the end of the heading."""
    link: WindowLink | SubagentLink | ToolRun | NumberedKeep | None = None
    """What a click on the card leads to."""

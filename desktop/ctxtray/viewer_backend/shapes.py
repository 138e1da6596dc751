"""The data that the workers hand to the transcript.

A source, such as one step of the agent, becomes one or more cards. A card has a section for each
block of text. A section is loaded in chunks, and a chunk is a list of paragraphs.

A section shows either text as it was logged, or a rendering, which is a more readable form of it,
such as the diff that an edit's JSON arguments describe.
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
    """A link to the previous or the next window."""

    window_no: int
    onward: bool
    detail: str


class RawEvent(Struct):
    """Any event, to be shown as it was logged."""

    seq: int


class NumberedKeep(Struct):
    """One of the person's standing instructions."""

    number: int
    keep: Keep


class SubagentLink(Struct):
    """A link from a call to the session that it started."""

    session_id: str | None
    prompt: str
    called_at: int


Source = Step | ToolRun | Break | TurnEnd | WindowLink | RawEvent | Note | NumberedKeep
"""What is loaded as a whole, and becomes one or more cards."""

Form = Literal[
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
"""How a section's text is styled. `prose` is Markdown; `typed` and an anchor's `part` are not."""
Look = Role | Literal["break", "link", "run", "keep", "note", "event"]
"""How a card's frame and heading are drawn."""
Kind = Literal[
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
"""How one paragraph is set."""

PREVIEW = -1
"""The number of the chunk that a folded section shows."""


class CardKey(NamedTuple):
    """Which card: the number of its source, and its number among that source's cards."""

    source: int
    card: int


class SectionKey(NamedTuple):
    """Which section of which card."""

    source: int
    card: int
    section: int

    @property
    def card_key(self) -> CardKey:
        return CardKey(self.source, self.card)


class Place(NamedTuple):
    """A place in a transcript, with its offset in a section's text. Places sort as they read."""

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
    """Where a section's text is in the log: the message's row, and the index of its block."""

    row: int
    block: int


class Spot(NamedTuple):
    """A span of one section's text, among the cards of a source."""

    card: int
    section: int
    start: int
    end: int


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
    """A stretch of the logged text that is set as one paragraph."""

    start: int
    end: int
    kind: Kind = "text"
    indent: int = 0
    marker: str = ""
    quoted: bool = False
    columns: tuple[float, float] = (0, 1)
    """The share of the width at which a table's cell starts and ends."""
    box: str = ""
    """The icon before a checklist's entry."""


class Paragraph(Struct, gc=False):
    """A line that is ready to be typeset."""

    line: Line
    text: str
    """What is shown: without Markdown's marks, and with control characters spelled out."""
    offsets: Sequence[int]
    """For each UTF-16 unit of `text`, and for its end, where that is in the logged text."""
    runs: list[tuple[int, int, int]]
    """Start, length and style, in UTF-16 units."""


class Section(Struct):
    """One block of a message."""

    form: Form
    origin: Origin | None
    """None for a rendering."""
    length: int
    lines: int
    preview_end: int
    preview: list[Paragraph]
    chunk_starts: list[int]
    """Where each chunk of the unfolded text starts. Empty if the preview is all of it."""
    title: str = ""
    image: str | None = None
    """The path of an attached image, from the dsh home."""

    @property
    def hidden(self) -> bool:
        """Whether nothing of it shows until it is unfolded."""
        return bool(self.chunk_starts) and not self.preview


class Card(Struct):
    """A heading and the sections under it."""

    look: Look
    title: str
    """Empty for a remark between tool steps, which has no heading."""
    detail: str = ""
    marks: list[str] = []
    item: Item | None = None
    sections: list[Section] = []
    icon: str = ""
    """An icon to show in place of the look's own."""
    options: str = ""
    """A call's lesser arguments."""
    link: WindowLink | SubagentLink | ToolRun | NumberedKeep | None = None
    """What a click on the card leads to."""

"""What a search finds."""

from msgspec import Struct

from ctxtray.archive.content import logged_position
from ctxtray.archive.outline import Item
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Health, Message, Role
from ctxtray.rules.session.state import Session

_LONGEST_MATCH = 1000


class Match(Struct, gc=False):
    """A place in a message: the first exact match, or else a word of the best passage."""

    block: int
    start: int
    end: int
    """`start` and `end` index the block's text, or a call's arguments, as logged."""
    pieces: tuple[str, str, str]
    """The text before the match, the match, and the text after. They are not yet inert."""
    snippet_start: int
    """Where the first piece begins in the text that was searched."""

    @classmethod
    def within(
        cls, text: str, span: tuple[int, int], context: int, message: Message | None, block: int
    ) -> "Match":
        """Make a match in the text of a message's block, or in a title if there is no message.

        A third of the `context` characters come before the match, and the rest after it.
        """
        start, end = span
        before = context // 3
        first = max(0, start - before)
        last = min(end, start + _LONGEST_MATCH) + context - before
        pieces = (text[first:start], text[start : min(end, last)], text[end:last])
        if message:
            start = logged_position(message.blocks[block], start)
            end = logged_position(message.blocks[block], end)
        return cls(block, start, end, pieces, first)

    @property
    def snippet(self) -> str:
        return "".join(self.pieces)


class Hit(Struct, gc=False):
    """A message that a search found."""

    window_no: int
    seq: int
    row: int
    role: Role
    label: str
    time: int
    match: Match
    exact: bool
    """False if it only has some of the query's words."""

    @classmethod
    def of(cls, window_no: int, item: Item, match: Match, *, exact: bool = True) -> "Hit":
        """Make the hit for a match in this item."""
        return cls(window_no, item.seq, item.row, item.role, item.label, item.time, match, exact)


class SessionHits(Struct):
    """Hits that follow one another in the results and are from one session."""

    log: LogFile
    session_id: str
    title: str | None
    updated_at: int
    health: Health
    """Unless it is `ok`, only what is readable was searched."""
    hits: list[Hit]
    title_match: Match | None = None

    @classmethod
    def of(cls, log: LogFile, session: Session, hits: list[Hit]) -> "SessionHits":
        """Put these hits under their session's name and health."""
        return cls(log, session.id, session.title, session.updated_at, session.health, hits)

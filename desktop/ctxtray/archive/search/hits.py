"""The results of a search: a SessionHits lists Hits, and each Hit has one Match."""

from msgspec import Struct

from ctxtray.archive.content import logged_position
from ctxtray.archive.outline import Item
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Health, Message, Role
from ctxtray.rules.session.state import Session

_LONGEST_MATCH = 1000  # characters of a match that a snippet shows


class Match(Struct, gc=False):
    """Where the query was found in a message, with a snippet of the text around it.

    For an exact hit this is the first match. For a ranked hit it is a word of the best passage.
    """

    block: int
    """The index of the block in the message."""
    start: int
    end: int
    """`start` and `end` are positions in the block's text, or in a call's arguments as logged."""
    pieces: tuple[str, str, str]
    """The text before the match, the match, and the text after. They can hold control codes."""
    snippet_start: int
    """Where the snippet begins in the searched text. If this is 0, nothing comes before it."""

    @classmethod
    def within(
        cls, text: str, span: tuple[int, int], context: int, message: Message | None, block: int
    ) -> "Match":
        """Create the Match for `span` in `text`.

        `text` is that of block number `block` of `message`, or a title if `message` is None. The
        snippet gets `context` characters besides the match, a third of them before it.
        """
        start, end = span
        context_before = context // 3
        context_after = context - context_before
        snippet_start = max(0, start - context_before)
        snippet_end = min(end, start + _LONGEST_MATCH) + context_after
        before = text[snippet_start:start]
        matched = text[start : min(end, snippet_end)]
        after = text[end:snippet_end]
        if message:
            start = logged_position(message.blocks[block], start)
            end = logged_position(message.blocks[block], end)
        return cls(block, start, end, (before, matched, after), snippet_start)

    @property
    def snippet(self) -> str:
        """The match with the text around it."""
        return "".join(self.pieces)


class Hit(Struct, gc=False):
    """A message that a search found. Most of its fields are copied from the message's `Item`."""

    window_no: int
    seq: int
    row: int
    role: Role
    label: str
    time: int
    match: Match
    exact: bool
    """False if the message has some of the query's words, but not its exact text."""

    @classmethod
    def of(cls, window_no: int, item: Item, match: Match, *, exact: bool = True) -> "Hit":
        """Create the Hit for a match in the message `item`, which is in window `window_no`."""
        return cls(window_no, item.seq, item.row, item.role, item.label, item.time, match, exact)


class SessionHits(Struct):
    """Consecutive search results that come from the same session."""

    log: LogFile
    session_id: str
    title: str | None
    updated_at: int
    health: Health
    """If this is not `ok`, only the readable part of the log was searched."""
    hits: list[Hit]
    title_match: Match | None = None

    @classmethod
    def of(cls, log: LogFile, session: Session, hits: list[Hit]) -> "SessionHits":
        """Create a SessionHits, taking the id, title, time and health from `session`."""
        return cls(log, session.id, session.title, session.updated_at, session.health, hits)

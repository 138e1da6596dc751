"""Searching one session, in this process."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from operator import attrgetter

from msgspec import Struct

from ctxtray.archive.extract import read_text
from ctxtray.archive.query import Query
from ctxtray.archive.segment import Segment
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Health, Role

_BEFORE, _AFTER, _LONGEST_MATCH = 40, 80, 1000

Guard = Callable[[Segment, float], AbstractContextManager[object]]
"""Surrounds the matching of each segment, and is told how much of the session is done, from 0 to 1."""


class Match(Struct, gc=False):
    """The first match in a message."""

    block: int
    start: int
    end: int
    """`start` and `end` index the text of `content.parts(message)[block]`."""
    snippet: str
    """A piece of that text exactly as logged, so it must be made inert before it is shown."""
    snippet_start: int

    @property
    def pieces(self) -> tuple[str, str, str]:
        """The snippet before the match, the match, and the rest."""
        start, end = self.start - self.snippet_start, self.end - self.snippet_start
        return self.snippet[:start], self.snippet[start:end], self.snippet[end:]


class Hit(Struct, gc=False):
    window_no: int
    seq: int
    row: int
    role: Role
    label: str
    time: int
    match: Match


class SessionHits(Struct):
    log: LogFile
    session_id: str
    title: str | None
    updated_at: int
    health: Health
    """Unless it is `ok`, only what is readable was searched."""
    hits: list[Hit]
    """In the log's order."""


def search_session(log: LogFile, text: str) -> list[Hit]:
    """A plain substring search, which cannot run away."""
    found = scan(log, Query(text), lambda _segment, _progress: nullcontext())
    return found.hits if found else []


def scan(log: LogFile, query: Query, guard: Guard, *, fork: bool = False) -> SessionHits | None:
    """None if there is neither a hit nor damage to report. With `fork`, a long session may take a second process."""
    # Nothing would stop a regular expression that ran away in a helper.
    matcher = _Matcher(query, guard, wants_help=fork and not query.regex)
    outliner = read_text(log, matcher)
    if outliner is None:
        return None
    session = outliner.session
    hits = [
        Hit(window_no, item.seq, item.row, item.role, item.label, item.time, match)
        for window_no, item in outliner.all_items()
        if (match := matcher.matches.get(item.row)) and query.admits(window_no, item)
    ]
    if not hits and session.health == "ok":
        return None
    hits.sort(key=attrgetter("row"))
    return SessionHits(log, session.id, session.title, session.updated_at, session.health, hits)


class _Matcher:
    def __init__(self, query: Query, guard: Guard, *, wants_help: bool) -> None:
        self._query, self._guard, self.wants_help = query, guard, wants_help
        self.matches: dict[int, Match] = {}

    @property
    def wants_outline(self) -> bool:
        return bool(self.matches)

    def forget(self) -> None:
        self.matches.clear()

    def can_skip(self, segment: Segment) -> bool:
        return not any(self._found_in(segment))

    def take(self, segment: Segment, progress: float) -> None:
        with self._guard(segment, progress):
            for row, match in self._found_in(segment):
                self.matches[row] = match

    def _found_in(self, segment: Segment) -> Iterator[tuple[int, Match]]:
        query = self._query
        for entry in range(len(segment.rows)) if query.regex else segment.candidates(query.text.casefold()):
            row = segment.rows[entry]
            if row not in self.matches and (span := next(query.spans(text := segment.text(entry)), None)):
                start, end = span
                first, last = max(0, start - _BEFORE), min(end, start + _LONGEST_MATCH) + _AFTER
                yield row, Match(segment.blocks[entry], start, end, text[first:last], first)

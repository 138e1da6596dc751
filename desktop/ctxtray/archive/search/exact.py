"""Exact search of one session, in this process."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from ctxtray.archive import cache
from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import KIND, Index, current_index, existing_index
from ctxtray.archive.search.query import Matcher, Query
from ctxtray.archive.search.sifting import find_by_sifting
from ctxtray.archive.search.words import pieces_of
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Message, Title
from ctxtray.logs.sift import Sifter, Unsiftable

_LARGE_BYTES = 4 << 20


def find_exact(
    log: LogFile,
    query: Query,
    limit: int | None = None,
    index_later: Callable[[LogFile], object] = current_index,
) -> SessionHits | None:
    """The first hits in the log's order. None if there is neither a hit nor damage to report.

    An index pays only for a log that is searched again, so a log without one goes to `index_later` the second time.
    """
    matcher = Matcher(query)
    found: SessionHits | None
    if query.regex:
        found = _by_reading(log, matcher, limit)
    elif index := existing_index(log):
        found = _by_index(log, index, matcher, limit)
    else:
        found = _without_index(log, matcher, limit)
        if not cache.reserve(log, KIND):
            index_later(log)
    if found is None:
        return None
    found.title_match = matcher.in_title(found.title)
    return found if found.hits or found.title_match or found.health != "ok" else None


def _without_index(log: LogFile, matcher: Matcher, limit: int | None) -> SessionHits | None:
    with suppress(Unsiftable, OSError):
        if log.stamp()[0] > _LARGE_BYTES:
            return find_by_sifting(log, matcher, limit)
        if not any(
            (type(event) is Message and matcher.anywhere_in(event))
            or (type(event) is Title and matcher.in_title(event.title))
            for event in Sifter(log).events_with(matcher.query.text)
        ):
            return None
    return _by_reading(log, matcher, limit)


def _by_reading(log: LogFile, matcher: Matcher, limit: int | None) -> SessionHits:
    matches: dict[int, Match] = {}

    def look(item: Item, message: Message) -> None:
        if match := matcher.first_in(item, message):
            matches[item.row] = match

    history = History(log, on_message=look)
    admitted = matcher.query.filters.admitted(history, matches)
    rows = islice((row for row in matches if row in admitted), limit)
    return SessionHits.of(history, [Hit.of(*admitted[row], matches[row]) for row in rows])


def _by_index(
    log: LogFile, index: Index, matcher: Matcher, limit: int | None
) -> SessionHits | None:
    rows = index.rows_that_may_hold(pieces_of(matcher.query.text))
    if index.sound and not rows and not matcher.in_title(index.title):
        return None
    history = History(log)
    admitted = matcher.query.filters.admitted(history, rows)
    messages = history.stream(item for _window_no, item in admitted.values())
    hits = (
        Hit.of(*admitted[item.row], match)
        for item, each in messages
        if (match := matcher.first_in(item, each))
    )
    return SessionHits.of(history, list(islice(hits, limit)))

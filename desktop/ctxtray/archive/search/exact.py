"""Exact search of one session, with its index or without."""

import re
from io import BytesIO
from itertools import islice

from ctxtray.archive.history import History
from ctxtray.archive.outline import Item
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import Index
from ctxtray.archive.search.query import Matcher, Query
from ctxtray.archive.search.terms import pieces_of
from ctxtray.logs.decode import Unreadable, decode
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Break, Message, Title
from ctxtray.logs.follow import read_header
from ctxtray.logs.frames import Gap, compressed_batches, plain_batches
from ctxtray.logs.limits import OverLimit

_USUALLY_ESCAPED = re.compile(r'["\\/\x00-\x1f]')
_UNUSUAL_ESCAPE = re.compile(rb"\\u(?!00[01])")


def find_exact(
    log: LogFile, query: Query, index: Index | None = None, limit: int | None = None
) -> SessionHits | None:
    """Return the first hits in the log's order, or None if there is neither a hit nor damage.

    A regular expression cannot use an index.
    """
    matcher = Matcher(query)
    if index and not query.regex:
        found = _with_index(log, index, matcher, limit)
    else:
        found = _without_index(log, matcher, limit)
    if found is None:
        return None
    found.title_match = matcher.in_title(found.title)
    return found if found.hits or found.title_match or found.health != "ok" else None


def _with_index(
    log: LogFile, index: Index, matcher: Matcher, limit: int | None
) -> SessionHits | None:
    """Read only the messages that the index names."""
    rows = index.rows_that_may_hold(pieces_of(matcher.query.text))
    if index.sound and not rows and not matcher.in_title(index.title):
        return None
    history = History(log)
    admitted = matcher.query.filters.admitted(history, rows)
    hits = []
    for item, message in history.stream(item for _window_no, item in admitted.values()):
        match = matcher.first_in(message, item.label)
        if match:
            hits.append(Hit.of(*admitted[item.row], match))
        if len(hits) == limit:
            break
    return SessionHits.of(history, hits)


def _without_index(log: LogFile, matcher: Matcher, limit: int | None) -> SessionHits | None:
    """Read every message."""
    if not matcher.query.regex and not _worth_reading(log, matcher):
        return None
    matches: dict[int, Match] = {}

    def look_at(item: Item, message: Message) -> None:
        match = matcher.first_in(message, item.label)
        if match:
            matches[item.row] = match

    history = History(log, on_message=look_at)
    admitted = matcher.query.filters.admitted(history, matches)
    rows = islice((row for row in matches if row in admitted), limit)
    return SessionHits.of(history, [Hit.of(*admitted[row], matches[row]) for row in rows])


def _worth_reading(log: LogFile, matcher: Matcher) -> bool:
    """Tell whether a log holds the text, or has a fault to report. Most logs do neither.

    In JSON that is ASCII and has only the usual escapes, the text between those escapes stands as
    it is. So most lines need not be decoded.
    """
    header = read_header(log)
    if header is None or header.version > NEWEST_FORMAT:
        return True
    longest_piece = max(_USUALLY_ESCAPED.split(matcher.query.text.casefold()), key=len)
    piece = longest_piece.encode("utf-8", "surrogatepass")
    read_batches = compressed_batches if log.compressed else plain_batches
    try:
        with log.path.open("rb") as file:
            for batch in read_batches(file, 0):
                if isinstance(batch, Gap):
                    return True
                data = batch.data
                may_hold = (
                    not data.isascii() or piece in data.lower() or _UNUSUAL_ESCAPE.search(data)
                )
                if may_hold and any(_is_hit_or_break(line, matcher) for line in BytesIO(data)):
                    return True
    except (OSError, OverLimit, Unreadable):
        return True
    return False


def _is_hit_or_break(line: bytes, matcher: Matcher) -> bool:
    event = decode(line)
    if isinstance(event, Message):
        return matcher.first_in(event) is not None
    if isinstance(event, Title):
        return matcher.in_title(event.title) is not None
    return isinstance(event, Break)

"""Exact search of one session.

With an index, only the messages that contain all the query's words are read from the log. Without
one, the whole log is read once. Both ways give the same hits.
"""

from ctxtray.archive.history import History
from ctxtray.archive.outline import Outline
from ctxtray.archive.readings import read_session
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.index import Index
from ctxtray.archive.search.query import Matcher, Query
from ctxtray.archive.search.terms import required_fragments
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.events import Header, Message, Title
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.logs.forks import read_events
from ctxtray.text import well_formed

_SMALL_LOG_BYTES = 2 << 20


def find_exact(
    log: LogFile, query: Query, index: Index | None = None, limit: int | None = None
) -> SessionHits | None:
    """Search one log, and return its first `limit` hits in the log's order.

    Return None if there is nothing to report, which means no hit and no damage. Pass the log's
    `index` if it has one. It is not used for a regular expression.
    """
    matcher = Matcher(query)
    if index and not query.regex:
        found = _with_index(log, index, matcher, limit)
    else:
        found = _without_index(log, matcher, limit)
    if found is None:
        return None
    found.title_match = matcher.in_title(found.title)
    if found.hits or found.title_match or found.health != "ok":
        return found
    return None


def _with_index(
    log: LogFile, index: Index, matcher: Matcher, limit: int | None
) -> SessionHits | None:
    """Search only the messages that may contain the text according to the index."""
    rows = index.candidate_rows(required_fragments(matcher.query.text))
    if index.is_healthy and not rows and not matcher.in_title(index.title):
        return None  # nothing to report, so the log need not be opened
    history = History(log)
    admitted = matcher.query.filters.admitted(history.outline, rows)
    hits = []
    for item, message in history.stream(item for _window_no, item in admitted.values()):
        match = matcher.first_in(message, item.label)
        if match:
            window_no, _item = admitted[item.row]
            hits.append(Hit.of(window_no, item, match))
        if len(hits) == limit:
            break
    return SessionHits.of(log, history.session, hits)


def _without_index(log: LogFile, matcher: Matcher, limit: int | None) -> SessionHits | None:
    """Search every message of a log.

    This builds only an Outline, to learn each hit's window. A History would also count the
    session's tokens, which takes almost as long again.
    """
    if _has_nothing_to_report(log, matcher):
        return None
    found = SessionHits(log, session_id="", title=None, updated_at=0, health="ok", hits=[])
    outline = Outline()
    cursor = Cursor()
    matches: dict[int, Match] = {}  # by row
    try:
        for event in read_events(log, cursor, find_parent=False):
            item = outline.add(event, cursor)
            if event.time > found.updated_at:
                found.updated_at = event.time
            if item and type(event) is Message:
                match = matcher.first_in(event, item.label)
                if match:
                    matches[item.row] = match
            elif type(event) is Header:
                found.session_id = well_formed(event.id)
            elif type(event) is Title:
                found.title = well_formed(event.title)
    except OSError:
        return SessionHits.of(log, read_session(log), [])  # its health shows the read error

    admitted = matcher.query.filters.admitted(outline, matches)
    for row in sorted(admitted)[:limit]:
        window_no, item = admitted[row]
        found.hits.append(Hit.of(window_no, item, matches[row]))
    if outline.is_damaged or cursor.bad_tail or not found.session_id:
        # Only the session's full state says what is wrong with the log.
        return SessionHits.of(log, read_session(log), found.hits)
    return found


def _has_nothing_to_report(log: LogFile, matcher: Matcher) -> bool:
    """Return True for a small, intact log with no match, which is what most logs are.

    Such a log needs no Outline. A large log is not checked, since it might have to be read twice.
    """
    cursor = Cursor()
    try:
        if log.stamp().size > _SMALL_LOG_BYTES:
            return False
        for event, _line in read_rows(log, cursor):
            if type(event) is Message and matcher.first_in(event, tool=""):
                return False
            if type(event) is Title and matcher.in_title(event.title):
                return False
    except OSError:
        return False
    is_empty = cursor.next_seq is None
    return not is_empty and cursor.breaks == 0 and cursor.bad_tail is None

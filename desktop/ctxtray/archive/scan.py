"""Exact search of one session, for scripts. The rest of searching is in `archive.search`."""

from ctxtray.archive.search.hits import Hit
from ctxtray.archive.search.query import Query
from ctxtray.archive.search.runner import Search
from ctxtray.logs.discovery import LogFile


def search_session(log: LogFile, text: str) -> list[Hit]:
    """Return the messages that hold this text, ignoring case, in the log's order."""
    search = Search([log], Query(text), inline=True)
    hits = [hit for update in search.run() for found in update.sessions for hit in found.hits]
    for _share in search.index():  # builds the index, which speeds up the next search
        pass
    return hits

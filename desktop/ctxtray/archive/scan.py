"""A simple way for scripts to search one session. See `archive.search` for everything else."""

from ctxtray.archive.search.hits import Hit
from ctxtray.archive.search.query import Query
from ctxtray.archive.search.runner import Search
from ctxtray.logs.discovery import LogFile


def search_session(log: LogFile, text: str) -> list[Hit]:
    """Return a Hit for each message that contains `text`, ignoring case, in the log's order."""
    search = Search([log], Query(text), inline=True)
    hits = []
    for update in search.run():
        for session in update.sessions:
            hits += session.hits
    for _progress in search.index():  # builds the index, which speeds up the next search
        pass
    return hits

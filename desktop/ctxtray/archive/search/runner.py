"""Running a search over many sessions, in worker processes.

The command line and the viewer use it like this:

    with closing(Search(logs, Query("importer"))) as search:
        for update in search.run():
            show(update.sessions)
        for progress in search.index():
            show_progress(progress)
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec import Struct

from ctxtray.archive import cache
from ctxtray.archive.search.exact import find_exact
from ctxtray.archive.search.hits import SessionHits
from ctxtray.archive.search.index import current_index, existing_index
from ctxtray.archive.search.query import Query
from ctxtray.archive.search.ranked import best_hits, shortlists_of
from ctxtray.logs.discovery import LogFile

T = TypeVar("T")

_BATCH_BYTES = 2 * 1024 * 1024  # how much of the log files one job reads


class Update(Struct):
    """A progress report from a running search, with any new results."""

    progress: float
    """From 0 to 1."""
    sessions: list[SessionHits]
    """The next sessions in the results. Each has hits, or is listed because it is damaged."""


class _Batch(Struct):
    """Logs that one worker searches in a single job."""

    modified_at: int
    """When the newest of the logs was last written."""
    logs: list[LogFile] = []
    size: int = 0


class Search:
    """A search of several logs. Exact hits come newest session first, and ranked hits best first.

    An exact search matches the text or the regex as given. A ranked one also finds messages that
    have only some of the words.

    Iterate over `run()` for the results, and then over `index()` to speed up later searches.
    Another thread may call `close()` to cancel both.
    """

    def __init__(
        self,
        logs: Sequence[LogFile],
        query: Query,
        *,
        limit: int | None = None,
        inline: bool = False,
        fork: bool = False,
    ) -> None:
        """Prepare a search for at most `limit` hits. Nothing is read until `run` is iterated.

        With `inline`, the search runs in this process, so it holds the GIL and cannot be cancelled.
        Otherwise it starts a WorkerPool, and `fork` is passed on to that.
        """
        self._logs = logs
        self._query = query
        self._limit = limit
        self._to_index: list[LogFile] = []
        self._pool = None
        if not inline:
            from ctxtray.archive.workers import WorkerPool  # slow to import

            self._pool = WorkerPool(fork=fork)

    def close(self) -> None:
        """Cancel the search, and end its workers."""
        if self._pool:
            self._pool.close()

    def run(self) -> Iterator[Update]:
        """Yield the results as they come. Raise CtxtrayError if a regex takes too long."""
        batches = _make_batches(self._logs)
        return self._run_ranked(batches) if self._query.ranked else self._run_exact(batches)

    def index(self) -> Iterator[float]:
        """Build the indexes that `run` found missing, and yield the progress from 0 to 1."""
        batches = _make_batches(self._to_index)
        if not batches:
            return
        yield 0
        jobs = (partial(_index_batch, batch.logs) for batch in batches)
        for done, _none in enumerate(self._map(jobs), 1):
            yield done / len(batches)

    def _map(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Run the jobs and yield their results in order. Stop quietly if the search is closed."""
        if self._pool is None:
            yield from (job() for job in jobs)
            return
        from ctxtray.archive.workers import PoolClosed

        with suppress(PoolClosed):
            yield from self._pool.map(jobs)

    def _run_exact(self, batches: list[_Batch]) -> Iterator[Update]:
        """Run an exact search, and yield each session as soon as no newer one can follow."""
        # Building an index takes as long as several searches, so none is built on the first visit
        # to a dsh home. That visit leaves a cache folder, by which the next one knows of it.
        was_read_before = any(cache.has_folder_for(log) for log in self._logs)
        if self._logs and not was_read_before:
            cache.make_folder_for(self._logs[0])

        pending: list[SessionHits] = []  # found, but not yet yielded
        hits_left = self._limit  # None if there is no limit
        jobs = (partial(_search_batch, batch.logs, self._query, self._limit) for batch in batches)
        for done, (found, unindexed) in enumerate(self._map(jobs), 1):
            if was_read_before:
                self._to_index += unindexed
            pending += found
            pending.sort(key=lambda session: (-session.updated_at, session.session_id))

            # No event is later than its file's last write. So once a session is newer than every
            # unread file, no unread session can come before it.
            newest_unread = batches[done].modified_at if done < len(batches) else None
            ready = []
            while pending and hits_left != 0:
                if newest_unread is not None and pending[0].updated_at <= newest_unread:
                    break
                session = pending.pop(0)
                if hits_left is not None:
                    del session.hits[hits_left:]
                    hits_left -= len(session.hits)
                ready.append(session)
            yield Update(done / len(batches), ready)
            if hits_left == 0:
                return

    def _run_ranked(self, batches: list[_Batch]) -> Iterator[Update]:
        """Run a ranked search: shortlist each log's best messages, and then rank them together.

        All results come in the last update.
        """
        shortlists = []
        jobs = (partial(shortlists_of, batch.logs, self._query, self._limit) for batch in batches)
        for done, found in enumerate(self._map(jobs), 1):
            shortlists += found
            yield Update(done / (len(batches) + 1), [])
        # A single job, which yields nothing if the search has been closed.
        for best in self._map([partial(best_hits, shortlists, self._query, self._limit)]):
            yield Update(1, best)


def _search_batch(
    logs: list[LogFile], query: Query, limit: int | None
) -> tuple[list[SessionHits], list[LogFile]]:
    """Run an exact search of these logs. Return the results, and the logs that need an index."""
    sessions = []
    unindexed = []
    for log in logs:
        index = None if query.regex else existing_index(log)
        found = find_exact(log, query, index, limit)
        if found:
            sessions.append(found)
        is_damaged = found and found.health != "ok"  # its index would not be stored
        if not index and not query.regex and not is_damaged:
            unindexed.append(log)
    return sessions, unindexed


def _index_batch(logs: list[LogFile]) -> None:
    """Build and save the index of each log."""
    for log in logs:
        current_index(log)


def _make_batches(logs: Sequence[LogFile]) -> list[_Batch]:
    """Group logs into batches, newest first. A job for each log would have too much overhead."""
    sizes = {}
    modified_at = {}
    for log in logs:
        size_and_time = log.size_and_time()
        if size_and_time:  # otherwise the log has just been deleted
            sizes[log], modified_at[log] = size_and_time

    batches: list[_Batch] = []
    for log in sorted(modified_at, key=lambda log: modified_at[log], reverse=True):
        if not batches or batches[-1].size + sizes[log] > _BATCH_BYTES:
            batches.append(_Batch(modified_at[log]))
        batches[-1].logs.append(log)
        batches[-1].size += sizes[log]
    return batches

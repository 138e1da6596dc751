"""Searching many sessions in worker processes."""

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

_BATCH_BYTES = 2 << 20


class Update(Struct):
    """News from a running search."""

    progress: float
    """From 0 to 1."""
    sessions: list[SessionHits]
    """Those whose turn has come: each has hits, or is not healthy."""


class _Batch(Struct):
    """The logs of one job, and when the newest of them was written."""

    modified_at: int
    logs: list[LogFile] = []
    size: int = 0


class Search:
    """One search. Exact hits come newest session first, and ranked hits best first.

    Iterate `run()` and then `index()` on any one thread. `close()`, from any thread, cancels them
    and ends the workers.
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
        """With `inline` there are no workers, so it holds the GIL and cannot be cancelled.

        `fork` is passed to the WorkerPool.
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
        """Yield the hits as they come. Raises CtxtrayError if a regular expression runs away."""
        batches = _batches(self._logs)
        return self._ranked(batches) if self._query.ranked else self._exact(batches)

    def index(self) -> Iterator[float]:
        """Build the indexes that the search missed, and yield the share that is done."""
        batches = _batches(self._to_index)
        if not batches:
            return
        yield 0
        jobs = (partial(_index, batch.logs) for batch in batches)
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

    def _exact(self, batches: list[_Batch]) -> Iterator[Update]:
        # Building an index takes as long as several searches, so it waits until a home is read for
        # the second time. The cache folder is what tells us that next time.
        indexing_pays = any(cache.has_folder_for(log) for log in self._logs)
        if self._logs and not indexing_pays:
            cache.make_folder_for(self._logs[0])
        held: list[SessionHits] = []
        room = self._limit
        jobs = (partial(_find_in, batch.logs, self._query, self._limit) for batch in batches)
        for done, (found, unindexed) in enumerate(self._map(jobs), 1):
            if indexing_pays:
                self._to_index += unindexed
            held += found
            held.sort(key=lambda session: (-session.updated_at, session.session_id))

            # No event is later than its file's last write. So a session that is newer than every
            # unread file has none to wait for.
            newest_unread = batches[done].modified_at if done < len(batches) else None
            due = []
            while held and room != 0:
                if newest_unread is not None and held[0].updated_at <= newest_unread:
                    break
                session = held.pop(0)
                if room is not None:
                    del session.hits[room:]
                    room -= len(session.hits)
                due.append(session)
            yield Update(done / len(batches), due)
            if room == 0:
                return

    def _ranked(self, batches: list[_Batch]) -> Iterator[Update]:
        shortlists = []
        jobs = (partial(shortlists_of, batch.logs, self._query, self._limit) for batch in batches)
        for done, found in enumerate(self._map(jobs), 1):
            shortlists += found
            yield Update(done / (len(batches) + 1), [])
        for best in self._map([partial(best_hits, shortlists, self._query, self._limit)]):
            yield Update(1, best)


def _find_in(
    logs: list[LogFile], query: Query, limit: int | None
) -> tuple[list[SessionHits], list[LogFile]]:
    """Return what was found in these logs, and those of them that lack an index."""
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


def _index(logs: list[LogFile]) -> None:
    for log in logs:
        current_index(log)


def _batches(logs: Sequence[LogFile]) -> list[_Batch]:
    """Group logs into jobs, newest first. A job for each would cost more than its search does."""
    files = []
    for log in logs:
        size_and_time = log.size_and_time()
        if size_and_time:  # or it was deleted meanwhile
            files.append((log, *size_and_time))
    files.sort(key=lambda file: file[2], reverse=True)
    batches: list[_Batch] = []
    for log, size, modified_at in files:
        if not batches or batches[-1].size + size > _BATCH_BYTES:
            batches.append(_Batch(modified_at))
        batches[-1].logs.append(log)
        batches[-1].size += size
    return batches

"""Searching many sessions in worker processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec import Struct

from ctxtray.archive.search.exact import find_exact
from ctxtray.archive.search.hits import SessionHits
from ctxtray.archive.search.index import current_index
from ctxtray.archive.search.query import Query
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

    Iterate `run()` and then `index()` on any one thread. `close()`, from any thread, cancels them and ends the workers.
    """

    def __init__(
        self,
        logs: Sequence[LogFile],
        query: Query,
        *,
        limit: int | None = None,
        inline: bool = False,
    ) -> None:
        """With `inline` there are no workers, which starts sooner but holds the GIL and cannot be cancelled."""
        self._logs, self._query, self._limit = logs, query, limit
        self._unindexed: list[LogFile] = []
        self._pool = None
        if not inline:
            from ctxtray.archive.workers import WorkerPool

            self._pool = WorkerPool()

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def run(self) -> Iterator[Update]:
        """Raises CtxtrayError if a regular expression runs away."""
        return (self._ranked if self._query.ranked else self._exact)(_batches(self._logs))

    def index(self) -> Iterator[float]:
        """Build the indexes that the search missed, so that the next is quicker. Gives the share that is done."""
        if batches := _batches(self._unindexed):
            yield 0
        for done, _none in enumerate(
            self._map(partial(_index, batch.logs) for batch in batches), 1
        ):
            yield done / len(batches)

    def _map(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        """It ends early if the search is closed."""
        if not self._pool:
            yield from (job() for job in jobs)
            return
        from ctxtray.archive.workers import PoolClosed

        with suppress(PoolClosed):
            yield from self._pool.map(jobs)

    def _exact(self, batches: list[_Batch]) -> Iterator[Update]:
        held: list[SessionHits] = []
        room = self._limit
        jobs = (partial(_find_in, batch.logs, self._query, self._limit) for batch in batches)
        for done, (found, unindexed) in enumerate(self._map(jobs), 1):
            self._unindexed += unindexed
            held = sorted(
                held + found, key=lambda session: (-session.updated_at, session.session_id)
            )
            # No event is later than its file's last write, so a session past that has no newer one to wait for.
            unread = batches[done].modified_at if done < len(batches) else -1
            due = []
            while held and held[0].updated_at > unread and room != 0:
                due.append(session := held.pop(0))
                if room is not None:
                    del session.hits[room:]
                    room -= len(session.hits)
            yield Update(done / len(batches), due)
            if room == 0:
                return

    def _ranked(self, batches: list[_Batch]) -> Iterator[Update]:
        from ctxtray.archive.search.ranked import (  # an exact search starts sooner without
            best_hits,
            shortlists_of,
        )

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
    unindexed: list[LogFile] = []
    return [
        found for log in logs if (found := find_exact(log, query, limit, unindexed.append))
    ], unindexed


def _index(logs: list[LogFile]) -> None:
    for log in logs:
        current_index(log)


def _batches(logs: Sequence[LogFile]) -> list[_Batch]:
    """Newest first. A job for each log would cost more than searching its index does."""
    stamps = []
    for log in logs:
        with suppress(FileNotFoundError):
            stamps.append((log, *log.stamp()))
    batches: list[_Batch] = []
    for log, size, modified_ns, _inode in sorted(stamps, key=lambda found: found[2], reverse=True):
        if not batches or batches[-1].size + size > _BATCH_BYTES:
            batches.append(_Batch(modified_ns // 1_000_000))
        batches[-1].logs.append(log)
        batches[-1].size += size
    return batches

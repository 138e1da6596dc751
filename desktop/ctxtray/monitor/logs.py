"""Decides which of a home's session logs the tray keeps in memory, and reads them.

A home can have thousands of logs, so only a few are *followed*, which means that they are parsed
and then read further as they grow. For every other log we keep just its size and modification time.
When those change, the log is put in a queue, and `read_next` starts to follow it. `evict_idle`
drops it again once the session has been idle for a while.
"""

import os
import sys
from collections.abc import Callable, Container
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock, Thread
from typing import NamedTuple

from ctxtray.archive import cache
from ctxtray.archive.readings import has_cached_subjects, open_tracker, remember
from ctxtray.archive.tracker import ReaderState, Tracker
from ctxtray.archive.usage_record import account_of, backlog_of, catch_up, record
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, log_in, session_folders, size_and_time
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import ACTIVE_MS

# How long a log must be quiet before its reading is cached, and before it is indexed for search.
_SAVE_AFTER_MS = 10_000
_INDEX_AFTER_MS = 120_000
# How long after the start the usage of the logs that are not followed is recorded.
_CATCH_UP_AFTER_MS = 5000
_LOWEST_PRIORITY = 19  # for `os.nice`
_LARGE_LOG_BYTES = 4 << 20  # reading a smaller log takes less time than starting a worker

_worker_lock = Lock()  # only one background job runs at a time


class FileStamp(NamedTuple):
    """What we compare to tell whether a log has changed, without opening it."""

    size: int
    written_at: int


@dataclass
class FollowedLog:
    """A log that is kept in memory and read as it grows. All times are in milliseconds."""

    home: DshHome
    tracker: Tracker
    grew_at: int = 0
    """When we last saw the file grow, or 0 if we have not."""
    unsaved: bool = False
    """Whether the tracker has read more than the cache holds."""
    unindexed: bool = False
    """Whether we saw the file grow after the search index was last brought up to date."""

    @property
    def last_event_at(self) -> int:
        return self.tracker.session.updated_at or self.tracker.log.modified_ms()

    def active_until(self, now: int) -> int | None:
        """Return when the session stops counting as active, or None if it is not active."""
        # A time far in the future comes from a wrong clock, and is ignored too.
        times = (self.grew_at, self.last_event_at)
        recent = [time for time in times if abs(now - time) < ACTIVE_MS]
        return max(recent) + ACTIVE_MS if recent else None

    def mark_grown(self, time: int) -> None:
        self.grew_at = time
        self.unindexed = time > 0

    def save(self) -> None:
        """Write what has been read to the cache and to the usage history, if anything is new."""
        if self.unsaved:
            remember(self.tracker)
            self.record_usage()
            self.unsaved = False

    def record_usage(self) -> None:
        """Add the session's token usage to the history, which is kept after the log is deleted."""
        record(self.home, [account_of(self.tracker.session)])

    def store_when_quiet(self, now: int) -> list[int]:
        """Cache the log and index it for search, once it has stopped growing for a while.

        Doing this ahead of time makes later commands and searches fast. Return the times at which
        to call this again for the work that is not due yet.
        """
        due = []
        if self.unsaved and _is_within(_SAVE_AFTER_MS, since=self.grew_at, now=now):
            due.append(self.grew_at + _SAVE_AFTER_MS)
        else:
            self.save()

        if self.unindexed and _is_within(_INDEX_AFTER_MS, since=self.grew_at, now=now):
            due.append(self.grew_at + _INDEX_AFTER_MS)
        elif self.unindexed:
            self.unindexed = False
            _start_in_worker("indexing", partial(_index, self.tracker.log))
        return due


class HomeLogs:
    """The logs of one home. Each is identified by the path of its folder."""

    def __init__(self, home: DshHome) -> None:
        self.followed: dict[str, FollowedLog] = {}
        self.stamps: dict[str, FileStamp] = {}
        """The size and modification time of every log, whether it is followed or not."""
        self.unread: dict[str, int] = {}
        """The queue of `read_next`, which takes the last one first.

        Each value is the time at which we saw that log grow, or 0 if we have not.
        """
        self._recent_count = 1
        """How many of the most recent sessions are followed, however long they have been idle."""
        self._home = home
        self._newest_logs: dict[str, LogFile] = {}
        """The most recently written logs, as `changed` last found them. Any change clears it."""
        self._caches_cleaned = False
        """Whether the cache files of deleted sessions have been removed."""
        self._started_at: int | None = None
        self._caught_up = False
        """Whether `_record_missed_usage` has done its work."""

    def sessions(self) -> dict[str, Session]:
        return {folder: followed.tracker.session for folder, followed in self.followed.items()}

    def changed(self, newest_count: int) -> set[str]:
        """Poll the followed logs and this many of the newest. Return the folders that changed."""
        logs = {folder: followed.tracker.log for folder, followed in self.followed.items()}
        if newest_count:
            self._newest_logs = self._newest_logs or _find_newest(self.stamps, newest_count)
            logs.update(self._newest_logs)
        return {
            folder for folder, log in logs.items() if log.size_and_time() != self.stamps[folder]
        }

    def scan(self, now: int) -> None:
        """Check every log in the home, and notice those that are new, changed or deleted."""
        stamps = {}
        for folder in session_folders(self._home.sessions):
            stamp = size_and_time(folder)
            if stamp:
                stamps[folder] = FileStamp(*stamp)
        for folder in self.stamps.keys() - stamps.keys():
            self._forget(folder)
        for folder in _oldest_first(stamps):
            self._update_stamp(folder, stamps[folder], now)

    def handle_change(self, folder: str, now: int) -> None:
        """Check the log in one folder, after a file event there."""
        stamp = size_and_time(folder)
        if stamp:
            self._update_stamp(folder, FileStamp(*stamp), now)
        elif folder in self.stamps:
            self._forget(folder)

    def follow(self, folder: str) -> None:
        """Follow a session, even if it is not active."""
        if folder in self.followed or folder not in self.stamps:
            return
        log = log_in(folder)
        if log:
            self.followed[folder] = FollowedLog(self._home, _open_tracker(log))
            self.followed[folder].record_usage()

    def follow_recent(self, count: int) -> None:
        """Keep the `count` most recently used sessions followed, and always at least one."""
        count = max(count, 1)  # the tray's menu offers to continue the latest session
        if count > self._recent_count:
            idle = [each for each in _oldest_first(self.stamps) if each not in self.followed]
            self.unread = dict.fromkeys(idle, 0) | self.unread  # those already queued keep priority
        self._recent_count = count

    def read_next(self, now: int) -> None:
        """Take logs from the queue until one is worth following, and follow it.

        A log is worth it if it may be active, or among the most recent. Only one is read in a call,
        so that the monitor can publish a snapshot between two large logs.
        """
        skip_before = self._earliest_write_worth_reading(now)
        while self.unread:
            folder, grew_at = self.unread.popitem()
            if grew_at or self.stamps[folder].written_at >= skip_before:
                self.follow(folder)
                if folder in self.followed:
                    self.followed[folder].mark_grown(grew_at)
                return

    def do_housekeeping(self, now: int) -> list[int]:
        """Cache, index and record what is due. Return the times at which more will be."""
        if not self._caches_cleaned:
            cache.forget_others(self._home.sessions, self.stamps)
            self._caches_cleaned = True
        due = self._record_missed_usage(now)
        for followed in self.followed.values():
            due += followed.store_when_quiet(now)
        return due

    def evict_idle(self, now: int, kept: Container[str | None]) -> None:
        """Stop following the idle sessions, except the most recent ones and those in `kept`."""
        for folder in self.followed.keys() - self._kept_while_idle():
            if folder not in kept and not self.followed[folder].active_until(now):
                del self.followed[folder]

    def idle_times(self, now: int) -> list[int]:
        """Return the times at which the active sessions will turn idle."""
        times = [followed.active_until(now) for followed in self.followed.values()]
        return [time for time in times if time]

    def _earliest_write_worth_reading(self, now: int) -> int:
        """Return the time before which a log is neither active nor among the most recent."""
        if len(self._recent()) < self._recent_count:
            return 0
        oldest_kept = min(self.followed[each].last_event_at for each in self._kept_while_idle())
        return min(now - ACTIVE_MS, oldest_kept)

    def _record_missed_usage(self, now: int) -> list[int]:
        """Record the usage in the logs that were written while the tray was not running.

        This happens once, in a worker process, a few seconds after the start. Until then, return a
        list with the time at which to call it again.
        """
        if self._caught_up or self.stamps.keys() == self.followed.keys():
            return []
        self._started_at = self._started_at or now
        if _is_within(_CATCH_UP_AFTER_MS, since=self._started_at, now=now):
            return [self._started_at + _CATCH_UP_AFTER_MS]
        self._caught_up = True
        if any(str(log.folder) not in self.followed for log in backlog_of(self._home).logs):
            _start_in_worker("recording", partial(catch_up, self._home))
        return []

    def _kept_while_idle(self) -> set[str]:
        """Return the folders that are not evicted: the latest session and the recently used."""
        return {*self._top_level()[:1], *self._recent()}

    def _recent(self) -> list[str]:
        """Return the folders of the most recent followed sessions, skipping empty ones."""
        used = [each for each in self._top_level() if not self.followed[each].tracker.session.blank]
        return used[: self._recent_count]

    def _top_level(self) -> list[str]:
        """Return the folders of the followed sessions that are not subagents, the latest first."""
        folders = [folder for folder, session in self.sessions().items() if session.top_level]
        return sorted(folders, key=lambda folder: self.followed[folder].last_event_at, reverse=True)

    def _update_stamp(self, folder: str, stamp: FileStamp, now: int) -> None:
        """Store a log's stamp. Then read the log further, or queue it if it is not followed."""
        old_stamp = self.stamps.get(folder)
        self.stamps[folder] = stamp
        if stamp != old_stamp:
            self._newest_logs.clear()
        grew = old_stamp is not None and 0 < old_stamp.size < stamp.size

        followed = self.followed.get(folder)
        if followed:
            followed.tracker.follow_migration()
            read_more = followed.tracker.refresh()
            if read_more:
                followed.unsaved = True
            if grew:
                followed.mark_grown(now)
        elif stamp != old_stamp:
            grew_at = self.unread.pop(folder, 0)  # putting it back makes it the next to be read
            self.unread[folder] = now if grew else grew_at

    def _forget(self, folder: str) -> None:
        """Drop all that we know of a deleted log, after recording its usage."""
        del self.stamps[folder]
        self._newest_logs.clear()
        self._caches_cleaned = False
        self.unread.pop(folder, None)
        followed = self.followed.pop(folder, None)
        if followed and followed.unsaved:
            followed.record_usage()


def _oldest_first(stamps: dict[str, FileStamp]) -> list[str]:
    return sorted(stamps, key=lambda folder: stamps[folder].written_at)


def _find_newest(stamps: dict[str, FileStamp], count: int) -> dict[str, LogFile]:
    logs = {folder: log_in(folder) for folder in _oldest_first(stamps)[-count:]}
    return {folder: log for folder, log in logs.items() if log}


def _is_within(duration_ms: int, *, since: int, now: int) -> bool:
    return 0 <= now - since < duration_ms  # a clock that was set back must not put work off


def _open_tracker(log: LogFile) -> Tracker:
    """Return a tracker that has read the log to its end.

    A large log that has not been fully cached is read in a worker process, so that the tray does
    not pay for the memory. The same pass caches the list of its messages (the outline) and what
    each tool call was about (the subjects), so that the viewer need not read it again.
    """
    size, _written_at = log.size_and_time() or (0, 0)
    if size < _LARGE_LOG_BYTES or has_cached_subjects(log):
        return open_tracker(log)
    from ctxtray.archive.workers import WorkerPool  # most starts of the tray need no worker

    state = None  # if the worker fails, the tracker reads the log itself
    with closing(WorkerPool()) as pool, suppress(CtxtrayError, OSError):
        state = pool.run(partial(_read_with_outline, log))
    tracker = Tracker(log, state=state)
    tracker.refresh()
    return tracker


def _read_with_outline(log: LogFile) -> ReaderState:
    from ctxtray.archive.history import History  # only the worker needs it

    return History(log, with_subjects=True).state


def _start_in_worker(name: str, job: Callable[[], None]) -> None:
    """Start a thread with this name, which runs the job in a new worker process."""

    def run() -> None:
        from ctxtray.archive.workers import WorkerPool  # the tray should not load this at its start

        # If it fails, the next command that needs the result does the job.
        with _worker_lock, closing(WorkerPool()) as pool, suppress(CtxtrayError, OSError):
            pool.run(job)

    Thread(target=run, name=name, daemon=True).start()


def _index(log: LogFile) -> None:
    """Bring a log's search index up to date at low priority. This runs in a worker process."""
    from ctxtray.archive.search.index import current_index  # only the worker needs it

    if sys.platform != "win32":
        os.nice(_LOWEST_PRIORITY)
    current_index(log)

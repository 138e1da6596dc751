"""One home's logs, and which of them the tray keeps in memory.

A followed log is read as it grows. Of the other logs only a stamp is kept, which is the file's size
and the time of its last write. A log whose stamp changes joins the queue of unread logs.
"""

import os
import sys
from collections.abc import Callable, Container
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock, Thread

from ctxtray.archive import cache
from ctxtray.archive.readings import open_tracker, remember
from ctxtray.archive.tracker import Tracker
from ctxtray.archive.usage_record import account_of, backlog_of, catch_up, record
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import LogFile, log_in, session_folders, size_and_time
from ctxtray.paths import DshHome
from ctxtray.rules.status import ACTIVE_MS

# How long a log must be quiet before its reading is cached, and before it is indexed for search.
_SAVE_AFTER_MS = 10_000
_INDEX_AFTER_MS = 120_000
# How long after the start the usage of the logs that are not followed is recorded.
_CATCH_UP_AFTER_MS = 5000
_LOWEST_PRIORITY = 19

_worker_lock = Lock()


@dataclass
class Followed:
    """A log that is read as it grows."""

    home: DshHome
    tracker: Tracker
    grew_at: int = 0
    """When we last saw it grow, or 0."""
    unsaved: bool = False
    """Whether the tracker has read more than the cache holds."""
    indexed_at: int = 0
    """The `grew_at` for which the search index was last brought up to date."""

    @property
    def last_event(self) -> int:
        """The time of the log's last event."""
        return self.tracker.session.updated_at or self.tracker.log.modified_ms()

    def active_until(self, now: int) -> int | None:
        """Return when the session stops counting as active, or None if it is not active."""
        # A time far in the future comes from a wrong clock, and is ignored too.
        recent = [time for time in (self.grew_at, self.last_event) if abs(now - time) < ACTIVE_MS]
        return max(recent) + ACTIVE_MS if recent else None

    def save(self) -> None:
        """Bring the cache and the record of usage up to what has been read."""
        if self.unsaved:
            remember(self.tracker)
            self.record_usage()
            self.unsaved = False

    def record_usage(self) -> None:
        """Add what the session has used to the record that outlasts its log."""
        record(self.home, [account_of(self.tracker.session)])

    def store_when_quiet(self, now: int) -> list[int]:
        """Cache and index the log once it is quiet, so that no command or search waits for that.

        Return the times at which either is still due.
        """
        quiet_for = now - self.grew_at
        due = []
        if self.unsaved and 0 <= quiet_for < _SAVE_AFTER_MS:
            due.append(self.grew_at + _SAVE_AFTER_MS)
        else:
            self.save()

        if self.indexed_at != self.grew_at:
            if 0 <= quiet_for < _INDEX_AFTER_MS:
                due.append(self.grew_at + _INDEX_AFTER_MS)
            else:
                self.indexed_at = self.grew_at
                _start_in_worker("indexing", partial(_index, self.tracker.log))
        return due


class Logs:
    """Decides which of a home's logs are followed, and reads them. A log is known by its folder."""

    def __init__(self, home: DshHome) -> None:
        self.followed: dict[str, Followed] = {}
        self.stamps: dict[str, tuple[int, int]] = {}
        """Every log's size, and the time in milliseconds at which it was last written."""
        self.unread: dict[str, int] = {}
        """The queue of logs to read, which is taken from its end. The values are `grew_at`."""
        self._recent_count = 1
        """How many of the most recent sessions are followed, however long they have been idle."""
        self._home = home
        self._root = home.sessions
        self._newest_logs: dict[str, LogFile] = {}
        """The logs that were written last. Emptied when any log changes."""
        self._caches_cleaned = False
        """Whether the caches of deleted sessions are gone."""
        self._started_at: int | None = None
        self._caught_up = False

    def changed(self, newest: int) -> set[str]:
        """Return the logs that have changed with no file event.

        This checks the followed logs, and the `newest` logs that were written last.
        """
        logs = {folder: followed.tracker.log for folder, followed in self.followed.items()}
        if newest:
            if not self._newest_logs:
                for folder in _oldest_first(self.stamps)[-newest:]:
                    log = log_in(folder)
                    if log:
                        self._newest_logs[folder] = log
            logs.update(self._newest_logs)
        return {
            folder for folder, log in logs.items() if log.size_and_time() != self.stamps[folder]
        }

    def scan(self, now: int) -> None:
        """Look at every log's size and time."""
        stamps = {}
        for folder in session_folders(self._root):
            stamp = size_and_time(folder)
            if stamp:
                stamps[folder] = stamp
        for folder in self.stamps.keys() - stamps.keys():
            self._forget(folder)
        for folder in _oldest_first(stamps):
            self._record(folder, stamps[folder], now)

    def notice(self, folder: str, now: int) -> None:
        """Look at the size and time of one log, in whose folder something has happened."""
        stamp = size_and_time(folder)
        if stamp:
            self._record(folder, stamp, now)
        elif folder in self.stamps:
            self._forget(folder)

    def follow(self, folder: str) -> None:
        """Follow a session, even if it is not active."""
        if folder in self.followed or folder not in self.stamps:
            return
        log = log_in(folder)
        if log:
            self.followed[folder] = Followed(self._home, open_tracker(log))
            self.followed[folder].record_usage()

    def follow_recent(self, count: int) -> None:
        """Follow this many of the most recent sessions that are not blank, and at least one."""
        count = max(count, 1)  # the menu offers to continue it
        if count > self._recent_count:
            idle = [each for each in _oldest_first(self.stamps) if each not in self.followed]
            self.unread = dict.fromkeys(idle, 0) | self.unread
        self._recent_count = count

    def read_next(self, now: int) -> None:
        """Read one more log that may be active, or may be among the latest."""
        always_followed = self._always_followed()
        # Once enough sessions are followed, a log that was written before this time is skipped.
        cutoff = 0
        if always_followed and len(self._recent()) == self._recent_count:
            oldest_event = min(self.followed[each].last_event for each in always_followed)
            cutoff = min(now - ACTIVE_MS, oldest_event)
        while self.unread:
            folder, grew_at = self.unread.popitem()
            _size, written_at = self.stamps[folder]
            if grew_at or written_at >= cutoff:
                self.follow(folder)
                if folder in self.followed:
                    self.followed[folder].grew_at = grew_at
                return

    def evict_idle(self, now: int, kept: Container[str | None]) -> list[int]:
        """Let go of the idle sessions, except those in `kept` and the latest ones.

        Return the times at which this should be called again.
        """
        if not self._caches_cleaned:
            cache.forget_others(self._root, self.stamps)
            self._caches_cleaned = True
        always_followed = self._always_followed()
        due = self._catch_up_when_due(now)
        for folder, followed in list(self.followed.items()):
            due += followed.store_when_quiet(now)
            active_until = followed.active_until(now)
            if active_until:
                due.append(active_until)
            elif folder not in always_followed and folder not in kept:
                del self.followed[folder]
        return due

    def _catch_up_when_due(self, now: int) -> list[int]:
        """Record, once, the usage in logs that were written while the tray was not running.

        That waits until a while after the start. Return the time at which it is still due.
        """
        if self._caught_up or not self.stamps.keys() - self.followed.keys():
            return []
        self._started_at = self._started_at or now
        if 0 <= now - self._started_at < _CATCH_UP_AFTER_MS:
            return [self._started_at + _CATCH_UP_AFTER_MS]
        self._caught_up = True
        if any(str(log.folder) not in self.followed for log in backlog_of(self._home).logs):
            _start_in_worker("recording", partial(catch_up, self._home))
        return []

    def _always_followed(self) -> set[str]:
        """Return the sessions that stay while idle: the last active one, and the recent ones."""
        return {*self._top_level()[:1], *self._recent()}

    def _recent(self) -> list[str]:
        """Return the most recent followed sessions that are not blank."""
        used = [each for each in self._top_level() if not self.followed[each].tracker.session.blank]
        return used[: self._recent_count]

    def _top_level(self) -> list[str]:
        """Return the followed top-level sessions, the one that was active last first."""
        top_level = [
            folder
            for folder, followed in self.followed.items()
            if followed.tracker.session.top_level
        ]
        return sorted(top_level, key=lambda folder: self.followed[folder].last_event, reverse=True)

    def _record(self, folder: str, stamp: tuple[int, int], now: int) -> None:
        """Store a log's size and time. Read what is new if it is followed, and else queue it."""
        old_stamp = self.stamps.get(folder)
        self.stamps[folder] = stamp
        if stamp != old_stamp:
            self._newest_logs.clear()
        size, _written_at = stamp
        old_size, _written_at = old_stamp or (0, 0)
        grew = 0 < old_size < size

        followed = self.followed.get(folder)
        if followed:
            followed.tracker.follow_migration()
            read_more = followed.tracker.refresh()
            if read_more:
                followed.unsaved = True
            if grew:
                followed.grew_at = now
        elif stamp != old_stamp:
            grew_at = self.unread.pop(folder, 0)  # so that it moves to the head of the queue
            self.unread[folder] = now if grew else grew_at

    def _forget(self, folder: str) -> None:
        del self.stamps[folder]
        self._newest_logs.clear()
        self._caches_cleaned = False
        self.unread.pop(folder, None)
        followed = self.followed.pop(folder, None)
        if followed and followed.unsaved:
            followed.record_usage()


def _oldest_first(stamps: dict[str, tuple[int, int]]) -> list[str]:
    return sorted(stamps, key=lambda folder: stamps[folder][1])


def _start_in_worker(name: str, job: Callable[[], None]) -> None:
    Thread(target=_run_in_worker, args=[job], name=name, daemon=True).start()


def _run_in_worker(job: Callable[[], None]) -> None:
    from ctxtray.archive.workers import WorkerPool  # the tray should not load this at its start

    # If it fails, the next command that needs the result does the job.
    with _worker_lock, closing(WorkerPool()) as pool, suppress(CtxtrayError, OSError):
        pool.run(job)


def _index(log: LogFile) -> None:
    from ctxtray.archive.search.index import current_index  # only the worker needs it

    if sys.platform != "win32":
        os.nice(_LOWEST_PRIORITY)
    current_index(log)

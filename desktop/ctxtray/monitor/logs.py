"""One home's logs: the active ones are followed, and of the rest only size and time are kept."""

from collections.abc import Container
from dataclasses import dataclass

from ctxtray.archive import cache
from ctxtray.archive.readings import open_tracker, remember
from ctxtray.archive.tracker import Tracker
from ctxtray.logs.discovery import LogFile, log_in, session_folders, size_and_time
from ctxtray.monitor.indexing import index_in_background
from ctxtray.paths import DshHome
from ctxtray.rules.status import ACTIVE_MS

_QUIET_MS = 10_000
_INDEX_AFTER_MS = 120_000

_Stamp = tuple[int, int]
"""A log's size, and when it was last written, in milliseconds."""


@dataclass
class Followed:
    """A log that is read as it grows."""

    tracker: Tracker
    grew_at: int = 0
    unsaved: bool = False
    indexed_at: int = 0
    """The `grew_at` for which the search index was last brought up to date."""

    @property
    def last_event(self) -> int:
        return self.tracker.session.updated_at or self.tracker.log.modified_ms()

    def active_until(self, now: int) -> int | None:
        """None if it is not active. A time far ahead of the clock proves nothing."""
        recent = [time for time in (self.grew_at, self.last_event) if abs(now - time) < ACTIVE_MS]
        return max(recent) + ACTIVE_MS if recent else None

    def save(self) -> None:
        if self.unsaved:
            remember(self.tracker)
            self.unsaved = False

    def index_when_quiet(self, now: int) -> list[int]:
        """Returns the time at which that falls due, if it is still to come."""
        if self.indexed_at == self.grew_at:
            return []
        if 0 <= now - self.grew_at < _INDEX_AFTER_MS:
            return [self.grew_at + _INDEX_AFTER_MS]
        self.indexed_at = self.grew_at
        index_in_background(self.tracker.log)
        return []


class Logs:
    """Decides which of a home's logs are followed, and reads them."""

    def __init__(self, home: DshHome) -> None:
        self.followed: dict[str, Followed] = {}
        """By folder."""
        self._root = home.sessions
        self._stamps: dict[str, _Stamp] = {}
        self._newest: dict[str, LogFile] = {}
        """The logs that were written last, by folder. Emptied when any log changes."""
        self._unread: dict[str, int] = {}
        """Folders to look into, last first, each with the time at which we saw its log grow, or 0."""
        self._swept = False
        """Whether the caches of deleted sessions are gone."""

    @property
    def behind(self) -> bool:
        return bool(self._unread)

    @property
    def count(self) -> int:
        return len(self._stamps)

    def changed(self, newest: int) -> set[str]:
        """The folders whose log has changed unnoticed, of the followed logs and this many that were written last."""
        logs = {folder: followed.tracker.log for folder, followed in self.followed.items()}
        if newest and not self._newest:
            folders = sorted(self._stamps, key=lambda folder: self._stamps[folder][1])[-newest:]
            self._newest = {folder: log for folder in folders if (log := log_in(folder))}
        logs |= self._newest if newest else {}
        return {
            folder for folder, log in logs.items() if log.size_and_time() != self._stamps[folder]
        }

    def scan(self, now: int) -> None:
        """Look at every log's size and time."""
        stamps = {
            folder: stamp
            for folder in session_folders(self._root)
            if (stamp := size_and_time(folder))
        }
        for folder in self._stamps.keys() - stamps.keys():
            self._forget(folder)
        for folder in sorted(stamps, key=lambda folder: stamps[folder][1]):
            self._compare(folder, stamps[folder], now)

    def notice(self, folder: str, now: int) -> None:
        """Something happened in this session's folder."""
        if stamp := size_and_time(folder):
            self._compare(folder, stamp, now)
        elif folder in self._stamps:
            self._forget(folder)

    def follow(self, folder: str) -> None:
        """Follow a session even if it is not active."""
        if folder in self._stamps and folder not in self.followed and (log := log_in(folder)):
            self.followed[folder] = Followed(open_tracker(log))

    def read_next(self, now: int) -> None:
        """Read one more log that may be active, or may be the latest."""
        latest = self._latest()
        horizon = min(now - ACTIVE_MS, self.followed[latest].last_event) if latest else 0
        while self._unread:
            folder, grew_at = self._unread.popitem()
            if grew_at or self._stamps[folder][1] >= horizon:
                self.follow(folder)
                if followed := self.followed.get(folder):
                    followed.grew_at = grew_at
                return

    def evict_idle(self, now: int, kept: Container[str | None]) -> list[int]:
        """Let go of idle sessions, but for the latest and those `kept`. Returns the times at which more falls due."""
        if not self._swept:
            cache.forget_others(self._root, self._stamps)
            self._swept = True
        latest, due = self._latest(), []
        for folder, followed in list(self.followed.items()):
            until = followed.active_until(now)
            # A request reads the session through the cache, so keep that fresh once the log is quiet.
            if followed.unsaved and 0 <= now - followed.grew_at < _QUIET_MS:
                due.append(followed.grew_at + _QUIET_MS)
            else:
                followed.save()
            due += followed.index_when_quiet(now)
            if until:
                due.append(until)
            elif folder != latest and folder not in kept:
                del self.followed[folder]
        return due

    def _latest(self) -> str | None:
        top_level = [
            folder
            for folder, followed in self.followed.items()
            if followed.tracker.session.top_level
        ]
        return max(top_level, key=lambda folder: self.followed[folder].last_event, default=None)

    def _compare(self, folder: str, stamp: _Stamp, now: int) -> None:
        known, self._stamps[folder] = self._stamps.get(folder), stamp
        if stamp != known:
            self._newest.clear()
        grew_at = now if known and 0 < known[0] < stamp[0] else 0
        if followed := self.followed.get(folder):
            followed.tracker.follow_migration()
            followed.unsaved |= followed.tracker.refresh()
            followed.grew_at = grew_at or followed.grew_at
        elif stamp != known:
            self._unread[folder] = max(grew_at, self._unread.pop(folder, 0))

    def _forget(self, folder: str) -> None:
        del self._stamps[folder]
        self._newest.clear()
        self._swept = False
        self._unread.pop(folder, None)
        self.followed.pop(folder, None)

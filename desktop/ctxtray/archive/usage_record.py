"""A permanent record of each session's token usage, which remains when its log is deleted.

The record is in the home's `ctxtray/usage` folder, and contains no conversation text. Each file
holds one day, and has a name like `2026-03-01.<random>.json.zst`.

Several processes can write to it without a lock. A writer reads the day's files, merges them with
its own figures, saves the result under a new name, and only then deletes the files that it read.
Merging keeps the larger figure for each session, model and period, so recording the same usage
twice does not count it twice. A period is a quarter of an hour, and a `Spend` is one such figure.
"""

import os
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Literal

import msgspec
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from ctxtray.archive.readings import read_session
from ctxtray.files import private_dir, read_bytes, read_json, remove, write_atomic
from ctxtray.logs.discovery import LogFile, find_logs
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.rules.usage.spending import Spend

_SUFFIX = ".json.zst"
_CHECKSUMS_FILE = "recorded.json"
_MAX_READ_ATTEMPTS = 20  # how often a reader starts over because a writer has replaced a file
_DAY_MS = 86_400_000
_LOWEST_PRIORITY = 19


class Account(Struct, frozen=True, rename="camel"):
    """What one session used, without its subagents."""

    id: str
    created_at: int
    """Together with `id` this identifies the session, since a deleted one's id can be reused."""
    project: str
    works_for: str | None
    """The id of the parent session if this is a subagent, and otherwise None."""
    spends: list[Spend]


class _DayFile(Struct):
    version: Literal[1]
    sessions: list[Account]


class _ChecksumsFile(Struct):
    """A checksum of each log's path, size and time when it was last recorded.

    If this file is lost, the logs are simply recorded again.
    """

    version: Literal[1]
    logs: set[int]


def account_of(session: Session, *, final: bool = True) -> Account:
    """Return a session's usage, summed for each model and period.

    With `final`, figures that a later event could still correct are left out. Only final figures
    may be recorded, since the record never lowers one.
    """
    sums: dict[tuple[int, str | None], Spend] = {}
    for spend in session.spending.final() if final else session.spending:
        key = (spend.time, spend.route)
        if key not in sums:
            sums[key] = Spend(spend.time, spend.route)
        sums[key].add(spend)
    works_for = None if session.top_level else session.parent
    project = session.project or ""
    return Account(session.id, session.created_at, project, works_for, list(sums.values()))


def merged(accounts: Iterable[Account]) -> list[Account]:
    """Return one account for each session, with the largest figure for each model and period."""
    first_accounts: dict[tuple[str, int], Account] = {}
    spends: dict[tuple[str, int], dict[tuple[int, str | None], Spend]] = defaultdict(dict)
    for account in accounts:
        session = (account.id, account.created_at)
        first_accounts.setdefault(session, account)
        largest = spends[session]
        for spend in account.spends:
            known = largest.get((spend.time, spend.route))
            if not known or (spend.tokens, spend.unreported) > (known.tokens, known.unreported):
                largest[spend.time, spend.route] = spend
    return [
        replace(first, spends=list(spends[key].values())) for key, first in first_accounts.items()
    ]


def read_record(home: DshHome, since: int = 0) -> list[Account]:
    """Return the recorded accounts for the day of `since` and later.

    A session has a separate account in each file. Use `merged` to combine them.
    """
    first_day = _day_of(since)
    for _attempt in range(_MAX_READ_ATTEMPTS):
        paths = [path for path in _day_files(home) if path.name >= first_day]
        contents = [_read_day(path) for path in paths]
        unread = [path for path, accounts in zip(paths, contents, strict=True) if accounts is None]
        # If one of them has vanished, a writer has just replaced it, so list the files again.
        if all(path.exists() for path in unread):
            break
    return [account for accounts in contents for account in accounts or ()]


def record(home: DshHome, accounts: Iterable[Account]) -> bool:
    """Add these accounts to a home's record. Return False if they could not be written."""
    by_day: dict[str, list[Account]] = defaultdict(list)
    for account in accounts:
        spends: dict[str, list[Spend]] = defaultdict(list)
        for spend in account.spends:
            spends[_day_of(spend.time)].append(spend)
        for day in spends:
            by_day[day].append(replace(account, spends=spends[day]))
    if not by_day:
        return True
    if not home.sessions.is_dir():  # do not recreate a home that was deleted or moved
        return False

    files = _day_files(home)
    try:
        private_dir(_folder(home))
        for day, added in by_day.items():
            _add_to_day(home, day, added, [path for path in files if path.name.startswith(day)])
    except OSError:  # a full or read-only disk must not make a reading command fail
        return False
    return True


class Backlog:
    """The logs of a home that have changed since they were last recorded.

    Create the backlog, pass each session to `add`, and then call `save`. It must be created before
    the logs are read. Otherwise, usage that is appended in between would wrongly count as recorded.
    """

    def __init__(self, home: DshHome, logs: Sequence[LogFile]) -> None:
        self._home = home
        self._path = _folder(home) / _CHECKSUMS_FILE
        stored = read_json(self._path, _ChecksumsFile)
        recorded = stored.logs if stored else set()
        checksums = [zlib.crc32(os.fsencode(f"{log.path} {log.size_and_time()}")) for log in logs]
        self._checksums = set(checksums)
        self.logs = {
            log for log, checksum in zip(logs, checksums, strict=True) if checksum not in recorded
        }
        self._accounts: list[Account] = []

    def add(self, log: LogFile, session: Session) -> None:
        """Collect a session's usage, if its log is part of the backlog."""
        if self.logs and log in self.logs:
            self._accounts.append(account_of(session))

    def save(self) -> None:
        """Write the collected usage to the record, and mark the logs as recorded."""
        if not self.logs:
            return
        is_recorded = record(self._home, self._accounts)
        if is_recorded and self._path.parent.is_dir():
            with suppress(OSError):
                data = msgspec.json.encode(_ChecksumsFile(version=1, logs=self._checksums))
                write_atomic(self._path, data, durable=False)


def backlog_of(home: DshHome) -> Backlog:
    """Return the backlog of all of a home's logs. No log is opened."""
    return Backlog(home, find_logs(home.sessions))


def catch_up(home: DshHome) -> None:
    """Read and record a home's backlog, at low priority. This is a job for a worker process."""
    if sys.platform != "win32":
        os.nice(_LOWEST_PRIORITY)
    backlog = backlog_of(home)
    for log in backlog.logs:
        backlog.add(log, read_session(log))
    backlog.save()


def was_ever_caught_up(home: DshHome) -> bool:
    """Return whether all of the home's logs have been recorded at least once."""
    return (_folder(home) / _CHECKSUMS_FILE).exists()


def _add_to_day(home: DshHome, day: str, accounts: list[Account], paths: list[Path]) -> None:
    """Merge these accounts with a day's files, and replace those files with one new one."""
    stored = []
    read_paths = []
    for path in paths:
        contents = _read_day(path)
        if contents is not None:  # leave a file alone if it is damaged or from a later release
            stored += contents
            read_paths.append(path)
    sessions = merged([*stored, *accounts])
    if sessions == stored and len(read_paths) == 1:  # nothing is new
        return

    data = msgspec.json.encode(_DayFile(version=1, sessions=sessions))
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(data)
    write_atomic(_folder(home) / f"{day}.{os.urandom(6).hex()}{_SUFFIX}", packed)
    for path in read_paths:
        remove(path, missing_ok=True)


def _read_day(path: Path) -> list[Account] | None:
    """Return the accounts in a day's file, or None if it is missing or cannot be understood."""
    try:
        data = zstandard.ZstdDecompressor().decompressobj().decompress(read_bytes(path))
        return msgspec.json.decode(data, type=_DayFile).sessions
    except (OSError, ValueError, RecursionError, zstandard.ZstdError):
        return None


def _day_files(home: DshHome) -> list[Path]:
    try:
        return [path for path in _folder(home).iterdir() if path.name.endswith(_SUFFIX)]
    except OSError:
        return []


def _folder(home: DshHome) -> Path:
    return home.shared / "usage"


def _day_of(time_ms: int) -> str:
    """Return the UTC date of a time as "YYYY-MM-DD", which is how the files' names begin."""
    day = max(0, time_ms) // _DAY_MS
    return (date(1970, 1, 1) + timedelta(day)).isoformat()

"""Adding up the token usage of many sessions, by day, project, session or model.

The figures come from the logs together with the usage record, which is our permanent copy of them,
so deleted sessions still count. Whatever is read from the logs is also added to that record.

A `Spend` is what one model used in one quarter of an hour, and an `Account` holds the spends of one
session. Times, such as `since`, are in milliseconds since the epoch.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal

from msgspec import Struct, structs

from ctxtray.archive.catalog import SessionRef, every_copy, sweep
from ctxtray.archive.readings import read_session, read_sessions
from ctxtray.archive.usage_record import Account, account_of, merged, read_record, record
from ctxtray.clock import day, now_ms
from ctxtray.i18n import _
from ctxtray.logs.discovery import FILE_TIME_LAG_MS, log_in, session_folders, size_and_time
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.rules.subagents import ancestors
from ctxtray.rules.usage.spending import Spend
from ctxtray.rules.usage.totals import UsageTotal, total_of
from ctxtray.settings import Settings

Grouping = Literal["day", "project", "session", "model"]


class Spender(Struct, frozen=True):
    """A top-level session, with the usage of itself and all its subagents."""

    ref: SessionRef | None
    """None if its log was deleted."""
    id: str
    name: str
    project: str
    spends: list[Spend]


class UsageRow(UsageTotal, frozen=True):
    """The usage of one day, project, session or model."""

    key: str
    name: str
    """A session's title or first prompt. For other groupings it is the same as `key`."""


def read_spenders(
    homes: Sequence[DshHome], progress: Callable[[float], None] = lambda _share: None
) -> list[Spender]:
    """Read the usage of every session, including deleted ones.

    `progress` is called after each log, with the fraction that is done.
    """
    refs = every_copy(homes)
    sweep(homes, refs)
    refs_and_names: dict[str, tuple[SessionRef, str]] = {}  # by session id

    def read_all() -> Iterator[tuple[DshHome, Session]]:
        sessions = read_sessions([ref.log for ref in refs])
        for done, (ref, session) in enumerate(zip(refs, sessions, strict=True), 1):
            refs_and_names.setdefault(session.id, (ref, session.name))
            yield ref.home, session
            progress(done / len(refs))

    accounts = _record_and_merge(homes, read_all(), since=0)

    # A subagent's usage is added to its topmost known ancestor.
    by_id = {account.id: account for account in accounts}
    parents = _parents(accounts)
    spenders: dict[tuple[str, str], Spender] = {}
    for account in accounts:
        above = [by_id[name] for name in ancestors(account.id, parents) if name in by_id]
        owner = above[-1] if above else account
        key = (owner.id, owner.project)
        if key not in spenders:
            ref, name = refs_and_names.get(owner.id, (None, _("(deleted)")))
            spenders[key] = Spender(ref, owner.id, name, owner.project, [])
        spenders[key].spends.extend(account.spends)
    return list(spenders.values())


def usage_rows(
    spenders: Sequence[Spender], by: Grouping, settings: Settings, since: int = 0
) -> list[UsageRow]:
    """Return the usage of each group. Days are sorted by date, and the rest by falling cost."""
    groups: dict[str, list[Spend]] = defaultdict(list)
    for spender in spenders:
        for spend in spender.spends:
            if spend.time >= since:
                groups[_group_key(by, spender, spend)].append(spend)
    names = {spender.id: spender.name for spender in spenders} if by == "session" else {}
    rows = [
        UsageRow(key=key, name=names.get(key, key), **structs.asdict(total_of(spends, settings)))
        for key, spends in sorted(groups.items())
    ]
    if by != "day":
        rows.sort(key=lambda row: (row.cost or 0, row.tokens or 0), reverse=True)
    return rows


def usage_total(spenders: Sequence[Spender], settings: Settings, since: int = 0) -> UsageTotal:
    """Return the total usage of these sessions from `since` on."""
    spends = (spend for spender in spenders for spend in spender.spends if spend.time >= since)
    return total_of(spends, settings)


def recent_usage(homes: Sequence[DshHome], settings: Settings, since: int) -> UsageTotal:
    """Return the total usage from `since` on, opening only the logs written since then."""
    accounts = _record_and_merge(homes, _sessions_written_since(homes, since), since)
    spends = (spend for account in accounts for spend in account.spends if spend.time >= since)
    return total_of(spends, settings)


def usage_with_subagents(
    homes: Sequence[DshHome], ref: SessionRef, settings: Settings
) -> UsageTotal:
    """Return the total usage of a session and all of its subagents, at any depth."""
    session = read_session(ref.log)
    # No subagent is older than its parent, so a log that was last written before is not opened.
    since = min(session.created_at, now_ms()) - FILE_TIME_LAG_MS
    sessions = chain([(ref.home, session)], _sessions_written_since(homes, since))
    accounts = _record_and_merge(homes, sessions, since)
    parents = _parents(accounts)
    spends = []
    for account in accounts:
        # The times are compared too, since a deleted session's id can be reused.
        is_itself = account.id == session.id and account.created_at == session.created_at
        is_subagent = account.created_at >= since and session.id in ancestors(account.id, parents)
        if is_itself or is_subagent:
            spends += account.spends
    return total_of(spends, settings)


def _sessions_written_since(
    homes: Sequence[DshHome], since: int
) -> Iterator[tuple[DshHome, Session]]:
    """Read and yield the sessions whose logs were written at `since` or later."""
    for home in homes:
        for folder in session_folders(home.sessions):
            _size, modified_at = size_and_time(folder) or (0, 0)
            log = log_in(folder) if modified_at >= since else None
            if log:
                yield home, read_session(log)


def _record_and_merge(
    homes: Sequence[DshHome], sessions: Iterable[tuple[DshHome, Session]], since: int
) -> list[Account]:
    """Add the sessions to the usage record, and return their accounts merged with that record.

    Only the days from `since` on are read from the record.
    """
    accounts = []
    to_record = defaultdict(list)
    for home, session in sessions:
        # The latest figure may still be corrected, so it is shown but not yet recorded.
        accounts.append(account_of(session, final=False))
        to_record[home].append(account_of(session))
    for home in homes:
        record(home, to_record[home])
        accounts += read_record(home, since)
    return merged(accounts)


def _parents(accounts: Iterable[Account]) -> dict[str, str]:
    """Return the id of each subagent's parent, by the subagent's id."""
    return {account.id: account.works_for for account in accounts if account.works_for}


def _group_key(by: Grouping, spender: Spender, spend: Spend) -> str:
    if by == "day":
        return day(spend.time)
    if by == "project":
        return spender.project
    if by == "session":
        return spender.id
    return spend.route or ""

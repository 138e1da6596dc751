"""Usage over many sessions, added up by day, project, session or model."""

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
    """A session with what it and its subagents used."""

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
    """A session's title or request; for the others, the key."""


def read_spenders(
    homes: Sequence[DshHome], progress: Callable[[float], None] = lambda _share: None
) -> list[Spender]:
    """Return what each session used, also a deleted one. `progress` is told the share done."""
    refs = every_copy(homes)
    sweep(homes, refs)
    refs_and_names: dict[str, tuple[SessionRef, str]] = {}

    def readings() -> Iterator[tuple[DshHome, Session]]:
        sessions = read_sessions([ref.log for ref in refs])
        for done, (ref, session) in enumerate(zip(refs, sessions, strict=True), 1):
            refs_and_names.setdefault(session.id, (ref, session.name))
            yield ref.home, session
            progress(done / len(refs))

    accounts = _with_record(homes, readings(), since=0)
    by_id = {account.id: account for account in accounts}
    parents = _parents(accounts)
    spenders: dict[tuple[str, str], Spender] = {}
    for account in accounts:
        # What a subagent used goes to the topmost session above it that is known.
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
    """Add up the usage by group: days in their order, and the others with the dearest first."""
    groups: dict[str, list[Spend]] = defaultdict(list)
    for spender in spenders:
        for spend in _since(spender.spends, since):
            groups[_key(by, spender, spend)].append(spend)
    names = {spender.id: spender.name for spender in spenders} if by == "session" else {}
    rows = [
        UsageRow(key=key, name=names.get(key, key), **structs.asdict(total_of(spends, settings)))
        for key, spends in sorted(groups.items())
    ]
    if by != "day":
        rows.sort(key=lambda row: (row.cost or 0, row.tokens or 0), reverse=True)
    return rows


def usage_total(spenders: Sequence[Spender], settings: Settings, since: int = 0) -> UsageTotal:
    """Add up all that these sessions used."""
    spends = (spend for spender in spenders for spend in _since(spender.spends, since))
    return total_of(spends, settings)


def recent_usage(homes: Sequence[DshHome], settings: Settings, since: int) -> UsageTotal:
    """Add up the usage of a short time, such as today. Only the logs written since are opened."""
    accounts = _with_record(homes, _written_since(homes, since), since)
    spends = (spend for account in accounts for spend in _since(account.spends, since))
    return total_of(spends, settings)


def usage_with_subagents(
    homes: Sequence[DshHome], ref: SessionRef, settings: Settings
) -> UsageTotal:
    """Add up what a session and all the subagents below it have used."""
    session = read_session(ref.log)
    since = min(session.created_at, now_ms()) - FILE_TIME_LAG_MS
    readings = chain([(ref.home, session)], _written_since(homes, since))
    accounts = _with_record(homes, readings, since)
    parents = _parents(accounts)
    spends = []
    for account in accounts:
        is_own = account.id == session.id and account.created_at == session.created_at
        is_below = account.created_at >= since and session.id in ancestors(account.id, parents)
        if is_own or is_below:
            spends += account.spends
    return total_of(spends, settings)


def _written_since(homes: Sequence[DshHome], since: int) -> Iterator[tuple[DshHome, Session]]:
    """Read the logs that were written from this time on, and open no other."""
    for home in homes:
        for folder in session_folders(home.sessions):
            _size, modified_at = size_and_time(folder) or (0, 0)
            log = log_in(folder) if modified_at >= since else None
            if log:
                yield home, read_session(log)


def _with_record(
    homes: Sequence[DshHome], readings: Iterable[tuple[DshHome, Session]], since: int
) -> list[Account]:
    """Record these readings, and return their accounts merged with the record from `since` on."""
    accounts = []
    to_record = defaultdict(list)
    for home, session in readings:
        accounts.append(account_of(session, final=False))
        to_record[home].append(account_of(session))
    for home in homes:
        record(home, to_record[home])
        accounts += read_record(home, since)
    return merged(accounts)


def _parents(accounts: Iterable[Account]) -> dict[str, str]:
    return {account.id: account.works_for for account in accounts if account.works_for}


def _since(spends: Iterable[Spend], since: int) -> Iterable[Spend]:
    return (spend for spend in spends if spend.time >= since)


def _key(by: Grouping, spender: Spender, spend: Spend) -> str:
    if by == "day":
        return day(spend.time)
    return {"project": spender.project, "session": spender.id, "model": spend.route or ""}[by]

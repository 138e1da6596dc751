"""Usage over many sessions, added up by day, project, session or model."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs

from ctxtray.archive.catalog import SessionRef, list_and_sweep
from ctxtray.archive.readings import read_session, read_sessions
from ctxtray.logs.discovery import log_in, session_folders, size_and_time
from ctxtray.paths import DshHome
from ctxtray.rules.subagents import ancestors
from ctxtray.rules.usage.spending import Spend
from ctxtray.rules.usage.totals import UsageTotal, total_of
from ctxtray.settings import Settings

Grouping = Literal["day", "project", "session", "model"]


class Spender(Struct, frozen=True):
    """A session with what it and its subagents used."""

    ref: SessionRef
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
    """Return what each session used. `progress` is told the share that is done, from 0 to 1."""
    refs = list_and_sweep(homes)
    sessions = read_sessions([ref.log for ref in refs])
    spenders: dict[DshHome, dict[str, Spender]] = defaultdict(dict)
    parents: dict[DshHome, dict[str, str]] = defaultdict(dict)
    for done, (ref, session) in enumerate(zip(refs, sessions, strict=True), 1):
        spends = list(session.spending)
        spender = Spender(ref, session.id, session.name, session.project or "", spends)
        # A session whose folder was copied counts once, by its newest copy.
        spenders[ref.home].setdefault(session.id, spender)
        if session.parent and not session.top_level:
            parents[ref.home][session.id] = session.parent
        progress(done / len(refs))

    # What a subagent used goes to the topmost session above it that still has a log.
    for home, by_id in spenders.items():
        for subagent in parents[home]:
            above = [name for name in ancestors(subagent, parents[home]) if name in by_id]
            if above:
                merged = by_id.pop(subagent)
                by_id[above[-1]].spends.extend(merged.spends)
    return [spender for by_id in spenders.values() for spender in by_id.values()]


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
    spends: list[Spend] = []
    for home in homes:
        for folder in session_folders(home.sessions):
            _size, modified_at = size_and_time(folder) or (0, 0)
            log = log_in(folder) if modified_at >= since else None
            if log:
                spends += _since(read_session(log).spending, since)
    return total_of(spends, settings)


def day_of(time_ms: int) -> str:
    """Return the key of a day's row: the date in local time."""
    return time.strftime("%Y-%m-%d", time.localtime(time_ms // 1000))


def _since(spends: Iterable[Spend], since: int) -> Iterable[Spend]:
    return (spend for spend in spends if spend.time >= since)


def _key(by: Grouping, spender: Spender, spend: Spend) -> str:
    if by == "day":
        return day_of(spend.time)
    return {"project": spender.project, "session": spender.id, "model": spend.route or ""}[by]

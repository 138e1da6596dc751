"""The worker job that computes the viewer's Usage page."""

from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.usage import Grouping, UsageRow, read_spenders, usage_rows, usage_total
from ctxtray.clock import day, midnight, now_ms
from ctxtray.paths import DshHome
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.settings import Settings

_FEWEST_DAYS = 7
_MOST_DAYS = 365


class DayUsage(Struct, frozen=True):
    """One bar of the chart."""

    start: int
    total: UsageTotal | None
    """None on a day with no request."""


class UsageReport(Struct, frozen=True):
    """The usage of a period in total, for each day, and as a table for each grouping."""

    total: UsageTotal
    days: list[DayUsage]
    tables: dict[Grouping, list[UsageRow]]
    refs: dict[str, SessionRef]
    """The sessions that still have a log, by the keys of their rows."""


def usage_report(homes: Sequence[DshHome], settings: Settings, days: int | None) -> UsageReport:
    """Return the usage of the last `days` days, including today. None means all time."""
    spenders = read_spenders(homes)
    now = now_ms()
    since = midnight(now, days - 1) if days else 0
    tables = {by: usage_rows(spenders, by, settings, since) for by in get_args(Grouping)}
    by_day = {row.key: row for row in tables["day"]}
    starts = [midnight(now, before) for before in reversed(range(days or _MOST_DAYS))]
    bars = [DayUsage(start, by_day.get(day(start))) for start in starts]
    # All time begins at the first day with a request.
    while not days and len(bars) > _FEWEST_DAYS and bars[0].total is None:
        del bars[0]
    refs = {spender.id: spender.ref for spender in spenders if spender.ref}
    return UsageReport(usage_total(spenders, settings, since), bars, tables, refs)

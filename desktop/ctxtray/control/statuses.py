"""Statuses from the logs, joined with what running engines publish."""

from collections.abc import Sequence

from ctxtray.archive.catalog import Entry, list_entries
from ctxtray.archive.readings import read_session
from ctxtray.link.presence import live_engines, view_of
from ctxtray.paths import DshHome
from ctxtray.rules.status import Status, status_of
from ctxtray.settings import Settings


def read_status(entry: Entry, settings: Settings) -> Status:
    session = read_session(entry.log)
    return status_of(session, settings, view_of(live_engines(entry.home), session.id))


def all_statuses(homes: Sequence[DshHome], settings: Settings) -> list[Status]:
    """Newest first."""
    engines = {home: live_engines(home) for home in homes}
    statuses = []
    for entry in list_entries(homes):
        session = read_session(entry.log)
        statuses.append(status_of(session, settings, view_of(engines[entry.home], session.id)))
    return sorted(statuses, key=lambda status: status.updated_at, reverse=True)

"""Statuses from the logs, joined with what running engines publish."""

from collections.abc import Callable, Sequence

from ctxtray.archive.catalog import SessionRef, list_and_sweep
from ctxtray.archive.readings import read_session, read_sessions
from ctxtray.clock import now_ms
from ctxtray.connection.presence import live_engines
from ctxtray.live.status import live_status, status_with_subagents
from ctxtray.paths import DshHome
from ctxtray.rules.status import Status
from ctxtray.rules.subagents import with_subagents
from ctxtray.settings import Settings


def read_status(ref: SessionRef, settings: Settings) -> Status:
    """Read one session, and return its status."""
    return status_with_subagents(ref, live_engines(ref.home), read_session(ref.log), settings)


def all_statuses(
    homes: Sequence[DshHome],
    settings: Settings,
    progress: Callable[[float], None] = lambda _share: None,
) -> list[Status]:
    """Return every session's status, newest first. `progress` is told the share that is done."""
    engines = {home: live_engines(home) for home in homes}
    refs = list_and_sweep(homes)
    sessions = read_sessions([ref.log for ref in refs])
    statuses = []
    for ref, session in zip(refs, sessions, strict=True):
        statuses.append(live_status(ref.home, engines[ref.home], session, settings, now_ms()))
        progress(len(statuses) / len(refs))
    return sorted(with_subagents(statuses), key=lambda status: status.updated_at, reverse=True)

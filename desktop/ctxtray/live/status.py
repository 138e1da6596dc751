"""Computes the current status of sessions from their logs and from what the engines publish.

A log alone cannot say whether its dsh is still alive, or whether it will roll over automatically.
This module adds that from the engines' `Presence` files before it calls `rules.status.status_of`.

A home is dsh's data folder. Several dsh processes may share one, each with its own engine. An
engine's file lists the sessions that its dsh has loaded, with an `EngineView` of each, and stays
for a while after the engine ends.
"""

import os
from collections.abc import Callable, Iterator, Sequence

from ctxtray.archive.catalog import SessionRef, list_and_drop_stale_caches
from ctxtray.archive.readings import read_session, read_sessions
from ctxtray.archive.usage_record import Backlog, account_of, record
from ctxtray.clock import now_ms
from ctxtray.connection.engine_state import read_fault
from ctxtray.connection.presence import (
    LastEngine,
    Presence,
    ended_engines,
    is_loaded,
    last_engine,
    live_engines,
    view_of,
)
from ctxtray.logs.discovery import (
    folder_name,
    folders_beside,
    logs_in,
    session_folders,
    size_and_time,
)
from ctxtray.logs.follow import read_header
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Session
from ctxtray.rules.status import ACTIVE_MS, EngineView, Status, status_of
from ctxtray.rules.subagents import with_subagents
from ctxtray.settings import Settings


def live_status(
    home: DshHome, engines: Sequence[Presence], session: Session, settings: Settings, now: int
) -> Status:
    """Return one session's status, ignoring its subagents. `engines` are those now running."""
    last = _last_engine_if_stopped(home, engines, settings)
    return _status(home, engines, last, session, settings, now)


def engine_view(home: DshHome, session: Session, settings: Settings) -> EngineView | None:
    """Return what an engine has published about a session, as `live_status` would see it."""
    engines = live_engines(home)
    last = _last_engine_if_stopped(home, engines, settings)
    return _published_view(engines, last, session)


def status_with_subagents(
    ref: SessionRef, engines: Sequence[Presence], session: Session, settings: Settings
) -> Status:
    """Return a session's status, counting its subagents' work and waits. This reads their logs."""
    now = now_ms()
    sessions = [session, *_live_subagents(ref, engines, now)]
    statuses = [live_status(ref.home, engines, each, settings, now) for each in sessions]
    return with_subagents(statuses)[0]


def read_status(ref: SessionRef, settings: Settings) -> Status:
    """Read a session's log, add its token usage to the permanent record, and return its status."""
    session = read_session(ref.log)
    record(ref.home, [account_of(session)])
    return status_with_subagents(ref, live_engines(ref.home), session, settings)


def all_statuses(
    homes: Sequence[DshHome],
    settings: Settings,
    progress: Callable[[float], None] = lambda _share: None,
) -> list[Status]:
    """Return the status of every session, newest first, and record any new token usage.

    `progress` is called with the fraction that is done, from 0 to 1.
    """
    engines = {home: live_engines(home) for home in homes}
    last_engines = {home: _last_engine_if_stopped(home, engines[home], settings) for home in homes}
    refs = list_and_drop_stale_caches(homes)
    # A backlog notes which logs have unrecorded usage, so it must be made before they are read.
    backlogs = {
        home: Backlog(home, [ref.log for ref in refs if ref.home is home]) for home in homes
    }
    sessions = read_sessions([ref.log for ref in refs])
    statuses = []
    for ref, session in zip(refs, sessions, strict=True):
        home = ref.home
        statuses.append(
            _status(home, engines[home], last_engines[home], session, settings, now_ms())
        )
        backlogs[home].add(ref.log, session)
        progress(len(statuses) / len(refs))
    for backlog in backlogs.values():
        backlog.save()
    return sorted(with_subagents(statuses), key=lambda status: status.updated_at, reverse=True)


def _status(
    home: DshHome,
    engines: Sequence[Presence],
    last: LastEngine | None,
    session: Session,
    settings: Settings,
    now: int,
) -> Status:
    """Return a session's status. `last` is the result of `_last_engine_if_stopped`."""
    view = _published_view(engines, last, session)
    return status_of(session, settings, view, dsh_gone=_dsh_is_gone(home, engines, session, now))


def _last_engine_if_stopped(
    home: DshHome, engines: Sequence[Presence], settings: Settings
) -> LastEngine | None:
    """Return the engine that ran last if dsh is stopped, and otherwise None.

    The next engine will behave like it, so its figures keep the gauge steady across a restart.
    """
    if engines or not settings.enabled or not _engine_ends_with_dsh(home):
        return None
    last = last_engine(home)
    if last and last.presence.auto and not settings.auto:
        return None  # automation has been paused since, so the next engine will act differently
    return last


def _published_view(
    engines: Sequence[Presence], last: LastEngine | None, session: Session
) -> EngineView | None:
    """Return what the live engines say about a session, or what `last` said if one is given.

    The last engine's figures do not count if dsh has run the session without an engine since.
    """
    if last is None:
        return view_of(engines, session.id)
    if last.ended_at is not None and session.work.turn_started_at > last.ended_at:
        return None
    return view_of([last.presence], session.id)


def _engine_ends_with_dsh(home: DshHome) -> bool:
    """Return whether we can conclude that dsh has exited when its engine has.

    We cannot if the engine crashed, or if Context Tray was disconnected from the home.
    """
    return read_fault(home) is None and bool(home.bridges())


def _dsh_is_gone(home: DshHome, engines: Sequence[Presence], session: Session, now: int) -> bool:
    """Return whether the log shows unfinished work only because its dsh was killed.

    The absence of an engine does not prove that, since dsh can run without one. We need either a
    long silence in the log, or an engine that had the session loaded and has ended.
    """
    if not session.work.is_unfinished or is_loaded(engines, session.id):
        return False
    if abs(now - session.updated_at) >= ACTIVE_MS:
        return True
    # An engine counts if it was there when the turn began. A killed one leaves no time of exit, so
    # it counts if it has written its file since dsh last resumed the session.
    ended = ended_engines(home, session.work.turn_started_at, killed_since=session.work.loaded_at)
    return is_loaded(ended, session.id) and _engine_ends_with_dsh(home)


def _live_subagents(ref: SessionRef, engines: Sequence[Presence], now: int) -> Iterator[Session]:
    """Yield the subagent sessions that may be working for the session `ref`.

    They are those that a running dsh has loaded, and those in the same project whose logs were
    written recently. Some may work for another session: `with_subagents` ignores those.
    """
    loaded_suffixes = tuple(
        os.sep + folder_name(session_id) for engine in engines for session_id in engine.sessions
    )
    all_folders = session_folders(ref.home.sessions)
    folders = {folder for folder in all_folders if folder.endswith(loaded_suffixes)}
    for folder in folders_beside(ref.log):
        _size, written_at = size_and_time(folder) or (0, 0)
        if now - written_at < ACTIVE_MS:
            folders.add(folder)
    for log in logs_in(folders - {str(ref.log.folder)}):
        header = read_header(log)
        if header and header.origin == "subagent":
            yield read_session(log)

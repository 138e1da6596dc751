"""Worker jobs for the viewer's tree of sessions.

`list_sessions` is fast enough for thousands of sessions, because it reads only the first and the
last event of each log. A `SessionSummary` needs the whole log, so the tree requests one only for
the sessions that it shows.
"""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef, list_entries, require_homes
from ctxtray.archive.readings import read_session
from ctxtray.archive.workers import report
from ctxtray.errors import CtxtrayError
from ctxtray.logs.events import Health
from ctxtray.logs.follow import last_event_time, read_header
from ctxtray.paths import DshHome
from ctxtray.text import well_formed


class ListedSession(Struct, gc=False):
    """What is known about a session from its log's header and last event."""

    ref: SessionRef
    session_id: str
    updated_at: int
    project: str = ""
    parent: str | None = None
    subagent: bool = False


class Listing(Struct):
    """The sessions of all dsh homes."""

    sessions: list[ListedSession]
    """Sorted by their last event, latest first."""
    listed_folders: set[str]
    """The folders of the logs whose header was read. An append there needs no new listing."""
    fault: str | None
    """An error message if no home exists."""


class SessionSummary(Struct):
    """The facts about a session that require reading its whole log."""

    ref: SessionRef
    name: str
    updated_at: int
    windows: int
    """How many context windows it has had."""
    health: Health
    stamp: tuple[int, int] | None = None
    """The log's size and time just before it was read."""


def list_sessions(homes: Sequence[DshHome]) -> Listing:
    """List every session of these homes, reading only the two ends of each log."""
    sessions = []
    listed_folders = set()
    for ref in list_entries(homes):
        log = ref.log
        header = read_header(log)
        # Copying or restoring a home changes every file's time, so the last event's is preferred.
        updated_at = last_event_time(log) or log.modified_ms()
        if header is None:
            sessions.append(ListedSession(ref, well_formed(log.guessed_id), updated_at))
            continue
        listed_folders.add(str(log.folder))
        parent = header.parent
        if header.is_fork and not parent:  # newer forks name no parent in their header
            parent = read_session(log).parent
        listed = ListedSession(
            ref=ref,
            session_id=well_formed(header.id),
            project=well_formed(header.cwd or ""),
            parent=well_formed(parent) if parent else None,
            subagent=header.origin == "subagent",
            updated_at=updated_at,
        )
        sessions.append(listed)
    sessions.sort(key=lambda session: session.updated_at, reverse=True)
    try:
        require_homes(homes)
    except CtxtrayError as error:
        return Listing(sessions, listed_folders, fault=str(error))
    return Listing(sessions, listed_folders, fault=None)


def report_summaries(refs: Sequence[SessionRef]) -> None:
    """Read these sessions, and report the summary of each as soon as it is known."""
    for ref in refs:
        report(_summary_of(ref))


def changed_summaries(known: Sequence[SessionSummary]) -> list[SessionSummary]:
    """Return new summaries for the sessions whose logs have changed. Deleted logs are skipped."""
    return [
        _summary_of(summary.ref)
        for summary in known
        if summary.ref.log.size_and_time() not in (summary.stamp, None)
    ]


def _summary_of(ref: SessionRef) -> SessionSummary:
    stamp = ref.log.size_and_time()
    session = read_session(ref.log)
    return SessionSummary(
        ref, session.name, session.updated_at, session.window_no, session.health, stamp
    )

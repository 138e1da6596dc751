"""All sessions by their headers, and more about those that come into view."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef, list_entries, require_homes
from ctxtray.archive.readings import read_session
from ctxtray.archive.workers import report
from ctxtray.errors import CtxtrayError
from ctxtray.logs.events import Health
from ctxtray.logs.follow import read_header
from ctxtray.logs.last_event import last_event_time
from ctxtray.paths import DshHome
from ctxtray.text import well_formed


class Listed(Struct, gc=False):
    """What the two ends of a log say about its session."""

    ref: SessionRef
    session_id: str
    project: str
    parent: str | None
    subagent: bool
    updated_at: int


class Listing(Struct):
    """The sessions of all homes, or why there are none."""

    sessions: list[Listed]
    """The one with the latest event first."""
    settled: set[str]
    """The folders of the sessions whose header was read. Nothing that is written there changes the listing."""
    fault: str | None


class SessionSummary(Struct):
    """What only a reading of the whole log can say."""

    ref: SessionRef
    name: str
    updated_at: int
    windows: int
    health: Health


def list_sessions(homes: Sequence[DshHome]) -> Listing:
    sessions, settled = [], set()
    for ref in list_entries(homes):
        # A copy or a restore gives every file a new time, so the file's own is only a last resort.
        log, header, updated_at = (
            ref.log,
            read_header(ref.log),
            last_event_time(ref.log) or ref.log.modified_ms(),
        )
        if header is None:
            sessions.append(Listed(ref, well_formed(log.guessed_id), "", None, False, updated_at))
        else:
            settled.add(str(log.folder))
            parent = header.parent or (
                read_session(log).parent if header.is_fork else None
            )  # newer forks name none
            names = (
                well_formed(header.id),
                well_formed(header.cwd or ""),
                parent and well_formed(parent),
            )
            sessions.append(Listed(ref, *names, header.origin == "subagent", updated_at))
    sessions.sort(key=lambda session: session.updated_at, reverse=True)
    try:
        require_homes(homes)
    except CtxtrayError as error:
        return Listing(sessions, settled, str(error))
    return Listing(sessions, settled, None)


def report_summaries(refs: Sequence[SessionRef]) -> None:
    for ref in refs:
        session = read_session(ref.log)
        report(
            SessionSummary(ref, session.name, session.updated_at, session.window_no, session.health)
        )

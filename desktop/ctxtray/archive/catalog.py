"""Listing the sessions in one or more dsh homes, and finding one by its id.

The same session can exist more than once, for example if it was copied from one home to another.
Most functions here return only its most recent copy.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ctxtray.archive import cache
from ctxtray.archive.readings import read_session
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile, find_log, find_logs, folders_beside, logs_in
from ctxtray.logs.follow import last_event_time, read_header
from ctxtray.paths import DshHome
from ctxtray.text import one_line

_ID_PREFIX = "session-"  # dsh's generated ids begin with this, and people may leave it out
_MAX_EXAMPLES = 5


class SessionRef(Struct, frozen=True, cache_hash=True):
    """Where a session is: its home and its log."""

    home: DshHome
    log: LogFile


def require_homes(homes: Sequence[DshHome]) -> None:
    """Raise CtxtrayError if none of the homes exists. Their caches are then deleted too."""
    if not any(home.root.is_dir() for home in homes):
        list_and_drop_stale_caches(homes)
        raise CtxtrayError(missing_homes(homes))


def missing_homes(homes: Sequence[DshHome]) -> str:
    """Return the message for the user that none of these homes exists."""
    message = _("No dsh home at {path}. Run dsh once, set DSH_HOME, or try `ctxtray demo`.")
    return message.format(path=", ".join(str(home.root) for home in homes))


def list_entries(homes: Sequence[DshHome]) -> list[SessionRef]:
    """Return every session once, the most recently written first."""
    return _without_duplicates(homes, every_copy(homes))


def every_copy(homes: Sequence[DshHome]) -> list[SessionRef]:
    """Return every log, including duplicates, the most recently written first. None is opened."""
    refs = [SessionRef(home, log) for home in homes for log in find_logs(home.sessions)]
    return sorted(refs, key=lambda ref: ref.log.modified_ms(), reverse=True)


def list_and_drop_stale_caches(homes: Sequence[DshHome]) -> list[SessionRef]:
    """Return the same as `list_entries`, and also delete the caches of sessions that are gone."""
    refs = every_copy(homes)
    sweep(homes, refs)
    return _without_duplicates(homes, refs)


def sweep(homes: Sequence[DshHome], refs: Sequence[SessionRef]) -> None:
    """Delete the caches of all sessions in these homes, except those in `refs`."""
    for home in homes:
        cache.forget_others(home.sessions, (ref.log.folder for ref in refs if ref.home is home))


def project_logs(log: LogFile) -> list[LogFile]:
    """Return this log and all others with the same starting directory, the latest written first."""
    logs = [log]
    this_header = read_header(log)
    if this_header and this_header.cwd:
        # dsh shortens a directory's path to name the project's folder, so several can share one.
        for other in logs_in(folders_beside(log)):
            header = read_header(other)
            if header and header.cwd == this_header.cwd:
                logs.append(other)
    return sorted(logs, key=LogFile.modified_ms, reverse=True)


def ref_of(homes: Sequence[DshHome], log: LogFile) -> SessionRef | None:
    """Return the log with its home, or None if it is in none of these homes."""
    for home in homes:
        if home.sessions == log.root:
            return SessionRef(home, log)
    return None


def pick(homes: Sequence[DshHome], name: str | None) -> SessionRef:
    """Return the session whose id is `name`, or begins with it.

    If `name` is None, return the most recently active session that is not a subagent. Raise
    CtxtrayError if there is no such session, and UsageError if several match.
    """
    require_homes(homes)
    if name is None:
        return _latest(list_entries(homes))

    # A complete id is also the name of a folder, so try that before opening every log.
    named = []
    for home in homes:
        log = find_log(home.sessions, name) if name else None
        if log and _id_of(log) == name:
            named.append(SessionRef(home, log))
    if named:
        return _without_duplicates(homes, named)[0]
    return _pick_by_prefix(homes, name)


def _pick_by_prefix(homes: Sequence[DshHome], name: str) -> SessionRef:
    """Open every log, and return the one whose id is `name` or begins with it."""
    refs = {_id_of(ref.log): ref for ref in list_entries(homes)}
    if name in refs:
        return refs[name]
    matches = [session_id for session_id in refs if session_id.startswith(name)]
    if not matches:
        matches = [session_id for session_id in refs if session_id.startswith(_ID_PREFIX + name)]
    if len(matches) == 1:
        return refs[matches[0]]
    if not matches:
        message = _('No session starts with "{name}". `ctxtray sessions` lists them.')
        raise CtxtrayError(message.format(name=name))
    examples = ", ".join(one_line(session_id) for session_id in sorted(matches)[:_MAX_EXAMPLES])
    message = _('{count} sessions start with "{name}", such as {some}. Give more of the id.')
    raise UsageError(message.format(count=len(matches), name=name, some=examples))


def latest_in(homes: Sequence[DshHome], folder: Path) -> SessionRef | None:
    """Return the most recently written session that began in `folder`, ignoring subagents."""
    for ref in list_entries(homes):
        header = read_header(ref.log)
        if header and header.origin != "subagent" and header.cwd and Path(header.cwd) == folder:
            return ref
    return None


def _without_duplicates(homes: Sequence[DshHome], refs: list[SessionRef]) -> list[SessionRef]:
    """Return `refs` with only one copy of each session.

    The copy with the latest event is kept. If there is a tie, the one in the earliest of `homes`
    is. Only logs whose folders have the same name need to be opened.
    """
    by_folder_name = defaultdict(list)
    for ref in refs:
        folder_name = ref.log.path.parts[-2]
        by_folder_name[folder_name].append(ref)
    if len(by_folder_name) == len(refs):
        return refs

    namesakes = [ref for group in by_folder_name.values() if len(group) > 1 for ref in group]
    copies = defaultdict(list)  # by id and creation time, since an id can be reused
    for ref in namesakes:
        header = read_header(ref.log)
        if header:
            copies[header.id, header.time].append(ref)

    dropped = set()
    for group in copies.values():
        # Go by the last event, since a file's modification time only says when it was copied.
        group.sort(key=lambda ref: homes.index(ref.home))
        group.sort(key=lambda ref: last_event_time(ref.log) or 0, reverse=True)
        dropped.update(group[1:])
    return [ref for ref in refs if ref not in dropped]


def _id_of(log: LogFile) -> str:
    header = read_header(log)
    return header.id if header else log.guessed_id


def _latest(refs: list[SessionRef]) -> SessionRef:
    """Return the top-level session with the latest event. `refs` must be sorted newest first."""
    best = None
    best_time = -1
    for ref in refs:
        # No event is later than its file's last write, so the rest need not be read.
        if ref.log.modified_ms() < best_time:
            break
        session = read_session(ref.log)
        if session.top_level and session.updated_at > best_time:
            best = ref
            best_time = session.updated_at
    if best is None:
        raise CtxtrayError(_("There are no sessions yet. Start one in dsh."))
    return best

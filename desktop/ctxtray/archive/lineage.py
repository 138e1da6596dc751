"""Following a chain of continued sessions, backwards and forwards.

`ctxtray continue` starts a new session that takes over from an old one. Its first message records
the old one's id, and quotes its journal. A `Recap` is what a journal is written from.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from ctxtray.archive.tracker import Listener, Tracker
from ctxtray.logs.discovery import LogFile, find_log, folders_beside, logs_in
from ctxtray.logs.events import Continues, Event, Message
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.rules.carry.journal import quoted_journals
from ctxtray.rules.carry.recap import EarlierSession, Recap
from ctxtray.rules.session.state import Node

# We give a continued session a version 5 UUID, while dsh's own sessions have version 4. The
# version is the first digit of the third group: session-xxxxxxxx-xxxx-5xxx-xxxx-xxxxxxxxxxxx.
_CONTINUED_SESSION_FOLDER = re.compile(r"session-\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}$")


def add_earlier_sessions(recap: Recap, root: Path) -> None:
    """Set `recap.earlier` to the sessions that this one continues, oldest first.

    Nothing is done if it is already set. Each session is read from its log under `root`. If that
    log was deleted, the journal that a later session quotes is used instead.
    """
    if recap.earlier:
        return
    earlier: dict[str, EarlierSession] = {}  # newest first
    later = recap
    # Damaged logs can form a cycle.
    while later.continues and later.continues.session_id not in earlier:
        link = later.continues
        from_log = _recap_at(root, link.session_id, link.time)
        if from_log is None:
            # The chain of logs ends here. But `later` opens with the journal of every session
            # before it, and this empty one stays only if it had no room for that journal.
            earlier[link.session_id] = EarlierSession(link.session_id, Recap(), has_log=False)
            earlier |= _quoted_sessions(later, root, link.time)
            break
        earlier[link.session_id] = EarlierSession(link.session_id, from_log)
        later = from_log
    recap.earlier = list(reversed(earlier.values()))


def _quoted_sessions(recap: Recap, root: Path, time: int) -> dict[str, EarlierSession]:
    """Return the sessions that this one's first message quotes, by their ids, newest first."""
    sessions = {}
    for session_id, journal in reversed(quoted_journals(recap.opening).items()):
        from_log = _recap_at(root, session_id, time)
        known = from_log or Recap(journal)
        sessions[session_id] = EarlierSession(session_id, known, has_log=from_log is not None)
    return sessions


def later_logs(log: LogFile, session_id: str) -> list[LogFile]:
    """Return the logs of the sessions that continue this one, the latest written first."""
    folders = [
        folder for folder in folders_beside(log) if _CONTINUED_SESSION_FOLDER.search(str(folder))
    ]
    later = [other for other in logs_in(folders) if _continued_id(other) == session_id]
    return sorted(later, key=LogFile.modified_ms, reverse=True)


def _continued_id(log: LogFile) -> str | None:
    """Return the id of the session that this log continues, or None. Only its start is read."""
    for event, _line in read_rows(log, Cursor()):
        # The link is the id of the opening anchor: "ctxtray-continues-v1:<time>:<session id>".
        # If a reply comes first, there is none.
        if isinstance(event, Message) and event.role in ("anchor", "assistant"):
            continues = Continues.of(event.id)
            return continues.session_id if continues else None
    return None


def _recap_at(root: Path, session_id: str, time: int) -> Recap | None:
    """Return a session's Recap as it was at `time`, or None if its log is missing or empty."""
    log = find_log(root, session_id)
    if log is None:
        return None
    recap = Recap()

    def add_if_in_time(event: Event, removed: Sequence[Node]) -> None:
        if event.time <= time:
            recap(event, removed)  # a Recap records each event that it is called with

    def make_listener() -> Listener:
        return add_if_in_time

    Tracker(log, make_listener).refresh()
    recap.close_calls()
    return recap if recap.journal.entries or recap.continues else None

"""Following a session back through those that it continues, and on to those that continue it."""

import re
from collections.abc import Sequence
from pathlib import Path

from ctxtray.archive.tracker import Tracker
from ctxtray.logs.discovery import LogFile, find_log, folders_beside, logs_in
from ctxtray.logs.events import Continues, Event, Message
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.rules.carry.journal import quoted_journals
from ctxtray.rules.carry.recap import EarlierSession, Recap
from ctxtray.rules.session.state import Node

# `continue` names its sessions with a UUID of version 5, and dsh with one of version 4.
_NAMED_BY_US = re.compile(r"session-\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}$")


def add_earlier_sessions(recap: Recap, root: Path) -> None:
    """Give a continued session's recap the sessions before it, unless it has them already.

    Each is read from its log under `root`. Only one whose log is gone is taken from an anchor.
    """
    if recap.earlier:
        return
    earlier: dict[str, EarlierSession] = {}  # newest first
    later = recap
    while later.continues and later.continues.session_id not in earlier:
        link = later.continues
        from_log = _read_until(root, link.session_id, link.time)
        if from_log:
            earlier[link.session_id] = EarlierSession(link.session_id, from_log)
            later = from_log
            continue

        # The log is gone, and with it the link to the session before. But the anchor that opened
        # the later session quotes the journals of all the earlier ones.
        earlier[link.session_id] = EarlierSession(link.session_id, Recap(), has_log=False)
        for session_id, journal in reversed(quoted_journals(later.opening).items()):
            from_log = _read_until(root, session_id, link.time)
            known = from_log or Recap(journal)
            earlier[session_id] = EarlierSession(session_id, known, has_log=from_log is not None)
    recap.earlier = list(reversed(earlier.values()))


def later_logs(log: LogFile, session_id: str) -> list[LogFile]:
    """Return the logs of the sessions that continue this one, the latest written first."""
    ours = [folder for folder in folders_beside(log) if _NAMED_BY_US.search(str(folder))]
    later = [other for other in logs_in(ours) if _continued_id(other) == session_id]
    return sorted(later, key=LogFile.modified_ms, reverse=True)


def _continued_id(log: LogFile) -> str | None:
    """Return the id of the session that this one continues, from the start of its log."""
    for event, _line in read_rows(log, Cursor()):
        if isinstance(event, Message) and event.role in ("anchor", "assistant"):
            link = Continues.of(event.id)
            return link.session_id if link else None
    return None


def _read_until(root: Path, session_id: str, time: int) -> Recap | None:
    """Return a session's recap as it stood at this time, or None if its log gives nothing."""
    log = find_log(root, session_id)
    if log is None:
        return None
    recap = Recap()

    def listen(event: Event, removed: Sequence[Node]) -> None:
        if event.time <= time:
            recap(event, removed)

    Tracker(log, lambda: listen).refresh()
    recap.close_calls()
    return recap if recap.journal.entries or recap.continues else None

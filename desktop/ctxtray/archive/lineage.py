"""Following a continued session back through the sessions that came before it."""

from collections.abc import Sequence
from pathlib import Path

from ctxtray.archive.tracker import Tracker
from ctxtray.logs.discovery import find_log
from ctxtray.logs.events import Event
from ctxtray.rules.carry.journal import quoted_journals
from ctxtray.rules.carry.recap import EarlierSession, Recap
from ctxtray.rules.session.state import Node


def add_earlier_sessions(recap: Recap, root: Path) -> None:
    """Give a continued session's recap the sessions before it, unless it has them already.

    Each is read from its log under `root`. Only one whose log is gone is taken from an anchor.
    """
    if recap.earlier:
        return
    found: dict[str, EarlierSession] = {}  # newest first
    later = recap
    while later.continues and later.continues.session_id not in found:
        link = later.continues
        from_log = _read_until(root, link.session_id, link.time)
        if from_log:
            found[link.session_id] = EarlierSession(link.session_id, from_log)
            later = from_log
            continue

        # With its log went its link, so the anchor must say which sessions came before.
        found[link.session_id] = EarlierSession(link.session_id, Recap(), has_log=False)
        for session_id, journal in reversed(quoted_journals(later.opening).items()):
            from_log = _read_until(root, session_id, link.time)
            known = from_log or Recap(journal)
            found[session_id] = EarlierSession(session_id, known, has_log=from_log is not None)
    recap.earlier = list(reversed(found.values()))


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
    return recap if recap.journal.entries or recap.continues else None

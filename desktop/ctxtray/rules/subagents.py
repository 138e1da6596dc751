"""Showing a subagent's activity on the sessions that started it.

A subagent has a log of its own, but the user watches only the top-level session. So while a
subagent works or waits for an answer, its ancestors are shown as working or waiting too.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ctxtray.rules.status import Status


def ancestors(session_id: str, parents: Mapping[str, str]) -> Iterator[str]:
    """Yield the ids of a subagent's parent, grandparent and so on.

    `parents` maps each subagent's id to its parent's. It must not include forks, which are
    independent sessions.
    """
    seen = {session_id}
    parent = parents.get(session_id)
    while parent is not None and parent not in seen:  # damaged logs can form a cycle
        yield parent
        seen.add(parent)
        parent = parents.get(parent)


def with_subagents(statuses: Sequence[Status]) -> list[Status]:
    """Return the statuses in the same order, each updated with its subagents' activity."""
    parents = {
        status.session_id: status.parent_session
        for status in statuses
        if status.parent_session and not status.top_level
    }
    subagents: defaultdict[str, list[Status]] = defaultdict(list)
    for status in statuses:
        for ancestor in ancestors(status.session_id, parents):
            subagents[ancestor].append(status)
    return [_with_activity_of(subagents[status.session_id], status) for status in statuses]


def _with_activity_of(subagents: list[Status], status: Status) -> Status:
    waiting = [subagent for subagent in subagents if subagent.waiting_for]
    if waiting and not status.waiting_for:
        waiting_longest = min(reversed(waiting), key=lambda subagent: subagent.activity_since)
        return replace(
            status,
            activity="waiting",
            waiting_for=waiting_longest.waiting_for,
            waiting_text=waiting_longest.waiting_text,
            stopped_short=None,
            activity_since=waiting_longest.activity_since,
        )
    is_any_working = any(subagent.activity == "working" for subagent in subagents)
    if is_any_working and status.activity in ("done", "stopped"):
        # A parent writes nothing while it awaits a subagent, so it only looks stopped.
        return replace(status, activity="working", stopped_short=None)
    return status

"""Showing a subagent's activity on the sessions that started it.

A subagent has a log of its own, but the user watches only the top-level session. So while a
subagent works or waits for an answer, its ancestors are shown as working or waiting too.
"""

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
    longest_waits: dict[str, Status] = {}
    busy = set()
    for subagent in statuses:
        for ancestor in ancestors(subagent.session_id, parents):
            if subagent.activity == "working":
                busy.add(ancestor)
            longest = longest_waits.get(ancestor, subagent)
            if subagent.waiting_for and subagent.activity_since <= longest.activity_since:
                longest_waits[ancestor] = subagent

    result = []
    for status in statuses:
        waiting = longest_waits.get(status.session_id)
        if waiting and not status.waiting_for:
            status = replace(
                status,
                activity="waiting",
                waiting_for=waiting.waiting_for,
                waiting_text=waiting.waiting_text,
                stopped_short=None,
                activity_since=waiting.activity_since,
            )
        elif status.activity in ("done", "stopped") and status.session_id in busy:
            # A parent writes nothing while it awaits a subagent, so it only looks stopped.
            status = replace(status, activity="working", stopped_short=None)
        result.append(status)
    return result

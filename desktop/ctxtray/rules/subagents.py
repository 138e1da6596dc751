"""What a subagent's state means for the sessions above it."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from ctxtray.rules.status import Status


def ancestors(session_id: str, parents: Mapping[str, str]) -> Iterator[str]:
    """Nearest first. `parents` holds subagents only, since a fork is a session of its own."""
    seen = {session_id}
    while (session_id := parents.get(session_id, session_id)) not in seen:
        seen.add(session_id)
        yield session_id


def with_subagents(statuses: Sequence[Status]) -> list[Status]:
    """The statuses in their order, with each subagent's wait counted as its parent's too."""
    parents = {
        each.session_id: each.parent_session
        for each in statuses
        if each.parent_session and not each.top_level
    }
    subagents = [each for each in statuses if each.session_id in parents]
    waiting = sorted(
        (each for each in subagents if each.waiting_for), key=lambda each: -each.activity_since
    )
    first_wait = {above: each for each in waiting for above in ancestors(each.session_id, parents)}
    working = (each for each in subagents if each.activity == "working")
    busy = {above for each in working for above in ancestors(each.session_id, parents)}

    def inherit(status: Status) -> Status:
        if not status.waiting_for and (wait := first_wait.get(status.session_id)):
            return replace(
                status,
                activity="waiting",
                waiting_for=wait.waiting_for,
                activity_since=wait.activity_since,
            )
        # A parent writes nothing while it awaits a subagent, so its silence does not mean that dsh is gone.
        if status.activity == "stopped" and status.session_id in busy:
            return replace(status, activity="working")
        return status

    return [inherit(status) for status in statuses]

"""The differences between versions of dsh that matter when we add messages to a session.

Each `version` parameter is the format version of the session's log. dsh 0.2 introduced format 4.
The messages built here are JSON objects in dsh's own shape, which the engine asks dsh to append.
"""

from typing import Any

from ctxtray.logs.events import OWN_SOURCE, ROOT_INSTRUCTIONS, RUNTIME_CONTEXT, Continues

NEWEST_FORMAT = 4
"""The newest log format that we can read."""

_OLDEST_WRITABLE_FORMAT = 3

Json = dict[str, Any]


def can_append(version: int) -> bool:
    """Return whether we know how to add events to a session of this format."""
    return _OLDEST_WRITABLE_FORMAT <= version <= NEWEST_FORMAT


def default_headroom(version: int) -> int | None:
    """Return how many tokens of the window dsh's own compaction keeps free by default.

    Return None before dsh 0.2, which had no such reserve and by default summarised at 80% full.
    """
    return 65_536 if version >= 4 else None


def sources_to_resend(version: int, *, before_step: bool) -> set[str]:
    """Return the sources of the injected messages that we must restore after a mid-turn rollover.

    dsh injects some messages again when they have left the window, such as the project's
    instructions and the "runtime context" that states the sandbox and approval policy. But it
    checks for this only at the start of a step.

    If the rollover happens just before a step (`before_step`), dsh still notices in time. The
    exception is dsh before 0.2, which by then has already decided not to send the runtime context.
    """
    runtime_context = RUNTIME_CONTEXT if version >= 4 else "@deepseek-ai/dsh-system-prompt"
    if before_step:
        return set() if version >= 4 else {runtime_context}
    return {runtime_context, ROOT_INSTRUCTIONS}


def anchor_message(version: int, message_id: str, text: str, compaction_id: str) -> Json:
    """Build the "anchor", the first message of the window after a rollover.

    It has the same shape as dsh's own summary, so dsh treats it as the result of a compaction.
    """
    if version >= 4:
        source = {"kind": "compact-checkpoint"}
    else:
        source = {"kind": "plugin", "plugin": "compact"}
    return _user_message(message_id, text, {**source, "compactionId": compaction_id})


def notice_message(version: int, message_id: str, text: str, summary: str) -> Json:
    """Build a notice from us to the model. `summary` describes it to the person in one line."""
    # If a format 4 session is given the older source, dsh fails the turn and stops saving the log.
    if version >= 4:
        source = {"kind": f"plugin:{OWN_SOURCE}"}
    else:
        source = {"kind": "plugin", "plugin": OWN_SOURCE}
    return _user_message(message_id, text, {**source, "form": "notice", "summary": summary})


def opening_messages(link: Continues, anchor: str, summary: str) -> dict[int, Json]:
    """Build the first message of a continued session, for each log format that we can write.

    A continued session is a new one that takes over from the earlier session in `link`. We cannot
    know in advance which format dsh will give it.
    """
    versions = range(_OLDEST_WRITABLE_FORMAT, NEWEST_FORMAT + 1)
    return {
        version: notice_message(version, link.message_id, anchor, summary) for version in versions
    }


def _user_message(message_id: str, text: str, source: Json) -> Json:
    """Build a text message with the user's role. `source` tells dsh who really wrote it."""
    return {
        "id": message_id,
        "role": "user",
        "content": [{"type": "text", "text": text}],
        "source": source,
    }

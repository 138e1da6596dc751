"""What differs between dsh's generations, apart from the rows that we read."""

from typing import Any

from ctxtray.logs.events import OWN_SOURCE, ROOT_INSTRUCTIONS, RUNTIME_CONTEXT, Continues

NEWEST_FORMAT = 4
_OLDEST_WRITABLE_FORMAT = 3

Json = dict[str, Any]


def can_append(version: int) -> bool:
    """Return whether we know how to add events to a session of this format."""
    return _OLDEST_WRITABLE_FORMAT <= version <= NEWEST_FORMAT


def default_headroom(version: int) -> int | None:
    """Return the tokens that dsh's own compaction keeps free.

    Before dsh 0.2 there are none, since it looked at the ratio alone.
    """
    return 65_536 if version >= 4 else None


def missed_after_cut(version: int, *, before_step: bool) -> set[str]:
    """Return the sources of injected messages that dsh resends too late after a cut in a turn.

    dsh decides on them as a step begins. Before 0.2 it did so for the runtime context, which holds
    the sandbox and approval policy, even before the step's hook.
    """
    runtime_context = RUNTIME_CONTEXT if version >= 4 else "@deepseek-ai/dsh-system-prompt"
    if before_step:
        return set() if version >= 4 else {runtime_context}
    return {runtime_context, ROOT_INSTRUCTIONS}


def anchor_message(version: int, message_id: str, text: str, compaction_id: str) -> Json:
    """Build the message that opens a new window, in the shape of dsh's own summary."""
    if version >= 4:
        source = {"kind": "compact-checkpoint"}
    else:
        source = {"kind": "plugin", "plugin": "compact"}
    return _user_message(message_id, text, {**source, "compactionId": compaction_id})


def notice_message(version: int, message_id: str, text: str, summary: str) -> Json:
    """Build a notice from us to the model."""
    # The older form in a format 4 session fails the turn and stops the log being saved.
    if version >= 4:
        source = {"kind": f"plugin:{OWN_SOURCE}"}
    else:
        source = {"kind": "plugin", "plugin": OWN_SOURCE}
    return _user_message(message_id, text, {**source, "form": "notice", "summary": summary})


def opening_messages(link: Continues, anchor: str, summary: str) -> dict[int, Json]:
    """Build the message that opens a continued session, for each format that dsh may choose."""
    versions = range(_OLDEST_WRITABLE_FORMAT, NEWEST_FORMAT + 1)
    return {each: notice_message(each, link.message_id, anchor, summary) for each in versions}


def _user_message(message_id: str, text: str, source: Json) -> Json:
    return {
        "id": message_id,
        "role": "user",
        "content": [{"type": "text", "text": text}],
        "source": source,
    }

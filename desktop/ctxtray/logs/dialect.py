"""What differs between versions of dsh: how it compacts, and the messages that we may append.

Each `version` here is that of the log's format. dsh 0.2 introduced format 4.
"""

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
    """Return the sources of the messages that the model would lack after a rollover in a turn.

    dsh injects some messages again once they have left the window, but it checks for that only as
    a step begins. `before_step` means that the rollover comes in the hook before a step, which is
    early enough. The exception is dsh before 0.2, which has by then already decided on the runtime
    context, the message that holds the sandbox and approval policy.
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

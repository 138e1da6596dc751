"""What differs between dsh's generations, apart from the rows that we read."""

from typing import Any

from ctxtray.logs.events import OWN_SOURCE

NEWEST_FORMAT = 4
_OLDEST_WRITABLE_FORMAT = 3

Json = dict[str, Any]


def can_append(version: int) -> bool:
    return _OLDEST_WRITABLE_FORMAT <= version <= NEWEST_FORMAT


def default_headroom(version: int) -> int | None:
    """What dsh's own compaction keeps free. Before dsh 0.2 it looked at the ratio alone."""
    return 65_536 if version >= 4 else None


def anchor_message(version: int, message_id: str, text: str, compaction_id: str) -> Json:
    source = {"kind": "compact-checkpoint"} if version >= 4 else {"kind": "plugin", "plugin": "compact"}
    return _user_message(message_id, text, {**source, "compactionId": compaction_id})


def notice_message(version: int, message_id: str, text: str, summary: str) -> Json:
    # The older form in a format 4 session fails the turn and stops the log being saved.
    source = {"kind": f"plugin:{OWN_SOURCE}"} if version >= 4 else {"kind": "plugin", "plugin": OWN_SOURCE}
    return _user_message(message_id, text, {**source, "form": "notice", "summary": summary})


def _user_message(message_id: str, text: str, source: Json) -> Json:
    return {"id": message_id, "role": "user", "content": [{"type": "text", "text": text}], "source": source}

"""The first format 0 logs read the same as later ones."""

from ctxtray.logs.events import Message
from ctxtray.logs.follow import Cursor, read_rows
from tests.support.recorded import rewritten


def _early(row):
    data = dict(row.get("data", {}))
    if row["type"] == "assistant/message":
        message = data.pop("message")
        return {
            **row,
            "data": {**data, "content": message["content"], "provenance": {"model": "m"}},
        }
    if row["type"] == "tool/result":
        (result,) = data.pop("message")["content"]
        early = {
            "callId": result["toolCallId"],
            "content": result["content"],
            "isError": result.get("isError", False),
        }
        return {**row, "data": {**data, **early}}
    if row["type"] == "user/message" and data["source"]["kind"] == "user":
        return {**row, "type": "steering/message", "data": {"turn": 1, "message": data}}
    return row


def test_early_messages_are_read_as_dsh_reads_them(home, ctxtray):
    def messages(change):
        log = rewritten(home, "v0-plain", lambda *rows: map(change, rows))
        return [event for event, _line in read_rows(log, Cursor()) if isinstance(event, Message)]

    later = messages(lambda row: row)
    assert {message.role for message in later} >= {"person", "assistant", "tool"}
    assert messages(_early) == later
    assert "Update Context Tray" not in ctxtray("status", "v0-plain").output
    assert later[-1].text in ctxtray("export", "v0-plain", "--masked").output
    assert (
        "steering/message" in ctxtray("export", "v0-plain", "--masked", "--format", "jsonl").output
    )

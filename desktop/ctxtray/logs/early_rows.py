"""Messages as the first dsh releases logged them in format 0.

They are read as dsh 0.1.1 reads them, in packages/session/session-persistence/src/coordinator.ts.
"""

from typing import Any

STEERING = "steering/message"


def upgraded(row: dict[str, Any]) -> dict[str, Any]:
    """The row in the shape of later format 0 logs. Any other row is returned as it is."""
    kind, data = row["type"], row.get("data")
    if not isinstance(data, dict):
        return row
    if kind == STEERING:
        return {**row, "type": "user/message", "data": data.get("message", data)}
    if "message" in data or "content" not in data:
        return row
    if kind == "assistant/message" and "provenance" in data:
        return {**row, "data": {**data, "message": {"content": data["content"]}}}
    if kind == "tool/result" and "callId" in data:
        result = {
            "type": "tool-result",
            "content": data["content"],
            "isError": data.get("isError", False),
        }
        return {
            **row,
            "data": {
                "message": {
                    "content": [result],
                    "source": {"kind": "tool", "callId": data["callId"]},
                }
            },
        }
    return row

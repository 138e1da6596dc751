"""The fields in which dsh repeats a message's text."""

from typing import Any


def without_fragments(row: dict[str, Any]) -> dict[str, Any]:
    """Return a message's row without its stream and replay state.

    Those hold the text again, in fragments that may be cut at any point.
    """
    data = {key: value for key, value in row["data"].items() if key not in ("stream", "meta")}
    message = data.get("message", data)
    message.get("source", {}).pop("replayState", None)
    return {**row, "data": data}

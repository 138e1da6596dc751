"""Decoding one line of a log into an event.

Each line is a JSON object, which we call a "row". Nearly all rows are decoded by msgspec straight
into the classes in `wire`. The few that do not fit take a slower path, which parses them with the
standard library and reshapes them first.
"""

import json
import re
from contextlib import suppress
from typing import Any, Union

import msgspec

from ctxtray.i18n import _
from ctxtray.logs import wire
from ctxtray.logs.events import Break, Event
from ctxtray.logs.limits import MAX_VALUES

# The class for each value of a row's `type`.
_ROW_CLASSES: dict[object, Any] = {row.__struct_config__.tag: row for row in wire.ROWS}
_ROW_CLASSES["session"] = wire.HeaderRow
_EARLY_STEERING = "steering/message"  # a kind of user message in the first releases of dsh
_decode_known = msgspec.json.Decoder(Union[wire.ROWS]).decode  # noqa: UP007
_decode_any = msgspec.json.Decoder(wire.AnyRow).decode
# A string with its escapes, such as "a\"b". The closing quote is optional and nothing backtracks,
# so that a damaged line too is scanned only once.
_JSON_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_MAX_STRINGS_REMOVED = MAX_VALUES // 10  # bounds the time spent on one line


class Unreadable(Exception):
    """The line does not hold an event."""


class TooComplex(Unreadable):
    """The line exceeds one of our limits. That does not mean that it is damaged."""


def decode(line: bytes) -> Event:
    """Return the event that a line holds. Raise Unreadable if it holds none.

    If the line has a known type but a shape that we do not understand, return a Break.
    """
    try:
        event: Event = _decode_known(line).to_event()
    except (ValueError, RecursionError):
        return _decode_slowly(line)
    return event


def parse(line: bytes) -> dict[str, Any]:
    """Return a line's JSON object exactly as it was logged. Raise Unreadable if it is no event.

    This uses the standard library's parser, which accepts the lone surrogates that msgspec rejects.
    """
    if len(line) > MAX_VALUES and _has_too_many_values(line):
        raise TooComplex(_("a line holds more than {count:,} values").format(count=MAX_VALUES))
    try:
        row = json.loads(line.decode())
    except RecursionError:
        raise TooComplex(_("a line is nested about 1,000 levels deep or more")) from None
    except ValueError:
        raise Unreadable(_("a line is not JSON")) from None
    if not isinstance(row, dict) or not isinstance(row.get("type"), str):
        raise Unreadable(_("a line is not an event"))
    return row


def without_fragments(row: dict[str, Any]) -> dict[str, Any]:
    """Return a message's row without the fields that repeat its text.

    The provider's stream, the metadata and the replay state hold the text again, split at arbitrary
    points. A masked export leaves them out, since masking would miss a secret split in two.
    """
    data = {key: value for key, value in row["data"].items() if key not in ("stream", "meta")}
    message = data.get("message", data)
    message.get("source", {}).pop("replayState", None)
    return {**row, "data": data}


def _has_too_many_values(line: bytes) -> bool:
    """Return whether a line has more than MAX_VALUES values, without parsing it."""
    if _count_separators(line) <= MAX_VALUES:  # taking the strings out is slow
        return False
    without_strings = re.sub(_JSON_STRING, b"", line, count=_MAX_STRINGS_REMOVED)
    return _count_separators(without_strings) > MAX_VALUES


def _count_separators(line: bytes) -> int:
    """Count the commas and opening brackets, of which JSON has about one for each value."""
    return line.count(b",") + line.count(b"[") + line.count(b"{")


def _decode_slowly(line: bytes) -> Event:
    """Decode a row that the fast decoder has refused."""
    # Most such rows have a type that we do not read, and only their seq and time matter.
    with suppress(ValueError, RecursionError):
        other = _decode_any(line)
        if other.type not in _ROW_CLASSES and other.type != _EARLY_STEERING:
            return other.to_event()

    # The rest have a known type in a rare shape, such as with an attachment or a lone surrogate.
    row = _upgrade_early_row(parse(line))
    row_class = _ROW_CLASSES.get(row["type"], wire.AnyRow)
    try:
        if issubclass(row_class, wire.SurfaceRow):
            _normalize_message(row["data"])
        event: Event = msgspec.convert(row, row_class).to_event()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if row_class is wire.AnyRow or not isinstance(row.get("seq"), int):
            raise Unreadable(_("a line is not an event")) from None
        message = _(
            "Event {seq} ({type}) has a shape that this version does not know. Update Context Tray."
        )
        note = message.format(seq=row["seq"], type=row["type"])
        return Break(seq=-1, time=0, health="unsupported", note=note)
    return event


def _upgrade_early_row(row: dict[str, Any]) -> dict[str, Any]:
    """Convert a message from the first releases of dsh to the shape of later format 0 logs.

    Any other row is returned unchanged. This follows dsh 0.1.1, in
    packages/session/session-persistence/src/coordinator.ts.
    """
    kind = row["type"]
    data = row.get("data")
    if not isinstance(data, dict):
        return row
    if kind == _EARLY_STEERING:
        return {**row, "type": "user/message", "data": data.get("message", data)}
    if "message" in data or "content" not in data:
        return row
    if kind == "assistant/message" and "provenance" in data:
        return {**row, "data": {**data, "message": {"content": data["content"]}}}
    if kind == "tool/result" and "callId" in data:
        is_error = data.get("isError", False)
        result = {"type": "tool-result", "content": data["content"], "isError": is_error}
        message = {"content": [result], "source": {"kind": "tool", "callId": data["callId"]}}
        return {**row, "data": {"message": message}}
    return row


def _normalize_message(data: dict[str, Any]) -> None:
    """Change a message row's `data` in place, so that it fits the classes in `wire`."""
    body = data.get("message", data)
    body["content"] = [_normalize_block(block) for block in body["content"]]
    if "usage" not in data:  # then take the last usage that the provider's stream reported
        chunks = (item.get("chunk", {}) for item in reversed(data.get("stream", [])))
        data["usage"] = next((chunk["usage"] for chunk in chunks if "usage" in chunk), None)


def _normalize_block(block: dict[str, Any]) -> dict[str, Any] | wire.Block:
    """Return a content block unchanged if we know its type, and otherwise as an opaque block."""
    kind = block["type"]
    if kind == "tool-result":
        return {**block, "content": [_normalize_block(inner) for inner in block["content"]]}
    if kind in ("text", "reasoning", "tool-call"):
        return block
    fields = dict(block)
    if kind == "image":
        # dsh counts a block's tokens from the length of its JSON, but without this field.
        fields.pop("offloaded", None)
    # `wire.Block` rejects the type "opaque" when it is decoded, so that no log can fake one.
    return wire.Block("opaque", wire.compact_json(fields), name=str(kind))  # type: ignore[arg-type]

"""Decoding one line of a log, which is a JSON object called a row, into one event."""

import json
import re
from contextlib import suppress
from functools import cache
from typing import Any, Union

import msgspec

from ctxtray.i18n import _
from ctxtray.logs import wire
from ctxtray.logs.events import Break, Event
from ctxtray.logs.limits import MAX_VALUES

_SHAPES: dict[object, Any] = {row.__struct_config__.tag: row for row in wire.ROWS}
_SHAPES["session"] = wire.HeaderRow
_EARLY_STEERING = "steering/message"
_decode_any = msgspec.json.Decoder(wire.AnyRow).decode
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_MOST_STRINGS_REMOVED = MAX_VALUES // 10  # bounds the time spent on one line


class Unreadable(Exception):
    """The line is no event at all."""


class TooComplex(Unreadable):
    """The line is past one of our limits, and may well be sound."""


def decode(line: bytes) -> Event:
    """Return the event that a line holds. Raise Unreadable if it holds none."""
    try:
        event: Event = _row_decoder().decode(line).event()
    except (ValueError, RecursionError):
        return _decode_slowly(line)
    return event


def parse(line: bytes) -> dict[str, Any]:
    """Return a row exactly as logged. Raise Unreadable if the line holds none.

    This uses the standard parser, which accepts the lone surrogates that fast ones refuse.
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
    """Return a message's row without its stream and replay state.

    Those hold the text again, in fragments that may be cut at any point.
    """
    data = {key: value for key, value in row["data"].items() if key not in ("stream", "meta")}
    message = data.get("message", data)
    message.get("source", {}).pop("replayState", None)
    return {**row, "data": data}


@cache
def _row_decoder() -> msgspec.json.Decoder[Any]:
    """Return the decoder for all known row types. Commands that only read caches never need it."""
    return msgspec.json.Decoder(Union[wire.ROWS])  # noqa: UP007


def _has_too_many_values(line: bytes) -> bool:
    """Tell by the commas and opening brackets outside a line's strings whether it is too large."""
    if _count_separators(line) <= MAX_VALUES:  # taking the strings out is slow
        return False
    without_strings = re.sub(_STRING, b"", line, count=_MOST_STRINGS_REMOVED)
    return _count_separators(without_strings) > MAX_VALUES


def _count_separators(line: bytes) -> int:
    return line.count(b",") + line.count(b"[") + line.count(b"{")


def _decode_slowly(line: bytes) -> Event:
    """Decode a row that the fast decoder has refused."""
    # Most such rows have a type that we do not read, and only their seq and time matter.
    with suppress(ValueError, RecursionError):
        other = _decode_any(line)
        if other.type not in _SHAPES and other.type != _EARLY_STEERING:
            return other.event()

    # The rest have a known type in a rare shape, such as with an attachment or a lone surrogate.
    row = _upgrade_early_row(parse(line))
    shape = _SHAPES.get(row["type"], wire.AnyRow)
    try:
        if issubclass(shape, wire.SurfaceRow):
            _simplify(row["data"])
        event: Event = msgspec.convert(row, shape).event()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if shape is wire.AnyRow or not isinstance(row.get("seq"), int):
            raise Unreadable(_("a line is not an event")) from None
        message = _(
            "Event {seq} ({type}) has a shape that this version does not know. Update Context Tray."
        )
        return Break(
            seq=-1,
            time=0,
            health="unsupported",
            note=message.format(seq=row["seq"], type=row["type"]),
        )
    return event


def _upgrade_early_row(row: dict[str, Any]) -> dict[str, Any]:
    """Give a message of the first dsh releases the shape of later format 0 logs.

    Any other row is returned as it is. This follows dsh 0.1.1, in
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


def _simplify(data: dict[str, Any]) -> None:
    """Change a message's data in place into the shape that `wire` declares."""
    body = data.get("message", data)
    body["content"] = [_known_block(block) for block in body["content"]]
    if "usage" not in data:
        chunks = (item.get("chunk", {}) for item in reversed(data.get("stream", [])))
        data["usage"] = next((chunk["usage"] for chunk in chunks if "usage" in chunk), None)


def _known_block(block: dict[str, Any]) -> dict[str, Any] | wire.Block:
    """Return a block of a type that we read as it is, and any other as an opaque block."""
    kind = block["type"]
    if kind == "tool-result":
        return {**block, "content": [_known_block(inner) for inner in block["content"]]}
    if kind in ("text", "reasoning", "tool-call"):
        return block
    fields = dict(block)
    if kind == "image":
        fields.pop("offloaded", None)  # dsh's meter does not count it
    # Made here and not converted, since no log may claim this type for itself.
    return wire.Block("opaque", wire.compact_json(fields), name=str(kind))  # type: ignore[arg-type]

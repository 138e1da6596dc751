"""One line of a log to one event."""

import json
import re
from contextlib import suppress
from typing import Any, Union

import msgspec

from ctxtray.i18n import _
from ctxtray.logs import early_rows, wire
from ctxtray.logs.events import Break, Event
from ctxtray.logs.limits import MAX_VALUES

_SHAPES: dict[object, Any] = {row.__struct_config__.tag: row for row in wire.ROWS} | {
    "session": wire.HeaderRow
}
_decode_known = msgspec.json.Decoder(Union[wire.ROWS]).decode  # noqa: UP007
_decode_any = msgspec.json.Decoder(wire.AnyRow).decode
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'


class Unreadable(Exception):
    """The line is no event at all."""


class TooComplex(Unreadable):
    """The line is past one of our limits, and may well be sound."""


def decode(line: bytes) -> Event:
    try:
        event: Event = _decode_known(line).event()
    except (ValueError, RecursionError):
        return _decode_slowly(line)
    return event


def parse(line: bytes) -> dict[str, Any]:
    """The row exactly as logged. The standard parser accepts lone surrogates, which fast ones refuse."""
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


def _has_too_many_values(line: bytes) -> bool:
    def marks(text: bytes) -> int:
        return sum(map(text.count, b",[{"))

    # Marks inside strings do not count, but taking the strings out is slow.
    return (
        marks(line) > MAX_VALUES
        and marks(re.sub(_STRING, b"", line, count=MAX_VALUES // 10)) > MAX_VALUES
    )


def _decode_slowly(line: bytes) -> Event:
    """For rare rows: other types, attachments, lone surrogates, usage that only the stream holds."""
    with suppress(ValueError, RecursionError):
        if (other := _decode_any(line)).type not in _SHAPES and other.type != early_rows.STEERING:
            return other.event()
    row = early_rows.upgraded(parse(line))
    shape = _SHAPES.get(row["type"], wire.AnyRow)
    try:
        if issubclass(shape, wire.SurfaceRow):
            _simplify(row["data"])
        event: Event = msgspec.convert(row, shape).event()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if shape is wire.AnyRow or not isinstance(row.get("seq"), int):
            raise Unreadable(_("a line is not an event")) from None
        note = _(
            "Event {seq} ({type}) has a shape that this version does not know. Update Context Tray."
        )
        return Break(-1, 0, "unsupported", note.format(seq=row["seq"], type=row["type"]))
    return event


def _simplify(data: dict[str, Any]) -> None:
    body = data.get("message", data)
    body["content"] = [_known_block(block) for block in body["content"]]
    if "usage" not in data:
        chunks = (item.get("chunk", {}) for item in reversed(data.get("stream", [])))
        data["usage"] = next((chunk["usage"] for chunk in chunks if "usage" in chunk), None)


def _known_block(block: dict[str, Any]) -> dict[str, Any] | wire.Block:
    if block["type"] == "tool-result":
        return {**block, "content": [_known_block(inner) for inner in block["content"]]}
    if block["type"] in ("text", "reasoning", "tool-call"):
        return block
    priced = {
        key: value for key, value in block.items() if (block["type"], key) != ("image", "offloaded")
    }
    # Made here and not converted, since no log may claim this type for itself.
    return wire.Block("opaque", wire.compact_json(priced), name=str(block["type"]))  # type: ignore[arg-type]

"""What the model's tools share: describing and parsing arguments, and paging long results.

A tool declares its arguments as a msgspec Struct. Both its JSON Schema and its validation come from
that.
"""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from ctxtray.engine.hook_context import HookContext
from ctxtray.errors import CtxtrayError
from ctxtray.logs.dialect import Json
from ctxtray.rules.session.estimate import fitting_length
from ctxtray.text import clip, well_formed

T = TypeVar("T", bound=Struct)

Offset = Annotated[int, Meta(ge=0)]

_PAGES_IN_A_WINDOW = 4
_MIN_PAGE_TOKENS = 100
_FOOTER_TOKENS = 25  # for the line that says how to get the next page
_MAX_CHARACTERS_PER_TOKEN = 4


def schema_of(struct_type: type[Struct] | None) -> Json:
    """Return the JSON Schema of a tool's arguments, in the small subset that dsh accepts.

    `parse_arguments` enforces the rest.
    """
    if struct_type is None:
        return {"type": "object", "properties": {}, "required": []}
    _references, components = msgspec.json.schema_components([struct_type])
    (declared,) = components.values()
    properties = {name: _simplify_schema(field) for name, field in declared["properties"].items()}
    return {"type": "object", "properties": properties, "required": declared["required"]}


def parse_arguments(
    arguments: Any, struct_type: type[T], aliases: dict[str, str] | None = None
) -> T:
    """Convert the model's arguments to `struct_type`. Raise CtxtrayError if they do not fit.

    `aliases` maps other accepted names to ours. They are those of the plugin dsh-smart-compact.
    """
    if not isinstance(arguments, dict):
        raise CtxtrayError("The arguments must be an object.")
    aliases = aliases or {}
    given = {
        aliases.get(name, name): value for name, value in arguments.items() if value is not None
    }
    try:
        return msgspec.convert(given, struct_type, strict=False)
    except msgspec.ValidationError as error:
        # msgspec writes the argument `query` as `$.query`.
        message = clip(str(error), 200).replace("`$.", "`") + "."
        for name, field in schema_of(struct_type)["properties"].items():
            if "enum" in field and name in str(error):
                message += f" {name} is one of: {', '.join(field['enum'])}."
        raise CtxtrayError(message) from None


def paginate(context: HookContext, text: str, offset: int) -> str:
    """Return one page of `text`, starting at the character `offset`.

    If more text follows, a last line tells the model which offset to ask for next.
    """
    if offset and offset >= len(text):
        raise CtxtrayError(f"offset {offset} is past the end, which is at {len(text)}.")
    page_tokens = _page_tokens(context)
    longest_page = text[offset : offset + _MAX_CHARACTERS_PER_TOKEN * page_tokens]
    end = offset + fitting_length(longest_page, page_tokens - _FOOTER_TOKENS)
    result = well_formed(text[offset:end])  # providers refuse lone surrogates
    if end < len(text):
        result += f"\n[{len(text) - end} more characters: repeat the call with offset {end}]"
    return result


def _page_tokens(context: HookContext) -> int:
    """Return the size of a page, which must not fill a small window by itself."""
    max_tokens = context.settings.max_tool_output_tokens
    rollover_line = context.lines.base_line
    if not rollover_line:  # the window's size is unknown
        return max_tokens
    # The fixed tokens are those of the system prompt and the tool definitions.
    room_for_messages = rollover_line - context.session.fixed_tokens
    share_tokens = max(_MIN_PAGE_TOKENS, room_for_messages // _PAGES_IN_A_WINDOW)
    return min(max_tokens, share_tokens)


def _simplify_schema(field: Json) -> Json:
    """Reduce a field's schema to the keys that dsh accepts. An optional field loses its null."""
    for option in field.get("anyOf", ()):
        if option.get("type") != "null":
            field = field | option
            break
    plain: Json = {"type": "string"}  # msgspec gives a Literal an `enum`, but no type
    for key in ("type", "enum", "description"):
        if key in field:
            plain[key] = field[key]
    if "items" in field:
        plain["items"] = _simplify_schema(field["items"])
    return plain

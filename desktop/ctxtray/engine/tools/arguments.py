"""Checking what the model passes to a tool, and paging what it gets back."""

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
_SMALLEST_PAGE = 100  # tokens
_FOOTER_TOKENS = 25  # for the line that says how to get the next page
_MOST_CHARACTERS_PER_TOKEN = 4


def schema_of(shape: type[Struct] | None) -> Json:
    """Return the JSON Schema of a tool's arguments, in the small subset that dsh accepts.

    `checked` enforces the rest.
    """
    if shape is None:
        return {"type": "object", "properties": {}, "required": []}
    _references, components = msgspec.json.schema_components([shape])
    (declared,) = components.values()
    properties = {name: _plain(field) for name, field in declared["properties"].items()}
    return {"type": "object", "properties": properties, "required": declared["required"]}


def checked(arguments: Any, shape: type[T], aliases: dict[str, str] | None = None) -> T:
    """Return the arguments in this shape, or raise CtxtrayError with what the model must mend.

    `aliases` maps the names that dsh-smart-compact also took to ours.
    """
    if not isinstance(arguments, dict):
        raise CtxtrayError("The arguments must be an object.")
    aliases = aliases or {}
    given = {
        aliases.get(name, name): value for name, value in arguments.items() if value is not None
    }
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        # msgspec writes the argument `query` as `$.query`.
        message = clip(str(error), 200).replace("`$.", "`") + "."
        for name, field in schema_of(shape)["properties"].items():
            if "enum" in field and name in str(error):
                message += f" {name} is one of: {', '.join(field['enum'])}."
        raise CtxtrayError(message) from None


def page(context: HookContext, text: str, offset: int) -> str:
    """Return as much of the text from this offset as one result may hold, and how to go on."""
    if offset and offset >= len(text):
        raise CtxtrayError(f"offset {offset} is past the end, which is at {len(text)}.")
    tokens = context.settings.max_tool_output_tokens
    line = context.lines.base_line
    if line:  # a page must not fill a small window by itself
        share = (line - context.session.fixed_tokens) // _PAGES_IN_A_WINDOW
        tokens = min(tokens, max(_SMALLEST_PAGE, share))
    rest = text[offset : offset + _MOST_CHARACTERS_PER_TOKEN * tokens]
    end = offset + fitting_length(rest, tokens - _FOOTER_TOKENS)
    result = well_formed(text[offset:end])  # providers refuse lone surrogates
    if end < len(text):
        result += f"\n[{len(text) - end} more characters: repeat the call with offset {end}]"
    return result


def _plain(field: Json) -> Json:
    """Reduce a field's schema to the keys that dsh accepts. An optional field loses its null."""
    for option in field.get("anyOf", ()):
        if option.get("type") != "null":
            field = field | option
            break
    plain: Json = {"type": "string"}
    for key in ("type", "enum", "description"):
        if key in field:
            plain[key] = field[key]
    if "items" in field:
        plain["items"] = _plain(field["items"])
    return plain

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

Offset = Annotated[int, Meta(ge=0, description="Where to go on, as the last page said.")]

_PAGES_IN_A_WINDOW = 4
_SMALLEST_PAGE = 100
_FOOTER_TOKENS = 25


def schema_of(shape: type[Struct]) -> Json:
    """dsh accepts a small subset of JSON Schema; `checked` enforces the rest."""
    (declared,) = msgspec.json.schema_components([shape])[1].values()
    properties = {name: _plain(field) for name, field in declared["properties"].items()}
    return {"type": "object", "properties": properties, "required": declared["required"]}


def checked(arguments: Any, shape: type[T], aliases: dict[str, str] | None = None) -> T:
    """`aliases` are the names that dsh-smart-compact also took."""
    if not isinstance(arguments, dict):
        raise CtxtrayError("The arguments must be an object.")
    given = {
        (aliases or {}).get(name, name): value
        for name, value in arguments.items()
        if value is not None
    }
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        choices = {
            name: field["enum"]
            for name, field in schema_of(shape)["properties"].items()
            if "enum" in field
        }
        hint = "".join(
            f" {name} is one of: {', '.join(choices[name])}."
            for name in choices
            if name in str(error)
        )
        raise CtxtrayError(f"{clip(str(error), 200).replace('`$.', '`')}.{hint}") from None


def page(context: HookContext, text: str, offset: int) -> str:
    if offset and offset >= len(text):
        raise CtxtrayError(f"offset {offset} is past the end, which is at {len(text)}.")
    tokens = context.settings.max_tool_output_tokens
    if line := context.lines.rollover_line:  # a page must not fill a small window by itself
        tokens = min(
            tokens, max(_SMALLEST_PAGE, (line - context.session.fixed_tokens) // _PAGES_IN_A_WINDOW)
        )
    rest = text[offset : offset + 4 * tokens]
    end = offset + fitting_length(rest, tokens - _FOOTER_TOKENS)
    footer = (
        f"\n[{len(text) - end} more characters: repeat the call with offset {end}]"
        if end < len(text)
        else ""
    )
    return well_formed(text[offset:end]) + footer  # providers refuse lone surrogates


def _plain(field: Json) -> Json:
    field = {
        **field,
        **next((option for option in field.get("anyOf", ()) if option.get("type") != "null"), {}),
    }
    plain: Json = {key: field[key] for key in ("type", "enum", "description") if key in field}
    return {
        "type": "string",
        **plain,
        **({"items": _plain(field["items"])} if "items" in field else {}),
    }

"""The declarations of schema.py as data, and values as people type and read them."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal

from msgspec import Struct, inspect, structs, to_builtins

from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.settings import Settings
from ctxtray.text import clip

_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, _]\d{3})+")
_AMBIGUOUS = re.compile(r"(?!1\.000)[1-9]\d{0,2}\.\d{3}")
_PRICE_EXAMPLE = "{input = 0.3, output = 1.2}"


class Spec(Struct, frozen=True, kw_only=True):
    """One setting's declaration, for the window, the manual and error messages."""

    key: str
    label: str
    description: str
    group: str | None
    default: Any
    shape: Literal["one", "list", "table"]
    item: inspect.Type
    """The type of the value, or of each value in a list or table."""
    unit: str = ""
    unset: str = ""
    """In words, what applies when there is no value."""
    holds: str = ""
    """What a text stands for, such as `folder` or `currency`."""
    entry: str = ""
    """The form of a table's keys."""

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that the setting is limited to, or none if it is not a choice."""
        return self.item.values if isinstance(self.item, inspect.LiteralType) else ()

    @property
    def is_switch(self) -> bool:
        return isinstance(self.item, inspect.BoolType)


@cache
def specs() -> dict[str, Spec]:
    """Return every setting's declaration by its key, in the order of schema.py."""
    defaults = plain(Settings())
    by_key = {}
    for field in structs.fields(Settings):
        key = field.encode_name
        about = field.type.__metadata__[-1]
        item = _bare_type(inspect.type_info(field.type))
        shape: Literal["one", "list", "table"] = "one"
        if isinstance(item, inspect.DictType):
            shape = "table"
            item = item.value_type
        elif isinstance(item, inspect.VarTupleType):
            shape = "list"
            item = item.item_type
        by_key[key] = Spec(
            key=key,
            label=about.title,
            description=about.description,
            default=defaults[key],
            shape=shape,
            item=item,
            **about.extra,
        )
    return by_key


def _bare_type(kind: inspect.Type) -> inspect.Type:
    """Return a type without its metadata and without `| None`."""
    if isinstance(kind, inspect.Metadata):
        return _bare_type(kind.type)
    if isinstance(kind, inspect.UnionType):
        return _bare_type(kind.types[0])
    return kind


def spec_for(key: str) -> Spec:
    """Return a setting's declaration. The error for an unknown key names the nearest one."""
    if key in specs():
        return specs()[key]
    by_spelling = {known.lower(): known for known in specs()}
    (nearest,) = get_close_matches(key[:80].lower(), by_spelling, n=1, cutoff=0)
    message = _("Unknown key {key}. The nearest valid key is {nearest}.")
    raise UsageError(message.format(key=clip(key, 80), nearest=by_spelling[nearest]))


# Showing values


def plain(value: Any) -> Any:
    """Return settings or a value as dicts, lists and scalars, with no `.0` on whole numbers."""
    value = to_builtins(value)
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def as_toml(value: Any) -> str:
    """Write a value as one line of TOML."""
    if isinstance(value, dict):
        entries = [f"{as_toml(key)} = {as_toml(inner)}" for key, inner in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_text(spec: Spec, value: Any) -> str:
    """Write a value for a text field, in a form that `from_text` reads back."""
    if not isinstance(value, list):
        return item_as_text(value)
    text = ", ".join(map(item_as_text, value))
    if not text and spec.default is None:
        return "[]"  # an empty field would mean "not set"
    return text


def item_as_text(value: Any) -> str:
    """Write a single value, or one item of a list or table, for a text field."""
    if value is None or isinstance(value, str):
        return value or ""
    value = plain(value)
    return f"{value:,}" if type(value) is int else as_toml(value)


def allowed(spec: Spec) -> str:
    """Say in words what a setting takes."""
    item = allowed_item(spec)
    if spec.shape == "table":
        return _('a table from "{entry}" to {item}').format(entry=spec.entry, item=item)
    if spec.shape == "list":
        return _("a list, each {item}").format(item=item)
    return item


def allowed_item(spec: Spec) -> str:
    """Say in words what a single value, or one item of a list or table, may be."""
    kind = spec.item
    if isinstance(kind, inspect.IntType):
        return _("a whole number from {low:,} to {high:,}").format(low=kind.ge, high=kind.le)
    if isinstance(kind, inspect.FloatType):
        if kind.gt is not None:
            return _("a number above {low:,} and up to {high:,}").format(low=kind.gt, high=kind.le)
        return _("a number from {low:,} to {high:,}").format(low=kind.ge, high=kind.le)
    if isinstance(kind, inspect.StructType):
        words = _("a price such as {example}, which may add cacheRead and cacheWrite")
        return words.format(example=_PRICE_EXAMPLE)
    if spec.holds == "folder":
        return _("a full path")
    if spec.holds == "currency":
        return _("a code of three letters, such as USD or CNY")
    if isinstance(kind, inspect.StrType):
        return _("a name")
    *others, last = map(as_toml, spec.choices or (True, False))
    if not others:
        return last
    return _("{one} or {other}").format(one=", ".join(others), other=last)


# Reading values


def parse_toml(text: str) -> dict[str, Any]:
    """Parse the text of a settings file. Raise ValueError if it is not TOML, or is ambiguous."""
    values = tomllib.loads(text, parse_float=_Decimal)
    return respell_choices({key: _read_decimals(key, value) for key, value in values.items()})


def respell_choices(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values with each named choice in its declared letter case, such as en for EN."""
    respelled = dict(values)
    for key, value in values.items():
        spec = specs().get(key)
        if spec is None or not isinstance(spec.item, inspect.LiteralType):
            continue
        is_list = isinstance(value, list | tuple)
        items = list(value) if is_list else [value]
        for index, item in enumerate(items):
            if isinstance(item, str) and item.lower() in spec.choices:
                items[index] = item.lower()
        respelled[key] = items if is_list else items[0]
    return respelled


def from_text(spec: Spec, text: str) -> Any:
    """Read a value as a person typed it.

    Text that is no value of the right type comes back as it is, for the check to refuse.
    """
    if spec.shape == "one":
        return item_from_text(spec, text)
    if text.lstrip().startswith(("[", "{")):
        return _from_toml_or_json(spec.key, text)
    if spec.shape == "table":
        return text
    parts = [text] if spec.holds == "folder" else re.split(r"[,;，；、\s]+", text)
    return [item_from_text(spec, part) for part in parts if part.strip()]


def item_from_text(spec: Spec, text: str) -> Any:
    """Read a single value, or one item of a list or table, as `from_text` does."""
    text = text.strip()
    if isinstance(spec.item, inspect.StructType):
        return _from_toml_or_json(spec.key, text)
    if isinstance(spec.item, inspect.StrType):
        # Windows' "Copy as path" adds the quotes.
        return text[1:-1] if len(text) > 2 and text[0] == text[-1] == '"' else text
    # A Chinese keyboard types full-width digits and signs.
    typed = unicodedata.normalize("NFKC", text).lower()
    if spec.is_switch:
        return _SWITCHES.get(typed, text)
    if spec.choices:
        return {str(choice): choice for choice in spec.choices}.get(typed, text)

    scale = 1
    if typed.endswith("%") and spec.unit != "tokens":
        typed = typed.removesuffix("%")
        if spec.unit != "percent":
            scale = 100  # 75% of a ratio is 0.75
    if _GROUPED.fullmatch(typed):
        typed = re.sub(r"\D", "", typed)
    try:
        return plain(round(_unambiguous_float(typed) / scale, 10))
    except ValueError:
        return text


def _from_toml_or_json(key: str, text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return parse_toml(f"{key} = {text}")[key]
    with suppress(ValueError, RecursionError):
        return _read_decimals(key, json.loads(text, parse_float=_Decimal))
    return text


class _Decimal(str):
    """A number with a point, as it was written."""


def _read_decimals(key: str, value: Any) -> Any:
    """Turn each `_Decimal` in a setting's value into a float."""
    if isinstance(value, dict):
        return {name: _read_decimals(key, inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_read_decimals(key, inner) for inner in value]
    if isinstance(value, _Decimal):
        # Prices such as 1.875 are common, so there the point is no thousands separator.
        return float(value) if key == "prices" else _unambiguous_float(value)
    return value


def _unambiguous_float(text: str) -> float:
    """Read a number, but refuse 200.000, which is 200 in one country and 200,000 in the next."""
    if _AMBIGUOUS.fullmatch(text):
        message = _("{number} is ambiguous; write it with no thousands separator")
        raise ValueError(message.format(number=text))
    return float(text)

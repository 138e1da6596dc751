"""The declaration in schema.py as data, and values as people type and read them."""

import json
import re
import tomllib
import unicodedata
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
    entry: str = ""
    """The form of a table's keys."""

    @property
    def choices(self) -> tuple[Any, ...]:
        return self.item.values if isinstance(self.item, inspect.LiteralType) else ()

    @property
    def is_switch(self) -> bool:
        return isinstance(self.item, inspect.BoolType)


@cache
def specs() -> dict[str, Spec]:
    """By key, in the order of the declaration."""
    found, defaults = {}, plain(Settings())
    for field in structs.fields(Settings):
        about, kind = field.type.__metadata__[-1], _bare(inspect.type_info(field.type))
        shape: Literal["one", "list", "table"] = "one"
        if isinstance(kind, inspect.DictType):
            shape, kind = "table", kind.value_type
        elif isinstance(kind, inspect.VarTupleType):
            shape, kind = "list", kind.item_type
        key = field.encode_name
        words = {"label": about.title, "description": about.description, **about.extra}
        found[key] = Spec(key=key, default=defaults[key], shape=shape, item=kind, **words)
    return found


def spec_for(key: str) -> Spec:
    if key not in specs():
        by_spelling = {known.lower(): known for known in specs()}
        nearest = by_spelling[get_close_matches(key[:80].lower(), by_spelling, 1, 0)[0]]
        message = _("Unknown key {key}. The nearest valid key is {nearest}.")
        raise UsageError(message.format(key=clip(key, 80), nearest=nearest))
    return specs()[key]


def plain(value: Any) -> Any:
    """Settings or a value as dicts, lists and scalars, with no `.0` on whole numbers."""
    value = to_builtins(value)
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_toml(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{as_toml(key)} = {as_toml(inner)}" for key, inner in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_text(spec: Spec, value: Any) -> str:
    """For a field, in a form that `from_text` reads back."""
    if not isinstance(value, list):
        return item_as_text(value)
    return ", ".join(map(item_as_text, value)) or ("[]" if spec.default is None else "")


def item_as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,}" if type(value := plain(value)) is int else as_toml(value)


def from_text(spec: Spec, text: str) -> Any:
    """What `text` says. What says nothing of the right type comes back as text, for the check to refuse."""
    if spec.shape == "one":
        return item_from_text(spec, text)
    if text.lstrip().startswith(("[", "{")):
        return _from_toml_or_json(spec.key, text)
    if spec.shape == "table":
        return text
    parts = [text] if spec.holds == "folder" else re.split(r"[,;，；、\s]+", text)
    return [item_from_text(spec, part) for part in parts if part.strip()]


def parse_toml(text: str) -> dict[str, Any]:
    return {
        key: _read_decimals(key, value)
        for key, value in tomllib.loads(text, parse_float=_Decimal).items()
    }


class _Decimal(str):
    """A number with a point, as it was written."""


def _read_decimals(key: str, value: Any) -> Any:
    """Prices such as 1.875 are common, so only there are three decimals not taken for a thousands separator."""
    if isinstance(value, dict):
        return {name: _read_decimals(key, inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_read_decimals(key, inner) for inner in value]
    if isinstance(value, _Decimal):
        return float(value) if key == "prices" else strict_float(value)
    return value


def _from_toml_or_json(key: str, text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return parse_toml(f"{key} = {text}")[key]
    with suppress(ValueError, RecursionError):
        return _read_decimals(key, json.loads(text, parse_float=_Decimal))
    return text


def item_from_text(spec: Spec, text: str) -> Any:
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
        return next((choice for choice in spec.choices if str(choice) == typed), text)
    scale = 1
    if typed.endswith("%") and spec.unit != "tokens":
        typed, scale = typed[:-1], 1 if spec.unit == "percent" else 100
    try:
        return plain(
            round(
                strict_float(re.sub(r"\D", "", typed) if _GROUPED.fullmatch(typed) else typed)
                / scale,
                10,
            )
        )
    except ValueError:
        return text


def strict_float(text: str) -> Any:
    """200.000 is two hundred in one country and two hundred thousand in the next, so it is no number here."""
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError(
            _("{number} is ambiguous; write it with no thousands separator").format(number=text)
        )
    return float(text)


def allowed(spec: Spec) -> str:
    """What the setting takes, in words."""
    if spec.shape == "table":
        return _('a table from "{entry}" to {item}').format(
            entry=spec.entry, item=allowed_item(spec)
        )
    return (
        _("a list, each {item}").format(item=allowed_item(spec))
        if spec.shape == "list"
        else allowed_item(spec)
    )


def allowed_item(spec: Spec) -> str:
    kind = spec.item
    if isinstance(kind, inspect.IntType):
        return _("a whole number from {low:,} to {high:,}").format(low=kind.ge, high=kind.le)
    if isinstance(kind, inspect.FloatType):
        if kind.gt is not None:
            return _("a number above {low:,} and up to {high:,}").format(low=kind.gt, high=kind.le)
        return _("a number from {low:,} to {high:,}").format(low=kind.ge, high=kind.le)
    if isinstance(kind, inspect.StructType):
        return _("a price such as {example}, which may add cacheRead and cacheWrite").format(
            example=_PRICE_EXAMPLE
        )
    if isinstance(kind, inspect.StrType):
        kinds = {
            "folder": _("a full path"),
            "currency": _("a code of three letters, such as USD or CNY"),
        }
        return kinds.get(spec.holds, _("a name"))
    *others, last = map(as_toml, spec.choices or (True, False))
    return _("{one} or {other}").format(one=", ".join(others), other=last) if others else last


def _bare(kind: inspect.Type) -> inspect.Type:
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    return _bare(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind

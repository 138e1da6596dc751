"""A run-time description of each setting, and conversion of its values to and from text.

`specs` turns the annotations of `Settings` into `Spec` objects. The settings window and `ctxtray
config` use them to display a value (`as_text`), to say which values are valid (`allowed`), and to
parse what the user types (`from_text`).
"""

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

_BOOLEAN_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_THOUSANDS_SEPARATED = re.compile(r"[1-9]\d{0,2}(?:[, _]\d{3})+")  # such as 200,000
# A point that may separate thousands, as in 200.000. Only 1.000 is let through, and is read as 1.
_AMBIGUOUS_NUMBER = re.compile(r"(?!1\.000)[1-9]\d{0,2}\.\d{3}")
_LIST_SEPARATORS = re.compile(r"[,;，；、\s]+")  # with their Chinese forms
_PRICE_EXAMPLE = "{input = 0.3, output = 1.2}"


class Spec(Struct, frozen=True, kw_only=True):
    """The description of one setting, as declared in schema.py."""

    key: str
    """The name in config.toml, such as `remindAt`."""
    label: str
    description: str
    group: str | None
    default: Any
    shape: Literal["one", "list", "table"]
    item: inspect.Type
    """The type of the value, or of each value in a list or table."""
    unit: str = ""
    """A key of `schema.UNITS`, if the value is a number with a unit."""
    unset: str = ""
    """What to show when the setting has no value, such as "All"."""
    holds: str = ""
    """What a string value represents: `folder` or `currency`. Empty for a plain name."""
    entry: str = ""
    """The form of a table's keys, such as `provider/model`."""

    @property
    def choices(self) -> tuple[Any, ...]:
        """The allowed values if the setting is a choice, and otherwise an empty tuple."""
        return self.item.values if isinstance(self.item, inspect.LiteralType) else ()

    @property
    def is_switch(self) -> bool:
        """Whether the setting is a boolean."""
        return isinstance(self.item, inspect.BoolType)


@cache
def specs() -> dict[str, Spec]:
    """Return every setting's declaration by its key, in the order of schema.py."""
    defaults = plain(Settings())
    by_key = {}
    for field in structs.fields(Settings):
        key = field.encode_name
        metadata = field.type.__metadata__[-1]  # what `schema._about` returned
        item = _unwrap_type(inspect.type_info(field.type))
        shape: Literal["one", "list", "table"] = "one"
        if isinstance(item, inspect.DictType):
            shape = "table"
            item = item.value_type
        elif isinstance(item, inspect.VarTupleType):
            shape = "list"
            item = item.item_type
        by_key[key] = Spec(
            key=key,
            label=metadata.title,
            description=metadata.description,
            default=defaults[key],
            shape=shape,
            item=item,
            **metadata.extra,
        )
    return by_key


def _unwrap_type(item_type: inspect.Type) -> inspect.Type:
    """Return a type without its metadata and without `| None`."""
    if isinstance(item_type, inspect.Metadata):
        return _unwrap_type(item_type.type)
    if isinstance(item_type, inspect.UnionType):
        return _unwrap_type(item_type.types[0])
    return item_type


def spec_for(key: str) -> Spec:
    """Return the `Spec` for a key. Raise UsageError, with a suggestion, if the key is unknown."""
    if key in specs():
        return specs()[key]
    by_lower_case = {known.lower(): known for known in specs()}
    (nearest,) = get_close_matches(key[:80].lower(), by_lower_case, n=1, cutoff=0)
    message = _("Unknown key {key}. The nearest valid key is {nearest}.")
    raise UsageError(message.format(key=clip(key, 80), nearest=by_lower_case[nearest]))


# Showing values


def plain(value: Any) -> Any:
    """Convert settings or a value to dicts, lists and scalars. Whole floats become ints."""
    value = to_builtins(value)
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def as_toml(value: Any) -> str:
    """Format a value as one line of TOML."""
    if isinstance(value, dict):
        entries = [f"{as_toml(key)} = {as_toml(inner)}" for key, inner in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_text(spec: Spec, value: Any) -> str:
    """Format a setting's value for a text field, in a form that `from_text` can parse."""
    if not isinstance(value, list):
        return item_as_text(value)
    text = ", ".join(map(item_as_text, value))
    if not text and spec.default is None:
        return "[]"  # an empty field would mean "not set"
    return text


def item_as_text(value: Any) -> str:
    """Format a single value, or one item of a list or table, for a text field."""
    if value is None or isinstance(value, str):
        return value or ""
    value = plain(value)
    return f"{value:,}" if type(value) is int else as_toml(value)


def allowed(spec: Spec) -> str:
    """Describe a setting's valid values, as in "a list, each a full path"."""
    item = allowed_item(spec)
    if spec.shape == "table":
        return _('a table from "{entry}" to {item}').format(entry=spec.entry, item=item)
    if spec.shape == "list":
        return _("a list, each {item}").format(item=item)
    return item


def allowed_item(spec: Spec) -> str:
    """Describe what is valid for a single value, or for one item of a list or table."""
    item_type = spec.item
    if isinstance(item_type, inspect.IntType):
        words = _("a whole number from {low:,} to {high:,}")
        return words.format(low=item_type.ge, high=item_type.le)
    if isinstance(item_type, inspect.FloatType):
        if item_type.gt is not None:
            words = _("a number above {low:,} and up to {high:,}")
            return words.format(low=item_type.gt, high=item_type.le)
        return _("a number from {low:,} to {high:,}").format(low=item_type.ge, high=item_type.le)
    if isinstance(item_type, inspect.StructType):
        words = _("a price such as {example}, which may add cacheRead and cacheWrite")
        return words.format(example=_PRICE_EXAMPLE)
    if spec.holds == "folder":
        return _("a full path")
    if spec.holds == "currency":
        return _("a code of three letters, such as USD or CNY")
    if isinstance(item_type, inspect.StrType):
        return _("a name")
    *others, last = map(as_toml, spec.choices or (True, False))
    if not others:
        return last
    return _("{one} or {other}").format(one=", ".join(others), other=last)


# Reading values


def parse_toml(text: str) -> dict[str, Any]:
    """Parse the text of a settings file.

    Raises ValueError if it is not valid TOML, or contains an ambiguous number such as 200.000.
    """
    values = tomllib.loads(text, parse_float=_FloatText)
    return respell_choices({key: _convert_floats(key, value) for key, value in values.items()})


def respell_choices(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of the values with choices in lower case, so that "EN" is read as "en"."""
    respelled = dict(values)
    for key, value in values.items():
        spec = specs().get(key)
        if spec is None or not isinstance(spec.item, inspect.LiteralType):
            continue
        if isinstance(value, list | tuple):
            respelled[key] = [_as_choice(spec, item) for item in value]
        else:
            respelled[key] = _as_choice(spec, value)
    return respelled


def _as_choice(spec: Spec, value: Any) -> Any:
    return value.lower() if isinstance(value, str) and value.lower() in spec.choices else value


def from_text(spec: Spec, text: str) -> Any:
    """Parse a setting's value as the user typed it.

    A list may be written in TOML or JSON, or as items separated by commas or spaces. Text that
    cannot be parsed is returned unchanged, so that validation can reject it with a helpful message.
    """
    if spec.shape == "one":
        return item_from_text(spec, text)
    if text.lstrip().startswith(("[", "{")):
        return _from_toml_or_json(spec.key, text)
    if spec.shape == "table":
        return text  # a table needs braces
    # A path may contain any of the separators, so it is never split.
    parts = [text] if spec.holds == "folder" else _LIST_SEPARATORS.split(text)
    return [item_from_text(spec, part) for part in parts if part.strip()]


def item_from_text(spec: Spec, text: str) -> Any:
    """Like `from_text`, but for a single value, or one item of a list or table."""
    text = text.strip()
    if isinstance(spec.item, inspect.StructType):
        return _from_toml_or_json(spec.key, text)
    if isinstance(spec.item, inspect.StrType):
        is_quoted = len(text) > len('""') and text[0] == text[-1] == '"'
        return text[1:-1] if is_quoted else text  # Windows' "Copy as path" adds quotes
    # A Chinese keyboard types full-width digits and signs.
    typed = unicodedata.normalize("NFKC", text).lower()
    if spec.is_switch:
        return _BOOLEAN_WORDS.get(typed, text)
    if spec.choices:
        return {str(choice): choice for choice in spec.choices}.get(typed, text)
    try:
        return plain(_number_from_text(typed, spec.unit))
    except ValueError:
        return text


def _number_from_text(text: str, unit: str) -> float:
    """Parse a number such as "200,000" or "75%". Raise ValueError if it is none."""
    is_percentage = text.endswith("%") and unit != "tokens"
    digits = text.removesuffix("%") if is_percentage else text
    if _THOUSANDS_SEPARATED.fullmatch(digits):
        digits = re.sub(r"\D", "", digits)
    number = _unambiguous_float(digits)
    if is_percentage and unit != "percent":
        number /= 100  # 75% of a ratio is 0.75
    return round(number, ndigits=10)  # without the noise of binary division


def _from_toml_or_json(key: str, text: str) -> Any:
    """Parse the value of `key` as TOML or else as JSON. Return the text itself if both fail."""
    with suppress(ValueError, RecursionError):
        return parse_toml(f"{key} = {text}")[key]
    with suppress(ValueError, RecursionError):
        return _convert_floats(key, json.loads(text, parse_float=_FloatText))
    return text


class _FloatText(str):
    """The source text of a float, kept because 200.000 and 200.0 are equal once parsed."""


def _convert_floats(key: str, value: Any) -> Any:
    """Replace each `_FloatText` in the value of the setting `key` with a float, recursively."""
    if isinstance(value, dict):
        return {name: _convert_floats(key, inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_convert_floats(key, inner) for inner in value]
    if isinstance(value, _FloatText):
        # Prices such as 1.875 are common, so there the point is no thousands separator.
        return float(value) if key == "prices" else _unambiguous_float(value)
    return value


def _unambiguous_float(text: str) -> float:
    """Parse a number. Raise ValueError for one like 200.000, which may mean 200 or 200,000."""
    if _AMBIGUOUS_NUMBER.fullmatch(text):
        message = _("{number} is ambiguous; write it with no thousands separator")
        raise ValueError(message.format(number=text))
    return float(text)

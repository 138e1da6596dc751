"""Showing a ratio as a percentage. The file holds 0.75 where the window shows 75%."""

import unicodedata
from typing import Any

from msgspec import inspect

from ctxtray.i18n import _
from ctxtray.settings.spec import Spec, item_as_text, item_from_text


def percent_text(ratio: Any) -> str:
    """Write a ratio from the file, which may be of any type, for a field that ends in %."""
    return item_as_text(round(ratio * 100, 8) if type(ratio) in (int, float) else ratio)


def ratio_from_text(spec: Spec, text: str) -> Any:
    """Read 60, 60% or, from someone who knows the file, 0.6."""
    number = item_from_text(spec, text)
    has_sign = "%" in unicodedata.normalize("NFKC", text)
    if isinstance(number, str) or has_sign or number < 1:
        return number
    return round(number / 100, 10)


def ratio_problem(spec: Spec, value: Any) -> str:
    """Return, in percent, why a typed ratio is not allowed. For any other value return nothing."""
    kind = spec.item
    if spec.unit != "ratio" or value is None or not isinstance(kind, inspect.FloatType):
        return ""
    most = kind.le or 1
    if not isinstance(value, str) and 0 <= value <= most and value != kind.gt:
        return ""
    if kind.gt is None:
        return _("Give a percentage from 0 to {most}.").format(most=percent_text(most))
    return _("Give a percentage above 0 and up to {most}.").format(most=percent_text(most))

"""Converts ratios to and from percentages. The file holds 0.75 where the window shows 75%."""

import unicodedata
from typing import Any

from msgspec import inspect

from ctxtray.i18n import _
from ctxtray.settings.spec import Spec, item_as_text, item_from_text


def percent_text(ratio: Any) -> str:
    """Return a ratio as a percentage with no % sign. An invalid value is shown as it is."""
    return item_as_text(round(ratio * 100, 8) if type(ratio) in (int, float) else ratio)


def ratio_from_text(spec: Spec, text: str) -> Any:
    """Parse "60", "60%" or "0.6" as 0.6. Text that is no number is returned as it is."""
    number = item_from_text(spec, text)
    has_percent_sign = "%" in unicodedata.normalize("NFKC", text)
    if isinstance(number, str) or has_percent_sign or number < 1:
        return number  # `item_from_text` has already divided "60%" by 100
    return round(number / 100, 10)


def ratio_problem(spec: Spec, value: Any) -> str:
    """Return a message in terms of percent if the value is a ratio out of range, or no text."""
    kind = spec.item
    if spec.unit != "ratio" or value is None or not isinstance(kind, inspect.FloatType):
        return ""
    # msgspec calls the bounds `le` (at most) and `gt` (above). A ratio's lower bound is always 0.
    most = kind.le or 1
    allows_zero = kind.gt is None
    in_range = not isinstance(value, str) and 0 <= value <= most
    if in_range and (value > 0 or allows_zero):
        return ""
    if allows_zero:
        return _("Give a percentage from 0 to {most}.").format(most=percent_text(most))
    return _("Give a percentage above 0 and up to {most}.").format(most=percent_text(most))

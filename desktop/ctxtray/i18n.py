"""Translation of what people read. What the model reads stays in English."""

import gettext

from ctxtray.paths import resource

_catalog = gettext.NullTranslations()


def set_language(language: str | None) -> None:
    """Use `en` or `zh`; None follows the system."""
    global _catalog
    _catalog = gettext.translation("ctxtray", resource("translations"), [language] if language else None, fallback=True)


def _(message: str) -> str:
    return _catalog.gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    return _catalog.ngettext(one, many, count)


def N_(message: str) -> str:
    """Mark a constant for translation; pass it to `_` when it is shown."""
    return message

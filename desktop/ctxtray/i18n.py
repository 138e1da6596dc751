"""Translation of what people read. Anchors, reminders, skills and tool descriptions stay in English."""

import gettext
import os
import sys
from contextlib import suppress
from pathlib import Path

from ctxtray.paths import resource

_catalog = gettext.NullTranslations()


def set_language(language: str | None) -> None:
    """Use `en` or `zh`; None follows the system."""
    global _catalog
    language = language or _desktop_language()
    _catalog = gettext.translation(
        "ctxtray", resource("translations"), [language] if language else None, fallback=True
    )


def locale_in_use() -> str | None:
    """Such as `zh_CN`; None for English."""
    return _catalog.info().get("language")


def _(message: str) -> str:
    return _catalog.gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    return _catalog.ngettext(one, many, count)


def N_(message: str) -> str:
    """Mark a constant for translation; pass it to `_` when it is shown."""
    return message


def _desktop_language() -> str | None:
    """gettext reads only the environment, where Windows and macOS do not put their language."""
    if os.environ.get("LANGUAGE"):
        return None
    if sys.platform == "win32":
        import ctypes
        import locale

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage())
    if sys.platform == "darwin":
        import plistlib

        with suppress(OSError, ValueError, LookupError):
            stored = plistlib.loads(
                (Path.home() / "Library/Preferences/.GlobalPreferences.plist").read_bytes()
            )
            return str(stored["AppleLanguages"][0]).partition("-")[0]
    return None

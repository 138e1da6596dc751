"""Translating messages for the user with gettext. Text for the model always stays in English."""

import gettext
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ctxtray.paths import resource

_catalog = gettext.NullTranslations()
_thread_catalog: ContextVar[gettext.NullTranslations] = ContextVar("catalog")


def set_language(language: str | None) -> None:
    """Switch to `en` or `zh`, or to the system's language if given None."""
    global _catalog
    _catalog = _load_catalog(language or _desktop_language())


@contextmanager
def in_language(language: str) -> Iterator[None]:
    """Translate into `en` or `zh` inside this block, on this thread alone."""
    token = _thread_catalog.set(_load_catalog(language))
    try:
        yield
    finally:
        _thread_catalog.reset(token)


def locale_in_use() -> str | None:
    """Return the locale of the translations, such as `zh_CN`, or None for English."""
    return _catalog.info().get("language")


def _(message: str) -> str:
    """Translate a message."""
    return _thread_catalog.get(_catalog).gettext(message)


def ngettext(one: str, many: str, count: int) -> str:
    """Translate a message whose wording depends on a count."""
    return _thread_catalog.get(_catalog).ngettext(one, many, count)


def N_(message: str) -> str:
    """Mark a constant for translation; pass it to `_` when it is shown."""
    return message


def _load_catalog(language: str | None) -> gettext.NullTranslations:
    languages = [language] if language else None
    return gettext.translation("ctxtray", resource("translations"), languages, fallback=True)


def _desktop_language() -> str | None:
    """Return the language of Windows or macOS, or None to leave the choice to gettext.

    gettext reads only the environment, where those systems do not put their language.
    """
    if os.environ.get("LANGUAGE"):
        return None
    if sys.platform == "win32":
        import ctypes
        import locale

        return locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultUILanguage())
    if sys.platform == "darwin":
        import plistlib

        preferences = Path.home() / "Library/Preferences/.GlobalPreferences.plist"
        with suppress(OSError, ValueError, LookupError):
            stored = plistlib.loads(preferences.read_bytes())
            return str(stored["AppleLanguages"][0]).partition("-")[0]
    return None

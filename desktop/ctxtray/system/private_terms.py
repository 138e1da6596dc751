"""Storing the user's private terms, such as customers' names, which are masked in what we write.

The terms are kept only in the system's keyring. Opening that can block on an unlock prompt, so a
marker file beside the settings records whether there are any terms. If it is absent, masking does
not open the keyring.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.files import locked, read_json, remove, write_json
from ctxtray.i18n import _, ngettext
from ctxtray.paths import config_file

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_ENTRY = ("ctxtray", "private-terms")  # the keyring's service name and user name
_MAX_TERMS = 1000
_MIN_TERM_LENGTH = 2
_MAX_TERM_LENGTH = 200
_MAX_WINDOWS_BYTES = 2560  # the size of one credential


class _NoKeyringError(CtxtrayError):
    """The system has no keyring that can keep a secret."""


class _KeyringEntry(Struct):
    """The JSON that is stored in the keyring."""

    version: Literal[1]
    terms: list[str]


class Marker(Struct, frozen=True):
    """The contents of the marker file, which says that terms are set without revealing them."""

    count: int
    revision: str
    """Changes with the terms, so that a running engine fetches them again."""
    version: int = 1


def marker() -> Marker | None:
    """Return the marker, or None if no terms are set. A damaged file counts as terms being set."""
    path = _marker_path()
    if not path.exists():
        return None
    return read_json(path, Marker) or Marker(count=1, revision="unreadable")


def terms_for_masking() -> list[str]:
    """Return the terms to mask. Raise CtxtrayError if some are set, but cannot be read."""
    if marker() is None:
        return []
    terms = _load_terms()
    if not terms:
        raise CtxtrayError(
            _("The keyring no longer holds your private terms. Add them again, or clear them.")
        )
    return terms


def _load_terms() -> list[str]:
    """Read the terms from the keyring."""
    with _keyring() as backend:
        stored = backend.get_password(*_ENTRY)
    try:
        return msgspec.json.decode(stored, type=_KeyringEntry).terms if stored else []
    except ValueError:
        raise CtxtrayError(
            _(
                "The keyring's entry for ctxtray is damaged or from a newer release. "
                "Upgrade, or clear the terms."
            )
        ) from None


def list_terms() -> list[str]:
    """Return the terms for display.

    If the marker file has been lost, it is written again, so that the terms shown are really
    masked.
    """
    terms = _load_terms()
    if terms and marker() is None:
        _update_marker(terms)
    return terms


def change_terms(add: Iterable[str] = (), remove: Iterable[str] = ()) -> list[str]:
    """Add and remove terms, and return the new list. If any part fails, nothing changes."""
    added = [_normalize_term(term) for term in add]
    removed = {" ".join(term.split()).casefold() for term in remove}
    with locked(_marker_path()):
        by_casefold = {term.casefold(): term for term in _load_terms() + added}
        if not removed.issubset(by_casefold):
            message = _(
                "A term to remove is not on the list, so nothing was changed. Check its spelling."
            )
            raise CtxtrayError(message)
        terms = [term for folded, term in by_casefold.items() if folded not in removed]
        if len(terms) > _MAX_TERMS:
            raise UsageError(_("At most 1,000 private terms can be kept."))
        _store(terms)
    return terms


def clear_terms() -> str | None:
    """Delete all terms. Return None, or a message for the user if there is no keyring.

    The marker is deleted even then. Otherwise every rollover would go on leaving out all free text,
    as it does when terms are set that cannot be read.
    """
    with locked(_marker_path()):
        try:
            _store([])
        except _NoKeyringError:
            remove(_marker_path(), missing_ok=True)
            return _(
                "No system keyring was found. "
                "Masking no longer asks for terms, but none was deleted from one."
            )
    return None


def describe_count(count: int) -> str:
    """Say how many terms are set, in a sentence."""
    if not count:
        return _("No private terms are set.")
    one_or_many = ngettext(
        "{count} private term is in the keyring.",
        "{count} private terms are in the keyring.",
        count,
    )
    return one_or_many.format(count=count)


def _store(terms: list[str]) -> None:
    """Write the terms to the keyring, or delete its entry if there are none. Update the marker."""
    secret = msgspec.json.encode(_KeyringEntry(version=1, terms=terms)).decode()
    if sys.platform == "win32" and len(secret.encode("utf-16-le")) > _MAX_WINDOWS_BYTES:
        raise UsageError(
            _("Windows keeps about 1,200 characters of private terms. Remove some first.")
        )
    with _keyring() as backend:
        if terms:
            backend.set_password(*_ENTRY, secret)
        elif backend.get_password(*_ENTRY) is not None:
            backend.delete_password(*_ENTRY)
    _update_marker(terms)


def _update_marker(terms: list[str]) -> None:
    if terms:
        write_json(_marker_path(), Marker(len(terms), os.urandom(8).hex()))
    else:
        remove(_marker_path(), missing_ok=True)


def _normalize_term(term: str) -> str:
    """Return a term with single spaces, or raise UsageError if it cannot be one."""
    term = " ".join(term.split())
    if not _MIN_TERM_LENGTH <= len(term) <= _MAX_TERM_LENGTH or not term.isprintable():
        raise UsageError(_("A private term is 2 to 200 printable characters."))
    return term


def _marker_path() -> Path:
    return config_file().with_name("private-terms.json")


@contextmanager
def _keyring() -> Iterator["KeyringBackend"]:
    """Provide the system's keyring, and turn its errors into ours."""
    import keyring
    from keyring.errors import KeyringLocked

    try:
        chosen = keyring.get_keyring()
        backends = getattr(chosen, "backends", [chosen])  # it may be a chain of several
        # Priorities below 1 mark backends that store plain text, or nothing.
        safe = [backend for backend in backends if backend.priority >= 1]
        if not safe:
            raise _NoKeyringError(
                _(
                    "No system keyring was found, and private terms never go in a file. "
                    "Start one and try again."
                )
            )
        yield safe[0]
    except KeyringLocked:
        raise CtxtrayError(_("The keyring is locked. Unlock it and try again.")) from None
    except CtxtrayError:
        raise
    except Exception as error:  # each backend has errors of its own
        raise CtxtrayError(_("The keyring cannot be used: {cause}").format(cause=error)) from None

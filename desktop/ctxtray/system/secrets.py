"""A cache of the user's private terms for the engine, which must never wait long for the keyring.

Reading the keyring can block until the user answers an unlock prompt. So the terms are fetched in a
thread, and fetched again whenever their marker file changes.
"""

import threading
import time
from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.rules.masking import Masker
from ctxtray.system.private_terms import Marker, marker, terms_for_masking

_RETRY_SECONDS = 300  # each try can raise an unlock prompt
_GRACE_SECONDS = 0.5


class Secrets:
    """Fetches the private terms in the background, and makes maskers from them."""

    def __init__(self) -> None:
        self._terms: dict[Marker, list[str]] = {}
        """At most one entry: the terms that were last fetched, by their marker at that time."""
        self._requested_version: Marker | None = None
        self._requested_at = 0.0
        self._fetcher: threading.Thread | None = None

    def prefetch(self) -> Marker | None:
        """Start fetching the terms if they have changed. Return their marker, or None if unset."""
        version = marker()
        if version is None or version in self._terms:
            return version
        fetching = self._fetcher is not None and self._fetcher.is_alive()
        may_retry = not fetching and time.monotonic() - self._requested_at > _RETRY_SECONDS
        if version != self._requested_version or may_retry:
            self._requested_version = version
            self._requested_at = time.monotonic()
            self._fetcher = threading.Thread(target=self._fetch, args=(version,), daemon=True)
            self._fetcher.start()
        return version

    def masker(self, grace_seconds: float = _GRACE_SECONDS) -> Masker | None:
        """Return a masker, or None if private terms are set and cannot be read now."""
        version = self.prefetch()
        if version is None:
            return Masker()
        if self._fetcher:  # wait until at most `grace_seconds` after the fetch began
            self._fetcher.join(max(0.0, self._requested_at + grace_seconds - time.monotonic()))
        terms = self._terms.get(version)
        return None if terms is None else Masker(terms)

    def _fetch(self, version: Marker) -> None:
        with suppress(CtxtrayError):
            self._terms = {version: terms_for_masking()}

"""A cache of the user's private terms for the engine, which must never wait long for the keyring.

Private terms are words to mask, such as customers' names. They are stored in the keyring, and
reading that can block until the user answers an unlock prompt. So they are fetched in a thread. A
marker file changes whenever they do, and they are then fetched again.
"""

import threading
import time
from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.rules.masking import Masker
from ctxtray.system.private_terms import Marker, marker, terms_for_masking

_RETRY_SECONDS = 300  # each try can raise an unlock prompt
_GRACE_SECONDS = 0.5


class _Fetch(threading.Thread):
    """One attempt to read the terms that a marker stands for."""

    def __init__(self, terms_marker: Marker) -> None:
        super().__init__(daemon=True)
        self.marker = terms_marker
        self.started_at = time.monotonic()
        self.terms: list[str] | None = None

    def run(self) -> None:
        with suppress(CtxtrayError):
            self.terms = terms_for_masking()

    def should_retry(self) -> bool:
        has_failed = not self.is_alive() and self.terms is None
        return has_failed and time.monotonic() - self.started_at > _RETRY_SECONDS


class Secrets:
    """Fetches the private terms in the background, and makes maskers from them."""

    def __init__(self) -> None:
        self._fetch: _Fetch | None = None

    def prefetch(self) -> _Fetch | None:
        """Start a fetch if one is due. Return the latest fetch, or None if no terms are set."""
        current = marker()
        if current is None:
            return None
        fetch = self._fetch
        if fetch is None or fetch.marker != current or fetch.should_retry():
            fetch = _Fetch(current)
            fetch.start()
            self._fetch = fetch
        return fetch

    def masker(self, grace_seconds: float = _GRACE_SECONDS) -> Masker | None:
        """Return a masker, or None if private terms are set and cannot be read now.

        `grace_seconds` counts from the start of the fetch, so later calls do not wait again.
        """
        fetch = self.prefetch()
        if fetch is None:
            return Masker()
        seconds_left = fetch.started_at + grace_seconds - time.monotonic()
        fetch.join(max(0.0, seconds_left))
        return None if fetch.terms is None else Masker(fetch.terms)

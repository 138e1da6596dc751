"""The private terms, fetched in the background so that a locked keyring holds nothing up."""

import threading
import time
from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.rules.masking import Masker
from ctxtray.system.private_terms import Marker, marker, terms_for_masking

_RETRY_SECONDS = 300  # each try can raise an unlock prompt
_GRACE_SECONDS = 0.5


class Secrets:
    """Gives a masker with the private terms, if they can be read now."""

    def __init__(self) -> None:
        self._terms: dict[Marker, list[str]] = {}
        """The terms that were last fetched, under the marker that they had then."""
        self._asked_for: Marker | None = None
        self._asked_at = 0.0
        self._fetcher: threading.Thread | None = None

    def prefetch(self) -> Marker | None:
        """Start to fetch the terms if they have changed. Return their marker, if any are set."""
        wanted = marker()
        if wanted is None or wanted in self._terms:
            return wanted
        fetching = self._fetcher is not None and self._fetcher.is_alive()
        may_retry = not fetching and time.monotonic() - self._asked_at > _RETRY_SECONDS
        if wanted != self._asked_for or may_retry:
            self._asked_for = wanted
            self._asked_at = time.monotonic()
            self._fetcher = threading.Thread(target=self._fetch, args=(wanted,), daemon=True)
            self._fetcher.start()
        return wanted

    def masker(self, grace_seconds: float = _GRACE_SECONDS) -> Masker | None:
        """Return a masker, or None if private terms are set and cannot be read now."""
        wanted = self.prefetch()
        if wanted is None:
            return Masker()
        if self._fetcher:  # only a fetch that has only just begun is waited for
            self._fetcher.join(max(0.0, self._asked_at + grace_seconds - time.monotonic()))
        terms = self._terms.get(wanted)
        return None if terms is None else Masker(terms)

    def _fetch(self, wanted: Marker) -> None:
        with suppress(CtxtrayError):
            self._terms = {wanted: terms_for_masking()}

"""The private terms, fetched in the background, so that a locked keyring never holds up a step."""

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
        self._known: tuple[Marker, list[str]] | None = None
        self._asked: Marker | None = None
        self._asked_at = 0.0
        self._fetcher: threading.Thread | None = None

    def prefetch(self) -> Marker | None:
        wanted = marker()
        if wanted is None or (self._known and self._known[0] == wanted):
            return wanted
        waiting = self._fetcher is not None and self._fetcher.is_alive()
        if wanted != self._asked or (
            not waiting and time.monotonic() - self._asked_at > _RETRY_SECONDS
        ):
            self._asked, self._asked_at = wanted, time.monotonic()
            self._fetcher = threading.Thread(target=self._fetch, args=(wanted,), daemon=True)
            self._fetcher.start()
        return wanted

    def masker(self) -> Masker | None:
        """None if terms are set and cannot be read now."""
        wanted = self.prefetch()
        if wanted is None:
            return Masker()
        if self._fetcher:  # only a fetch that has only just begun is waited for
            self._fetcher.join(max(0.0, self._asked_at + _GRACE_SECONDS - time.monotonic()))
        return Masker(self._known[1]) if self._known and self._known[0] == wanted else None

    def _fetch(self, wanted: Marker) -> None:
        with suppress(CtxtrayError):
            self._known = wanted, terms_for_masking()

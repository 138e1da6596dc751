"""The size that a session would have after a rollover, which the tray's panel shows.

The panel hands `tokens_after_rollover` to a worker process. It has a module of its own so that the
tray can name it without loading all the code that plans a rollover.
"""

from ctxtray.archive.catalog import SessionRef
from ctxtray.settings import Settings


def tokens_after_rollover(ref: SessionRef, settings: Settings) -> int | None:
    """Return the size of the window that a rollover would open, or None if it would be refused."""
    from ctxtray.live.preview import previewer_for

    # The size hardly depends on the private terms, and the keyring might ask for a password.
    return previewer_for(ref).preview(settings, private_terms=False).after_tokens

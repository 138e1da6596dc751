"""What a program must do, or cannot do, under a Wayland compositor."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_TOKEN = "XDG_ACTIVATION_TOKEN"


def compositor_floats_small_windows() -> bool:
    """Return whether the compositor keeps a window of fixed size above the tiled ones.

    Wayland has no way to ask to stay on top, but sway does this by itself.
    """
    return "SWAYSOCK" in os.environ


@contextmanager
def activation_token(token: str | None) -> Iterator[None]:
    """Lend Qt the desktop's proof of a click, so that a window may come to the front."""
    if token:
        os.environ[_TOKEN] = token
    try:
        yield
    finally:
        os.environ.pop(_TOKEN, None)

"""Detecting GNOME and Wayland compositors, and working around how they differ from X11."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_TOKEN = "XDG_ACTIVATION_TOKEN"


def on_gnome() -> bool:
    return "GNOME" in os.environ.get("XDG_CURRENT_DESKTOP", "").split(":")


def qt_arguments() -> list[str]:
    """Return the arguments that choose Qt's theme, unless the user has chosen one.

    Qt 6.12's usual theme for GNOME starts light on a dark desktop. The theme that asks the XDG
    desktop portal does not.
    """
    if on_gnome() and "QT_QPA_PLATFORMTHEME" not in os.environ:
        return ["-platformtheme", "xdgdesktopportal"]
    return []


def compositor_floats_small_windows() -> bool:
    """Return whether the compositor keeps a window of fixed size above the tiled ones.

    Wayland has no way to ask to stay on top, but sway does this by itself.
    """
    return "SWAYSOCK" in os.environ


@contextmanager
def activation_token(token: str | None) -> Iterator[None]:
    """Pass Qt the token that came with a click. Wayland raises a window only with such a token."""
    if token:
        os.environ[_TOKEN] = token
    try:
        yield
    finally:
        os.environ.pop(_TOKEN, None)

"""What a program must allow for under GNOME Shell."""

import os

# Measured in GNOME Shell 48 with its default theme.
_LINE_PIXELS = 37
_OTHER_PIXELS = 100  # the top bar, the menu's padding and two separators


def on_gnome() -> bool:
    return "GNOME" in os.environ.get("XDG_CURRENT_DESKTOP", "").split(":")


def qt_arguments() -> list[str]:
    """Qt 6.12's usual theme for GNOME starts light on a dark desktop. The portal's does not. The user's choice wins."""
    return (
        ["-platformtheme", "xdgdesktopportal"]
        if on_gnome() and "QT_QPA_PLATFORMTHEME" not in os.environ
        else []
    )


def menu_room(screen_height: int) -> int | None:
    """How many lines of a tray icon's menu GNOME shows, with those of an open submenu. It cuts off the rest.

    None on other desktops, whose menus scroll or take a second column.
    """
    return (screen_height - _OTHER_PIXELS) // _LINE_PIXELS if on_gnome() else None

"""What a program must allow for under GNOME Shell."""

import os

# Measured in GNOME Shell 48 with its default theme.
_LINE_PIXELS = 37
_OTHER_PIXELS = 100  # the top bar, the menu's padding and two separators


def on_gnome() -> bool:
    return "GNOME" in os.environ.get("XDG_CURRENT_DESKTOP", "").split(":")


def qt_arguments() -> list[str]:
    """Return the arguments that choose Qt's theme, unless the user has chosen one.

    Qt 6.12's usual theme for GNOME starts light on a dark desktop. The portal's does not.
    """
    if on_gnome() and "QT_QPA_PLATFORMTHEME" not in os.environ:
        return ["-platformtheme", "xdgdesktopportal"]
    return []


def menu_room(screen_height: int) -> int | None:
    """Return how many lines of a tray menu GNOME shows, counting those of an open submenu.

    It cuts off the rest. Return None on other desktops, whose menus scroll or take a second column.
    """
    return (screen_height - _OTHER_PIXELS) // _LINE_PIXELS if on_gnome() else None

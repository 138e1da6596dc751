"""Checking on Linux that Qt has a display and its system libraries, before Qt is loaded.

If something is missing, Qt aborts the process with a misleading message. We name the package to
install instead.
"""

import ctypes
import os
import sys
from pathlib import Path

from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _

# Each library that Qt loads, with its Debian package.
_COMMON_LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_PLATFORM_LIBRARIES = {
    "xcb": {
        "libxcb.so.1": "libxcb1",
        "libxcb-cursor.so.0": "libxcb-cursor0",
        "libxcb-icccm.so.4": "libxcb-icccm4",
        "libxcb-keysyms.so.1": "libxcb-keysyms1",
        "libxcb-shape.so.0": "libxcb-shape0",
        "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    },
    "wayland": {
        "libwayland-client.so.0": "libwayland-client0",
        "libwayland-cursor.so.0": "libwayland-cursor0",
    },
}


def check_desktop() -> None:
    """Raise an error that names the remedy if Linux lacks a display or a library that Qt needs."""
    if sys.platform != "linux":
        return
    platform = _choose_platform()
    needed = _COMMON_LIBRARIES | _PLATFORM_LIBRARIES.get(platform, {})
    missing = [library for library in needed if not _can_load(library)]
    if missing:
        message = _(
            "Qt needs system libraries that are missing: {libraries}.\n"
            "On Debian or Ubuntu, run: sudo apt-get install {packages}"
        )
        packages = " ".join(needed[library] for library in missing)
        raise CtxtrayError(message.format(libraries=", ".join(missing), packages=packages))
    if platform == "xcb" and not _x_server_answers():
        message = _("The X server at DISPLAY={name} does not answer.")
        raise _no_display_error(message.format(name=os.environ["DISPLAY"]))


def _choose_platform() -> str:
    """Return the first Qt platform, such as `wayland` or `xcb`, that has a display, or raise."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    wayland = os.environ.get("WAYLAND_DISPLAY")
    has_display = {
        "wayland": wayland and Path(runtime, wayland).is_socket(),
        "xcb": os.environ.get("DISPLAY"),
    }
    # The variable lists platforms in order of preference, as in "wayland-egl;xcb:option".
    for choice in (os.environ.get("QT_QPA_PLATFORM") or "wayland;xcb").split(";"):
        with_variant, _colon, _options = choice.partition(":")
        name = with_variant.removesuffix("-egl")
        if has_display.get(name, True):  # other platforms, such as offscreen, need no display
            return name
    raise _no_display_error(
        _("There is no display: neither DISPLAY nor WAYLAND_DISPLAY names one that Qt may use.")
    )


def _no_display_error(cause: str) -> CtxtrayError:
    remedy = _(
        "Start the tray from your desktop session. In a terminal alone, use `ctxtray status`."
    )
    return CtxtrayError(f"{cause}\n{remedy}")


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _x_server_answers() -> bool:
    """Return whether a connection to the X server named by DISPLAY can be opened."""
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # It is left open, since a server that loses its last client resets, and would refuse Qt.
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    return not xcb.xcb_connection_has_error(connection)

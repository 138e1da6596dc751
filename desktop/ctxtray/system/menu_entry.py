"""Adding Context Tray to a Linux desktop's application menu, and removing it.

The desktop also takes the name and the icon of our windows and notifications from this entry.
"""

import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from ctxtray.errors import CtxtrayError
from ctxtray.files import write_atomic
from ctxtray.i18n import _
from ctxtray.paths import own_command, resource
from ctxtray.system.desktop_entry import chosen_homes, entry_text, fits_entry, launch_value

_DESCRIPTION = {
    "Comment": "Context gauge, rollover and archive for DeepSeek Harness",
    "Comment[zh_CN]": "DeepSeek Harness 的上下文仪表、换窗与归档",
    "Categories": "Development;",
    "Keywords": "dsh;DeepSeek;context;tokens;",
    "StartupNotify": "false",
    "StartupWMClass": "ctxtray",
}


def entry_path() -> Path:
    return user_data_path() / "applications" / "ctxtray.desktop"


def add_entry() -> None:
    """Write the entry and its icon, for this installation."""
    command = own_command()
    homes = chosen_homes()
    icon = _icon_path()
    if not fits_entry(*command, *homes.values(), str(icon)):
        raise CtxtrayError(
            _("A path with control characters cannot be put in the menu. Rename its folder.")
        )
    write_atomic(icon, resource("ctxtray.svg").read_bytes())
    # A running desktop finds a new icon only by its path.
    # TryExec hides the entry once the program is deleted.
    fields = {"Icon": str(icon), "TryExec": command[0], **_DESCRIPTION}
    write_atomic(entry_path(), entry_text(command, homes, fields).encode())


def remove_entry() -> None:
    """Delete the entry and its icon."""
    entry_path().unlink(missing_ok=True)
    # The bundle of earlier releases installed the icon as PNG files, in several sizes.
    icon_theme = _icon_path().parents[2]  # icons/hicolor, which has a folder for each size
    for icon in list(icon_theme.glob("*/apps/ctxtray.*")):
        icon.unlink(missing_ok=True)


def ensure_entry() -> None:
    """Add the entry, unless it already starts this installation. The user's edits then stay."""
    if sys.platform != "linux":
        return
    # The tray works without it, and `menu-entry add` says what is wrong.
    with suppress(CtxtrayError, OSError):
        if entry_path().exists() and _icon_path().exists():
            lines = entry_path().read_text("utf-8", "replace").splitlines()
            if f"Exec={launch_value(own_command(), chosen_homes())}" in lines:
                return
        add_entry()


def _icon_path() -> Path:
    return user_data_path() / "icons" / "hicolor" / "scalable" / "apps" / "ctxtray.svg"

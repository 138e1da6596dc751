"""Our entry in a Linux desktop's menu. It also gives our windows and notifications their name and icon."""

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
    command, homes, icon = own_command(), chosen_homes(), _icon_path()
    if not fits_entry(*command, *homes.values(), str(icon)):
        raise CtxtrayError(
            _("A path with control characters cannot be put in the menu. Rename its folder.")
        )
    write_atomic(icon, resource("ctxtray.svg").read_bytes())
    # A running desktop finds a new icon only by its path. TryExec hides the entry once the program is deleted.
    fields = {"Icon": str(icon), "TryExec": command[0], **_DESCRIPTION}
    write_atomic(entry_path(), entry_text(command, homes, fields).encode())


def remove_entry() -> None:
    # The bundle of earlier releases installed the icon as PNG files.
    for path in (entry_path(), *_icon_path().parents[2].glob("*/apps/ctxtray.*")):
        path.unlink(missing_ok=True)


def ensure_entry() -> None:
    """Add it unless it already starts this installation, so that what was changed in a menu editor stays."""
    if sys.platform == "linux":
        with suppress(
            CtxtrayError, OSError
        ):  # the tray works without it, and `menu-entry add` says what is wrong
            if not _is_current():
                add_entry()


def _is_current() -> bool:
    stored = entry_path().read_text("utf-8", "replace") if entry_path().exists() else ""
    return (
        f"Exec={launch_value(own_command(), chosen_homes())}" in stored.splitlines()
        and _icon_path().exists()
    )


def _icon_path() -> Path:
    return user_data_path() / "icons" / "hicolor" / "scalable" / "apps" / "ctxtray.svg"

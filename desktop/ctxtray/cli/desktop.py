"""The commands that need or change the desktop: `viewer`, `demo`, `autostart` and `menu-entry`."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ctxtray.archive.catalog import pick
from ctxtray.cli.common import json_option, print_json, say, session_argument, setup
from ctxtray.cli.tray import start_tray
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.paths import can_demo
from ctxtray.settings.file import save_settings
from ctxtray.system.autostart import login_item
from ctxtray.system.console import rerun_in_hidden_console
from ctxtray.system.menu_entry import add_entry, entry_path, remove_entry
from ctxtray.system.qt_preflight import check_desktop


@click.command()
@session_argument
def viewer(session: str | None) -> None:
    """Open the viewer without the tray."""
    settings, homes = setup()
    ref = None if session is None else pick(homes, session)
    check_desktop()
    from ctxtray.ui.viewer.standalone import run  # Qt may load only after that check

    run(settings, ref)


@click.command()
def demo() -> None:
    """Try the tray on a throw-away home, with real dsh and a scripted model. No key, no network."""
    from ctxtray.demo.story import Story

    settings, _homes = setup()
    if not can_demo():
        message = _(
            "The demo needs dsh's own wheel. "
            'In a checkout, run ./run demo, or pip install ".[demo]".'
        )
        raise CtxtrayError(message)
    exit_code = rerun_in_hidden_console()  # only on Windows
    if exit_code is not None:
        sys.exit(exit_code)

    with TemporaryDirectory(prefix="ctxtray-demo-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve()
        os.environ["DSH_HOME"] = str(root / "dsh")
        os.environ["CTXTRAY_HOME"] = str(root / "ctxtray")
        # Nobody can log in to the page of the demo's dsh, so it needs no button there.
        save_settings({"language": settings.language, "pageButton": False})
        stopped = _("The demo's dsh stopped: {cause}")
        with Story(root, on_failure=lambda cause: say(stopped.format(cause=cause))):
            start_tray(demo=True)


@click.command()
@click.argument("state", type=click.Choice(["on", "off"], case_sensitive=False), required=False)
@json_option
def autostart(state: str | None, as_json: bool) -> None:
    """Show or set whether the tray starts at login."""
    setup()
    item = login_item()
    if state == "on":
        item.turn_on()
    elif state == "off":
        item.turn_off()

    enabled = item.is_on()
    stale = enabled and not item.is_current()
    if as_json:
        print_json({"enabled": enabled, "stale": stale, "location": item.location})
    elif stale:
        warning = _(
            "Another installation starts at login. Run `ctxtray autostart on` to start this one."
        )
        say(warning, fg="yellow")
    elif enabled:
        say(_("Context Tray starts at login, through {location}.").format(location=item.location))
    else:
        say(_("Context Tray does not start at login."))


@click.command("menu-entry")
@click.argument(
    "change", type=click.Choice(["add", "remove"], case_sensitive=False), required=False
)
@json_option
def menu_entry(change: str | None, as_json: bool) -> None:
    """Show, add or remove the entry in a Linux desktop's menu."""
    setup()
    if sys.platform != "linux":
        raise UsageError(_("Only Linux has this menu entry."))
    if change == "add":
        add_entry()
    elif change == "remove":
        remove_entry()

    path = entry_path()
    if as_json:
        print_json({"installed": path.exists(), "location": str(path)})
    elif path.exists():
        say(_("Context Tray is in the desktop's menu, through {location}.").format(location=path))
    else:
        say(_("Context Tray is not in the desktop's menu. Starting the tray adds it."))

"""The `uninstall` command, which removes Context Tray from dsh and from the desktop.

It deletes none of the user's data. It lists the folders that remain, and says how to delete the
program itself.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.connection import install
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import N_, _
from ctxtray.live.tray_state import tray_is_running
from ctxtray.notes.notebook import notes_root
from ctxtray.paths import DshHome, cache_dir, config_file, log_dir, state_dir
from ctxtray.settings import Settings
from ctxtray.system import private_terms
from ctxtray.system.autostart import login_item
from ctxtray.system.menu_entry import entry_path, remove_entry

_FOLDER_NAMES = {
    "notes": N_("Notes and keeps"),
    "records": N_("The record of usage, and by default the notes and keeps"),
    "settings": N_("Settings"),
    "cache": N_("Caches, which hold text from sessions"),
    "state": N_("What the tray remembers"),
    "log": N_("Our own logs"),
}


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def uninstall(yes: bool, as_json: bool) -> None:
    """Disconnect dsh, and remove the login item and the menu entry. Notes and keeps stay."""
    settings, homes = setup()
    if not yes:
        question = _(
            "Take Context Tray out of {homes}, the login items and the desktop's menu? "
            "Sessions, notes and keeps stay."
        )
        names = ", ".join(str(home.root) for home in homes)
        click.confirm(question.format(homes=names), abort=True, err=True)

    removed, problems = _remove_all(homes)
    kept = _kept_folders(homes, settings)
    remarks = _remarks(homes)
    if as_json:
        folders = [{"kind": kind, "path": str(path)} for path, kind in kept.items()]
        print_json({"removed": removed, "problems": problems, "kept": folders, "remarks": remarks})
    else:
        _print_report(removed, problems, kept, remarks)
    if problems:
        sys.exit(1)


def _remove_all(homes: list[DshHome]) -> tuple[list[str], list[str]]:
    """Undo each part of the installation, and go on if one of them fails.

    Return the places from which something was removed, and the messages of the failures.
    """
    # Each step returns the place that it changed, or None if there was nothing to remove.
    steps: list[Callable[[], str | None]] = [partial(_disconnect, home) for home in homes]
    steps += [_remove_login_item, _remove_menu_entry]
    removed = []
    problems = []
    for step in steps:
        try:
            place = step()
        except (CtxtrayError, OSError) as error:
            problems.append(explain(error))
            continue
        if place:
            removed.append(place)
    return removed, problems


def _disconnect(home: DshHome) -> str | None:
    was_connected = install.disconnect(home)
    return str(home.patch) if was_connected else None


def _remove_login_item() -> str | None:
    item = login_item()
    was_on = item.is_on()
    item.turn_off()
    return item.location if was_on else None


def _remove_menu_entry() -> str | None:
    if sys.platform != "linux":
        return None
    was_there = entry_path().exists()
    remove_entry()
    return str(entry_path()) if was_there else None


def _kept_folders(homes: list[DshHome], settings: Settings) -> dict[Path, str]:
    """Return our folders that exist, each with the kind of thing that it holds."""
    folders = [(notes_root(home, settings), "notes") for home in homes]
    folders += [(home.shared, "records") for home in homes]
    folders += [
        (config_file().parent, "settings"),
        (cache_dir(), "cache"),
        (state_dir(), "state"),
        (log_dir(), "log"),
    ]
    kept: dict[Path, str] = {}
    for path, kind in folders:
        if path.is_dir():
            kept.setdefault(path, kind)
    return kept


def _remarks(homes: list[DshHome]) -> list[str]:
    """Return a sentence for each thing that the user must still stop or delete by hand."""
    remarks = []
    if tray_is_running():
        remarks.append(_("The tray is still running. Choose Quit in its menu."))
    if any(live_engines(home) for home in homes):
        remarks.append(_("`dsh web` unloads Context Tray by itself. Restart any other dsh."))
    if private_terms.marker():  # a file that says that there are terms, without asking the keyring
        remarks.append(
            _("Your private terms stay in the keyring. `ctxtray private-terms clear` deletes them.")
        )
    remarks.append(_how_to_delete_program())
    return remarks


def _how_to_delete_program() -> str:
    if not getattr(sys, "frozen", False):
        return _(
            "To delete the program, run `pipx uninstall dsh-context-tray`, or delete its checkout."
        )
    if sys.platform == "win32":
        return _("To delete the program, use Windows' list of installed apps.")
    folders = Path(sys.executable).parents
    app = next((folder for folder in folders if folder.suffix == ".app"), folders[0])
    return _("To delete the program, delete {path}.").format(path=app)


def _print_report(
    removed: list[str], problems: list[str], kept: dict[Path, str], remarks: list[str]
) -> None:
    if problems:
        say(_("Context Tray was not taken out of everything."), bold=True)
    else:
        say(_("Context Tray no longer loads in dsh or starts at login."), bold=True)
    for problem in problems:
        say(problem, fg="red")
    if removed:
        say("\n" + _("It was taken out of these places:"))
    for place in removed:
        say(f"  {place}")
    if kept:
        say("\n" + _("These folders stay. Delete any that you no longer want:"))
    for path, kind in kept.items():
        say(f"  {path}  {_(_FOLDER_NAMES[kind])}")
    say("\n" + "\n".join(remarks))

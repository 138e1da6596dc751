"""The `connect` and `disconnect` commands, which add our plugin to dsh and remove it."""

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.connection import install
from ctxtray.connection.state import read_connection, warnings
from ctxtray.i18n import _
from ctxtray.paths import DshHome

_home_option = click.option(
    "--home",
    "chosen_home",
    type=click.Path(exists=True, file_okay=False),
    help="Only this dsh home.",
)


@click.command()
@_home_option
@json_option
def connect(chosen_home: str | None, as_json: bool) -> None:
    """Install the bridge in dsh, for every profile."""
    reports = []
    for home in _chosen_homes(chosen_home):
        changed = install.connect(home)
        connection = read_connection(home)
        setup_warnings = warnings(home)
        if as_json:
            report = {
                "home": str(home.root),
                "changed": changed,
                "state": connection.state,
                "warnings": setup_warnings,
            }
            reports.append(report)
            continue

        if changed:
            headline = _("Added the bridge to {path}.")
        else:
            headline = _("The bridge is already in {path}.")
        scope_note = _(
            "It acts in every profile, also with the tray closed. `ctxtray disconnect` removes it."
        )
        say(headline.format(path=home.patch), bold=True)
        say(scope_note)
        say(connection.message)
        for warning in setup_warnings:
            say(warning, fg="yellow")
    if as_json:
        print_json({"homes": reports})


@click.command()
@_home_option
@json_option
def disconnect(chosen_home: str | None, as_json: bool) -> None:
    """Remove the bridge from dsh. Notes and logs stay."""
    reports = []
    for home in _chosen_homes(chosen_home):
        changed = install.disconnect(home)
        if as_json:
            reports.append({"home": str(home.root), "changed": changed})
        elif changed:
            say(_("Removed the bridge from {path}. Your notes stay.").format(path=home.root))
        else:
            say(_("{path} was not connected.").format(path=home.root))
    if as_json:
        print_json({"homes": reports})


def _chosen_homes(chosen_home: str | None) -> list[DshHome]:
    """Return the home that `--home` names, or else every home that exists."""
    _settings, homes = setup()
    if chosen_home:
        return [DshHome.at(chosen_home)]
    require_homes(homes)
    return [home for home in homes if home.root.is_dir()]

"""`connect` and `disconnect`, which add the bridge to dsh and take it out."""

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.connection import install
from ctxtray.connection.state import connection, warnings
from ctxtray.i18n import _
from ctxtray.paths import DshHome

_home_option = click.option(
    "--home",
    "only",
    type=click.Path(exists=True, file_okay=False),
    help="Only this dsh home.",
)


@click.command()
@_home_option
@json_option
def connect(only: str | None, as_json: bool) -> None:
    """Install the bridge in dsh, for every profile."""
    reports = []
    for home in _chosen_homes(only):
        changed = install.connect(home)
        link = connection(home)
        cautions = warnings(home)
        if as_json:
            report = {
                "home": str(home.root),
                "changed": changed,
                "state": link.state,
                "warnings": cautions,
            }
            reports.append(report)
            continue

        if changed:
            headline = _("Added the bridge to {path}.")
        else:
            headline = _("The bridge is already in {path}.")
        reach = _(
            "It acts in every profile, also with the tray closed. `ctxtray disconnect` removes it."
        )
        say(headline.format(path=home.patch), bold=True)
        say(reach)
        say(link.message)
        for caution in cautions:
            say(caution, fg="yellow")
    if as_json:
        print_json({"homes": reports})


@click.command()
@_home_option
@json_option
def disconnect(only: str | None, as_json: bool) -> None:
    """Remove the bridge from dsh. Notes and logs stay."""
    reports = []
    for home in _chosen_homes(only):
        changed = install.disconnect(home)
        if as_json:
            reports.append({"home": str(home.root), "changed": changed})
        elif changed:
            say(_("Removed the bridge from {path}. Your notes stay.").format(path=home.root))
        else:
            say(_("{path} was not connected.").format(path=home.root))
    if as_json:
        print_json({"homes": reports})


def _chosen_homes(only: str | None) -> list[DshHome]:
    """Return the home that `--home` names, or else every home that exists."""
    _settings, homes = setup()
    if only:
        return [DshHome.at(only)]
    require_homes(homes)
    return [home for home in homes if home.root.is_dir()]

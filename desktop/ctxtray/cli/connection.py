"""`connect`, `disconnect` and `doctor`."""

from contextlib import suppress

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.cli.common import json_option, print_json, say, setup, styled
from ctxtray.connection import install
from ctxtray.connection.state import connection, warnings
from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.paths import DshHome

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "problem": ("✗", "red")}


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
    for home in _homes(only):
        changed = install.connect(home)
        link, cautions = connection(home), warnings(home)
        reports.append(
            {"home": str(home.root), "changed": changed, "state": link.state, "warnings": cautions}
        )
        if not as_json:
            done = (
                _("Added the bridge to {path}.")
                if changed
                else _("The bridge is already in {path}.")
            )
            say(done.format(path=home.patch), bold=True)
            say(
                _(
                    "It acts in every profile, also with the tray closed. `ctxtray disconnect` removes it."
                )
            )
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
    changes = {home: install.disconnect(home) for home in _homes(only)}
    if as_json:
        print_json(
            {
                "homes": [
                    {"home": str(home.root), "changed": changed}
                    for home, changed in changes.items()
                ]
            }
        )
        return
    for home, changed in changes.items():
        done = (
            _("Removed the bridge from {path}. Your notes stay.")
            if changed
            else _("{path} was not connected.")
        )
        say(done.format(path=home.root))


@click.command()
@json_option
@click.pass_context
def doctor(ctx: click.Context, as_json: bool) -> None:
    """Check everything, and name each remedy. The report is safe to paste."""
    from ctxtray.cli.doctor import run_checks

    with suppress(UsageError):  # it is one of the checks
        setup()
    checks = run_checks()
    problems = {check.name for check in checks if check.status == "problem"}
    if as_json:
        print_json({"ok": not problems, "checks": checks})
    else:
        for check in checks:
            mark, colour = _MARKS[check.status]
            click.echo(f"{styled(mark, fg=colour)} {styled(check.message)}")
    ctx.exit(UsageError.exit_code if "settings" in problems else int(bool(problems)))


def _homes(only: str | None) -> list[DshHome]:
    _settings, homes = setup()
    if only:
        return [DshHome.at(only)]
    require_homes(homes)
    return [home for home in homes if home.root.is_dir()]

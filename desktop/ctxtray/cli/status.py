"""`status` and `sessions`."""

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.cli.common import json_option, print_json, print_table, say, session_argument, setup, setup_for
from ctxtray.control.statuses import all_statuses, read_status
from ctxtray.i18n import _
from ctxtray.rules import words
from ctxtray.rules.status import Status
from ctxtray.text import one_line

_COLOURS = {"remind": "yellow", "handoff": "red"}
_BAR_CELLS = 30


@click.command()
@session_argument
@json_option
def status(session: str | None, as_json: bool) -> None:
    """Show how full a session's context is."""
    settings, entry = setup_for(session)
    found = read_status(entry, settings)
    if as_json:
        print_json(found)
    else:
        _describe(found)


@click.command()
@json_option
def sessions(as_json: bool) -> None:
    """List every session, newest first."""
    settings, homes = setup()
    require_homes(homes)
    statuses = all_statuses(homes, settings)
    if as_json:
        print_json(statuses)
    elif not statuses:
        say(_("There are no sessions yet. Start one in dsh."))
    else:
        heading = [_("Session"), _("Gauge"), _("Tokens"), _("Window"), _("Title")]
        print_table([heading, *map(_row, statuses)], right=(1, 2, 3))


def _row(found: Status) -> list[str]:
    marks = [] if found.top_level else [_("subagent")]
    marks += [] if found.health == "ok" else [words.health(found.health)]
    title = "".join(f"[{mark}] " for mark in marks) + one_line(found.title or "", 60)
    numbers = [words.percent(found.gauge_pct), words.count(found.likely_tokens), f"#{found.window_no}"]
    return [one_line(found.session_id, 44), *numbers, title]


def _describe(found: Status) -> None:
    say(one_line(found.name), bold=True)
    if found.gauge_pct is not None:
        filled = min(_BAR_CELLS, round(found.gauge_pct * _BAR_CELLS / 100))
        bar = "█" * filled + "░" * (_BAR_CELLS - filled)
        say(f"{bar} {words.percent(found.gauge_pct)}  {words.band(found.band)}", fg=_COLOURS.get(found.band or ""))
    say(words.usage(found))
    if outlook := words.outlook(found):
        say(outlook)
    say(words.whereabouts(found))
    if found.projected_tokens is not None:
        say(words.host_reading(found))
    say(one_line(f"{found.session_id}  {found.cwd or ''}", 400), dim=True)
    if found.note:
        say(found.note, fg="red")

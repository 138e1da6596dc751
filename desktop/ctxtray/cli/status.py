"""`status` and `sessions`."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import click

from ctxtray.archive.catalog import SessionRef, require_homes
from ctxtray.cli.common import (
    as_json_text,
    json_option,
    print_json,
    print_table,
    say,
    session_argument,
    setup,
    setup_for,
    styled,
)
from ctxtray.cli.dates import since_option
from ctxtray.cli.progress import ProgressLine
from ctxtray.clock import moment
from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.live.statuses import all_statuses, read_status
from ctxtray.rules.status import Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label, activity_sentence
from ctxtray.rules.wording.usage import usage_sentence
from ctxtray.settings import Settings
from ctxtray.text import inert, one_line

_COLOURS = {"remind": "yellow", "handoff": "red"}
_ACTIVITY_COLOURS = {"waiting": "yellow", "failed": "red", "stopped": "red"}
_ALARMS = {"remind": "!", "handoff": "!!"}
_RINGS = "○◔◑◕●"
_BAR_CELLS = 30


@click.command()
@session_argument
@click.option("--line", is_flag=True, help="Print one short line, for a shell prompt or tmux.")
@click.option("--watch", is_flag=True, help="Keep following the session, until Ctrl-C.")
@json_option
def status(session: str | None, line: bool, watch: bool, as_json: bool) -> None:
    """Show how full a session's context is."""
    settings, ref = setup_for(session)
    if line and as_json:
        raise UsageError(_("--line and --json are two formats. Give one of them."))
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(ref, as_json=as_json, redraw=sys.stdout.isatty() and not line and not as_json)
    else:
        click.echo(_text(read_status(ref, settings), settings, as_json=as_json, line=line))


@click.command()
@click.option(
    "--project",
    metavar="FOLDER",
    help="Only sessions that began in this folder: its path, or its name.",
)
@since_option
@json_option
def sessions(project: str | None, since: int | None, as_json: bool) -> None:
    """List every session, newest first."""
    settings, homes = setup()
    require_homes(homes)
    with ProgressLine(_("Reading the sessions…")) as line:
        every = all_statuses(homes, settings, line.show)
    projects = {found.project for found in every}
    if project is not None:
        projects = {each for each in projects if _is_project(each, project)}
    statuses = [
        found for found in every if found.updated_at >= (since or 0) and found.project in projects
    ]
    if as_json:
        print_json(statuses)
    elif not statuses:
        say(
            _("No session matches.") if every else _("There are no sessions yet. Start one in dsh.")
        )
    else:
        heading = [
            _("Session"),
            _("Project"),
            _("Updated"),
            _("Activity"),
            _("Gauge"),
            _("Tokens"),
            _("Window"),
            _("Title"),
        ]
        print_table([heading, *map(_row, statuses)], right=(4, 5, 6))


def _is_project(project: str | None, wanted: str) -> bool:
    """`wanted` is the folder's name, or any spelling of its path."""
    if not project:
        return False
    if Path(project).name.casefold() == wanted.rstrip("/\\").casefold():
        return True
    with suppress(OSError, RuntimeError, ValueError):
        return Path(project).resolve() == Path(wanted).expanduser().resolve()
    return False


def _row(found: Status) -> list[str]:
    marks = [] if found.top_level else [_("subagent")]
    marks += [] if found.health == "ok" else [words.health(found.health)]
    title = "".join(f"[{mark}] " for mark in marks) + one_line(
        found.title or found.request or "", 60
    )
    numbers = [
        words.percent(found.gauge_pct),
        words.count(found.likely_tokens),
        f"#{found.window_no}",
    ]
    project = one_line(Path(found.project).name or found.project, 24) if found.project else "–"
    updated = moment(found.updated_at) if found.updated_at else "–"
    return [
        one_line(found.session_id, 44),
        project,
        updated,
        activity_label(found),
        *numbers,
        title,
    ]


def _watch(ref: SessionRef, *, as_json: bool, redraw: bool) -> None:
    from ctxtray.monitor.status_stream import follow_status  # watchdog is slow to import

    shown = None
    with closing(
        follow_status(ref, lambda warning: click.echo(inert(warning), err=True))
    ) as readings:
        for found, settings in readings:
            if (text := _text(found, settings, as_json=as_json, line=not redraw)) != shown:
                if redraw:
                    click.clear()
                click.echo(shown := text)


def _text(found: Status, settings: Settings, *, as_json: bool, line: bool) -> str:
    if as_json:
        return as_json_text(found)
    return _line(found, settings) if line else "\n".join(_description(found))


def _line(found: Status, settings: Settings) -> str:
    """Such as `◕ 590k/678k working !`. Prompts and tmux interpret `%` and `#`, so it has neither, nor session text."""
    used = ("≈" if found.estimated else "") + _thousands(found.likely_tokens)
    whole = _thousands(full_scale(found.limit_tokens, found.window, settings))
    ring = "◌" if found.gauge_pct is None else _RINGS[min(4, round(found.gauge_pct / 25))]
    health = "" if found.health == "ok" else words.health(found.health)
    activity = "" if found.activity == "done" else _line_activity(found)
    return " ".join(
        filter(None, [ring, f"{used}/{whole}", activity, _ALARMS.get(found.band or ""), health])
    )


def _line_activity(found: Status) -> str:
    """In the JSON's words, which a script can match in any language."""
    return f"waiting:{found.waiting_for}" if found.waiting_for else found.activity


def _thousands(tokens: int | None) -> str:
    return words.count(tokens) if tokens is None or tokens < 1000 else f"{tokens // 1000}k"


def _description(found: Status) -> Iterator[str]:
    yield styled(one_line(found.name), bold=True)
    if found.gauge_pct is not None:
        filled = min(_BAR_CELLS, round(found.gauge_pct * _BAR_CELLS / 100))
        gauge = f"{'█' * filled}{'░' * (_BAR_CELLS - filled)} {words.percent(found.gauge_pct)}"
        yield styled(f"{gauge}  {words.band(found.band)}", fg=_COLOURS.get(found.band or ""))
    yield styled(words.usage(found))
    if outlook := words.outlook(found):
        yield styled(outlook)
    yield styled(activity_sentence(found), fg=_ACTIVITY_COLOURS.get(found.activity))
    if found.last_error:
        yield styled(one_line(found.last_error, 300), fg="red")
    if found.advice:
        yield styled(found.advice.remedy)
    yield styled(words.whereabouts(found))
    if found.projected_tokens is not None:
        yield styled(words.host_reading(found))
    if found.usage.tokens or found.usage.partial:
        yield styled(usage_sentence(found.usage))
    yield styled(one_line(f"{found.session_id}  {found.cwd or ''}", 400), dim=True)
    if found.note:
        yield styled(found.note, fg="red")

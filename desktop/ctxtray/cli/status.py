"""The `status`, `sessions` and `diagnose` commands, which report how full sessions are.

They only read the logs, so they work whether or not dsh is running or connected.
"""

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
    since_option,
    styled,
)
from ctxtray.cli.progress import ProgressLine
from ctxtray.clock import moment
from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.live.status import all_statuses, read_status
from ctxtray.rules.status import Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_detail, activity_label, activity_sentence
from ctxtray.rules.wording.usage import usage_sentence
from ctxtray.settings import Settings
from ctxtray.text import inert, one_line

# A band is a range of the gauge: "quiet", then "remind" and "handoff" as the window fills.
_BAND_COLOURS = {"remind": "yellow", "handoff": "red"}
_ACTIVITY_COLOURS = {"waiting": "yellow", "failed": "red", "stopped": "red"}
_BAND_MARKS = {"remind": "!", "handoff": "!!"}
_RINGS = "○◔◑◕●"  # by the number of quarters that are full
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
            _watch(ref, as_json=as_json, line=line)
    else:
        current = read_status(ref, settings)
        click.echo(_format_status(ref, current, settings, as_json=as_json, line=line))


def _watch(ref: SessionRef, *, as_json: bool, line: bool) -> None:
    """Print the status whenever it changes. A terminal is redrawn, and a pipe gets a line each."""
    from ctxtray.monitor.status_stream import follow_status  # watchdog is slow to import

    redraw = sys.stdout.isatty() and not line and not as_json
    updates = follow_status(ref, warn=lambda warning: click.echo(inert(warning), err=True))
    shown = None
    with closing(updates):
        for status, settings in updates:
            text = _format_status(ref, status, settings, as_json=as_json, line=not redraw)
            if text == shown:
                continue
            if redraw:
                click.clear()
            click.echo(text)
            shown = text


def _format_status(
    ref: SessionRef, status: Status, settings: Settings, *, as_json: bool, line: bool
) -> str:
    """Return the status as JSON, as one short line, or as the full report."""
    if as_json:
        return as_json_text(status)
    if line:
        return _shell_prompt_line(status, settings)
    return "\n".join(_report_lines(status, _outlook(ref, status, settings)))


def _shell_prompt_line(status: Status, settings: Settings) -> str:
    """Return a line such as `◕ 590k/678k working !`, for a shell prompt or tmux.

    Those interpret `%` and `#`, so the line holds neither of them, and no text from the session.
    """
    if status.gauge_pct is None:
        ring = "◌"
    else:
        quarters = min(4, round(status.gauge_pct / 25))
        ring = _RINGS[quarters]
    about = "≈" if status.estimated else ""
    used = _in_thousands(status.likely_tokens)
    whole = _in_thousands(full_scale(status.limit_tokens, status.window, settings))
    parts = [ring, f"{about}{used}/{whole}"]

    # The activity is in the JSON's words, which a script can match in any language.
    if status.activity != "done":
        parts.append(f"waiting:{status.waiting_for}" if status.waiting_for else status.activity)
    if status.band in _BAND_MARKS:
        parts.append(_BAND_MARKS[status.band])
    if status.health != "ok":
        parts.append(words.health(status.health))
    return " ".join(parts)


def _in_thousands(tokens: int | None) -> str:
    if tokens is None or tokens < 1000:
        return words.count(tokens)
    return f"{tokens / 1000:.0f}k"


def _outlook(ref: SessionRef, status: Status, settings: Settings) -> str:
    """Say what will end the window, and what to do if the gauge is yellow or red."""
    if status.band in (None, "quiet"):
        return words.outlook(status)
    # These read YAML, which is slow to import.
    from ctxtray.live.diagnosis import read_prescription
    from ctxtray.rules.wording.diagnosis import advice_and_outlook

    return advice_and_outlook(status, read_prescription(ref, status, settings))


def _report_lines(status: Status, outlook: str) -> Iterator[str]:
    """Yield the lines of the full report."""
    yield styled(one_line(status.name), bold=True)
    if status.gauge_pct is not None:
        filled = min(_BAR_CELLS, round(status.gauge_pct * _BAR_CELLS / 100))
        bar = "█" * filled + "░" * (_BAR_CELLS - filled)
        gauge = f"{bar} {words.gauge(status)}  {words.band(status.band)}"
        yield styled(gauge, fg=_BAND_COLOURS.get(status.band or ""))
    yield styled(words.usage(status))
    yield from map(styled, outlook.splitlines())

    yield styled(activity_sentence(status), fg=_ACTIVITY_COLOURS.get(status.activity))
    detail = activity_detail(status)
    if detail:
        yield styled(detail)
    if status.last_error:
        yield styled(one_line(status.last_error, 300), fg="red")
    if status.advice:
        yield styled(status.advice.remedy)

    yield styled(words.whereabouts(status))
    if status.usage.tokens or status.usage.partial:
        yield styled(usage_sentence(status.usage))
    yield styled(one_line(f"{status.session_id}  {status.cwd or ''}", 400), dim=True)
    if status.note:
        yield styled(status.note, fg="red")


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
    with ProgressLine(_("Reading the sessions…")) as progress:
        statuses = all_statuses(homes, settings, progress.show)

    matches = [status for status in statuses if status.updated_at >= (since or 0)]
    if project is not None:
        # Many sessions share a folder, and each folder is looked up on disk only once.
        folders = {status.project for status in matches if status.project}
        wanted = {folder for folder in folders if _folder_matches(Path(folder), project)}
        matches = [status for status in matches if status.project in wanted]

    if as_json:
        print_json(matches)
    elif matches:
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
        rows = [_table_row(status) for status in matches]
        print_table([heading, *rows], right=(4, 5, 6))  # the gauge, the tokens and the window
    elif statuses:
        say(_("No session matches."))
    else:
        say(_("There are no sessions yet. Start one in dsh."))


def _folder_matches(folder: Path, name: str) -> bool:
    """Return whether `name` is the folder's name, or any spelling of its path."""
    if folder.name.casefold() == name.rstrip("/\\").casefold():
        return True
    try:
        return folder.resolve() == Path(name).expanduser().resolve()
    except (OSError, RuntimeError, ValueError):
        return False


def _table_row(status: Status) -> list[str]:
    """Return the cells of a session's row in the table of `sessions`."""
    project = "–"
    if status.project:
        project = one_line(Path(status.project).name or status.project, 24)
    title = one_line(status.title or status.request or "", 60)
    if status.health != "ok":
        title = f"[{words.health(status.health)}] {title}"
    if not status.top_level:
        mark = _("subagent")
        title = f"[{mark}] {title}"
    return [
        one_line(status.session_id, 44),
        project,
        moment(status.updated_at) if status.updated_at else "–",
        activity_label(status),
        words.gauge(status),
        words.count(status.likely_tokens),
        f"#{status.window_no}",
        title,
    ]


@click.command()
@session_argument
@json_option
def diagnose(session: str | None, as_json: bool) -> None:
    """Say what fills a session's window, and what to do about it."""
    from ctxtray.live.diagnosis import check_up  # it reads YAML, which is slow to import
    from ctxtray.rules.wording.diagnosis import report_text

    settings, ref = setup_for(session)
    diagnosis, status = check_up(ref, settings)
    if as_json:
        print_json(diagnosis)
    else:
        say(one_line(status.name), bold=True)
        say(report_text(diagnosis, status))

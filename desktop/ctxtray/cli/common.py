"""What the subcommands share: settings, common arguments and options, and printing."""

import json
import os
import re
import time
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click
import msgspec

from ctxtray.archive.catalog import SessionRef, list_entries, pick
from ctxtray.clock import midnight, now_ms
from ctxtray.connection.homes import find_homes
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _, set_language
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.settings.file import load_settings
from ctxtray.text import inert, one_line

_SHELL_WORD = re.compile(r"\w[\w.-]*")  # needs no quoting, as in "session-3f2a"
# The year must come first, since 01/02 means different days in different countries.
_DATE = re.compile(
    r"""
    (\d{4}) [-/.年] (\d{1,2}) [-/.月] (\d{1,2}) 日?  # 2026-12-01, 2026/12/1 or 2026年12月1日
    | (\d{4}) (\d\d) (\d\d)                         # 20261201
    """,
    re.VERBOSE,
)
_LAST_DAYS = re.compile(r"([1-9]\d{0,3})d")  # 7d
_DAYS_AGO = {"today": 0, "yesterday": 1}


def setup() -> tuple[Settings, list[DshHome]]:
    """Load the settings, switch to their language, and return them with the dsh homes."""
    settings = load_settings()
    set_language(settings.language)
    return settings, find_homes(settings.homes)


def setup_for(session: str | None) -> tuple[Settings, SessionRef]:
    """Call `setup`, and return the settings with the session that a SESSION argument names.

    `session` is an id or the start of one. None means the most recently active session.
    """
    settings, homes = setup()
    return settings, pick(homes, session)


def complete_session(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    """Return the session ids that begin with `start`, for a shell's completion."""
    try:
        _settings, homes = setup()
        ids = [ref.log.guessed_id for ref in list_entries(homes)]
    except (CtxtrayError, OSError):
        return []
    # A shell pastes the id into its command line, so ids with special characters are left out.
    return [name for name in ids if name.startswith(start) and _SHELL_WORD.fullmatch(name)]


def parse_since(text: str) -> int:
    """Parse the value of `--since`, and return the start of that local day in milliseconds."""
    typed = unicodedata.normalize("NFKC", text).strip().lower()  # full-width digits become ASCII
    if typed in _DAYS_AGO:
        return midnight(now_ms(), _DAYS_AGO[typed])

    last_days = _LAST_DAYS.fullmatch(typed)
    if last_days:
        return midnight(now_ms(), int(last_days[1]) - 1)  # today is one of them

    date = _DATE.fullmatch(typed)
    if date:
        year, month, day = (int(part) for part in date.groups() if part)
        with suppress(OverflowError):
            start = time.mktime((year, month, day, 0, 0, 0, 0, 0, -1))  # -1: work out summer time
            # mktime would read 30 February as a day in March.
            if time.localtime(start)[:3] == (year, month, day):
                return int(start) * 1000

    message = _(
        '--since "{text}" is not a date. '
        "Write it as 2026-12-01, today, yesterday, or 7d for the last 7 days."
    )
    raise UsageError(message.format(text=one_line(text, 40)))


session_argument = click.argument("session", required=False, shell_complete=complete_session)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
since_option = click.option(
    "--since",
    metavar="DATE",
    callback=lambda _context, _option, text: None if text is None else parse_since(text),
    help="From this day on, in local time: "
    "2026-12-01, today, yesterday, or 7d for the last 7 days.",
)


def print_json(value: object) -> None:
    """Print a value as one line of JSON."""
    click.echo(as_json_text(value))


def as_json_text(value: object) -> str:
    """Return a value as one line of JSON, in ASCII."""
    # ASCII keeps lone surrogates exact and control characters harmless, in any terminal.
    return json.dumps(msgspec.to_builtins(value))


def say(text: str = "", **style: Any) -> None:
    """Print text with its control characters escaped, since it may come from a session.

    `style` takes the arguments of `click.style`, such as `bold=True`.
    """
    click.echo(styled(text, **style))


def styled(text: str, **style: Any) -> str:
    """Return the text made safe for a terminal, and styled unless NO_COLOR is set."""
    safe_text = inert(text)
    if not style or os.environ.get("NO_COLOR"):
        return safe_text
    return click.style(safe_text, **style)


def print_table(rows: Sequence[Sequence[str]], *, right: Sequence[int] = ()) -> None:
    """Print rows in aligned columns, with the first row as the heading.

    `right` holds the indexes of the columns to align to the right. The last column is not padded,
    so long text belongs there.
    """
    padded_columns = range(len(rows[0]) - 1)
    widths = [max(_width(row[column]) for row in rows) for column in padded_columns]
    lines = []
    for row in rows:
        cells = []
        for column in padded_columns:
            cell = row[column]
            padding = " " * (widths[column] - _width(cell))
            cells.append(padding + cell if column in right else cell + padding)
        lines.append("  ".join([*cells, row[-1]]).rstrip())
    say(lines[0], bold=True)
    for line in lines[1:]:
        say(line)


def _width(text: str) -> int:
    """Return how many cells of a terminal the text takes. A Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in text)

"""What the subcommands share: settings, the SESSION argument, and printing."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click
import msgspec

from ctxtray.archive.catalog import SessionRef, list_entries, pick
from ctxtray.connection.homes import find_homes
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import set_language
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.settings.file import load_settings
from ctxtray.text import inert

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def complete_session(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    """A shell pastes these into its line, so ids that it could read as more than a word are left out."""
    with suppress(CtxtrayError, OSError):
        names = (ref.log.guessed_id for ref in list_entries(setup()[1]))
        return [
            name for name in names if name.startswith(start) and re.fullmatch(r"\w[\w.-]*", name)
        ]
    return []


session_argument = click.argument("session", required=False, shell_complete=complete_session)


def setup() -> tuple[Settings, list[DshHome]]:
    settings = load_settings()
    set_language(settings.language)
    return settings, find_homes(settings.homes)


def setup_for(session: str | None) -> tuple[Settings, SessionRef]:
    settings, homes = setup()
    return settings, pick(homes, session)


def print_json(value: object) -> None:
    click.echo(as_json_text(value))


def as_json_text(value: object) -> str:
    # ASCII keeps lone surrogates exact and control characters harmless, whatever the terminal's encoding.
    return json.dumps(msgspec.to_builtins(value))


def say(text: str = "", **style: Any) -> None:
    """Print text that may come from a session."""
    click.echo(styled(text, **style))


def styled(text: str, **style: Any) -> str:
    return (
        click.style(inert(text), **style)
        if style and not os.environ.get("NO_COLOR")
        else inert(text)
    )


def print_table(rows: Sequence[Sequence[str]], *, right: Sequence[int] = ()) -> None:
    """The first row is the heading. The last column is not padded, so free text goes there."""
    widths = [max(_width(row[column]) for row in rows) for column in range(len(rows[0]) - 1)]
    for number, row in enumerate(rows):
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=False)):
            padding = " " * (width - _width(cell))
            cells.append(padding + cell if column in right else cell + padding)
        say("  ".join([*cells, row[-1]]).rstrip(), **({} if number else {"bold": True}))


def _width(text: str) -> int:
    from unicodedata import east_asian_width

    return len(text) + sum(east_asian_width(character) in "WF" for character in text)

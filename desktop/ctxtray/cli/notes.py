"""`notes` and `keep`: what the agent and the person carry from one window to the next."""

import click

from ctxtray.archive.readings import read_session
from ctxtray.cli.common import (
    complete_session,
    json_option,
    print_json,
    say,
    session_argument,
    setup_for,
)
from ctxtray.clock import moment
from ctxtray.files import utf8_text
from ctxtray.i18n import _
from ctxtray.notes.keep_editing import add_keep, kept_message, list_keeps, remove_keep
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.text import one_line

_session_option = click.option(
    "--session",
    metavar="SESSION",
    shell_complete=complete_session,
    help="By default, the most recently active one.",
)


@click.command()
@session_argument
@json_option
def notes(session: str | None, as_json: bool) -> None:
    """Show the notes that the agent keeps across a session's windows, newest first."""
    settings, ref = setup_for(session)
    state = read_session(ref.log)
    all_notes = Notebook(ref.home, settings, state.id).notes()
    age = freshness(all_notes, state.worked_at)
    if as_json:
        listed = [
            {
                "title": note.title,
                "path": utf8_text(str(note.path)),
                "modifiedAt": note.modified_at,
                "text": note.text(),
            }
            for note in all_notes
        ]
        print_json({"sessionId": state.id, "freshness": age, "notes": listed})
        return

    if age == "none":
        say(_("This session has no notes. Ask the agent to write some with ctx_notes."))
    elif age == "stale":
        say(_("⚠️ These notes are stale: the work went on after they were written."), fg="yellow")
    else:
        say(_("These notes are fresh."))
    for note in all_notes:
        say(f"\n{one_line(note.title)} · {moment(note.modified_at)}", bold=True)
        say(str(note.path), dim=True)
        say(note.text().rstrip("\n"))


@click.group()
def keep() -> None:
    """Standing instructions, which go whole into every new window of a session."""


@keep.command()
@click.argument("text", nargs=-1, required=True)
@_session_option
@json_option
def add(text: tuple[str, ...], session: str | None, as_json: bool) -> None:
    """Add a keep. It is not masked."""
    settings, ref = setup_for(session)
    number = add_keep(ref, settings, " ".join(text))
    if as_json:
        _print_keeps_as_json(list_keeps(ref, settings))
    else:
        say(kept_message(number))


@keep.command("list")
@_session_option
@json_option
def list_(session: str | None, as_json: bool) -> None:
    """Show the keeps with their numbers."""
    settings, ref = setup_for(session)
    keeps = list_keeps(ref, settings)
    if as_json:
        _print_keeps_as_json(keeps)
    elif keeps:
        for number, text in enumerate(keeps, 1):
            indented = text.replace("\n", "\n   ")
            say(f"{number}. {indented}")
    else:
        say(_('This session has no keeps. Add one with: ctxtray keep add "never push to main"'))


@keep.command()
@click.argument("number", type=int)
@_session_option
@json_option
def remove(number: int, session: str | None, as_json: bool) -> None:
    """Remove a keep. The later ones move up."""
    settings, ref = setup_for(session)
    remove_keep(ref, settings, number)
    if as_json:
        _print_keeps_as_json(list_keeps(ref, settings))
    else:
        say(_("Keep {number} is removed. The next window opens without it.").format(number=number))


def _print_keeps_as_json(keeps: list[str]) -> None:
    print_json([{"number": number, "text": text} for number, text in enumerate(keeps, 1)])

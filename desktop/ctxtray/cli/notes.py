"""The `notes` and `keep` commands.

Notes are what the agent writes down for its next context window. They are stale if the work went on
after the newest was written. A deleted session does no more work, so its notes count as fresh.

Keeps are the person's standing instructions, for one session or for a project.
"""

from pathlib import Path

import click

from ctxtray.archive.catalog import latest_in, pick
from ctxtray.archive.readings import read_session
from ctxtray.cli.common import (
    complete_session,
    json_option,
    print_json,
    say,
    session_argument,
    setup,
    setup_for,
)
from ctxtray.clock import moment
from ctxtray.connection.state import why_keeps_wait
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.files import utf8_text
from ctxtray.i18n import _
from ctxtray.logs.discovery import find_log
from ctxtray.notes.keep_editing import KeepEditor
from ctxtray.notes.notebook import Freshness, Note, Notebook, deleted_sessions_with_notes, freshness
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.text import one_line

_session_option = click.option(
    "--session",
    metavar="SESSION",
    shell_complete=complete_session,
    help="By default, the most recently active one.",
)


@click.command()
@session_argument
@click.option("--deleted", is_flag=True, help="List the notes that deleted sessions have left.")
@json_option
def notes(session: str | None, deleted: bool, as_json: bool) -> None:
    """Show the notes that the agent keeps across a session's windows, newest first."""
    settings, homes = setup()
    if deleted and session:
        raise UsageError(_("Give a session or --deleted, not both."))
    if deleted:
        _print_notes_of_deleted(_notes_of_deleted(homes, settings), as_json)
        return
    try:
        ref = pick(homes, session)
    except CtxtrayError:  # the session may have been deleted, and its notes left behind
        by_session = _notes_of_deleted(homes, settings)
        if session is None or session not in by_session:
            raise
        _print_notes(session, by_session[session], "fresh", as_json)
        return

    summary = read_session(ref.log)
    all_notes = Notebook(ref.home, settings, summary.id).notes()
    _print_notes(summary.id, all_notes, freshness(all_notes, summary.worked_at), as_json)


def _notes_of_deleted(homes: list[DshHome], settings: Settings) -> dict[str, list[Note]]:
    """Return the notes of the sessions that have no log in any home, by the sessions' ids."""
    by_session = {}
    for home in homes:
        for session_id in deleted_sessions_with_notes(home, settings):
            all_notes = Notebook(home, settings, session_id).notes()
            if all_notes and not any(find_log(other.sessions, session_id) for other in homes):
                by_session[session_id] = all_notes
    return by_session


def _print_notes_of_deleted(by_session: dict[str, list[Note]], as_json: bool) -> None:
    if as_json:
        print_json([_notes_json(name, found, "fresh") for name, found in by_session.items()])
        return
    if not by_session:
        say(_("No deleted session has left notes."))
        return
    say(_("These are the notes of deleted sessions. Delete the files that you no longer need."))
    for all_notes in by_session.values():
        for note in all_notes:
            say(f"{moment(note.modified_at)}  {note.path}")


def _notes_json(session_id: str, all_notes: list[Note], state: Freshness) -> dict[str, object]:
    listed = [
        {
            "title": note.title,
            "path": utf8_text(str(note.path)),
            "modifiedAt": note.modified_at,
            "text": note.text(),
        }
        for note in all_notes
    ]
    return {"sessionId": session_id, "freshness": state, "notes": listed}


def _print_notes(session_id: str, all_notes: list[Note], state: Freshness, as_json: bool) -> None:
    if as_json:
        print_json(_notes_json(session_id, all_notes, state))
        return

    if state == "none":
        say(_("This session has no notes. Ask the agent to write some with ctx_notes."))
    elif state == "stale":
        say(_("⚠️ These notes are stale: the work went on after they were written."), fg="yellow")
    else:
        say(_("These notes are fresh."))
    for note in all_notes:
        say(f"\n{one_line(note.title)} · {moment(note.modified_at)}", bold=True)
        say(str(note.path), dim=True)
        say(note.text().rstrip("\n"))


@click.group()
def keep() -> None:
    """Standing instructions, which the model has in every request of a session or a project."""


@keep.command()
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--project",
    is_flag=True,
    help="For every session that begins in the current folder or, if none has, in the session's.",
)
@_session_option
@json_option
def add(text: tuple[str, ...], project: bool, session: str | None, as_json: bool) -> None:
    """Add a keep. It is not masked."""
    settings, homes = setup()
    # The project is a session's folder, so prefer a session that began in the current one.
    local_session = latest_in(homes, Path.cwd()) if project and session is None else None
    ref = local_session or pick(homes, session)
    editor = KeepEditor.of(ref, settings)
    message = editor.add(" ".join(text), "project" if project else "session")
    warning = why_keeps_wait(ref.home)
    if as_json:
        _print_keeps_as_json(editor)
        return
    say(message)
    if warning:
        say(warning, fg="yellow")


@keep.command("list")
@_session_option
@json_option
def list_(session: str | None, as_json: bool) -> None:
    """Show the session's keeps and then the project's, with their numbers."""
    settings, ref = setup_for(session)
    editor = KeepEditor.of(ref, settings)
    if as_json:
        _print_keeps_as_json(editor)
        return
    no_keeps = _('This session has no keeps. Add one with: ctxtray keep add "never push to main"')
    say(editor.numbered() or no_keeps)


@keep.command()
@click.argument("number", type=int)
@_session_option
@json_option
def remove(number: int, session: str | None, as_json: bool) -> None:
    """Remove a keep of the session's or the project's. The later ones move up."""
    settings, ref = setup_for(session)
    editor = KeepEditor.of(ref, settings)
    message = editor.remove(number)
    if as_json:
        _print_keeps_as_json(editor)
    else:
        say(message)


def _print_keeps_as_json(editor: KeepEditor) -> None:
    print_json(
        [
            {"number": number, "text": kept.text, "scope": kept.scope, "added": kept.added or None}
            for number, kept in enumerate(editor.all(), 1)
        ]
    )

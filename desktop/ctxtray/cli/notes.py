"""`notes`."""

import click

from ctxtray.archive.readings import read_session
from ctxtray.cli.common import json_option, print_json, say, session_argument, setup_for
from ctxtray.clock import moment
from ctxtray.files import utf8_text
from ctxtray.i18n import _
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.text import one_line


@click.command()
@session_argument
@json_option
def notes(session: str | None, as_json: bool) -> None:
    """Show the notes that the agent keeps across a session's windows, newest first."""
    settings, ref = setup_for(session)
    state = read_session(ref.log)
    found = Notebook(ref.home, settings, state.id).notes()
    age = freshness(found, state.worked_at)
    if as_json:
        listed = [
            {
                "title": n.title,
                "path": utf8_text(str(n.path)),
                "modifiedAt": n.modified_at,
                "text": n.text(),
            }
            for n in found
        ]
        print_json({"sessionId": state.id, "freshness": age, "notes": listed})
        return
    if age == "none":
        say(_("This session has no notes. Ask the agent to write some with ctx_notes."))
    elif age == "stale":
        say(_("⚠️ These notes are stale: the work went on after they were written."), fg="yellow")
    else:
        say(_("These notes are fresh."))
    for note in found:
        say(f"\n{one_line(note.title)} · {moment(note.modified_at)}", bold=True)
        say(str(note.path), dim=True)
        say(note.text().rstrip("\n"))

"""Copying notes and keeps when a session is continued in a new session.

The engine copies them before it asks dsh to create the new session, and deletes the copies if that
fails.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from ctxtray.errors import CtxtrayError
from ctxtray.files import read_bytes, write_atomic
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings


def copy_notes_and_keeps(
    home: DshHome, settings: Settings, session: Session, sources: Sources, new_id: str
) -> None:
    """Copy the notes in `sources`, and the keeps of `session`, to the session `new_id`."""
    notebook = Notebook(home, settings, new_id)
    for note in sources.notes:
        with suppress(CtxtrayError):  # a file that was named by hand may have no valid title
            notebook.write(note.title, note.text, time=note.written_at)

    keeps = Keeps(home, settings, session)
    keeps.inherit()  # a forked session may still be reading its parent's files, and have none
    new_folder = _keeps_folder(home, settings, new_id)
    for path in keeps.folder.glob("*.txt"):
        try:
            content = read_bytes(path)
        except OSError:
            continue  # the old session cannot read it either
        write_atomic(new_folder / path.name, content)


def delete_notes_and_keeps(home: DshHome, settings: Settings, new_id: str) -> None:
    """Delete what was copied for the session `new_id`, which could not be created."""
    for folder in (_keeps_folder(home, settings, new_id), Notebook(home, settings, new_id).folder):
        shutil.rmtree(folder, ignore_errors=True)


def _keeps_folder(home: DshHome, settings: Settings, new_id: str) -> Path:
    """Return the folder for the keeps of a session that does not exist yet."""
    blank_session = Session(new_id, NEWEST_FORMAT)  # the folder depends only on its id
    return Keeps(home, settings, blank_session).folder

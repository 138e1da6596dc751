"""Giving a session that continues another its own copy of that one's notes and keeps."""

import shutil
from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.files import read_bytes, write_atomic
from ctxtray.logs.dialect import NEWEST_FORMAT
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import Sources
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings


def bequeath(
    home: DshHome, settings: Settings, session: Session, sources: Sources, new_id: str
) -> None:
    """Copy a session's notes, which `sources` holds, and its keeps to the new session."""
    notebook = Notebook(home, settings, new_id)
    for note in sources.notes:
        with suppress(CtxtrayError):  # a file that was named by hand may have no valid title
            notebook.write(note.title, note.text, time=note.written_at)

    keeps = Keeps(home, settings, session)
    keeps.inherit()  # a fork may have no files of its own yet
    new_folder = Keeps(home, settings, Session(new_id, NEWEST_FORMAT)).folder
    for path in keeps.folder.glob("*.txt"):
        try:
            content = read_bytes(path)
        except OSError:
            continue  # it is no keep of the old session either
        write_atomic(new_folder / path.name, content)


def discard(home: DshHome, settings: Settings, new_id: str) -> None:
    """Delete the copies for a session that was never made."""
    keeps = Keeps(home, settings, Session(new_id, NEWEST_FORMAT))
    for folder in (keeps.folder, Notebook(home, settings, new_id).folder):
        shutil.rmtree(folder, ignore_errors=True)

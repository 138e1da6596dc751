"""Reading the notes and keeps that a rollover puts into the new window."""

from contextlib import suppress

from ctxtray.logs.discovery import LogFile
from ctxtray.notes.forks import notes_to_inherit
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Notebook
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import NoteText, Sources
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings


def read_sources(home: DshHome, settings: Settings, session: Session, log: LogFile) -> Sources:
    """Return a session's notes, newest first, and its keeps.

    A file that cannot be read is skipped, because it must not prevent a rollover.
    """
    keeps = []
    with suppress(OSError):
        keeps = Keeps(home, settings, session).all()

    notes = []
    with suppress(OSError):
        notes = notes_to_inherit(home, settings, session, log)
    for note in Notebook(home, settings, session.id).notes():
        with suppress(OSError):
            notes.append(NoteText(note.title, note.text(), note.modified_at))
    notes.sort(key=lambda note: (-note.written_at, note.title))
    return Sources(home.root.as_posix(), notes, keeps)

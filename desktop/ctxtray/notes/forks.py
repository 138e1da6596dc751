"""Giving a fork the notes that its parent had at the point where it was forked, and none from after."""

from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.files import private_dir
from ctxtray.logs import events as ev
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Notebook, clean_title
from ctxtray.paths import DshHome
from ctxtray.rules.carry.calls import json_object
from ctxtray.rules.carry.inputs import NoteText
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings

_TOOL = "ctx_notes"

_Write = tuple[int, str]  # when, and the call's arguments


def inherit(home: DshHome, settings: Settings, session: Session, log: LogFile) -> None:
    """Give a fork its own files, once."""
    if session.inherited_until is None:
        return
    Keeps(home, settings, session).inherit()
    notebook = Notebook(home, settings, session.id)
    for note in notes_to_inherit(home, settings, session, log):
        with suppress(CtxtrayError):
            notebook.write(note.title, note.text, time=note.written_at)
    private_dir(notebook.folder)


def notes_to_inherit(
    home: DshHome, settings: Settings, session: Session, log: LogFile
) -> list[NoteText]:
    """For a fork that has no files yet. The parent's may have moved on, so the notes are rebuilt from the log."""
    if session.inherited_until is None or Notebook(home, settings, session.id).folder.exists():
        return []
    notes: dict[str, NoteText] = {}
    writes, forked_at = _inherited_writes(log, session.inherited_until)
    for time, arguments in writes:
        call = json_object(arguments)
        if call.get("action") in ("write", "append") and (
            text := str(call.get("text") or call.get("content") or "")
        ):
            with suppress(CtxtrayError):
                title = clean_title(str(call.get("title") or ""))
                if (earlier := notes.get(title.casefold())) and call["action"] == "append":
                    text = earlier.text.removesuffix("\n") + "\n" + text
                notes[title.casefold()] = NoteText(earlier.title if earlier else title, text, time)
    for note in Notebook(home, settings, session.parent).notes() if session.parent else ():
        if note.modified_at <= forked_at:  # the file also holds what the person wrote in it
            notes[note.title.casefold()] = NoteText(note.title, note.text(), note.modified_at)
    return list(notes.values())


def _inherited_writes(log: LogFile, until: int) -> tuple[list[_Write], int]:
    """The calls of the notes tool that succeeded before this seq, and the time of the last event before it."""
    writes: list[_Write] = []
    calls: dict[str, str] = {}
    last_time = 0
    for event, _line in read_rows(log, Cursor()):
        if event.seq >= until:
            break
        if event.seq >= 0:  # the header is the fork's own
            last_time = event.time
        if isinstance(event, ev.Dispatch) and event.name == _TOOL and not event.is_error:
            writes.append((event.time, event.arguments))
        elif isinstance(event, ev.Message) and event.role == "assistant":
            calls = {call.id: call.arguments for call in event.calls if call.name == _TOOL}
        elif (
            isinstance(event, ev.Message)
            and event.call_id in calls
            and not (event.is_error or event.replaces)
        ):
            writes.append((event.time, calls[event.call_id]))
    return writes, last_time

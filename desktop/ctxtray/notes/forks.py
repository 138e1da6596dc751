"""Giving a fork the notes and keeps that its parent had at the moment of the fork.

A fork's log starts with a copy of its parent's events. The parent may have rewritten its note files
since, so the fork's notes are rebuilt by replaying the calls of the notes tool in those events.
"""

from contextlib import suppress

from ctxtray.errors import CtxtrayError
from ctxtray.files import private_dir
from ctxtray.logs import events as ev
from ctxtray.logs.calls import NOTES_TOOL, ToolCall, read_call
from ctxtray.logs.discovery import LogFile
from ctxtray.logs.follow import Cursor, read_rows
from ctxtray.notes.keeps import Keeps
from ctxtray.notes.notebook import Notebook, clean_title
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import NoteText
from ctxtray.rules.session.state import Session
from ctxtray.settings import Settings


def inherit(home: DshHome, settings: Settings, session: Session, log: LogFile) -> None:
    """Write a fork's own copy of its parent's notes and keeps. Later calls change nothing."""
    if session.inherited_until is None:
        return
    Keeps(home, settings, session).inherit()
    notebook = Notebook(home, settings, session.id)
    for note in notes_to_inherit(home, settings, session, log):
        with suppress(CtxtrayError):
            notebook.write(note.title, note.text, time=note.written_at)
    private_dir(notebook.folder)  # even an empty folder records that the copy was made


def notes_to_inherit(
    home: DshHome, settings: Settings, session: Session, log: LogFile
) -> list[NoteText]:
    """Return the notes that a fork starts with, without writing them.

    The list is empty if the session is not a fork, or already has its own notes folder.
    """
    if session.inherited_until is None or Notebook(home, settings, session.id).folder.exists():
        return []
    calls, forked_at = _read_notes_calls(log, session.inherited_until)
    notes = _replay(calls)
    if session.parent:
        for note in Notebook(home, settings, session.parent).notes():
            # Prefer a file that is unchanged since the fork, because it includes the user's edits.
            if note.modified_at <= forked_at:
                notes[note.title.casefold()] = NoteText(note.title, note.text(), note.modified_at)
    return list(notes.values())


def _read_notes_calls(log: LogFile, until_seq: int) -> tuple[list[tuple[int, ToolCall]], int]:
    """Return the successful calls of the notes tool before `until_seq`, and the time of the fork.

    Each call is paired with the time at which it finished.
    """
    succeeded = []
    awaiting_result: dict[str, ToolCall] = {}
    forked_at = 0
    for event, _line in read_rows(log, Cursor()):
        if event.seq >= until_seq:
            break
        if event.seq >= 0:  # not the header, which has no seq and is not copied from the parent
            forked_at = event.time
        if isinstance(event, ev.Dispatch):  # a call from inside `run_code`
            if event.name == NOTES_TOOL and not event.is_error:
                succeeded.append((event.time, read_call(event.name, event.arguments)))
        elif isinstance(event, ev.Message):
            if event.role == "assistant":
                awaiting_result = {
                    call.id: read_call(call.name, call.arguments)
                    for call in event.calls
                    if call.name == NOTES_TOOL
                }
            elif event.call_id in awaiting_result and not event.is_error and not event.replaces:
                succeeded.append((event.time, awaiting_result[event.call_id]))
    return succeeded, forked_at


def _replay(calls: list[tuple[int, ToolCall]]) -> dict[str, NoteText]:
    """Apply the calls to an empty notebook, and return its notes by case-folded title."""
    notes: dict[str, NoteText] = {}
    for time, call in calls:
        action = call.text_of("action")
        text = call.text_of("text") or call.text_of("content")
        if action not in ("write", "append") or not text:
            continue
        try:
            title = clean_title(call.text_of("title"))
        except CtxtrayError:
            continue
        key = title.casefold()
        if key in notes:
            title = notes[key].title
            if action == "append":
                text = notes[key].text.removesuffix("\n") + "\n" + text
        notes[key] = NoteText(title, text, time)
    return notes

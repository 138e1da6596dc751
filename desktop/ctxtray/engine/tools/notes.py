"""The tool `ctx_notes`, with which the model writes and reads notes that survive a rollover.

It can write only its own session's notes, but can read those of any session.
"""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxtray.clock import moment
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.tools.arguments import Offset, paginate, parse_arguments
from ctxtray.engine.tools.recall import notes_elsewhere
from ctxtray.errors import CtxtrayError
from ctxtray.logs.discovery import find_log
from ctxtray.notes.notebook import (
    DEFAULT_TITLE,
    Notebook,
    as_one_text,
    deleted_sessions_with_notes,
    sessions_with_notes,
)
from ctxtray.text import clip

DESCRIPTION = (
    "Notes that open the next context window: the goal, decisions, findings, next step. "
    "read without a title gives all. list also shows other sessions."
)
_NO_NOTES = "There are no notes yet."
_ALIASES = {"content": "text", "keyword": "query", "sessionId": "session"}


class Arguments(Struct):
    """What the model passes."""

    action: Literal["write", "append", "read", "search", "list"]
    text: str | None = None
    title: str | None = None
    query: str = ""
    session: Annotated[str, Meta(description="Another session's id, to read.")] = ""
    offset: Offset = 0


def run(context: HookContext, arguments: Any) -> str:
    call = parse_arguments(arguments, Arguments, _ALIASES)
    if call.action in ("write", "append"):
        return _write(context, call)
    notebook = context.notebook
    if call.session not in ("", context.loaded.id):
        if _dsh_writes_logs(context) and not find_log(context.loaded.home.sessions, call.session):
            raise CtxtrayError("There is no such session. list shows those that have notes.")
        notebook = Notebook(context.loaded.home, context.settings, call.session)
    if call.action == "read":
        text = _read(notebook, call.title)
    elif call.action == "search":
        text = _search(notebook, call.query)
    else:
        text = _list(context, notebook)
    return paginate(context, text, call.offset)


def _dsh_writes_logs(context: HookContext) -> bool:
    """Return whether this dsh writes logs. If it does, a session without one has been deleted."""
    return context.loaded.tracker is not None


def _write(context: HookContext, call: Arguments) -> str:
    if call.session not in ("", context.loaded.id):
        raise CtxtrayError("Another session's notes can only be read.")
    if not call.text or call.text.isspace():
        raise CtxtrayError(f"{call.action} needs text.")
    note = context.notebook.write(
        call.title or DEFAULT_TITLE, call.text, append=call.action == "append"
    )
    return f'Saved "{note.title}" ({note.size} bytes).'


def _read(notebook: Notebook, title: str | None) -> str:
    if not title:
        return as_one_text(notebook.notes()) or _NO_NOTES
    named_note = notebook.find(title)
    if named_note:
        return named_note.text()
    titles = ", ".join(note.title for note in notebook.notes()) or "none"
    raise CtxtrayError(f'There is no note "{clip(title, 60)}". Notes: {clip(titles, 300)}.')


def _search(notebook: Notebook, query: str) -> str:
    if not query:
        raise CtxtrayError("search needs a query.")
    hits = [
        f"{note.title}:{number}: {line}"
        for note in notebook.notes()
        for number, line in enumerate(note.text().splitlines(), 1)
        if query.casefold() in line.casefold()
    ]
    return "\n".join(hits) or "No note holds that. ctx_history searches the conversation."


def _list(context: HookContext, notebook: Notebook) -> str:
    """List the notebook's notes, and then the other sessions that have some."""
    lines = [
        f"{note.title} ({note.size} bytes, {moment(note.modified_at)})" for note in notebook.notes()
    ]
    if not lines:
        lines.append(_NO_NOTES)
    home = context.loaded.home
    left_out = {context.loaded.id}
    if _dsh_writes_logs(context):
        left_out.update(deleted_sessions_with_notes(home, context.settings))
    notes_by_session = {}
    for session_id in sessions_with_notes(home, context.settings):
        if session_id in left_out:
            continue
        notes = Notebook(home, context.settings, session_id).notes()
        if notes:
            notes_by_session[session_id] = notes
    if notes_by_session:
        describe = partial(notes_elsewhere, home, context.session.project, notes_by_session)
        lines += context.workers.run(describe)
    return "\n".join(lines)

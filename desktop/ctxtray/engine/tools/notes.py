"""The tool `ctx_notes`."""

from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ctxtray.clock import moment
from ctxtray.engine.hook_context import HookContext
from ctxtray.engine.tools.arguments import Offset, checked, page
from ctxtray.engine.tools.recall import notes_elsewhere
from ctxtray.errors import CtxtrayError
from ctxtray.notes.notebook import DEFAULT_TITLE, Notebook, as_one_text, sessions_with_notes
from ctxtray.text import clip

NAME = "ctx_notes"
DESCRIPTION = (
    "Notes that outlive the context window and open the next one. Keep the goal, decisions, findings and the next "
    "step here. list also shows other sessions, whose notes can be read and searched."
)
_NO_NOTES = "There are no notes yet."


class Arguments(Struct):
    """What the model passes."""

    action: Literal["write", "append", "read", "search", "list"]
    text: Annotated[str | None, Meta(description="Markdown, for write and append.")] = None
    title: Annotated[
        str | None, Meta(description="The note's name. read gives all notes without one.")
    ] = None
    query: str = ""
    session: Annotated[
        str, Meta(description="Another session's id, for read, search and list.")
    ] = ""
    offset: Offset = 0


def parse(arguments: Any) -> Arguments:
    return checked(
        arguments, Arguments, {"content": "text", "keyword": "query", "sessionId": "session"}
    )


def run(context: HookContext, arguments: Any) -> str:
    call = parse(arguments)
    if call.action in ("write", "append"):
        return _write(context, call)
    notebook = (
        Notebook(context.loaded.home, context.settings, call.session)
        if call.session
        else context.notebook
    )
    actions = {"read": _read, "search": _search, "list": _list}
    return page(context, actions[call.action](context, notebook, call), call.offset)


def _write(context: HookContext, call: Arguments) -> str:
    if call.session not in ("", context.loaded.id):
        raise CtxtrayError("Another session's notes can only be read.")
    if not call.text or call.text.isspace():
        raise CtxtrayError(f"{call.action} needs text.")
    note = context.notebook.write(
        call.title or DEFAULT_TITLE, call.text, append=call.action == "append"
    )
    return f'Saved "{note.title}" ({note.size} bytes).'


def _read(_context: HookContext, notebook: Notebook, call: Arguments) -> str:
    notes = notebook.notes()
    if call.title:
        if note := notebook.find(call.title):
            return note.text()
        titles = ", ".join(note.title for note in notes) or "none"
        raise CtxtrayError(
            f'There is no note "{clip(call.title, 60)}". Notes: {clip(titles, 300)}.'
        )
    return as_one_text(notes) or _NO_NOTES


def _search(_context: HookContext, notebook: Notebook, call: Arguments) -> str:
    if not call.query:
        raise CtxtrayError("search needs a query.")
    hits = [
        f"{note.title}:{number}: {line}"
        for note in notebook.notes()
        for number, line in enumerate(note.text().splitlines(), 1)
        if call.query.casefold() in line.casefold()
    ]
    return "\n".join(hits) or "No note holds that. ctx_history searches the conversation."


def _list(context: HookContext, notebook: Notebook, _call: Arguments) -> str:
    lines = [
        f"{note.title} ({note.size} bytes, {moment(note.modified_at)})" for note in notebook.notes()
    ]
    home, settings = context.loaded.home, context.settings
    names = [name for name in sessions_with_notes(home, settings) if name != context.loaded.id]
    others = {name: notes for name in names if (notes := Notebook(home, settings, name).notes())}
    describe = partial(notes_elsewhere, home, context.session.project, others)
    elsewhere = context.workers.run(describe) if others else []
    return "\n".join([*(lines or [_NO_NOTES]), *elsewhere])

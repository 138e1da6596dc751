"""Worker jobs for editing keeps, exporting, and finding a subagent's session."""

from pathlib import Path
from typing import NamedTuple

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.export import Export, Format
from ctxtray.archive.workers import report
from ctxtray.connection.state import why_keeps_wait
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile, find_log, find_logs
from ctxtray.logs.events import Message
from ctxtray.logs.follow import Cursor, read_header, read_rows
from ctxtray.notes.keep_editing import KeepEditor
from ctxtray.rules.carry.keeps import Keep
from ctxtray.rules.masking import Masker
from ctxtray.settings import Settings
from ctxtray.system.private_terms import terms_for_masking
from ctxtray.viewer_backend.models import SubagentLink
from ctxtray.viewer_backend.overview import history_at


def save_keep(ref: SessionRef, settings: Settings, old: Keep | None, new: Keep) -> str:
    """Replace the keep `old` with `new`, and return a message for the user.

    `old` is looked up by its text, since its number may have changed during editing. If it is None
    or no longer exists, `new` is added.
    """
    editor = KeepEditor.of(ref, settings)
    number = editor.number_of(old.text, old.scope) if old else None
    if number:
        message = editor.replace(number, new.text, new.scope)
    else:
        message = editor.add(new.text, new.scope)
    warning = why_keeps_wait(ref.home)  # a keep reaches the model only while dsh is connected
    return f"{message}\n{warning}" if warning else message


def delete_keep(ref: SessionRef, settings: Settings, keep: Keep) -> str:
    """Remove a keep, and return a message for the user. It may already be gone."""
    editor = KeepEditor.of(ref, settings)
    number = editor.number_of(keep.text, keep.scope)
    return editor.remove(number) if number else _("The keep is removed.")


class ExportChoices(NamedTuple):
    """The options of the export dialog. `window_no` is None for the whole session."""

    kind: Format
    window_no: int | None
    masked: bool
    conversation: bool
    """Whether each run of tool calls is collapsed into one line."""


def save_export(ref: SessionRef, choices: ExportChoices, path: Path, draft_name: str) -> None:
    """Write an export to `path`, reporting its progress.

    It is first written to a temporary file named `draft_name` in the same folder. The caller
    chooses that name, so that it can delete the file after killing the worker.
    """
    masker = Masker(terms_for_masking()) if choices.masked else None
    export = Export(
        history_at(ref), choices.kind, choices.window_no, masker, conversation=choices.conversation
    )
    export.save(path, overwrite=True, report=report, draft_name=draft_name)


def find_subagent(parent: SessionRef, link: SubagentLink) -> SessionRef:
    """Return the session of the subagent that a tool call in `parent` started."""
    if link.session_id:
        log = find_log(parent.home.sessions, link.session_id)
    else:
        # Older dsh answers the call with the subagent's findings, and no id.
        log = _find_child_by_prompt(parent, link)
    if log is None:
        raise CtxtrayError(
            _("This subagent's session is not in the dsh home. It may have been deleted.")
        )
    return SessionRef(parent.home, log)


def _find_child_by_prompt(parent: SessionRef, link: SubagentLink) -> LogFile | None:
    """Return the log of the first child session that started after the call and has its prompt."""
    parent_header = read_header(parent.log)
    if parent_header is None:
        return None
    started_at = {}
    for log in find_logs(parent.home.sessions):
        header = read_header(log)
        if header and header.parent == parent_header.id and header.time >= link.called_at:
            started_at[log] = header.time
    for log in sorted(started_at, key=lambda child: started_at[child]):
        for event, _line in read_rows(log, Cursor()):
            if isinstance(event, Message) and link.prompt in event.text:
                return log
    return None

"""Building the receipt for a command from the session's log: it has run, or it never can.

Both the sender of a command and the engine use these functions, so they give the same answer.
"""

from pathlib import Path

from ctxtray.clock import now_ms
from ctxtray.commands.inbox import (
    Command,
    ContinueCommand,
    HandOffCommand,
    Receipt,
    RolloverCommand,
    TrimCommand,
    receipt_for,
)
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _, ngettext
from ctxtray.rules.policy import trim
from ctxtray.rules.session.state import Closing, Session, TrimRecord
from ctxtray.text import one_line


def already_done(command: Command, session: Session) -> Receipt | None:
    """Return a `done` receipt if the log shows that the command has run, and otherwise None.

    An engine can crash after a command has run, but before it has written the receipt.
    """
    if isinstance(command, RolloverCommand):
        closing = session.closing_of(command.compaction_id)
        if closing:
            return rollover_receipt(command, closing)
    elif isinstance(command, TrimCommand):
        for record in session.trims:
            if record.mark == command.mark:
                return _trim_receipt(command, record)
    return None


def refusal_receipt(command: Command, session: Session | None, *, loaded: bool) -> Receipt | None:
    """Return a `refused` receipt if the command can never run, and otherwise None.

    `session` is None if it has no log. `loaded` says whether some dsh has it loaded.
    """
    if command.expired(now_ms()):
        return receipt_for(command, "refused", _("Not run: the command expired after an hour."))
    if session is None:
        return None
    reason = _why_it_cannot_run(command, session, loaded)
    return receipt_for(command, "refused", reason) if reason else None


def _why_it_cannot_run(command: Command, session: Session, loaded: bool) -> str | None:
    if isinstance(command, ContinueCommand):
        return _why_it_cannot_be_continued(session)
    changes_window = not isinstance(command, HandOffCommand)
    if changes_window and command.window_no != session.window_no:
        message = _("Not run: the command is for window #{asked}, and the session is in #{live}.")
        return message.format(asked=command.window_no, live=session.window_no)
    if not session.top_level and session.turn is None and not loaded:
        return _("Not run: this subagent has finished, and dsh cannot load it by itself.")
    if isinstance(command, TrimCommand):
        try:
            trim.choose(session, command.seqs)
        except CtxtrayError as error:
            return str(error)
    return None


def _why_it_cannot_be_continued(session: Session) -> str | None:
    if not session.top_level:
        return _("Not run: this is a subagent. Continue the session that it works for.")
    if session.blank:
        return session.note or _("Not run: nothing has been said in this session yet.")
    if not session.project:
        return _("Not run: the log does not say which folder this session works in.")
    if not Path(session.project).is_dir():
        message = _("Not run: this session's folder, {path}, is gone.")
        return message.format(path=one_line(session.project, 300))
    return None


def _trim_receipt(command: TrimCommand, record: TrimRecord) -> Receipt:
    headline = ngettext(
        "Trimmed {count} result ({tokens:,} tokens).",
        "Trimmed {count} results ({tokens:,} tokens).",
        record.results,
    ).format(count=record.results, tokens=record.tokens)
    details = _("The originals stay in the archive. The next request misses the provider's cache.")
    receipt = receipt_for(command, "done", f"{headline}\n{details}")
    receipt.window_no = command.window_no
    receipt.archived_events = record.results
    receipt.archived_tokens = record.tokens
    return receipt


def rollover_receipt(
    command: Command,
    closing: Closing,
    remaining: int | None = None,
    fresh_notes: bool | None = None,
) -> Receipt:
    """Return the receipt for a rollover, where `closing` is the log's record of it.

    `remaining` is the number of tokens left in the new window, and `fresh_notes` says whether the
    agent's notes are up to date. Each is None if unknown.
    """
    lines = [
        _("Window #{number} opened.").format(number=closing.window_no + 1),
        _("Archived {events:,} events.").format(events=closing.events),
    ]
    if remaining is not None:
        lines.append(_("About {tokens:,} tokens left.").format(tokens=remaining))
    if fresh_notes is False:
        lines.append("⚠️ " + _("No fresh notes: the agent goes on from the anchor and the archive."))
    receipt = receipt_for(command, "done", "\n".join(lines))
    receipt.window_no = closing.window_no + 1
    receipt.archived_events = closing.events
    receipt.archived_tokens = closing.tokens
    receipt.remaining_tokens = remaining
    receipt.fresh_notes = fresh_notes
    return receipt

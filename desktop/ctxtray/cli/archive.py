"""The `windows`, `read` and `export` commands, which show a session's past from its log.

The log keeps every message, including those that rollovers have removed from the model's window.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import click

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.content import message_text
from ctxtray.archive.export import Export, Format, file_name
from ctxtray.archive.headings import ending, item_heading
from ctxtray.archive.history import History
from ctxtray.archive.outline import Window
from ctxtray.cli.common import (
    complete_session,
    json_option,
    print_json,
    print_table,
    say,
    session_argument,
    setup_for,
)
from ctxtray.cli.progress import ProgressLine
from ctxtray.clock import moment, now_ms
from ctxtray.connection.presence import live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.status import live_status
from ctxtray.logs.wire import compact_json
from ctxtray.rules.masking import Masker
from ctxtray.rules.wording import status as words
from ctxtray.system.private_terms import terms_for_masking
from ctxtray.text import inert


@click.command()
@session_argument
@json_option
def windows(session: str | None, as_json: bool) -> None:
    """List a session's context windows, oldest first."""
    settings, ref = setup_for(session)
    history = _read_history(ref)
    if as_json:
        print_json([_window_json(window) for window in history.windows])
        return
    status = live_status(ref.home, live_engines(ref.home), history.session, settings, now_ms())
    rows = [_window_row(window) for window in history.gauged_windows(status.likely_tokens)]
    figure_headings = [_("Window"), _("Messages"), _("Tokens")]
    heading = [*figure_headings, _("Seqs"), _("From"), _("To"), _("Ended by")]
    print_table([heading, *rows], right=range(len(figure_headings)))


@click.command()
@click.argument("session", shell_complete=complete_session)
@click.argument("seqs", metavar="SEQ...", type=click.IntRange(0), nargs=-1, required=True)
@json_option
def read(session: str, seqs: tuple[int, ...], as_json: bool) -> None:
    """Print events by their seqs: messages as text, or with --json exactly as logged."""
    _settings, ref = setup_for(session)
    history = _read_history(ref)
    events = history.raw(seqs)
    if as_json:
        print_json(events)
        return
    for number, seq in enumerate(dict.fromkeys(seqs)):
        if number:
            say()
        _print_event(history, seq, ref.home.root)


def _print_event(history: History, seq: int, home: Path) -> None:
    """Print the message with this seq, or the event's data. A damaged log can repeat a seq."""
    items = history.all_items()
    matches = [(number, item) for number, item in items if seq in (item.seq, item.pruned_seq)]
    for window_no, item in matches:
        [message] = history.load([item])
        window = _("Window #{number}").format(number=window_no)
        say(f"{window} · {item_heading(item)}", bold=True)
        say(message_text(message, home))
    if not matches:
        for event in history.raw([seq]):
            say(f"{event['type']} · seq {seq}", bold=True)
            say(compact_json(event.get("data")))


@click.command()
@session_argument
@click.option("--window", type=click.IntRange(1), metavar="N", help="Export this window only.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["markdown", "jsonl"], case_sensitive=False),
    help="By default jsonl for a FILE that ends in .jsonl, else markdown.",
)
@click.option("--masked", is_flag=True, help="Mask personal data, keys and your private terms.")
@click.option("--conversation", is_flag=True, help="Fold each run of tool steps into one line.")
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="FILE",
    help="Write here instead of printing. In a FOLDER/, the file is named by the title.",
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@json_option
def export(
    session: str | None,
    window: int | None,
    kind: Format | None,
    masked: bool,
    conversation: bool,
    output: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Export a session, or one window, as Markdown or JSONL."""
    _settings, ref = setup_for(session)
    history = _read_history(ref)
    if kind is None:
        kind = "jsonl" if output and Path(output).suffix.lower() == ".jsonl" else "markdown"
    job = Export(history, kind, window, _masker() if masked else None, conversation=conversation)
    metadata = {
        "sessionId": history.session.id,
        "windowNo": window,
        "format": kind,
        "masked": masked,
    }
    if output is None or output == "-":
        pieces = _stream_json(metadata, job) if as_json else job
        for piece in pieces:
            click.echo(piece.encode(), nl=False)
        return

    path = Path(output).expanduser()
    names_a_folder = os.path.basename(output) in ("", ".", "..")  # noqa: PTH119 - keeps a final /
    if names_a_folder:
        path.mkdir(parents=True, exist_ok=True)
        path /= file_name(history.session.name, history.session.id, kind, window, masked=masked)
    _check_target(path, force=force)
    with ProgressLine(_("Exporting…")) as line:
        job.save(path, overwrite=force, report=line.show)
    if as_json:
        print_json({**metadata, "path": str(path.absolute())})
    else:
        say(_("Exported to {path}").format(path=path))


def _check_target(path: Path, *, force: bool) -> None:
    if path.is_dir():
        message = _("{path} is not a regular file. To export into a folder, end its name with /.")
        raise CtxtrayError(message.format(path=path))
    if path.is_file() and not force:
        message = _("{path} already exists. Choose another name, or add --force.")
        raise CtxtrayError(message.format(path=path))


def _stream_json(metadata: Mapping[str, object], text: Iterable[str]) -> Iterator[str]:
    """Yield the JSON of `metadata` with an added `text` field, in pieces to save memory."""
    yield json.dumps({**metadata, "text": ""}).removesuffix('"}')  # up to the text's opening quote
    for piece in text:
        yield json.dumps(piece)[1:-1]  # escaped, without the quotes around it
    yield '"}\n'


def _read_history(ref: SessionRef) -> History:
    """Read a session. Damage is a warning, unless nothing at all could be read."""
    history = History(ref.log)
    session = history.session
    if session.note and not history.outline.rows:
        raise CtxtrayError(session.note)
    if session.note:
        click.echo(inert(session.note), err=True)
    return history


def _masker() -> Masker:
    """Return a masker that knows the private terms. Raise CtxtrayError if they cannot be read."""
    try:
        return Masker(terms_for_masking())
    except CtxtrayError as error:
        message = _("Nothing was exported, because your private terms could not be masked. {cause}")
        raise CtxtrayError(message.format(cause=error)) from None


def _window_json(window: Window) -> dict[str, object]:
    return {
        "windowNo": window.window_no,
        "live": window.live,
        "closedBy": window.closed_by,
        "trigger": window.trigger,
        "seqs": window.seqs,
        "tokens": window.tokens,
        "openedAt": window.opened_at,
        "endedAt": window.ended_at,
    }


def _window_row(window: Window) -> list[str]:
    # The system prompt survives every rollover, so its seq is left out of the range.
    seqs = [item.seq for item in window.surface if item.role != "system"]
    span = f"{min(seqs)}–{max(seqs)}" if seqs else words.UNKNOWN
    return [
        f"#{window.window_no}",
        words.count(len(window.surface)),
        words.count(window.tokens),
        span,
        moment(window.opened_at),
        moment(window.ended_at),
        ending(window),
    ]

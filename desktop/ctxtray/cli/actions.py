"""The subcommands that send the engine a command: `rollover`, `trim`, `handoff` and `continue`.

Each sends its command with `commands.client`, waits a while for the receipt, and prints it. The
exit status is 1 if the command was refused or has failed. A command that is still queued counts as
a success.
"""

import math
import sys

import click

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.cli.common import json_option, print_json, say, session_argument, setup_for
from ctxtray.commands import client
from ctxtray.commands.inbox import MAX_TRIM_SEQS, Action, Receipt
from ctxtray.connection.state import read_connection
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.preview import Preview, Previewer
from ctxtray.paths import DshHome
from ctxtray.rules.carry.inputs import checked_focus
from ctxtray.rules.policy.trim import NOTHING_OUTDATED, check_allowed, chosen, outdated
from ctxtray.rules.session.state import Session
from ctxtray.text import one_line

_DEFAULT_WAIT_SECONDS = 10


def _reject_nan(_ctx: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("give a number of seconds")
    return value


_wait_option = click.option(
    "--wait",
    type=click.FloatRange(min=0),
    callback=_reject_nan,
    metavar="SECONDS",
    help="How long to wait for the receipt. "
    f"Default: {_DEFAULT_WAIT_SECONDS} while dsh runs, else 0.",
)


@click.command()
@session_argument
@_wait_option
@click.option(
    "--notes-first", is_flag=True, help="Have the agent write its notes before the rollover."
)
@click.option(
    "--fresh", is_flag=True, help="Start clean: carry as little as possible, for a change of topic."
)
@click.option(
    "--focus",
    default="",
    metavar="TEXT",
    help="Words for the agent, which go into this one anchor.",
)
@click.option(
    "--preview",
    is_flag=True,
    help="Print the anchor and the sizes before and after. Write nothing.",
)
@click.option("--cancel", is_flag=True, help="Cancel the session's waiting commands instead.")
@json_option
def rollover(
    session: str | None,
    wait: float | None,
    notes_first: bool,
    fresh: bool,
    focus: str,
    preview: bool,
    cancel: bool,
    as_json: bool,
) -> None:
    """Open a fresh context window, with no model call."""
    settings, ref = setup_for(session)
    if preview and (cancel or notes_first):
        raise click.UsageError("--preview goes with neither --cancel nor --notes-first.")
    if preview:
        planned = Previewer(ref).preview(settings, fresh=fresh, focus=checked_focus(focus))
        _print_rollover_preview(planned, as_json)
        sys.exit(1 if planned.refusal else 0)
    elif cancel:
        _print_receipt(_cancel_waiting(ref), as_json)
    else:
        action: Action = "notes-then-rollover" if notes_first else "rollover"
        receipt = client.request(ref, settings, action, fresh=fresh, focus=focus)
        _wait_and_report(ref.home, receipt, wait, as_json)


def _print_rollover_preview(preview: Preview, as_json: bool) -> None:
    if as_json:
        print_json(preview)
    elif preview.refusal:
        say(f"❌ {preview.refusal}")
    else:
        sizes = _(
            "{before:,} → about {after:,} tokens: "
            "an anchor of {anchor:,}, and {tail:,} of the newest steps."
        ).format(
            before=preview.before_tokens,
            after=preview.after_tokens,
            anchor=preview.anchor_tokens,
            tail=preview.tail_tokens,
        )
        say(f"{preview.anchor}\n")
        say(sizes, bold=True)


def _cancel_waiting(ref: SessionRef) -> Receipt:
    """Cancel the session's waiting commands, and return the receipt of the newest."""
    session_id = read_session(ref.log).id
    commands = [command for command in client.waiting(ref.home) if command.session_id == session_id]
    if not commands:
        raise CtxtrayError(_("No command is waiting for this session."))
    # Cancelling raises an error if the engine has already taken the command. That is most likely
    # for the oldest, so start with the newest.
    receipts = [client.cancel(ref.home, command) for command in reversed(commands)]
    return receipts[0]


@click.command()
@session_argument
@click.option(
    "--seq",
    "seqs",
    type=click.IntRange(0),
    multiple=True,
    metavar="N",
    help="Trim this result. Repeat for more.",
)
@click.option("--preview", is_flag=True, help="List what would be trimmed, and change nothing.")
@_wait_option
@json_option
def trim(
    session: str | None, seqs: tuple[int, ...], preview: bool, wait: float | None, as_json: bool
) -> None:
    """Replace outdated or chosen tool results with one line each.

    Without --seq it takes reads that a later read or write covers, and the older outputs of a
    repeated command. The originals stay in the archive.
    """
    settings, ref = setup_for(session)
    if len(seqs) > MAX_TRIM_SEQS:
        raise click.BadParameter(f"give at most {MAX_TRIM_SEQS:,}", param_hint="--seq")
    if preview:
        _print_trim_preview(read_session(ref.log, with_subjects=True), seqs, as_json)
        return
    receipt = client.request(ref, settings, "trim", seqs=seqs)
    if wait is None and read_session(ref.log).turn is None:
        wait = 0  # dsh lets a tool result be replaced only during a turn, and none is running
    _wait_and_report(ref.home, receipt, wait, as_json)


def _print_trim_preview(session: Session, seqs: tuple[int, ...], as_json: bool) -> None:
    """Print the tool results that a trim would replace: those in `seqs`, or the outdated ones."""
    if session.health != "ok":
        raise CtxtrayError(session.note)
    check_allowed(session)
    groups = chosen(session, seqs) if seqs else outdated(session)
    tokens = sum(group.tokens for group in groups)
    if as_json:
        report = {
            "sessionId": session.id,
            "windowNo": session.window_no,
            "seqs": sorted(seq for group in groups for seq in group.seqs),
            "tokens": tokens,
            "groups": groups,
        }
        print_json(report)
    elif groups:
        for group in groups:
            numbers = ", ".join(str(seq) for seq in group.seqs)
            say(f"{group.text} (seq {numbers})")
        total = _(
            "A trim would remove {tokens:,} of the window's {whole:,} tokens, as dsh counts. "
            "It costs one cache miss."
        )
        say(total.format(tokens=tokens, whole=session.surface_tokens))
    else:
        say(_(NOTHING_OUTDATED))


@click.command()
@session_argument
@_wait_option
@click.option(
    "--yes", "-y", is_flag=True, help="Do not ask first. Without a terminal it never asks."
)
@json_option
def handoff(session: str | None, wait: float | None, yes: bool, as_json: bool) -> None:
    """Have the agent write CHECKPOINT.md, or draft it from the log."""
    settings, ref = setup_for(session)
    if not yes and sys.stdin.isatty():
        folder = one_line(read_session(ref.log).cwd or "?")
        question = _("Write CHECKPOINT.md in {path}? An existing one is kept as a copy.")
        click.confirm(question.format(path=folder), abort=True, err=True)
    receipt = client.request(ref, settings, "handoff")
    _wait_and_report(ref.home, receipt, wait, as_json)


@click.command("continue")
@session_argument
@click.option(
    "--focus", default="", metavar="TEXT", help="Words for the agent, which go into the anchor."
)
@_wait_option
@json_option
def continue_(session: str | None, focus: str, wait: float | None, as_json: bool) -> None:
    """Go on in a new session, with no model call.

    It has this one's journal, notes, keeps, preset, model and permissions. It needs `dsh web`.
    """
    settings, ref = setup_for(session)
    receipt = client.request(ref, settings, "continue", focus=focus)
    _wait_and_report(ref.home, receipt, wait, as_json)


def _wait_and_report(home: DshHome, receipt: Receipt, wait: float | None, as_json: bool) -> None:
    """Wait up to `wait` seconds for the final receipt, print it, and exit with 1 on a failure."""
    if wait is None:
        wait = _DEFAULT_WAIT_SECONDS if read_connection(home).engines else 0
    receipt = client.wait(home, receipt, wait)
    _print_receipt(receipt, as_json)
    if not receipt.ok:
        sys.exit(1)


def _print_receipt(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        print_json(receipt)
    else:
        say(str(receipt))

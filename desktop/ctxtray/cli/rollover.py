"""`rollover` and `handoff`."""

import sys

import click

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.readings import read_session
from ctxtray.cli.common import json_option, print_json, say, session_argument, setup_for
from ctxtray.cli.receipts import await_receipt, print_receipt, wait_option
from ctxtray.commands import client
from ctxtray.commands.inbox import Action, Receipt
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.live.preview import Previewer
from ctxtray.rules.carry.inputs import checked_focus
from ctxtray.settings import Settings
from ctxtray.text import one_line


@click.command()
@session_argument
@wait_option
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
        _preview(ref, settings, fresh, checked_focus(focus), as_json)
    elif cancel:
        print_receipt(_cancel(ref), as_json)
    else:
        action: Action = "notes-then-rollover" if notes_first else "rollover"
        await_receipt(
            ref.home, client.request(ref, settings, action, fresh=fresh, focus=focus), wait, as_json
        )


@click.command()
@session_argument
@wait_option
@click.option(
    "--yes", "-y", is_flag=True, help="Do not ask first. Without a terminal it never asks."
)
@json_option
def handoff(session: str | None, wait: float | None, yes: bool, as_json: bool) -> None:
    """Have the agent write CHECKPOINT.md, or draft it from the log."""
    settings, ref = setup_for(session)
    if not yes and sys.stdin.isatty():
        question = _("Write CHECKPOINT.md in {path}? An existing one is kept as a copy.")
        click.confirm(
            question.format(path=one_line(read_session(ref.log).cwd or "?")), abort=True, err=True
        )
    await_receipt(ref.home, client.request(ref, settings, "handoff"), wait, as_json)


def _preview(ref: SessionRef, settings: Settings, fresh: bool, focus: str, as_json: bool) -> None:
    preview = Previewer(ref).preview(settings, fresh=fresh, focus=focus)
    if as_json:
        print_json(preview)
    elif preview.refusal:
        say(f"❌ {preview.refusal}")
    else:
        sizes = _(
            "{before:,} → about {after:,} tokens: an anchor of {anchor:,}, and {tail:,} of the newest steps."
        )
        say(f"{preview.anchor}\n")
        say(
            sizes.format(
                before=preview.before_tokens,
                after=preview.after_tokens,
                anchor=preview.anchor_tokens,
                tail=preview.tail_tokens,
            ),
            bold=True,
        )
    click.get_current_context().exit(1 if preview.refusal else 0)


def _cancel(ref: SessionRef) -> Receipt:
    session_id = read_session(ref.log).id
    commands = [command for command in client.waiting(ref.home) if command.session_id == session_id]
    if not commands:
        raise CtxtrayError(_("No command is waiting for this session."))
    # Newest first: only the oldest is likely to be past cancelling, and that ends the loop.
    receipts = [client.cancel(ref.home, command) for command in reversed(commands)]
    return receipts[0]

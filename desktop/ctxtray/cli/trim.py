"""`trim`."""

import click

from ctxtray.archive.readings import read_session
from ctxtray.cli.common import json_option, print_json, say, session_argument, setup_for
from ctxtray.cli.receipts import await_receipt, wait_option
from ctxtray.commands import client
from ctxtray.commands.inbox import MAX_TRIM_SEQS
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.rules.policy.trim import NOTHING_OUTDATED, chosen, outdated
from ctxtray.rules.session.state import Session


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
@wait_option
@json_option
def trim(
    session: str | None, seqs: tuple[int, ...], preview: bool, wait: float | None, as_json: bool
) -> None:
    """Replace outdated or chosen tool results with one line each.

    Without --seq it takes reads that a later read or write covers, and the older outputs of a repeated command.
    The originals stay in the archive.
    """
    settings, ref = setup_for(session)
    if len(seqs) > MAX_TRIM_SEQS:
        raise click.BadParameter(f"give at most {MAX_TRIM_SEQS:,}", param_hint="--seq")
    if preview:
        _preview(read_session(ref.log), seqs, as_json)
        return
    receipt = client.request(ref, settings, "trim", seqs=seqs)
    if wait is None and read_session(ref.log).turn is None:  # nothing happens before the next turn
        wait = 0
    await_receipt(ref.home, receipt, wait, as_json)


def _preview(session: Session, seqs: tuple[int, ...], as_json: bool) -> None:
    if session.health != "ok":
        raise CtxtrayError(session.note)
    groups = chosen(session, seqs) if seqs else outdated(session)
    tokens = sum(group.tokens for group in groups)
    if as_json:
        taken = sorted(seq for group in groups for seq in group.seqs)
        print_json(
            {
                "sessionId": session.id,
                "windowNo": session.window_no,
                "seqs": taken,
                "tokens": tokens,
                "groups": groups,
            }
        )
        return
    for group in groups:
        say(f"{group.text} (seq {', '.join(map(str, group.seqs))})")
    total = _(
        "A trim would remove {tokens:,} of the window's {whole:,} tokens, as dsh counts. It costs one cache miss."
    )
    say(
        total.format(tokens=tokens, whole=session.surface_tokens) if groups else _(NOTHING_OUTDATED)
    )

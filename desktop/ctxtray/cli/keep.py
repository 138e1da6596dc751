"""`keep`: add, list and remove."""

import click

from ctxtray.cli.common import complete_session, json_option, print_json, say, setup_for
from ctxtray.i18n import _
from ctxtray.notes.keep_editing import add_keep, kept_message, list_keeps, remove_keep

_session_option = click.option(
    "--session",
    metavar="SESSION",
    shell_complete=complete_session,
    help="By default, the most recently active one.",
)


@click.group()
def keep() -> None:
    """Standing instructions, which go whole into every new window of a session."""


@keep.command()
@click.argument("text", nargs=-1, required=True)
@_session_option
@json_option
def add(text: tuple[str, ...], session: str | None, as_json: bool) -> None:
    """Add a keep. It is not masked."""
    settings, ref = setup_for(session)
    number = add_keep(ref, settings, " ".join(text))
    if as_json:
        _print_json(list_keeps(ref, settings))
    else:
        say(kept_message(number))


@keep.command("list")
@_session_option
@json_option
def list_(session: str | None, as_json: bool) -> None:
    """Show the keeps with their numbers."""
    settings, ref = setup_for(session)
    keeps = list_keeps(ref, settings)
    if as_json:
        _print_json(keeps)
        return
    for number, text in enumerate(keeps, 1):
        say(f"{number}. " + text.replace("\n", "\n   "))
    if not keeps:
        say(_('This session has no keeps. Add one with: ctxtray keep add "never push to main"'))


@keep.command()
@click.argument("number", type=int)
@_session_option
@json_option
def remove(number: int, session: str | None, as_json: bool) -> None:
    """Remove a keep. The later ones move up."""
    settings, ref = setup_for(session)
    remove_keep(ref, settings, number)
    if as_json:
        _print_json(list_keeps(ref, settings))
    else:
        say(_("Keep {number} is removed. The next window opens without it.").format(number=number))


def _print_json(keeps: list[str]) -> None:
    print_json([{"number": number, "text": text} for number, text in enumerate(keeps, 1)])

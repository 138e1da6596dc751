"""The `open` command, which shows a session in dsh's web page."""

import webbrowser

import click

from ctxtray.cli.common import say, session_argument, setup_for
from ctxtray.connection.page import no_browser_message, session_address
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _


@click.command()
@session_argument
@click.option("--print", "only_print", is_flag=True, help="Print the address. Start no browser.")
def open(session: str | None, only_print: bool) -> None:
    """Open a session in dsh's page."""
    settings, ref = setup_for(session)
    address = session_address(ref, settings)
    if only_print:
        say(address)
        return
    opened = webbrowser.open(address)
    if not opened:
        raise CtxtrayError(no_browser_message(address))
    say(address)
    say(_("If the page asks for a login, first open the address that dsh printed at its start."))

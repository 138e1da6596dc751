"""`autostart`."""

import click

from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.i18n import _
from ctxtray.system.autostart import login_item


@click.command()
@click.argument("state", type=click.Choice(["on", "off"]), required=False)
@json_option
def autostart(state: str | None, as_json: bool) -> None:
    """Show or set whether the tray starts at login."""
    setup()
    item = login_item()
    if state == "on":
        item.turn_on()
    elif state == "off":
        item.turn_off()
    enabled = item.is_on()
    stale = enabled and not item.is_current()
    if as_json:
        print_json({"enabled": enabled, "stale": stale, "location": item.location})
    elif stale:
        say(
            _(
                "Another installation starts at login. Run `ctxtray autostart on` to start this one."
            ),
            fg="yellow",
        )
    elif enabled:
        say(_("Context Tray starts at login, through {location}.").format(location=item.location))
    else:
        say(_("Context Tray does not start at login."))

"""`diagnose`."""

import click

from ctxtray.cli.common import json_option, print_json, say, session_argument, setup_for
from ctxtray.live.diagnosis import check_up
from ctxtray.rules.wording.diagnosis import report_text
from ctxtray.text import one_line


@click.command()
@session_argument
@json_option
def diagnose(session: str | None, as_json: bool) -> None:
    """Say what fills a session's window, and what to do about it."""
    settings, entry = setup_for(session)
    diagnosis, status = check_up(entry, settings)
    if as_json:
        print_json(diagnosis)
    else:
        say(one_line(status.name), bold=True)
        say(report_text(diagnosis, status))

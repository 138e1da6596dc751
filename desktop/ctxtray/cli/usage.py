"""`usage`."""

from typing import get_args

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.archive.usage import Grouping, UsageRow, read_spenders, usage_rows, usage_total
from ctxtray.cli.common import json_option, print_json, print_table, say, setup
from ctxtray.cli.dates import since_option
from ctxtray.cli.progress import ProgressLine
from ctxtray.i18n import _
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording import usage as usage_words
from ctxtray.rules.wording.status import UNKNOWN
from ctxtray.text import one_line


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping)),
    default="day",
    show_default=True,
    help="What a row is.",
)
@since_option
@json_option
def usage(by: Grouping, since: int | None, as_json: bool) -> None:
    """List the tokens used, and what they are estimated to have cost."""
    settings, homes = setup()
    require_homes(homes)
    with ProgressLine(_("Reading the sessions…")) as line:
        spenders = read_spenders(homes, line.show)
    rows = usage_rows(spenders, by, settings, since or 0)
    if as_json:
        print_json(rows)
    elif rows:
        _print_rows(by, rows, usage_total(spenders, settings, since or 0))
    else:
        say(
            _("No requests were made in this time.")
            if since
            else _("No requests have been made yet.")
        )


def _print_rows(by: Grouping, rows: list[UsageRow], total: UsageTotal) -> None:
    heading = [
        usage_words.groupings()[by],
        *usage_words.figure_headings(),
        _("Title") if by == "session" else "",
    ]
    body = [
        [one_line(row.key, 400) or UNKNOWN, *usage_words.figures(row), _title(row)] for row in rows
    ]
    print_table(
        [heading, *body, [_("Total"), *usage_words.figures(total), ""]],
        right=range(1, len(heading) - 1),
    )
    for sentence in usage_words.omissions(total):
        say(sentence, fg="yellow")
    say(usage_words.estimate_note(), dim=True)


def _title(row: UsageRow) -> str:
    return "" if row.name == row.key else one_line(row.name, 60)

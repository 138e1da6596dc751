"""The `usage` command, which lists the tokens used and their estimated cost."""

from typing import get_args

import click

from ctxtray.archive.catalog import require_homes
from ctxtray.archive.usage import Grouping, UsageRow, read_spenders, usage_rows, usage_total
from ctxtray.cli.common import json_option, print_json, print_table, say, setup, since_option
from ctxtray.cli.progress import ProgressLine
from ctxtray.i18n import _
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording import usage as usage_words
from ctxtray.rules.wording.status import UNKNOWN
from ctxtray.text import one_line


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping), case_sensitive=False),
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
    with ProgressLine(_("Reading the sessions…")) as progress:
        spenders = read_spenders(homes, progress.show)
    rows = usage_rows(spenders, by, settings, since or 0)
    if as_json:
        print_json(rows)
    elif rows:
        _print_rows(by, rows, usage_total(spenders, settings, since or 0))
    elif since:
        say(_("No requests were made in this time."))
    else:
        say(_("No requests have been made yet."))


def _print_rows(by: Grouping, rows: list[UsageRow], total: UsageTotal) -> None:
    """Print the rows and their total as a table, followed by what the estimate leaves out."""
    heading = [
        usage_words.groupings()[by],
        *usage_words.figure_headings(),
        _("Title") if by == "session" else "",
    ]
    table = [heading]
    for row in rows:
        key = one_line(row.key, 400) or UNKNOWN
        title = "" if row.name == row.key else one_line(row.name, 60)
        table.append([key, *usage_words.figures(row), title])
    table.append([_("Total"), *usage_words.figures(total), ""])
    figure_columns = range(1, len(heading) - 1)
    print_table(table, right=figure_columns)

    for sentence in usage_words.omissions(total):
        say(sentence, fg="yellow")
    say(usage_words.estimate_note(), dim=True)

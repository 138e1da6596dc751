"""The `tokenizer` command, which shows whether the tokenizer is installed, and downloads it."""

import click

from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.cli.progress import ProgressLine
from ctxtray.i18n import _
from ctxtray.system.tokenizer import ENCODING, URL, fetch_ranks, have_ranks, ranks_path


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def tokenizer(ctx: click.Context, as_json: bool) -> None:
    """Show or download the tokenizer with which the engine weighs new text."""
    setup()
    if ctx.invoked_subcommand is None:
        ctx.invoke(status, as_json=as_json)


@tokenizer.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the tokenizer is installed."""
    installed = have_ranks()
    if as_json:
        print_json({"installed": installed, "encoding": ENCODING, "path": str(ranks_path())})
    elif installed:
        message = _("The tokenizer {encoding} is installed: {path}")
        say(message.format(encoding=ENCODING, path=ranks_path()))
    else:
        message = _(
            "The script-aware estimate is in use. "
            "`ctxtray tokenizer fetch` downloads the tokenizer."
        )
        say(message)


@tokenizer.command()
@click.option(
    "--url", default=URL, metavar="URL", help="A mirror of o200k_base.tiktoken, or a copy on disk."
)
@click.option(
    "--timeout",
    default=60.0,
    type=click.FloatRange(0, 3600, min_open=True),
    metavar="SECONDS",
    show_default=True,
    help="The limit for the whole download.",
)
@json_option
@click.pass_context
def fetch(ctx: click.Context, url: str, timeout: float, as_json: bool) -> None:
    """Download the tokenizer (3.6 MB), unless it is installed. Its checksum is verified."""
    if not have_ranks():
        with ProgressLine(_("Downloading")) as progress:
            fetch_ranks(url, timeout, progress.show)
    ctx.invoke(status, as_json=as_json)

"""The `private-terms` command, which lists and changes the names that are always masked."""

import sys

import click

from ctxtray.cli.common import json_option, print_json, say, setup
from ctxtray.errors import CtxtrayError, UsageError
from ctxtray.i18n import _
from ctxtray.system.private_terms import change_terms, clear_terms, describe_count, list_terms

_MAX_INPUT_BYTES = 1 << 20

_terms_argument = click.argument("terms", metavar="[TERM]...", nargs=-1)


@click.group("private-terms", invoke_without_command=True)
@json_option
@click.pass_context
def private_terms(ctx: click.Context, as_json: bool) -> None:
    """Keep names that must be masked, such as customers and code names, in the system keyring."""
    setup()
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_, as_json=as_json)


@private_terms.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Print the terms, one a line."""
    terms = list_terms()
    if as_json:
        print_json(terms)
    elif terms:
        say("\n".join(terms))
    else:
        click.echo(describe_count(0), err=True)


@private_terms.command()
@_terms_argument
@json_option
def add(terms: tuple[str, ...], as_json: bool) -> None:
    """Add terms. With none given they come from a hidden prompt or standard input, and stay out
    of shell history.
    """
    stored = change_terms(add=_gather_terms(terms))
    _print_count(len(stored), as_json)


@private_terms.command()
@_terms_argument
@json_option
def remove(terms: tuple[str, ...], as_json: bool) -> None:
    """Remove terms, given as for `add`."""
    stored = change_terms(remove=_gather_terms(terms))
    _print_count(len(stored), as_json)


@private_terms.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def clear(yes: bool, as_json: bool) -> None:
    """Remove every term."""
    if not yes and sys.stdin.isatty():
        confirmed = click.confirm(_("Remove every private term?"), err=True)
        if not confirmed:
            raise CtxtrayError(_("Nothing was removed."))
    remark = clear_terms()
    if remark:
        click.echo(remark, err=True)
    _print_count(0, as_json)


def _gather_terms(arguments: tuple[str, ...]) -> list[str]:
    """Return the terms from the arguments, or else from a prompt or standard input."""
    if arguments and arguments != ("-",):
        return list(arguments)
    lines = _prompt_for_lines() if sys.stdin.isatty() else _read_piped_lines()
    terms = [line for line in lines if line.strip()]
    if not terms:
        raise UsageError(_("No term was given."))
    return terms


def _prompt_for_lines() -> list[str]:
    question = _("Term (hidden; an empty line ends)")
    lines: list[str] = []
    while True:
        line = click.prompt(question, default="", show_default=False, hide_input=True, err=True)
        if not line:
            return lines
        lines.append(line)


def _read_piped_lines() -> list[str]:
    data = sys.stdin.buffer.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise UsageError(_("The input is larger than 1 MiB, so it is no list of terms."))
    try:
        return data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UsageError(_("The input is not UTF-8 text. Save it as UTF-8.")) from None


def _print_count(count: int, as_json: bool) -> None:
    if as_json:
        print_json({"count": count})
    else:
        say(describe_count(count))

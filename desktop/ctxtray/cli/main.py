"""The `ctxtray` command. A subcommand's module is imported only when it runs, so that each starts quickly."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from ctxtray import __version__
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import set_language
from ctxtray.system.console import prepare_output
from ctxtray.text import inert

_MODULES = {
    "status": "status",
    "sessions": "status",
    "usage": "usage",
    "rollover": "rollover",
    "trim": "trim",
    "handoff": "rollover",
    "windows": "archive",
    "read": "archive",
    "search": "search",
    "export": "archive",
    "notes": "notes",
    "keep": "keep",
    "diagnose": "diagnose",
    "connect": "connection",
    "disconnect": "connection",
    "doctor": "connection",
    "private-terms": "private_terms",
    "tokenizer": "tokenizer",
    "config": "config",
    "autostart": "autostart",
    "menu-entry": "menu_entry",
    "completion": "completion",
    "viewer": "viewer",
    "demo": "demo",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(
            import_module(f"ctxtray.cli.{_MODULES[cmd_name]}"), cmd_name.replace("-", "_")
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (CtxtrayError, OSError) as error:
            click.echo(inert(f"ctxtray: {explain(error)}"), err=True)
            ctx.exit(getattr(error, "exit_code", 1))


@click.group(
    "ctxtray",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="ctxtray")
@click.option(
    "--debug",
    is_flag=True,
    help="Log each step, with no session text, to standard error and our log.",
)
@click.pass_context
def cli(ctx: click.Context, debug: bool) -> None:
    """Context pressure, rollover and archive for DeepSeek Harness. With no command, starts the tray."""
    set_language(None)
    if debug:
        _start_debugging(ctx.invoked_subcommand)
    if ctx.invoked_subcommand is None:
        from ctxtray.cli.tray import start_tray

        start_tray()


def _start_debugging(command: str | None) -> None:
    from ctxtray import app_log  # logging is slow to import, and most commands never need it

    app_log.start_debugging()
    if command:  # the tray opens a log of its own
        app_log.open_log("cli")
    app_log.logger.debug("command: %s, version %s", command or "tray", __version__)


def main() -> None:
    atexit.register(
        gc.freeze
    )  # collecting every module at exit is a tenth of a short command's time
    prepare_output()
    cli(
        prog_name="ctxtray", windows_expand_args=False
    )  # or click would expand `*`, `~` and `$` in what was quoted

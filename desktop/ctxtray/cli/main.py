"""The entry point of the `ctxtray` command, which finds and runs its subcommands.

With no subcommand, it starts the tray.
"""

from importlib import import_module
from keyword import iskeyword
from typing import Any

import click
from click.shell_completion import shell_complete

from ctxtray import __version__
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import set_language
from ctxtray.system.console import prepare_output
from ctxtray.text import inert

# Each subcommand, in the order of `--help`, and the module of this package that defines it.
_MODULES = {
    "status": "status",
    "sessions": "status",
    "usage": "usage",
    "rollover": "actions",
    "trim": "actions",
    "handoff": "actions",
    "continue": "actions",
    "open": "browser",
    "windows": "archive",
    "read": "archive",
    "search": "search",
    "export": "archive",
    "notes": "notes",
    "keep": "notes",
    "diagnose": "status",
    "connect": "connection",
    "disconnect": "connection",
    "uninstall": "uninstall",
    "doctor": "doctor",
    "private-terms": "private_terms",
    "tokenizer": "tokenizer",
    "config": "config",
    "autostart": "desktop",
    "menu-entry": "desktop",
    "completion": "main",
    "viewer": "desktop",
    "demo": "desktop",
}


class _LazyGroup(click.Group):
    """Imports a subcommand's module only when it is needed, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import a subcommand. Its function has a name like `menu_entry` or `continue_`."""
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"ctxtray.cli.{_MODULES[cmd_name]}")
        function = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name.replace("-", "_")
        command: click.Command = getattr(module, function)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand, and report an expected error with no traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (CtxtrayError, OSError) as error:
            click.echo(inert(f"ctxtray: {explain(error)}"), err=True)
            ctx.exit(error.exit_code if isinstance(error, CtxtrayError) else 1)


@click.group(
    "ctxtray",
    cls=_LazyGroup,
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
    """Context pressure, rollover and archive for DeepSeek Harness.
    With no command, starts the tray.
    """
    set_language(None)
    if debug:
        from ctxtray import app_log  # logging is slow to import, and most commands never need it

        app_log.start_debugging()
        if ctx.invoked_subcommand:  # the tray opens a log of its own
            app_log.open_log("cli")
        command = ctx.invoked_subcommand or "tray"
        app_log.logger.debug("command: %s, version %s", command, __version__)
    if ctx.invoked_subcommand is None:
        from ctxtray.cli.tray import start_tray

        start_tray()


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
def completion(shell: str) -> None:
    """Print a script that completes commands, options and session ids.

    \b
    bash, zsh: eval "$(ctxtray completion bash)"
    fish:      ctxtray completion fish | source
    """
    shell_complete(cli, {}, "ctxtray", "_CTXTRAY_COMPLETE", f"{shell}_source")


def main() -> None:
    """Run the command line. Every launcher starts here."""
    prepare_output()
    # On Windows, click would otherwise expand `*`, `~` and `$` even in what was quoted.
    cli(prog_name="ctxtray", windows_expand_args=False)

"""Prints the commands, flags, settings and entry points of the Context Tray that runs it, one a line."""

from importlib.metadata import distribution

import click
import msgspec

from ctxtray.cli.main import cli
from ctxtray.settings import Settings


def walk(command, path):
    print(path)
    for parameter in command.params:
        choices = getattr(parameter.type, "choices", ())
        for name in (
            (*parameter.opts, *parameter.secondary_opts)
            if isinstance(parameter, click.Option)
            else ()
        ):
            print(path, name, *(["flag"] if parameter.is_flag else []))
            print(*(f"{path} {name} {choice}" for choice in choices), sep="\n")
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            walk(command.get_command(context, name), f"{path} {name}")


walk(cli, "ctxtray")
print(*(f"setting {key}" for key in msgspec.to_builtins(Settings())), sep="\n")
print(
    *(f"{point.name} = {point.value}" for point in distribution("dsh-context-tray").entry_points),
    sep="\n",
)

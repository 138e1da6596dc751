"""Print the commands, flags, settings and entry points of the installed Context Tray."""

from importlib.metadata import distribution

import click
import msgspec

from ctxtray.cli.main import cli
from ctxtray.settings import Settings


def walk(command, path):
    print(path)
    for parameter in command.params:
        if not isinstance(parameter, click.Option):
            continue
        for name in (*parameter.opts, *parameter.secondary_opts):
            print(path, name, "flag" if parameter.is_flag else "value")
            for choice in getattr(parameter.type, "choices", ()):
                print(path, name, choice)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            walk(command.get_command(context, name), f"{path} {name}")


walk(cli, "ctxtray")
for key in msgspec.to_builtins(Settings()):
    print("setting", key)
for point in distribution("dsh-context-tray").entry_points:
    print(point.name, "=", point.value)

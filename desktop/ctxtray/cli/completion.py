"""`completion`."""

import click
from click.shell_completion import shell_complete


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands, options and session ids.

    \b
    bash, zsh: eval "$(ctxtray completion bash)"
    fish:      ctxtray completion fish | source
    """
    shell_complete(ctx.find_root().command, {}, "ctxtray", "_CTXTRAY_COMPLETE", f"{shell}_source")

"""`demo`."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ctxtray.cli.common import say, setup
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _
from ctxtray.paths import can_demo
from ctxtray.settings.file import save_settings
from ctxtray.system.console import rerun_in_hidden_console


@click.command()
def demo() -> None:
    """Try the tray on a throw-away home, with real dsh and a scripted model. No key, no network."""
    from ctxtray.cli.tray import start_tray
    from ctxtray.demo.story import Story

    settings, _homes = setup()
    if not can_demo():
        raise CtxtrayError(
            _(
                'The demo needs dsh\'s own wheel. In a checkout, run ./run demo, or pip install ".[demo]".'
            )
        )
    if (code := rerun_in_hidden_console()) is not None:
        sys.exit(code)
    with TemporaryDirectory(prefix="ctxtray-demo-", ignore_cleanup_errors=True) as folder:
        root = Path(folder).resolve()
        os.environ.update(DSH_HOME=str(root / "dsh"), CTXTRAY_HOME=str(root / "ctxtray"))
        save_settings({"language": settings.language})
        with Story(
            root,
            on_failure=lambda cause: say(_("The demo's dsh stopped: {cause}").format(cause=cause)),
        ):
            start_tray(demo=True)

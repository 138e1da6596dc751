"""`python -m bench.polling`: the cost of looking for appends, as on Windows and macOS."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import click

from bench.homes import DEFAULT_FOLDER, WORKLOADS, ensure_home, start_log
from bench.measure import machine, scratch_environment, verdict
from bench.story import Story
from ctxtray.clock import now_ms
from ctxtray.connection.install import connect
from ctxtray.monitor.service import Monitor
from ctxtray.monitor.snapshot import Snapshot
from ctxtray.paths import DshHome

_SETTLE_SECONDS = 15


@click.command()
@click.option(
    "--idle",
    type=click.IntRange(1),
    default=360,
    show_default=True,
    help="Seconds to watch it idle.",
)
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=DEFAULT_FOLDER,
    help="Where homes are kept.",
)
def main(idle: int, folder: Path) -> None:
    """Measure the monitor on a home of 3,500 idle sessions and one live one.

    The default time spans one look at them all.
    """
    crowd = ensure_home(folder, "crowd")
    print(machine())
    with tempfile.TemporaryDirectory(dir=folder.absolute()) as name:
        home = shutil.copytree(crowd, Path(name, "dsh"), copy_function=os.link)
        number = WORKLOADS["crowd"].sessions + 1
        start = now_ms()
        with start_log(home, number, start) as file:
            Story(file, number, start).turn()
        with (
            patch.dict(os.environ, scratch_environment(Path(name, "user"), home), clear=True),
            patch("ctxtray.monitor.home.misses_appends", return_value=True),
        ):
            connect(DshHome(home))
            percent = _idle_percent(idle)
    print(f"Idle for {idle} s: {percent:.2f}% of a core; {verdict('< 0.2%', percent < 0.2)}")


def _idle_percent(seconds: int) -> float:
    snapshots: list[Snapshot] = []
    monitor = Monitor(snapshots.append)
    monitor.start()
    time.sleep(_SETTLE_SECONDS)
    before = time.process_time()
    time.sleep(seconds)
    spent = time.process_time() - before
    monitor.stop()
    if not snapshots[-1].sessions:
        raise click.ClickException("The monitor does not follow the live session.")
    return 100 * spent / seconds


if __name__ == "__main__":
    main()

"""`python -m bench.viewer`: the viewer inside the tray, on one session of 200 MB. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from select import select
from statistics import median
from typing import NamedTuple

import click
import psutil

from bench.homes import DEFAULT_FOLDER, ensure_home
from bench.measure import MIB, scratch_environment
from ctxtray.cli.common import print_table

_SAMPLE_SECONDS = 0.02
# Not `-m`: the viewer's workers would import the tour again, and Qt with it.
_TOUR = [sys.executable, "-c", "from bench.viewer_tour import main; main()"]
# Each figure's name, unit and bar.
_ROWS = {
    "first_ms": ("First opening", "ms", None),
    "open_median_ms": ("Opening a window, median", "ms", None),
    "open_ms": ("Opening a window, slowest", "ms", 150),
    "scroll_ms": ("Longest block while scrolling", "ms", 50),
    "search_ms": ("Longest block while searching", "ms", 50),
    "before_mib": ("Memory before the viewer opens", "MiB", None),
    "own_mib": ("Peak memory of the process", "MiB", 200),
    "peak_mib": ("Peak memory, with helper processes", "MiB", 200),
    "summed_mib": ("The same, with libraries counted in each process", "MiB", 200),
    "after_mib": ("Memory after the viewer closes", "MiB", None),
    "kept_percent": ("Of the viewer's share, not given back", "%", 50),
}


class _Weight(NamedTuple):
    """The resident memory of the tray at one moment."""

    mib: float
    """With its helpers, but for their libraries, which the tray has mapped too."""
    summed_mib: float
    """With all of its helpers' memory."""
    own_mib: float
    """Without its helpers."""


@click.command()
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=DEFAULT_FOLDER,
    help="Where homes are kept.",
)
@click.option("--on-screen", is_flag=True, help="Draw on $DISPLAY, and not offscreen.")
@click.option("--cached", is_flag=True, help="Read the session once before each run.")
def main(repeats: int, folder: Path, on_screen: bool, cached: bool) -> None:
    """Tour the viewer, each time as a new user. Exit with 1 if a median misses its bar."""
    home = ensure_home(folder, "long")
    if on_screen:
        screen = {key: os.environ[key] for key in ("DISPLAY", "XAUTHORITY") if key in os.environ}
    else:
        screen = {"QT_QPA_PLATFORM": "offscreen"}
    runs = [_run(home, screen, cached) for _number in range(repeats)]

    table = [["", "Median", "Range", "Bar"]]
    missed = False
    for key, (name, unit, bar) in _ROWS.items():
        values = [run[key] for run in runs]
        if bar is None:
            verdict = ""
        elif median(values) < bar:
            verdict = f"{bar} met"
        else:
            verdict = f"{bar} MISSED"
            missed = True
        spread = f"{min(values):,.0f}–{max(values):,.0f}"
        table.append([name, f"{median(values):,.0f} {unit}", spread, verdict])
    print_table(table, right=(1, 2))
    sys.exit(missed)


def _run(home: Path, screen: dict[str, str], cached: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as user:
        environment = scratch_environment(Path(user), home) | screen
        environment["QT_LOGGING_RULES"] = "default.warning=false"
        if cached:
            command = [sys.executable, "-m", "ctxtray", "windows"]
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        with psutil.Popen(
            _TOUR,
            env=environment,
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as tour:
            _no_figures, weights = _weigh_until_report(tour)
            before = weights[-1].mib
            figures, weights = _weigh_until_report(tour)
    peak = max(weight.mib for weight in weights)
    after = weights[-1].mib
    return figures | {
        "before_mib": before,
        "own_mib": max(weight.own_mib for weight in weights),
        "peak_mib": peak,
        "summed_mib": max(weight.summed_mib for weight in weights),
        "after_mib": after,
        "kept_percent": 100 * (after - before) / (peak - before),
    }


def _weigh_until_report(tour: psutil.Popen) -> tuple[dict[str, float], list[_Weight]]:
    """Return the tour's next report and its weights until then, the last while it rests."""
    weights = []
    while not select([tour.stdout], [], [], _SAMPLE_SECONDS)[0]:
        with suppress(psutil.Error):
            weights.append(_weigh(tour))
    line = tour.stdout.readline()
    if not line:
        raise click.ClickException("The tour of the viewer failed.")
    weights.append(_weigh(tour))
    os.write(tour.stdin.fileno(), b"\n")
    return json.loads(line), weights


def _weigh(tray: psutil.Process) -> _Weight:
    own = tray.memory_info().rss
    command = tray.cmdline()
    # A child that has yet to exec is still the tray itself.
    helpers = [
        child.memory_info() for child in tray.children(recursive=True) if child.cmdline() != command
    ]
    summed = own + sum(helper.rss for helper in helpers)
    libraries = sum(helper.shared for helper in helpers)
    return _Weight((summed - libraries) / MIB, summed / MIB, own / MIB)


if __name__ == "__main__":
    main()

"""`python -m bench.viewer`: the viewer inside the tray, on one session of 200 MB. Linux only."""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from select import select
from statistics import median
from subprocess import PIPE
from typing import NamedTuple

import click
import psutil

from bench.homes import DEFAULT_FOLDER, ensure_home
from bench.measure import MIB, scratch_environment
from ctxtray.cli.common import print_table

_SAMPLE_SECONDS = 0.02
# Not `-m`: the viewer's workers would import the tour again, and Qt with it.
_TOUR = [sys.executable, "-c", "from bench.viewer_tour import main; main()"]
_ROWS = {
    "first_ms": ("First opening, with no cache", "ms", None),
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
    mib: float
    """All that is resident of the tray, and of each helper all but the libraries, which the tray has mapped too."""
    summed_mib: float
    own_mib: float


@click.command()
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=DEFAULT_FOLDER,
    help="Where homes are kept.",
)
@click.option("--on-screen", is_flag=True, help="Draw on $DISPLAY, and not offscreen.")
def main(repeats: int, folder: Path, on_screen: bool) -> None:
    """Each run starts with no cache. Exits with 1 if the median of the runs misses a bar."""
    home = ensure_home(folder, "long")
    screen = {name: os.environ[name] for name in ("DISPLAY", "XAUTHORITY") if name in os.environ}
    runs = [
        _run(home, screen if on_screen else {"QT_QPA_PLATFORM": "offscreen"})
        for _number in range(repeats)
    ]
    table, missed = [], False
    for key, (name, unit, bar) in _ROWS.items():
        values = [run[key] for run in runs]
        miss = bar is not None and median(values) >= bar
        missed |= miss
        verdict = "" if bar is None else f"{bar} {'MISSED' if miss else 'met'}"
        table.append(
            [
                name,
                f"{median(values):,.0f} {unit}",
                f"{min(values):,.0f}–{max(values):,.0f}",
                verdict,
            ]
        )
    print_table([["", "Median", "Range", "Bar"], *table], right=(1, 2))
    sys.exit(missed)


def _run(home: Path, screen: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as user:
        environment = (
            scratch_environment(Path(user), home)
            | screen
            | {"QT_LOGGING_RULES": "default.warning=false"}
        )
        with psutil.Popen(
            _TOUR, env=environment, cwd=Path(__file__).parents[1], stdin=PIPE, stdout=PIPE
        ) as tour:
            before = _weigh_until_report(tour)[1][-1].mib
            figures, weights = _weigh_until_report(tour)
    peak, after = max(weight.mib for weight in weights), weights[-1].mib
    return figures | {
        "before_mib": before,
        "own_mib": max(weight.own_mib for weight in weights),
        "peak_mib": peak,
        "summed_mib": max(weight.summed_mib for weight in weights),
        "after_mib": after,
        "kept_percent": 100 * (after - before) / (peak - before),
    }


def _weigh_until_report(tour: psutil.Popen) -> tuple[dict[str, float], list[_Weight]]:
    """The last weight is taken while the tour stands still."""
    weights = []
    while not select([tour.stdout], [], [], _SAMPLE_SECONDS)[0]:
        with suppress(psutil.Error):
            weights.append(_weigh(tour))
    if not (line := tour.stdout.readline()):
        raise click.ClickException("The tour of the viewer failed.")
    weights.append(_weigh(tour))
    os.write(tour.stdin.fileno(), b"\n")
    return json.loads(line), weights


def _weigh(tray: psutil.Process) -> _Weight:
    own, command = tray.memory_info().rss, tray.cmdline()
    # A child that has yet to exec is still the tray itself.
    helpers = [
        child.memory_info() for child in tray.children(recursive=True) if child.cmdline() != command
    ]
    summed = own + sum(helper.rss for helper in helpers)
    return _Weight(
        (summed - sum(helper.shared for helper in helpers)) / MIB, summed / MIB, own / MIB
    )


if __name__ == "__main__":
    main()

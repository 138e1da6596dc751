"""`python -m bench`: `sessions`, `usage` and `search` beside the floor and peers. Linux only."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import click

from bench.contenders import BASELINE, OURS, PEERS, Contender, contenders, find_peers
from bench.homes import DEFAULT_FOLDER, ensure_home
from bench.measure import MIB, Timing, machine, peak_mib, scratch_environment, timed, verdict
from ctxtray.cli.common import print_table
from ctxtray.files import write_atomic

_TIME_BARS = {
    "month": {"sessions cold": 2.7, "sessions warm": 0.5, "search cold": 1.7, "search warm": 0.55},
    "long": {"sessions cold": 4.0, "sessions warm": 0.5, "search cold": 4.0, "search warm": 0.55},
}
_SCALED_TIME_BARS = {"search warm": 0.2}
_MEMORY_BAR_MIB = 120
_JOBS = ("floor", "sessions", "usage", "search", "index")
_USAGE_BAR = 1.1  # times `sessions`
_BASELINE_BAR = 1.2
_OFFLINE = "CTXTRAY_BENCH_OFFLINE"
_TO_BEAT = {"sessions cold": "tokscale", "search warm": "rg"}


@dataclass
class Row:
    """The runs of one contender with its cache in one state."""

    contender: Contender
    state: str
    timings: list[Timing] = field(default_factory=list)
    memory: float = 0
    cache_mib: float = 0

    @property
    def job(self) -> str:
        return f"{self.contender.job} {self.state}".strip()

    @property
    def seconds(self) -> float:
        return median(timing.seconds for timing in self.timings)

    @property
    def cpu_seconds(self) -> float:
        return median(timing.cpu_seconds for timing in self.timings)

    @property
    def answered(self) -> bool:
        """Whether every run did the job."""
        outputs = [timing.output for timing in self.timings]
        return all(
            self.contender.proof in output and "Traceback" not in output[:100] for output in outputs
        )


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_TIME_BARS)))
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@click.option(
    "--scale",
    type=click.IntRange(2),
    metavar="N",
    help="Run the month, then N times as many sessions.",
)
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=DEFAULT_FOLDER,
    help="Where homes are kept.",
)
@click.option(
    "--peer",
    "given",
    type=(click.Choice(PEERS), click.Path(exists=True, dir_okay=False)),
    multiple=True,
    help="A peer that is not on PATH, and its program.",
)
@click.option(
    "--baseline",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    metavar="PROGRAM",
    help="Another `ctxtray`, such as the last release's, to run beside this one.",
)
@click.option("--no-peers", is_flag=True, help="Run only Context Tray and the floor.")
def main(
    names: tuple[str, ...],
    repeats: int,
    scale: int | None,
    folder: Path,
    given: tuple[tuple[str, str], ...],
    baseline: str | None,
    no_peers: bool,
) -> None:
    """Compare whole processes on these homes; by default, month and long."""
    peers = {}
    if not no_peers:
        peers = find_peers({name: str(Path(path).absolute()) for name, path in given})
    if peers and not os.environ.get(_OFFLINE):
        # Peers get no network. The whole run moves into the namespace, so that no timing includes
        # making one.
        command = ["unshare", "-rn", sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, _OFFLINE: "1"})

    print(f"{machine()}. Medians of {repeats} interleaved runs.")
    absent = [name for name in PEERS if name not in peers]
    if absent and not no_peers:
        print(f"Skipped, since neither on PATH nor given with --peer: {', '.join(absent)}")
    if not names:
        names = ("month",) if scale else ("month", "long")
    for name in names:
        home = ensure_home(folder, name)
        rows = _race(home, contenders(home, peers, baseline), repeats)
        _report(home, rows, partial(_against_the_bars, _TIME_BARS[name], rows))
        if scale and name == "month":
            home = ensure_home(folder, name, scale)
            quick = [each for each in contenders(home, peers, baseline) if not each.slow]
            scaled = _race(home, quick, repeats)
            _report(home, scaled, partial(_against_the_month, scale, rows, scaled))


def _race(home: Path, entrants: list[Contender], repeats: int) -> list[Row]:
    """Run all entrants in turn, round after round.

    The first round weighs them, and warms the page cache. The rest are timed, with no sampler.
    """
    rows = [Row(each, state) for each in entrants for state in each.states]
    with tempfile.TemporaryDirectory() as scratch:
        user = Path(scratch, "user")
        for round_no in range(repeats + 1):
            for row in rows:
                contender = row.contender
                if contender.slow and row.timings:
                    continue
                if row.state == contender.states[0] and user.exists():
                    shutil.rmtree(user)
                environment = scratch_environment(user, home) | dict(contender.environment)
                for path, text in contender.files:
                    write_atomic(user / path, text.encode())
                if round_no:
                    row.timings.append(timed(contender.command, environment))
                else:
                    row.memory = peak_mib(contender.command, environment)
                    row.cache_mib = _size_mib(user)
    return sorted(rows, key=lambda row: _JOBS.index(row.contender.job))


def _row_of(rows: list[Row], name: str, job: str) -> Row:
    return next(row for row in rows if (row.contender.name, row.job) == (name, job))


def _floor(rows: list[Row]) -> float:
    return next(row.seconds for row in rows if row.contender.job == "floor" and row.answered)


def _report(home: Path, rows: list[Row], judge: Callable[[Row], Iterator[str]]) -> None:
    print(f"\n{home.name}: {_size_mib(home):.0f} MiB of logs")
    table = [
        ["Job", "Program", "Seconds", "Range", "CPU", "× floor", "Peak MiB", "Cache MiB", "Bar"]
    ]
    for row in rows:
        seconds = [timing.seconds for timing in row.timings]
        figures = [
            f"{row.seconds:.3f}",
            f"{min(seconds):.2f}–{max(seconds):.2f}",
            f"{row.cpu_seconds:.2f}",
            f"{row.seconds / _floor(rows):.2f}",
            f"{row.memory:.0f}",
            f"{row.cache_mib:.1f}" if row.cache_mib else "",
        ]
        remark = ""
        if not row.answered:
            remark = "gave no answer"
        elif row.contender.name == OURS:
            remark = ", ".join(judge(row))
        table.append([row.job, row.contender.name, *figures, remark])
    print_table(table, right=range(2, 8))


def _against_the_bars(bars: dict[str, float], rows: list[Row], ours: Row) -> Iterator[str]:
    if ours.contender.job == "usage":
        listing = _row_of(rows, OURS, f"sessions {ours.state}")
        yield verdict(f"≤ {_USAGE_BAR} × sessions", ours.seconds <= _USAGE_BAR * listing.seconds)
    elif ours.job in bars:
        yield verdict(f"≤ {bars[ours.job]} ×", ours.seconds <= bars[ours.job] * _floor(rows))
    yield verdict(f"≤ {_MEMORY_BAR_MIB} MiB", ours.memory <= _MEMORY_BAR_MIB)
    for other in rows:
        name = other.contender.name
        if not other.answered:
            continue
        if name == _TO_BEAT.get(ours.job) and other.state in ("", ours.state):
            yield verdict(f"ahead of {name}", ours.seconds < other.seconds)
        if name == BASELINE and other.job == ours.job:
            ratio = ours.seconds / other.seconds
            yield verdict(
                f"{ratio:.2f} × the baseline: ≤ {_BASELINE_BAR} ×", ratio <= _BASELINE_BAR
            )


def _against_the_month(scale: int, month: list[Row], rows: list[Row], ours: Row) -> Iterator[str]:
    base = _row_of(month, OURS, ours.job).seconds
    yield verdict(
        f"{ours.seconds / base:.1f} × the month: ≤ {scale} ×", ours.seconds <= scale * base
    )
    yield from _against_the_bars(_SCALED_TIME_BARS, rows, ours)


def _size_mib(folder: Path) -> float:
    files = (Path(parent, name) for parent, _folders, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files) / MIB


if __name__ == "__main__":
    main()

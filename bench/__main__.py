"""`python -m bench`: `sessions` and `search` beside the floor and the peers, on the same homes. Linux only."""

import os
import platform
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import click

from bench.contenders import PEERS, Contender, contenders, find_peers
from bench.homes import DEFAULT_FOLDER, ensure_home
from bench.measure import MIB, Timing, peak_mib, scratch_environment, timed
from ctxtray.cli.common import print_table

_TIME_BARS = {
    "month": {("sessions", "cold"): 2.7, ("sessions", "warm"): 0.5, ("search", "cold"): 2.7, ("search", "warm"): 0.8},
    "long": {("sessions", "cold"): 4.0, ("sessions", "warm"): 0.5, ("search", "cold"): 4.0, ("search", "warm"): 0.8},
}
_TIME_BARS["ten-months"] = _TIME_BARS["month"]  # the floor grows linearly, so the same ratios mean that we do
_MEMORY_BARS = {"month": 120, "long": 120, "ten-months": 240}
_OFFLINE = "CTXTRAY_BENCH_OFFLINE"
_TO_BEAT = {("sessions", "cold"): "tokscale", ("search", "warm"): "rg"}


@dataclass
class Row:
    contender: Contender
    state: str
    timings: list[Timing] = field(default_factory=list)
    memory: float = 0
    cache_mib: float = 0

    @property
    def seconds(self) -> float:
        return median(timing.seconds for timing in self.timings)

    @property
    def answered(self) -> bool:
        outputs = [timing.output for timing in self.timings]
        return all(self.contender.proof in output and "Traceback" not in output[:100] for output in outputs)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(_TIME_BARS)))
@click.option("--repeats", type=click.IntRange(1), default=5, show_default=True)
@click.option("--folder", type=click.Path(path_type=Path), default=DEFAULT_FOLDER, help="Where homes are kept.")
@click.option(
    "--peer",
    "given",
    type=(click.Choice(PEERS), click.Path(exists=True, dir_okay=False)),
    multiple=True,
    help="A peer that is not on PATH, and its program; for zstandard, a Python that has it.",
)
@click.option("--no-peers", is_flag=True, help="Run only Context Tray and the floor.")
def main(
    names: tuple[str, ...], repeats: int, folder: Path, given: tuple[tuple[str, str], ...], no_peers: bool
) -> None:
    """Compare whole processes on these homes; by default, month and long."""
    peers = {} if no_peers else find_peers({name: str(Path(path).absolute()) for name, path in given})
    if peers and not os.environ.get(_OFFLINE):
        # Peers get no network. The whole run moves into the namespace, so that no timing includes making one.
        os.execvpe("unshare", ["unshare", "-rn", sys.executable, *sys.orig_argv[1:]], {**os.environ, _OFFLINE: "1"})
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}")
    print(f"Medians of {repeats} interleaved runs. Not run: {', '.join(sorted({*PEERS} - {*peers})) or 'none'}")
    for name in names or ("month", "long"):
        home = ensure_home(folder, name)
        print(f"\n{name}: {_size_mib(home):.0f} MiB of logs")
        _report(name, _race(home, contenders(home, peers), repeats))


def _race(home: Path, entrants: list[Contender], repeats: int) -> list[Row]:
    """The first round weighs, and warms the page cache. The rest are timed, with no sampler running."""
    rows = [Row(each, state) for each in entrants for state in (("cold", "warm") if each.caches else ("",))]
    with tempfile.TemporaryDirectory() as scratch:
        user = Path(scratch, "user")
        for round_no in range(repeats + 1):
            for row in rows:
                if row.state != "warm" and user.exists():
                    shutil.rmtree(user)
                environment = scratch_environment(user, home) | dict(row.contender.environment)
                if round_no:
                    row.timings.append(timed(row.contender.command, environment))
                else:
                    row.memory, row.cache_mib = peak_mib(row.contender.command, environment), _size_mib(user)
    return sorted(rows, key=lambda row: ["floor", "sessions", "search"].index(row.contender.job))


def _report(name: str, rows: list[Row]) -> None:
    floor = min(row.seconds for row in rows if row.contender.job == "floor" and row.answered)
    table = [["Job", "Program", "Seconds", "Range", "CPU", "× floor", "Peak MiB", "Cache MiB", "Bar"]]
    for row in rows:
        seconds = [timing.seconds for timing in row.timings]
        figures = [
            f"{row.seconds:.3f}",
            f"{min(seconds):.2f}–{max(seconds):.2f}",
            f"{median(timing.cpu_seconds for timing in row.timings):.2f}",
            f"{row.seconds / floor:.2f}",
            f"{row.memory:.0f}",
            f"{row.cache_mib:.1f}" if row.state else "",
        ]
        verdict = _verdict(name, row, rows, floor) if row.answered else "gave no answer"
        table.append([f"{row.contender.job} {row.state}", row.contender.name, *figures, verdict])
    print_table(table, right=range(2, 8))


def _verdict(name: str, row: Row, rows: list[Row], floor: float) -> str:
    if row.contender.name != "ctxtray":
        return ""
    job = (row.contender.job, row.state)
    bars = {
        f"≤ {_TIME_BARS[name][job]} ×": row.seconds <= _TIME_BARS[name][job] * floor,
        f"≤ {_MEMORY_BARS[name]} MiB": row.memory <= _MEMORY_BARS[name],
    }
    for peer in rows:
        if peer.contender.name == _TO_BEAT.get(job) and peer.state in ("", row.state) and peer.answered:
            bars[f"ahead of {peer.contender.name}"] = row.seconds < peer.seconds
    return ", ".join(f"{bar} {'holds' if held else 'MISSED'}" for bar, held in bars.items())


def _size_mib(folder: Path) -> float:
    files = (Path(parent, name) for parent, _folders, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files) / MIB


if __name__ == "__main__":
    main()

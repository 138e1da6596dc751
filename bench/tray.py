"""`python -m bench.tray`: the real tray on 3,500 sessions, measured from outside. Linux only."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import click
import psutil

from bench.homes import DEFAULT_FOLDER, WORKLOADS, ensure_home, start_log
from bench.measure import MIB, machine, scratch_environment, verdict
from bench.screen import PROGRAMS, Screen, open_screen, running, shows
from bench.story import Story
from ctxtray.cli.common import print_table
from ctxtray.clock import now_ms
from ctxtray.paths import own_command

Row = tuple[str, str, str, str]

# The colours that the icon draws.
_DISC = "#232120"
_QUIET_RING = "#f6f4f1"
_BARE = [sys.executable, str(Path(__file__).with_name("bare_tray.py")), _DISC]
_PROMPTS = (200_000, 410_000)  # exactly twice would look like a count that a gateway repeats
_MOST_MIB = 100
_APPENDS = 100
_ROLLOVERS = 200
_TURNS_PER_WINDOW = 10
_PANEL_SECONDS = 5  # for its worker to have read the session
_SETTLE_SECONDS = 12  # the tray saves its cache once a log has been quiet for ten


@click.command()
@click.option(
    "--repeats", type=click.IntRange(1), default=9, show_default=True, help="Starts of each tray."
)
@click.option(
    "--idle",
    type=click.IntRange(1),
    default=60,
    show_default=True,
    help="Seconds to watch it idle.",
)
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=DEFAULT_FOLDER,
    help="Where homes are kept.",
)
def main(repeats: int, idle: int, folder: Path) -> None:
    """Time the tray by the pixels of its icon, beside a bare PySide6 tray."""
    missing = [program for program in PROGRAMS if not shutil.which(program)]
    if missing:
        raise click.ClickException(f"Not installed: {', '.join(missing)}")
    crowd = ensure_home(folder, "crowd")
    print(machine())
    with (
        tempfile.TemporaryDirectory(dir=folder.absolute()) as name,
        tempfile.TemporaryDirectory() as runtime,
    ):
        scratch = Path(name)
        home = shutil.copytree(crowd, scratch / "dsh", copy_function=os.link)
        environment = scratch_environment(scratch / "user", home) | {"XDG_RUNTIME_DIR": runtime}
        subprocess.run(
            [*own_command(), "connect"], env=environment, stdout=subprocess.DEVNULL, check=True
        )
        number = WORKLOADS["crowd"].sessions + 1
        start = now_ms() - 200_000
        with start_log(home, number, start) as file, open_screen(scratch, environment) as screen:
            story = Story(file, number, start)
            for _turn in range(6):
                story.turn()
            story.remark(_PROMPTS[0])
            environment["DISPLAY"] = screen.display
            rows = [
                *_starts(screen, environment, repeats),
                *_a_day(screen, environment, story, idle),
            ]
    print_table([("Measure", "Ours", "Bare", "Bar"), *rows], right=(1, 2))


def _starts(screen: Screen, environment: dict[str, str], repeats: int) -> Iterator[Row]:
    """Measure the time from a start to the icon, and to its first reading."""

    def seconds_until(command: list[str], *colours: str) -> list[float]:
        screen.wait(lambda pixels: not shows(_DISC)(pixels))
        began = time.perf_counter()
        with running(command, environment):
            return [screen.wait(shows(colour)) - began for colour in colours]

    runs = []
    for _run in range(repeats + 1):
        shutil.rmtree(Path(environment["HOME"], ".cache", "ctxtray"), ignore_errors=True)
        (bare,) = seconds_until(_BARE, _DISC)
        icon, reading = seconds_until(own_command(), _DISC, _QUIET_RING)
        runs.append((bare, icon, reading))
    del runs[0]  # it only warms the page cache
    bare, icon, reading = map(median, zip(*runs, strict=True))
    for name, seconds in (("Start to icon", icon), ("Start to reading, no cache", reading)):
        ours = f"{seconds * 1000:.0f} ms, {seconds / bare:.2f} ×"
        yield name, ours, f"{bare * 1000:.0f} ms", ""


def _a_day(screen: Screen, environment: dict[str, str], story: Story, idle: int) -> Iterator[Row]:
    """Measure one tray through many rollovers, an idle spell, and the opening of its panel."""
    with running(_BARE, environment) as process:
        screen.wait(shows(_DISC))
        bare = _resident_mib(psutil.Process(process.pid))

    def memory(name: str) -> Row:
        mib = _resident_mib(tray)
        bar = verdict(f"≤ {_MOST_MIB} MiB", mib <= _MOST_MIB)
        return f"Resident, {name}", f"{mib:.1f} MiB", f"{bare:.1f} MiB", bar

    with running(own_command(), environment) as process:
        tray = psutil.Process(process.pid)
        screen.wait(shows(_QUIET_RING))
        time.sleep(2)
        yield memory("after the start")
        yield _repaints(screen, story)
        sizes = []
        for _window in range(_ROLLOVERS):
            for _turn in range(_TURNS_PER_WINDOW):
                story.turn()
            story.roll_over()
            sizes.append(_resident_mib(tray))
        yield _repaints(screen, story)
        yield memory(f"after {story.seq:,} events and {_ROLLOVERS} rollovers")
        growth = max(sizes) - sizes[9]
        yield (
            "Growth after the tenth rollover",
            f"{growth:.1f} MiB",
            "",
            verdict("≤ 1 MiB", growth <= 1),
        )
        yield from _idle(tray, idle)
        # A second launch opens the panel.
        subprocess.run(own_command(), env=environment, stderr=subprocess.DEVNULL, check=True)
        time.sleep(_PANEL_SECONDS)
        yield memory("with the panel open")
        children = sum(map(_resident_mib, tray.children()))
        yield "Its child processes, with the panel open", f"{children:.1f} MiB", "", ""


def _repaints(screen: Screen, story: Story) -> Row:
    """Measure the time from an append until the icon has every pixel of its new look."""
    looks = {}
    for prompt in _PROMPTS:
        story.remark(prompt)
        time.sleep(1)
        looks[prompt] = screen.slot()
    if len(set(looks.values())) == 1:
        raise click.ClickException("The icon does not follow the log.")
    delays = []
    for prompt in _PROMPTS * (_APPENDS // 2):
        began = time.perf_counter()
        story.remark(prompt)
        delays.append((screen.wait(looks[prompt].__eq__) - began) * 1000)
        time.sleep(0.03)
    p95 = quantiles(delays, n=20)[-1]
    return (
        f"Append to repaint, p95, at {story.seq:,} events",
        f"{p95:.1f} ms",
        "",
        verdict("≤ 50 ms", p95 <= 50),
    )


def _idle(tray: psutil.Process, seconds: int) -> Iterator[Row]:
    """Measure what the tray computes and reads while nothing happens."""
    time.sleep(_SETTLE_SECONDS)
    cpu_before = tray.cpu_times()
    read_before = tray.io_counters().read_chars
    time.sleep(seconds)
    cpu_after = tray.cpu_times()
    read = tray.io_counters().read_chars - read_before
    cpu = (cpu_after.user - cpu_before.user) + (cpu_after.system - cpu_before.system)
    percent = 100 * cpu / seconds
    idle = f"Idle for {seconds} s"
    yield f"{idle}, share of a core", f"{percent:.2f}%", "", verdict("< 0.1%", percent < 0.1)
    yield f"{idle}, read from any file", f"{read} bytes", "", verdict("no log byte", not read)


def _resident_mib(process: psutil.Process) -> float:
    return float(process.memory_info().rss / MIB)


if __name__ == "__main__":
    main()

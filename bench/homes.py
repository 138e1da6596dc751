"""The dsh homes that the benchmarks read. Each is generated once and kept."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bench.story import STEPS_PER_TURN, Story, frame
from ctxtray.logs.frames import compressed_batches

DEFAULT_FOLDER = Path(__file__).parents[1] / "build" / "bench"

_FIRST_START_MS = 1_750_000_000_000
_START_STEP_MS = 600_000
_DISTINCT_STORIES = 200


class Workload(NamedTuple):
    sessions: int
    steps: int


WORKLOADS = {
    "month": Workload(200, 60),
    "long": Workload(1, 12_000),
    "crowd": Workload(3500, 10),
}


def ensure_home(folder: Path, name: str, scale: int = 1) -> Path:
    """Return a workload's home, and generate it if need be. `scale` multiplies the sessions."""
    home = folder.absolute() / (name if scale == 1 else f"{name}-x{scale}")
    if not home.is_dir():
        print(f"Generating {home}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            sessions, steps = WORKLOADS[name]
            _generate(Path(scratch, name), Workload(sessions * scale, steps))
            Path(scratch, name).rename(home)
    return home


def log_path(home: Path, number: int) -> Path:
    """Return where the log of the session with this number is."""
    project = home / "sessions" / f"--srv-demo-project{number % 12}--"
    return project / f"session-{number:05}" / "session.v4.jsonl.zstd"


def start_log(home: Path, number: int, created_at: int) -> BinaryIO:
    """Return a new log with its header, open for unbuffered appends."""
    path = log_path(home, number)
    path.parent.mkdir(parents=True)
    header = {
        "type": "session",
        "version": 4,
        "id": path.parent.name,
        "createdAt": created_at,
        "cwd": f"/srv/demo/project{number % 12}",
        "isSeeded": False,
        "delegationDepth": 0,
    }
    file = path.open("ab", buffering=0)
    file.write(frame([header]))
    return file


def _generate(home: Path, workload: Workload) -> None:
    ends = []
    for number in range(workload.sessions):
        original = number % _DISTINCT_STORIES
        start = _FIRST_START_MS + original * _START_STEP_MS
        with start_log(home, number, start) as file:
            if number == original:
                story = Story(file, number, start)
                for _turn in range(workload.steps // STEPS_PER_TURN):
                    story.turn()
                ends.append(story.clock / 1000)
            else:
                _copy_events(log_path(home, original), file)
        os.utime(log_path(home, number), (ends[original], ends[original]))


def _copy_events(source: Path, target: BinaryIO) -> None:
    with source.open("rb") as file:
        file.seek(next(compressed_batches(file, 0)).resume or 0)
        shutil.copyfileobj(file, target)

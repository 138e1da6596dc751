"""Timing whole processes, and weighing them with their workers."""

import os
import platform
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

MIB = 1 << 20

_SAMPLE_SECONDS = 0.002


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def machine() -> str:
    """Describe this machine, for the head of a report."""
    return (
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}"
    )


def verdict(bar: str, held: bool) -> str:
    """Say whether a bar held."""
    return f"{bar} {'holds' if held else 'MISSED'}"


def scratch_environment(user: Path, dsh_home: Path) -> dict[str, str]:
    """Return an environment in which every program keeps its settings and caches under `user`."""
    user.mkdir(parents=True, exist_ok=True)
    if not (user / ".dsh").exists():
        (user / ".dsh").symlink_to(dsh_home)
    kept = {
        name: os.environ[name] for name in ("PATH", "PYTHONPYCACHEPREFIX") if name in os.environ
    }
    return {**kept, "HOME": str(user), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}


def timed(command: Sequence[str], environment: dict[str, str]) -> Timing:
    """Run a command, and time it with its workers."""
    with tempfile.TemporaryFile() as output:
        before = os.times()
        start = time.perf_counter()
        subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
        seconds = time.perf_counter() - start
        after = os.times()
        output.seek(0)
        user = after.children_user - before.children_user
        system = after.children_system - before.children_system
        return Timing(seconds, user + system, output.read().decode(errors="replace"))


def peak_mib(command: Sequence[str], environment: dict[str, str]) -> float:
    """Run a command, and return the largest sum of resident memory over it and its workers.

    Pages that they share count in each.
    """
    peak = 0
    silent = subprocess.DEVNULL
    with psutil.Popen(
        command, env=environment, stdin=silent, stdout=silent, stderr=silent
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(_SAMPLE_SECONDS)
    return float(peak / MIB)

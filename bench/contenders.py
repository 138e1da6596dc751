"""The commands that are compared: the floor, ours, and whichever peers are installed."""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from bench.story import needle
from ctxtray.paths import own_command

PEERS = ("tokscale", "rg", "search-clanker-history", "agentsview")

OURS = "ctxtray"
BASELINE = "baseline"

_NEEDLE = needle(0, 3)
_FLOOR = str(Path(__file__).with_name("floor.py"))


class Contender(NamedTuple):
    """A command that does one of the jobs."""

    job: str
    name: str
    command: list[str]
    proof: str
    """What its output holds if it did the job."""
    states: tuple[str, ...] = ("",)
    """Its runs in a round. Its cache is deleted before the first."""
    environment: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """Its settings, by their path in the user's home."""
    slow: bool = False
    """Many times behind the rest, so one timed run is enough."""


def find_peers(given: dict[str, str]) -> dict[str, str]:
    """Return the program of each peer that was given or is on PATH."""
    programs = {name: given.get(name) or shutil.which(name) for name in PEERS}
    return {name: program for name, program in programs.items() if program}


def contenders(home: Path, peers: dict[str, str], baseline: str | None) -> list[Contender]:
    """Return all that runs on this home. `baseline` is the program of another Context Tray."""
    found = [Contender("floor", "zstandard", [sys.executable, _FLOOR, str(home / "sessions")], "")]
    found += _context_tray(OURS, own_command())
    if baseline:
        found += _context_tray(BASELINE, [baseline])
    for peer in _known_peers(home):
        if peer.name in peers:
            found.append(peer._replace(command=[peers[peer.name], *peer.command]))
    return found


def _context_tray(name: str, program: list[str]) -> list[Contender]:
    sessions = [*program, "sessions", "--json"]
    usage = [*program, "usage", "--by", "model", "--json"]
    search = [*program, "search", _NEEDLE, "--json"]
    return [
        Contender("sessions", name, sessions, '"session-00000"', ("cold", "warm")),
        Contender("usage", name, usage, "flash", ("cold", "warm")),
        Contender("search", name, search, _NEEDLE, ("cold", "indexing", "warm")),
    ]


def _known_peers(home: Path) -> list[Contender]:
    """Return each peer, with the arguments of its command but not its program."""
    return [
        Contender(
            "sessions",
            "tokscale",
            ["models", "-c", "dsh", "--json", "--no-spinner"],
            "flash",
            states=("cold", "warm"),
            environment=(("TOKSCALE_PRICING_CACHE_ONLY", "1"),),
        ),
        Contender("search", "rg", ["-z", "-i", "-F", _NEEDLE, str(home / "sessions")], _NEEDLE),
        Contender(
            "search",
            "search-clanker-history",
            ["--agent", "dsh", "--tools", "--json", _NEEDLE],
            _NEEDLE,
            slow=True,
        ),
        Contender(
            "index",
            "agentsview",
            ["sync"],
            "Sync complete",
            environment=(
                ("AGENTSVIEW_TELEMETRY_ENABLED", "0"),
                ("AGENTSVIEW_DISABLE_UPDATE_CHECK", "1"),
                ("AGENTSVIEW_NO_DAEMON", "1"),
            ),
            # Without this, it skips the files that were read.
            files=((".agentsview/config.toml", "result_content_blocked_categories = []\n"),),
            slow=True,
        ),
    ]

"""The commands that are compared: the floor, ours, and whichever peers are installed."""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from bench.story import needle
from ctxtray.paths import own_command

PEERS = ("tokscale", "rg", "search-clanker-history", "agentsview")

_NEEDLE = needle(0, 3)
_FLOOR = str(Path(__file__).with_name("floor.py"))


class Contender(NamedTuple):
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
    """Each peer's program."""
    return {name: path for name in PEERS if (path := given.get(name) or shutil.which(name))}


def contenders(home: Path, peers: dict[str, str]) -> list[Contender]:
    ours = own_command()
    found = [
        Contender("floor", "zstandard", [sys.executable, _FLOOR, str(home)], ""),
        Contender(
            "sessions",
            "ctxtray",
            [*ours, "sessions", "--json"],
            '"session-00000"',
            ("cold", "warm"),
        ),
        Contender(
            "usage",
            "ctxtray",
            [*ours, "usage", "--by", "model", "--json"],
            "flash",
            ("cold", "warm"),
        ),
        Contender(
            "search",
            "ctxtray",
            [*ours, "search", _NEEDLE, "--json"],
            _NEEDLE,
            ("cold", "indexing", "warm"),
        ),
    ]
    offline = (("TOKSCALE_PRICING_CACHE_ONLY", "1"),)
    known = [
        Contender(
            "sessions",
            "tokscale",
            ["models", "-c", "dsh", "--json", "--no-spinner"],
            "flash",
            ("cold", "warm"),
            offline,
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
            files=(
                (".agentsview/config.toml", "result_content_blocked_categories = []\n"),
            ),  # or it skips file reads
            slow=True,
        ),
    ]
    return found + [
        peer._replace(command=[peers[peer.name], *peer.command])
        for peer in known
        if peer.name in peers
    ]

"""Which engines run on a home, and which sessions each one owns.

An engine holds a lock for as long as it lives, so a crash or a reused process id cannot make it
look alive. Its file outlasts it for a while, to show which sessions stopped with it.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.clock import now_ms
from ctxtray.files import is_locked, private_dir, read_json, write_json
from ctxtray.paths import DshHome
from ctxtray.rules.status import ACTIVE_MS, EngineView

PROTOCOL = 3
"""The number of this release's protocol between bridge and engine. The bridge has it too."""


class Presence(Struct, rename="camel", kw_only=True):
    """What a running engine says about itself."""

    version: int = 1
    pid: int
    engine_version: str
    protocol: int = 1
    """The engine's own. The first release wrote none."""
    profile: str
    page_url: str | None = None
    """The address of its dsh's page, with no token, while our part is in that page."""
    standing_down: str | None = None
    """Why this engine only watches."""
    auto: bool = False
    loads_sessions: bool = False
    """Whether its dsh can load a session in order to roll it over."""
    sessions: dict[str, EngineView] = {}


class PresenceFile:
    """An engine's side of its presence file."""

    def __init__(self, home: DshHome) -> None:
        from filelock import FileLock

        self.id = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._path = private_dir(home.presence) / f"{self.id}.json"
        self._lock = FileLock(self._path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire()

    def publish(self, presence: Presence) -> None:
        """Write the presence file."""
        write_json(self._path, replace(presence, protocol=PROTOCOL), durable=False)

    def close(self) -> None:
        """Give up the lock, and leave the file with the time at which the engine ended."""
        with suppress(OSError):
            os.utime(self._path)
        self._lock.release()
        with suppress(OSError):
            self._path.with_suffix(".lock").unlink()


def live_engines(home: DshHome) -> list[Presence]:
    """Return the engines that run on this home."""
    engines = []
    for path in sorted(home.presence.glob("*.json")):
        presence = read_json(path, Presence) if is_alive(home, path.stem) else None
        if presence:
            engines.append(presence)
    return engines


def ended_engines(home: DshHome, since: int, *, killed_since: int) -> list[Presence]:
    """Return the engines that have ended, but were still running at `since`.

    A killed one leaves its lock file and no time of death, so it is enough that it was running at
    `killed_since`.
    """
    engines = []
    for path in home.presence.glob("*.json"):
        earliest = killed_since if path.with_suffix(".lock").exists() else since
        if _last_seen(path) < earliest or is_alive(home, path.stem):
            continue
        presence = read_json(path, Presence)
        if presence:
            engines.append(presence)
    return engines


class LastEngine(Struct, frozen=True):
    """The engine that ran last on a home that has none now."""

    presence: Presence
    ended_at: int | None
    """None if it was killed, which leaves no time."""


def last_engine(home: DshHome) -> LastEngine | None:
    """Return the engine that was seen last, if its file is still there."""
    path = max(home.presence.glob("*.json"), key=_last_seen, default=None)
    presence = read_json(path, Presence) if path else None
    if path is None or presence is None:
        return None
    was_killed = path.with_suffix(".lock").exists()
    return LastEngine(presence, None if was_killed else _last_seen(path))


def is_alive(home: DshHome, engine_id: str) -> bool:
    """Return whether the engine with this id still holds its lock."""
    return is_locked(home.presence / f"{engine_id}.lock")


def sweep(home: DshHome) -> None:
    """Remove what dead engines left, once silence alone shows their sessions as stopped."""
    for path in home.presence.glob("*.json"):
        if now_ms() - _last_seen(path) >= ACTIVE_MS and not is_alive(home, path.stem):
            for file in (path, path.with_suffix(".lock")):
                with suppress(OSError):
                    file.unlink()


def is_loaded(engines: Sequence[Presence], session_id: str) -> bool:
    """Return whether the dsh of one of these engines has loaded the session."""
    return any(session_id in engine.sessions for engine in engines)


def view_of(engines: Sequence[Presence], session_id: str) -> EngineView | None:
    """Return what its engine says about a session.

    A session that is not loaded will get the policy of any running engine.
    """
    for engine in engines:
        if session_id in engine.sessions:
            return engine.sessions[session_id]
    return EngineView(auto=True) if any(engine.auto for engine in engines) else None


def _last_seen(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns // 1_000_000
    except OSError:
        return 0

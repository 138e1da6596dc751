"""Finding out which engines are running on a dsh home, and which sessions each one has.

Every engine keeps two files in the home's `presence` folder. `<id>.json` describes it, and it holds
a lock on `<id>.lock` for as long as it lives. The system releases that lock when the process ends,
so neither a crash nor a reused process id can make an engine look alive.

An engine that exits normally deletes its lock file, so one that is left shows that it was killed.
The JSON file stays for a while in either case, to show which sessions stopped with the engine.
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
"""The version of the protocol between bridge and engine. It must match the bridge's constant."""


class Presence(Struct, rename="camel", kw_only=True):
    """What a running engine says about itself."""

    version: int = 1
    pid: int
    engine_version: str
    protocol: int = 1
    """The engine's `PROTOCOL`. The first release did not write this field."""
    profile: str
    page_url: str | None = None
    """The address of dsh's web page, without its login token. None if our button is not in it."""
    standing_down: str | None = None
    """Why this engine leaves every session to dsh, or None if it is acting."""
    auto: bool = False
    """Whether it rolls sessions over automatically."""
    loads_sessions: bool = False
    """Whether its dsh can load a session in order to roll it over."""
    sessions: dict[str, EngineView] = {}
    """The sessions that its dsh has loaded, by id."""


class PresenceFile:
    """The presence file and the lock of the engine in this process. The lock is taken at once."""

    def __init__(self, home: DshHome) -> None:
        from filelock import FileLock

        self.id = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._path = private_dir(home.presence) / f"{self.id}.json"
        self._lock = FileLock(self._path.with_suffix(".lock"), thread_local=False)
        self._lock.acquire()

    def publish(self, presence: Presence) -> None:
        write_json(self._path, replace(presence, protocol=PROTOCOL), durable=False)

    def close(self) -> None:
        """Release and delete the lock. The JSON file's modification time then records the exit."""
        with suppress(OSError):
            os.utime(self._path)
        self._lock.release()
        with suppress(OSError):
            self._path.with_suffix(".lock").unlink()


def live_engines(home: DshHome) -> list[Presence]:
    engines = []
    for path in sorted(home.presence.glob("*.json")):
        presence = read_json(path, Presence) if is_alive(home, path.stem) else None
        if presence:
            engines.append(presence)
    return engines


def ended_engines(home: DshHome, since: int, *, killed_since: int) -> list[Presence]:
    """Return the engines that have ended, but were still running at the time `since`.

    The time at which an engine was killed is unknown. Such an engine is included if it last wrote
    its file at `killed_since` or later.
    """
    engines = []
    for path in home.presence.glob("*.json"):
        exited_normally = not path.with_suffix(".lock").exists()
        earliest = since if exited_normally else killed_since
        if _last_seen(path) < earliest or is_alive(home, path.stem):
            continue
        presence = read_json(path, Presence)
        if presence:
            engines.append(presence)
    return engines


class LastEngine(Struct, frozen=True):
    """The most recent engine of a home on which none is running now."""

    presence: Presence
    ended_at: int | None
    """When it exited, or None if it was killed."""


def last_engine(home: DshHome) -> LastEngine | None:
    """Return the engine that was seen last, if its file is still there."""
    path = max(home.presence.glob("*.json"), key=_last_seen, default=None)
    presence = read_json(path, Presence) if path else None
    if path is None or presence is None:
        return None
    was_killed = path.with_suffix(".lock").exists()
    return LastEngine(presence, None if was_killed else _last_seen(path))


def is_alive(home: DshHome, engine_id: str) -> bool:
    return is_locked(home.presence / f"{engine_id}.lock")


def remove_stale_files(home: DshHome) -> None:
    """Delete the files of engines that ended long ago.

    After `ACTIVE_MS` without an event, a session counts as stopped anyway, so they are not needed.
    """
    for path in home.presence.glob("*.json"):
        if now_ms() - _last_seen(path) >= ACTIVE_MS and not is_alive(home, path.stem):
            for file in (path, path.with_suffix(".lock")):
                with suppress(OSError):
                    file.unlink()


def is_loaded(engines: Sequence[Presence], session_id: str) -> bool:
    """Return whether the dsh of one of these engines has loaded the session."""
    return any(session_id in engine.sessions for engine in engines)


def view_of(engines: Sequence[Presence], session_id: str) -> EngineView | None:
    """Return what the engine that has loaded this session reports about it.

    If no engine has it, but one that rolls over automatically might load it, return a view that
    says only that. Otherwise return None.
    """
    for engine in engines:
        if session_id in engine.sessions:
            return engine.sessions[session_id]
    return EngineView(auto=True) if any(engine.auto for engine in engines) else None


def _last_seen(path: Path) -> int:
    """Return when a presence file was last modified, in milliseconds, or 0 if it is gone."""
    try:
        return path.stat().st_mtime_ns // 1_000_000
    except OSError:
        return 0

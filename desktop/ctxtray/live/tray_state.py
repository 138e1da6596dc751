"""Stores what the tray remembers between runs, and tells whether a tray is running.

While no tray is running, the engine shows the warnings in dsh's web page instead. It records them
in the same file, so that the user never gets the same warning twice.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from ctxtray.files import is_locked, private_dir, read_json, write_json
from ctxtray.paths import state_dir
from ctxtray.rules.toasts.pressure import Alerts

_RUNNING_LOCK = "tray-running.lock"
_MOST_ENTRIES = 500
"""How many alerts, muted sessions and seen notices are stored."""
_Pixels = Annotated[int, Meta(ge=-(10**6), le=10**6)]


class TrayState(Struct, frozen=True, rename="camel", kw_only=True):
    """The contents of tray.json. Sessions are identified by the paths of their folders."""

    version: Literal[1] = 1
    alerts: dict[str, Alerts] = {}
    """For each session, which warning toasts have been raised and when they end."""
    muted: tuple[str, ...] = ()
    pinned: str | None = None
    """The session that the tray stays on, even while others are active."""
    seen: tuple[str, ...] = ()
    """The ids of the panel's notices that the user has dismissed."""
    floating: bool = False
    """Whether the floating button is shown."""
    floating_at: tuple[_Pixels, _Pixels] | None = None
    """Where the user last dragged the floating button to."""


def state_file() -> Path:
    return state_dir() / "tray.json"


def load_state() -> TrayState:
    return read_json(state_file(), TrayState) or TrayState()


def save_state(state: TrayState) -> None:
    """Store the state, keeping only the newest entries of each list."""
    newest = replace(
        state,
        alerts=dict(list(state.alerts.items())[-_MOST_ENTRIES:]),
        muted=state.muted[-_MOST_ENTRIES:],
        seen=state.seen[-_MOST_ENTRIES:],
    )
    # This runs on the UI thread, which must not wait for a busy disk.
    write_json(state_file(), newest, durable=False)


@contextmanager
def marked_as_running() -> Iterator[None]:
    """Hold the lock that `tray_is_running` checks. If it cannot be taken, go on without it."""
    from filelock import FileLock  # slow to import

    with ExitStack() as held:
        with suppress(OSError):
            private_dir(state_dir())
            held.enter_context(FileLock(state_dir() / _RUNNING_LOCK, timeout=1))
        yield


def tray_is_running() -> bool:
    return is_locked(state_dir() / _RUNNING_LOCK)

"""What the tray remembers between runs, and whether one is running.

While none is, the engine keeps the alerts here for dsh's page, so that nothing is told twice.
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

_KEPT = 500
"""How many alerts, muted sessions and seen notices are stored."""
_Pixels = Annotated[int, Meta(ge=-(10**6), le=10**6)]


class TrayState(Struct, frozen=True, rename="camel", kw_only=True):
    """The contents of tray.json.

    A session is named by its folder, which is unique across homes and outlives a migration.
    """

    version: Literal[1] = 1
    alerts: dict[str, Alerts] = {}
    muted: tuple[str, ...] = ()
    pinned: str | None = None
    seen: tuple[str, ...] = ()
    """The notices that the person has put away."""
    floating: bool = False
    floating_at: tuple[_Pixels, _Pixels] | None = None


def state_file() -> Path:
    return state_dir() / "tray.json"


def load_state() -> TrayState:
    """Return the stored state, or a fresh one if the file is missing or unusable."""
    return read_json(state_file(), TrayState) or TrayState()


def save_state(state: TrayState) -> None:
    """Store the state, keeping only the newest entries of each list."""
    newest = replace(
        state,
        alerts=dict(list(state.alerts.items())[-_KEPT:]),
        muted=state.muted[-_KEPT:],
        seen=state.seen[-_KEPT:],
    )
    # This runs on the UI thread, which must not wait for a busy disk.
    write_json(state_file(), newest, durable=False)


@contextmanager
def marked_as_running() -> Iterator[None]:
    """Let other processes see that a tray runs. It also runs if its folder takes no lock."""
    from filelock import FileLock  # slow to import

    with ExitStack() as held:
        with suppress(OSError):
            private_dir(state_dir())
            held.enter_context(FileLock(_running_lock(), timeout=1))
        yield


def tray_is_running() -> bool:
    return is_locked(_running_lock())


def _running_lock() -> Path:
    return state_dir() / "tray-running.lock"

"""Connecting a dsh home: the bridge's copy, the engine's command, and our row in the patch file."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from ctxtray.connection import patch
from ctxtray.connection.dsh_facts import facts_path
from ctxtray.connection.engine_state import fault_path
from ctxtray.connection.presence import PROTOCOL, live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.files import (
    locked,
    private_dir,
    read_bytes,
    read_json,
    remove,
    retry_read,
    write_atomic,
    write_json,
)
from ctxtray.i18n import _
from ctxtray.paths import DshHome, config_file, own_home, own_program, resource
from ctxtray.system.macos import require_lasting_path

_MAX_PATCH_BYTES = 1 << 20
_RESTART_SECONDS = 10


class Launch(Struct, rename="camel"):
    """How the bridge starts the engine."""

    command: list[str]
    env: dict[str, str]
    config_dir: str
    version: int = 1


class _Restore(Struct):
    """The patch file before we wrote to it (None if there was none), and the digest of what we wrote."""

    original: bytes | None
    written: str
    version: int = 1


def connect(home: DshHome) -> bool:
    """Install or refresh the bridge, and say whether anything had to change."""
    require_lasting_path()
    source = resource("bridge/bridge.mjs").read_bytes()
    bridge = (
        home.shared / f"bridge-{_digest(source)[:12]}.mjs"
    )  # a running dsh reloads code only under a new name
    installed_bridge(home)  # refuse before anything is written
    with locked(_restore_path(home)):
        text = read_patch(home.patch)
        with _editing(home.patch):
            listed = patch.bridge_in(text or "") == str(bridge)
            original = _original(home, text)
            row_id = patch.unused_row_id(text or "") if live_engines(home) else patch.ROW_ID
            edited = patch.with_row(original or "", str(bridge), row_id).encode()
        copied = bridge.is_file() and bridge.read_bytes() == source
        launches = read_launch(home) == _this_launch()
        private_dir(home.inbox)
        private_dir(config_file().parent)
        if not _manifest_path(home).exists():
            write_json(_manifest_path(home), {})
        if not launches:
            write_json(_launch_path(home), _this_launch())
        if not copied:
            write_atomic(bridge, source)
        if not listed:
            write_json(
                _restore_path(home),
                _Restore(None if original is None else original.encode(), _digest(edited)),
            )
            write_atomic(home.patch, edited)
        for old in set(home.bridges()) - {bridge}:
            remove(old)
    return not (listed and copied and launches)


def disconnect(home: DshHome) -> bool:
    """Remove the bridge, and say whether it was there. Notes stay."""
    if installed_bridge(home) is None:
        return False
    with locked(_restore_path(home)):
        with _editing(home.patch):
            original = _original(home, read_patch(home.patch))
            restored = None if original is None else patch.startable(original)
        if restored is None:
            remove(home.patch)
        else:
            write_atomic(home.patch, restored.encode())
        for path in (
            *home.bridges(),
            _launch_path(home),
            _restore_path(home),
            fault_path(home),
            facts_path(home),
        ):
            remove(path, missing_ok=True)
    return True


def refresh(home: DshHome) -> bool:
    """After an upgrade or a move, point a connected home at this installation. One that works is not taken over."""
    launch = read_launch(home)
    if launch and Path(launch.command[0]).exists() and launch != _this_launch():
        return False
    with suppress(CtxtrayError, OSError):  # `doctor` reports what stands in the way
        if installed_bridge(home):
            return connect(home)
    return False


def restart_engines(home: DshHome) -> None:
    """A bridge starts its engine anew when this file is written, and the engine refreshes the rest."""
    write_json(_launch_path(home), _this_launch())


def replace_old_engines(home: DshHome) -> None:
    """Restart the engines that still run the code from before an upgrade, since they would not know a new command."""
    if not _runs_old_engine(home) or read_launch(home) != _this_launch():
        return
    restart_engines(home)
    deadline = time.monotonic() + _RESTART_SECONDS
    while (_runs_old_engine(home) or not live_engines(home)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _runs_old_engine(home: DshHome) -> bool:
    return any(engine.protocol < PROTOCOL for engine in live_engines(home))


def installed_bridge(home: DshHome) -> Path | None:
    text = read_patch(home.patch)
    with _editing(home.patch):
        name = patch.bridge_in(text or "")
    return Path(name) if name else None


def read_launch(home: DshHome) -> Launch | None:
    launch = read_json(_launch_path(home), Launch)
    return launch if launch and launch.command else None


def read_patch(path: Path) -> str | None:
    """With its line ends and any byte order mark."""
    try:
        if retry_read(path.stat).st_size > _MAX_PATCH_BYTES:
            raise CtxtrayError(_("{path} is larger than the limit of 1 MiB.").format(path=path))
        return read_bytes(path).decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise CtxtrayError(
            _("{path} is not UTF-8 text. Save it as UTF-8.").format(path=path)
        ) from None


def _original(home: DshHome, text: str | None) -> str | None:
    """The patch file without us."""
    if text is None:
        return None
    restore = read_json(_restore_path(home), _Restore)
    if restore and restore.written == _digest(text.encode()):
        return None if restore.original is None else restore.original.decode()
    return patch.without_row(text)


@contextmanager
def _editing(path: Path) -> Iterator[None]:
    try:
        yield
    except patch.PatchError as error:
        message = _(
            "{path} cannot be read as a dsh patch ({cause}). Nothing was changed; mend it and try again."
        )
        raise CtxtrayError(message.format(path=path, cause=error)) from None


def _this_launch() -> Launch:
    # dsh runs in the user's project, whose folder and Python variables must not reach the engine's imports.
    command = ["engine"] if getattr(sys, "frozen", False) else ["-E", "-P", "-m", "ctxtray.engine"]
    return Launch(
        [own_program(), *command],
        {"CTXTRAY_HOME": str(own_home() or "")},
        str(config_file().parent),
    )


def _launch_path(home: DshHome) -> Path:
    return home.shared / "engine.json"


def _manifest_path(home: DshHome) -> Path:
    """dsh reads the nearest package.json above a plugin, and 0.1.5 fails every turn over one with no version.

    Ours has no name, so dsh reports nothing of it. It outlasts `disconnect`, since a running dsh may keep the bridge.
    """
    return home.shared / "package.json"


def _restore_path(home: DshHome) -> Path:
    return home.shared / "patch-restore.json"


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()

"""Connecting Context Tray to a dsh home, and disconnecting it.

Connecting copies the bridge into the home, records the engine's command beside it, and adds a row
that loads the bridge to the home's patch file, which is dsh's list of changes to its plugins.
"""

import re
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
from ctxtray.connection.page import install_page, remove_page
from ctxtray.connection.presence import PROTOCOL, live_engines
from ctxtray.errors import CtxtrayError, UsageError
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
from ctxtray.settings.file import load_settings
from ctxtray.system.autostart import login_item
from ctxtray.system.macos import require_lasting_path

_MAX_PATCH_BYTES = 1 << 20
_RESTART_SECONDS = 10
_POLL_SECONDS = 0.02
# A whole import statement, such as: import { join } from 'node:path'
_JS_IMPORT = re.compile(r"^import [^']*'[^']+'\n", re.MULTILINE)


class Launch(Struct, rename="camel"):
    """The contents of `engine.json`, which tells the bridge how to start the engine."""

    command: list[str]
    env: dict[str, str]
    config_dir: str
    version: int = 1


class _PatchBackup(Struct):
    """What `disconnect` needs to put the patch file back exactly as it was."""

    original: bytes | None
    """The file before we wrote to it, or None if there was none."""
    written: str
    """The SHA-256 of what we wrote."""
    version: int = 1


def connect(home: DshHome) -> bool:
    """Install or refresh the bridge, and return whether anything had to change."""
    require_lasting_path()
    source = bridge_source()
    # A running dsh reloads code only under a new file name, so the name includes a hash.
    bridge = home.shared / f"bridge-{sha256(source).hexdigest()[:12]}.mjs"
    installed_bridge(home)  # raises for an unreadable patch file, before the lock is written

    with locked(_backup_path(home)):
        # Work out every change first, so that a bad patch file leaves the home untouched.
        text = read_patch(home.patch)
        with _explain_patch_errors(home.patch):
            row_is_current = patch.bridge_in(text or "") == str(bridge)
            original = _original_patch(home, text)
            # A running dsh also loads the new file only if the row's id has changed.
            row_id = patch.unused_row_id(text or "") if live_engines(home) else patch.ROW_ID
            edited = patch.with_row(original or "", str(bridge), row_id).encode()
        bridge_is_current = bridge.is_file() and bridge.read_bytes() == source
        launch_is_current = read_launch(home) == _current_launch()

        private_dir(home.inbox)
        private_dir(config_file().parent)
        # dsh reads the nearest package.json above a plugin, and dsh 0.1.5 fails every turn if that
        # names a package with no version. This empty one hides any such file. `disconnect` leaves
        # it, since a running dsh may keep the bridge.
        manifest = home.shared / "package.json"
        if not manifest.exists():
            write_json(manifest, {})

        # The patch file comes last, since a running dsh loads the bridge as soon as it changes.
        page_changed = _update_page(home)
        if not launch_is_current:
            write_json(_launch_path(home), _current_launch())
        if not bridge_is_current:
            write_atomic(bridge, source)
        if not row_is_current:
            backup = _PatchBackup(
                original=None if original is None else original.encode(),
                written=sha256(edited).hexdigest(),
            )
            write_json(_backup_path(home), backup)
            write_atomic(home.patch, edited)
        for old_bridge in set(home.bridges()) - {bridge}:
            remove(old_bridge)
    return page_changed or not (row_is_current and bridge_is_current and launch_is_current)


def disconnect(home: DshHome) -> bool:
    """Remove the bridge, and return whether it was there. Notes stay."""
    if installed_bridge(home) is None:
        return False
    with locked(_backup_path(home)):
        with _explain_patch_errors(home.patch):
            original = _original_patch(home, read_patch(home.patch))
            if original is None:
                remove(home.patch)
            else:
                write_atomic(home.patch, patch.ensure_list(original).encode())
        records = [_launch_path(home), _backup_path(home), fault_path(home), facts_path(home)]
        for path in [*home.bridges(), *records]:
            remove(path, missing_ok=True)
        remove_page(home)
    return True


def refresh(home: DshHome) -> bool:
    """Point a connected home at this installation, and return whether anything had to change.

    A home whose engine belongs to another installation that still exists is left alone.
    """
    launch = read_launch(home)
    if launch and launch != _current_launch() and Path(launch.command[0]).exists():
        return False
    with suppress(CtxtrayError, OSError):  # `doctor` reports what stands in the way
        if installed_bridge(home):
            return connect(home)
    return False


def repoint_at_installation(home: DshHome) -> None:
    """Call `refresh`, and if the home was out of date, bring the login item up to date too."""
    changed = refresh(home)
    if not changed:
        return
    with suppress(CtxtrayError, OSError):  # `autostart` reports a stale item
        item = login_item()
        if item.is_on() and not item.is_current():
            item.turn_on()


def restart_engines(home: DshHome) -> None:
    """Make each running bridge restart its engine, using this installation's program."""
    write_json(_launch_path(home), _current_launch())  # the bridges watch this file


def replace_old_engines(home: DshHome) -> None:
    """Restart any engine that has been running since before an upgrade, and wait for the new one.

    Call this before sending a command, since an old engine may not understand it.
    """
    if all(engine.protocol >= PROTOCOL for engine in live_engines(home)):
        return
    if read_launch(home) != _current_launch():
        return  # they belong to another installation
    restart_engines(home)
    deadline = time.monotonic() + _RESTART_SECONDS
    while time.monotonic() < deadline:
        engines = live_engines(home)
        if engines and all(engine.protocol >= PROTOCOL for engine in engines):
            return
        time.sleep(_POLL_SECONDS)


def bridge_source() -> bytes:
    """Return the bridge's JavaScript modules joined into one file.

    With one file, dsh can never find only a part of the bridge. Imports between the modules are
    removed, and those of Node's own modules are moved to the top.
    """
    modules = sorted(resource("bridge").glob("*.mjs"))
    source = "\n".join(module.read_text("utf-8") for module in modules)
    node_imports = {line for line in _JS_IMPORT.findall(source) if "'node:" in line}
    return "".join([*sorted(node_imports), _JS_IMPORT.sub("", source)]).encode()


def installed_bridge(home: DshHome) -> Path | None:
    """Return the bridge that the home's patch file loads, or None if it loads none."""
    text = read_patch(home.patch)
    with _explain_patch_errors(home.patch):
        name = patch.bridge_in(text or "")
    return Path(name) if name else None


def read_launch(home: DshHome) -> Launch | None:
    """Return how the home's bridge starts the engine, or None if that is not recorded."""
    launch = read_json(_launch_path(home), Launch)
    return launch if launch and launch.command else None


def read_patch(path: Path) -> str | None:
    """Return a patch file's text, with its line ends and byte order mark, or None if missing."""
    try:
        if retry_read(path.stat).st_size > _MAX_PATCH_BYTES:
            raise CtxtrayError(_("{path} is larger than the limit of 1 MiB.").format(path=path))
        return read_bytes(path).decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        message = _("{path} is not UTF-8 text. Save it as UTF-8.")
        raise CtxtrayError(message.format(path=path)) from None


def _update_page(home: DshHome) -> bool:
    """Add or remove our button in dsh's page, as the settings say. Return whether it changed."""
    try:
        wanted = load_settings().page_button
    except UsageError:  # the settings cannot be read, and may say that it is not wanted
        return False
    return install_page(home) if wanted else remove_page(home)


def _original_patch(home: DshHome, text: str | None) -> str | None:
    """Return the patch file's `text` without our row, or None if the file should not exist.

    If nobody has edited the file since we wrote it, this is exactly what it was before.
    """
    if text is None:
        return None
    backup = read_json(_backup_path(home), _PatchBackup)
    if backup is None or backup.written != sha256(text.encode()).hexdigest():
        return patch.without_row(text)  # it has been edited since we wrote it
    return None if backup.original is None else backup.original.decode()


@contextmanager
def _explain_patch_errors(path: Path) -> Iterator[None]:
    """Turn a PatchError in the block into a CtxtrayError that names the file."""
    try:
        yield
    except patch.PatchError as error:
        message = _(
            "{path} cannot be read as a dsh patch ({cause}). "
            "Nothing was changed; mend it and try again."
        )
        raise CtxtrayError(message.format(path=path, cause=error)) from None


def _current_launch() -> Launch:
    """Return how to start the engine of this installation."""
    if getattr(sys, "frozen", False):  # a bundled program, with Python inside it
        command = [own_program(), "engine"]
    else:
        # dsh runs in the user's project. -P and -E keep its folder and its Python variables away
        # from the engine's imports.
        command = [own_program(), "-E", "-P", "-m", "ctxtray.engine"]
    return Launch(
        command=command,
        env={"CTXTRAY_HOME": str(own_home() or "")},
        config_dir=str(config_file().parent),
    )


def _launch_path(home: DshHome) -> Path:
    return home.shared / "engine.json"


def _backup_path(home: DshHome) -> Path:
    return home.shared / "patch-restore.json"

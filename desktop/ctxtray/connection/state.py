"""Whether a home is connected. A clean start of dsh proves nothing: we are connected when an engine says so."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxtray.archive.catalog import missing_homes
from ctxtray.connection import install
from ctxtray.connection.engine_state import read_fault
from ctxtray.connection.homes import facts_of
from ctxtray.connection.old_plugins import find_rivals, pin_warnings, row_warnings
from ctxtray.connection.presence import Presence, live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.paths import DshHome

State = Literal["no-home", "disconnected", "broken", "installed", "watching", "running"]


class Connection(Struct, frozen=True):
    """`installed` waits for dsh to start; `watching` has only engines that stand down."""

    state: State
    message: str
    engines: list[Presence] = []

    @property
    def takes_commands(self) -> bool:
        return self.state in ("installed", "watching", "running")


def connection(home: DshHome) -> Connection:
    if (engines := live_engines(home)) and home.bridges():
        acting = sorted({engine.profile for engine in engines if not engine.standing_down})
        if not acting:
            return Connection("watching", engines[0].standing_down or "", engines)
        return Connection(
            "running",
            _("Connected to dsh ({profiles}).").format(profiles=", ".join(acting)),
            engines,
        )
    if not home.root.is_dir():
        return Connection("no-home", missing_homes([home]))
    try:
        bridge = install.installed_bridge(home)
        fault = _fault(home, bridge) if bridge else None
        if (
            fault and install.installed_bridge(home) != bridge
        ):  # a disconnect or an upgrade came in between
            return connection(home)
    except (CtxtrayError, OSError) as error:
        return Connection("broken", explain(error))
    if bridge is None:
        return Connection("disconnected", _("Not connected to dsh. Run `ctxtray connect`."))
    if fault:
        message = _(
            "The engine is down: {cause}. dsh carries on with its own compaction. Run `ctxtray connect`."
        )
        return Connection("broken", message.format(cause=fault))
    return Connection("installed", _("The bridge is installed. The engine starts with dsh."))


def warnings(home: DshHome) -> list[str]:
    """What in dsh's setup keeps us from doing our job."""
    store = filter(None, [facts_of(home).store_warning()])
    return [*store, *map(str, find_rivals(home)), *row_warnings(home), *pin_warnings(home)]


def _fault(home: DshHome, bridge: Path) -> str | None:
    launch = install.read_launch(home)
    if launch is None or not bridge.is_file():
        return _("files are missing from {path}").format(path=home.shared)
    if not Path(launch.command[0]).exists():
        return _("its interpreter, {path}, is missing").format(path=launch.command[0])
    fault = read_fault(home)
    return fault.message if fault else None

"""Finding out whether Context Tray is connected to a dsh home, and what is wrong if it is not.

Having our plugin, the bridge, installed is not enough, since dsh starts normally even if the bridge
fails. A home counts as running only when an engine has announced itself there.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctxtray.archive.catalog import missing_homes
from ctxtray.connection import install
from ctxtray.connection.engine_state import read_fault
from ctxtray.connection.homes import facts_of
from ctxtray.connection.old_plugins import compaction_off_warnings, find_old_plugins, row_warnings
from ctxtray.connection.presence import Presence, live_engines
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.paths import DshHome
from ctxtray.settings import Settings

State = Literal["no-home", "disconnected", "broken", "installed", "watching", "running"]
"""
no-home       The folder does not exist.
disconnected  The bridge is not installed in it.
broken        The bridge is installed, but its engine cannot run.
installed     The bridge is installed, and waits for dsh to start.
watching      Engines run, but leave every session to dsh or to another plugin.
running       An engine runs, and looks after its sessions.
"""


class Connection(Struct, frozen=True):
    """The state of a home's connection, a sentence that explains it, and the running engines."""

    state: State
    message: str
    engines: list[Presence] = []

    @property
    def takes_commands(self) -> bool:
        """Whether a command that is put into the inbox will get an answer, now or once dsh runs."""
        return self.state in ("installed", "watching", "running")

    def acts(self, settings: Settings) -> bool:
        """Return whether an engine would carry out a rollover, now or once dsh runs."""
        return settings.enabled and self.state in ("installed", "running")


def read_connection(home: DshHome) -> Connection:
    engines = live_engines(home)
    # A running dsh may keep its engine after `disconnect` has deleted the bridge's file.
    if engines and home.bridges():
        acting = sorted({engine.profile for engine in engines if not engine.standing_down})
        if not acting:
            return Connection("watching", engines[0].standing_down or "", engines)
        message = _("Connected to dsh ({profiles}).").format(profiles=", ".join(acting))
        return Connection("running", message, engines)

    if not home.root.is_dir():
        return Connection("no-home", missing_homes([home]))
    try:
        bridge = install.installed_bridge(home)
        if bridge is None:
            return Connection("disconnected", _("Not connected to dsh. Run `ctxtray connect`."))
        cause = _why_engine_is_down(home, bridge)
        if not cause:
            message = _("The bridge is installed. The engine starts with dsh.")
            return Connection("installed", message)
        if install.installed_bridge(home) != bridge:
            return read_connection(home)  # a disconnect or an upgrade came in between
    except (CtxtrayError, OSError) as error:
        return Connection("broken", explain(error))

    message = _(
        "The engine is down: {cause}. dsh carries on with its own compaction. "
        "Run `ctxtray connect`."
    )
    return Connection("broken", message.format(cause=cause))


def warnings(home: DshHome) -> list[str]:
    """Return a sentence for each thing in dsh's setup that keeps us from doing our job."""
    sentences = []
    store_warning = facts_of(home).store_warning()
    if store_warning:
        sentences.append(store_warning)
    sentences += [str(plugin) for plugin in find_old_plugins(home)]
    sentences += row_warnings(home)
    sentences += compaction_off_warnings(home)
    return sentences


def why_keeps_wait(home: DshHome) -> str | None:
    """Return a warning if a keep that is saved now would not reach the model, and otherwise None.

    An engine of an earlier release would not send it, so any such engine is restarted first.
    """
    install.replace_old_engines(home)
    connection = read_connection(home)
    # "broken" is no obstacle, since the bridge sends the keeps itself while its engine is down.
    if connection.state not in ("disconnected", "watching"):
        return None
    return _("⚠️ The model does not get keeps for now. {cause}").format(cause=connection.message)


def _why_engine_is_down(home: DshHome, bridge: Path) -> str | None:
    """Return why the installed bridge cannot run its engine, or None if no cause is known."""
    launch = install.read_launch(home)
    if launch is None or not bridge.is_file():
        return _("files are missing from {path}").format(path=home.shared)
    if not Path(launch.command[0]).exists():
        return _("its interpreter, {path}, is missing").format(path=launch.command[0])
    fault = read_fault(home)
    return fault.message if fault else None

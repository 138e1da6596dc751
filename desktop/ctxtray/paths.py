"""The locations of dsh's files, of our own files, and of our program.

Our files go in the platform's usual folders or, if `$CTXTRAY_HOME` is set, all under that one.
"""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import platformdirs

_APP = platformdirs.PlatformDirs("ctxtray", appauthor=False)
_MACOS_SUPPORT = "Library/Application Support"


@dataclass(frozen=True)
class DshHome:
    """The folder in which one dsh installation keeps its state, and the places inside it."""

    root: Path
    moved_sessions: Path | None = None
    """The folder of the session logs, if dsh is configured to keep them outside the usual one."""

    @classmethod
    def at(cls, path: str | Path) -> "DshHome":
        """Return the home at a path as a person writes it, perhaps relative or starting with ~."""
        return cls(Path(path).expanduser().absolute())

    @property
    def sessions(self) -> Path:
        return self.moved_sessions or self.root / "sessions"

    @property
    def patch(self) -> Path:
        """The user's list of changes to dsh's plugins, to which `connect` adds ours."""
        return self.root / "cordis.patch.yml"

    @property
    def profiles(self) -> Path:
        return self.root / "profiles"

    @property
    def shared(self) -> Path:
        """The folder that the tray, the command line, the bridge and the engine share."""
        return self.root / "ctxtray"

    @property
    def inbox(self) -> Path:
        """Commands that wait for an engine."""
        return self.shared / "inbox"

    @property
    def outbox(self) -> Path:
        """The receipts of commands."""
        return self.shared / "outbox"

    @property
    def presence(self) -> Path:
        """One file for each engine that is running or has just ended."""
        return self.shared / "presence"

    def patches(self) -> list[Path]:
        """Return the home's patch file, which may not exist, and then those of its profiles."""
        return [self.patch, *sorted(self.profiles.glob(f"*/{self.patch.name}"))]

    def bridges(self) -> list[Path]:
        """Return the copies of the bridge that are installed in this home."""
        return list(self.shared.glob("bridge-*.mjs"))


def dsh_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """Return the homes to watch.

    They are those of the `homes` setting, or else `$DSH_HOME`, or else whichever exist of dsh's
    default home and DSH Desktop's.
    """
    if configured:
        return _without_duplicates(DshHome.at(path) for path in configured)
    from_environment = os.environ.get("DSH_HOME", "").strip()
    if from_environment:
        return [DshHome.at(from_environment)]

    # DSH Desktop (github.com/dataelement/dsh-desktop) has a home in Electron's application data.
    if sys.platform == "darwin":
        app_data = Path.home() / _MACOS_SUPPORT
    else:
        app_data = platformdirs.user_config_path(roaming=True)
    default = DshHome.at("~/.dsh")
    desktop = DshHome.at(app_data / "dsh-desktop" / "harness")
    existing = [home for home in (default, desktop) if home.root.is_dir()]
    return _without_duplicates(existing) or [default]


def _without_duplicates(homes: Iterable[DshHome]) -> list[DshHome]:
    """Leave out each home that is the same folder as an earlier one, as through a link."""
    by_folder: dict[str, DshHome] = {}
    for home in homes:
        by_folder.setdefault(os.path.realpath(home.root), home)
    return list(by_folder.values())


def own_home() -> Path | None:
    """Return `$CTXTRAY_HOME`, which holds all our files in place of the system's folders."""
    chosen = os.environ.get("CTXTRAY_HOME", "").strip()
    return Path(chosen).expanduser().absolute() if chosen else None


def config_file() -> Path:
    """Return the path of the settings file, which may not exist."""
    return _own_folder("", _MACOS_SUPPORT, _APP.user_config_path) / "config.toml"


def state_dir() -> Path:
    """Return the folder for what we remember between runs."""
    return _own_folder("state", _MACOS_SUPPORT, _APP.user_state_path)


def cache_dir() -> Path:
    """Return the folder for what can be worked out or downloaded again."""
    return _own_folder("cache", "Library/Caches", _APP.user_cache_path)


def log_dir() -> Path:
    """Return the folder of our own logs."""
    return _own_folder("log", "Library/Logs", _APP.user_log_path)


def _own_folder(in_own_home: str, on_macos: str, elsewhere: Path) -> Path:
    """Return one of our folders: under `$CTXTRAY_HOME` if it is set, or else the platform's own.

    `in_own_home` is relative to `$CTXTRAY_HOME`, and `on_macos` to the user's home folder.

    platformdirs is not used on macOS, where it would follow the XDG variables. A shell may set
    them, but a program that is started at login or from the Finder never sees them, and the two
    must agree.
    """
    home = own_home()
    if home:
        return home / in_own_home
    if sys.platform == "darwin":
        return Path.home() / on_macos / "ctxtray"
    return elsewhere


def own_program() -> str:
    """Return the path of the interpreter or the bundled program, in its console form.

    On Windows we may be running as `pythonw.exe` or `ctxtrayw.exe`. Those have no standard streams,
    which the engine needs, so the name without the `w` is returned.
    """
    return re.sub(r"(?i)(python|ctxtray)w\.exe$", r"\1.exe", sys.executable)


def own_command() -> list[str]:
    """Return the command that starts this installation's `ctxtray`."""
    if getattr(sys, "frozen", False):  # the bundled program
        return [sys.executable]
    # -P keeps the working directory off the import path.
    return [sys.executable, "-P", "-m", "ctxtray"]


def upgrade_stamp() -> Path:
    """Return the file that the Windows installer touches when it ends the old version's engines."""
    return Path(sys.executable).with_name("upgraded")


def can_demo() -> bool:
    """Return whether dsh's own wheel is installed, which is an extra that the demo runs."""
    return find_spec("deepseek_harness") is not None


def resource(name: str) -> Path:
    """Return the path of a shipped file: in the installed package, or at the top of a checkout."""
    package = Path(__file__).parent
    installed = package / "resources"
    return (installed if installed.is_dir() else package.parents[1] / "resources") / name

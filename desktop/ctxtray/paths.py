"""Where things live."""

import os
import re
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import platformdirs

_APP = platformdirs.PlatformDirs("ctxtray", appauthor=False)


@dataclass(frozen=True)
class DshHome:
    """The folder in which one dsh installation keeps its state, and the places inside it."""

    root: Path
    moved_sessions: Path | None = None

    @classmethod
    def at(cls, path: str | Path) -> "DshHome":
        return cls(Path(path).expanduser().absolute())

    @property
    def sessions(self) -> Path:
        return self.moved_sessions or self.root / "sessions"

    @property
    def patch(self) -> Path:
        return self.root / "cordis.patch.yml"

    @property
    def profiles(self) -> Path:
        return self.root / "profiles"

    @property
    def shared(self) -> Path:
        """What the tray, the command line, the bridge and the engine share."""
        return self.root / "ctxtray"

    @property
    def inbox(self) -> Path:
        return self.shared / "inbox"

    @property
    def outbox(self) -> Path:
        return self.shared / "outbox"

    @property
    def presence(self) -> Path:
        return self.shared / "presence"

    def patches(self) -> list[Path]:
        """The patch file of the whole home, which may not exist, and then those of its profiles."""
        return [self.patch, *sorted(self.profiles.glob(f"*/{self.patch.name}"))]

    def bridges(self) -> list[Path]:
        return list(self.shared.glob("bridge-*.mjs"))


def dsh_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """The `homes` setting, else `$DSH_HOME`, else those that exist of dsh's own home and DSH Desktop's."""
    if chosen := configured or tuple(filter(None, [os.environ.get("DSH_HOME", "").strip()])):
        return list(dict.fromkeys(DshHome.at(path) for path in chosen))
    # DSH Desktop (github.com/dataelement/dsh-desktop) keeps one in Electron's folder for application data.
    desktop = (
        platformdirs.user_config_path("dsh-desktop", appauthor=False, roaming=True) / "harness"
    )
    usual = [DshHome.at("~/.dsh"), DshHome.at(desktop)]
    return [home for home in usual if home.root.is_dir()] or usual[:1]


def own_home() -> Path | None:
    chosen = os.environ.get("CTXTRAY_HOME", "").strip()
    return Path(chosen).expanduser().absolute() if chosen else None


def config_file() -> Path:
    return (own_home() or _APP.user_config_path) / "config.toml"


def state_dir() -> Path:
    return home / "state" if (home := own_home()) else _APP.user_state_path


def cache_dir() -> Path:
    return home / "cache" if (home := own_home()) else _APP.user_cache_path


def log_dir() -> Path:
    return home / "log" if (home := own_home()) else _APP.user_log_path


def own_program() -> str:
    """The interpreter or the bundle. Windows has a twin of each without standard streams, which the engine needs."""
    return re.sub(r"(?i)(python|ctxtray)w\.exe$", r"\1.exe", sys.executable)


def own_command() -> list[str]:
    """What starts this installation's `ctxtray`."""
    return (
        [sys.executable]
        if getattr(sys, "frozen", False)
        else [sys.executable, "-P", "-m", "ctxtray"]
    )


def upgrade_stamp() -> Path:
    """The Windows installer touches this file when it ends the engines of the version that it replaces."""
    return Path(sys.executable).with_name("upgraded")


def can_demo() -> bool:
    """The demo runs dsh's own wheel, which is an extra."""
    return find_spec("deepseek_harness") is not None


def resource(name: str) -> Path:
    """A shipped file: inside the package when installed, at the top of a checkout."""
    package = Path(__file__).parent
    installed = package / "resources"
    return (installed if installed.is_dir() else package.parents[1] / "resources") / name

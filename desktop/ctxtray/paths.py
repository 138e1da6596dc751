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
    root: Path

    @classmethod
    def at(cls, path: str | Path) -> "DshHome":
        return cls(Path(path).expanduser().absolute())

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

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

    def bridges(self) -> list[Path]:
        return list(self.shared.glob("bridge-*.mjs"))


def dsh_homes(configured: tuple[str, ...] = ()) -> list[DshHome]:
    """The `homes` setting, else dsh's own home."""
    paths = configured or [os.environ.get("DSH_HOME", "").strip() or "~/.dsh"]
    return list(dict.fromkeys(DshHome.at(path) for path in paths))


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
    return [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "ctxtray"]


def can_demo() -> bool:
    """The demo runs dsh's own wheel, which is an extra."""
    return find_spec("deepseek_harness") is not None


def resource(name: str) -> Path:
    """A shipped file: inside the package when installed, at the top of a checkout."""
    package = Path(__file__).parent
    installed = package / "resources"
    return (installed if installed.is_dir() else package.parents[1] / "resources") / name

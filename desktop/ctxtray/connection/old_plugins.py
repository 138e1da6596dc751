"""Detecting dsh-smart-compact and dsh-context-ops, the two plugins that Context Tray replaces.

They would compete with us for the same sessions, so the engine does nothing in a profile that has
one. The functions here find them, and the settings that they left in dsh's patch files, and word
the warnings for the user.

A profile is a set of plugins with which dsh can start, such as `web`. A patch file is a YAML list
of changes to those plugins, and a row is one plugin's entry in it.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ctxtray.errors import CtxtrayError
from ctxtray.files import read_json
from ctxtray.i18n import _
from ctxtray.paths import DshHome

PACKAGES = ("@dsh-external/dsh-smart-compact", "dsh-smart-compact", "dsh-context-ops")
ROW_IDS = ("dsh-smart-compact", "context-ops")


class OldPlugin(Struct, frozen=True):
    """An old plugin that is installed in a profile. `str` gives the warning about it."""

    profile: str
    package: str

    def __str__(self) -> str:
        return _(
            "{package} is installed in the profile {profile}, "
            "so Context Tray only watches there. "
            "Remove it with: dsh plugin --profile {profile} remove {package}"
        ).format(package=self.package, profile=self.profile)


def find_old_plugins(home: DshHome) -> list[OldPlugin]:
    """Return the old plugins that the home's profiles have installed as packages."""
    plugins = []
    for path in sorted(home.profiles.glob("*/package.json")):
        manifest = read_json(path, dict[str, Any]) or {}
        dependencies = manifest.get("dependencies")
        if isinstance(dependencies, dict):
            profile = path.parent.name
            plugins += [
                OldPlugin(profile, package) for package in dependencies if package in PACKAGES
            ]
    return plugins


def patch_rows(home: DshHome) -> list[tuple[Path, dict[str, Any]]]:
    """Return every mapping in the patch files of the home and its profiles, with its file."""
    # These import YAML, which is slow. The engine and most commands never get here.
    from ctxtray.connection import install, patch

    rows = []
    for path in home.patches():
        with suppress(patch.PatchError, CtxtrayError, OSError):
            parsed = patch.parse(install.read_patch(path) or "")
            rows += [(path, row) for row in patch.walk(parsed)]
    return rows


def is_disabled(row: dict[str, Any]) -> bool:
    return str(row.get("disabled")).lower() == "true"  # YAML spells its booleans in any case


def row_warnings(home: DshHome) -> list[str]:
    """Return a warning for each patch file that loads an old plugin by its path."""
    loaded = {}
    for path, row in patch_rows(home):
        for package in PACKAGES:
            if package in str(row.get("name")) and not is_disabled(row):
                loaded[path] = package
    message = _(
        "{path} loads {package}, so Context Tray only watches there. "
        "Delete that row, and restart dsh."
    )
    return [message.format(path=path, package=package) for path, package in loaded.items()]


def compaction_off_warnings(home: DshHome) -> list[str]:
    """Return a warning for each patch file that switches dsh's own compaction off."""
    paths = []
    for path, row in patch_rows(home):
        config = row.get("config")
        if row.get("id") != "compaction-basic" or not isinstance(config, dict):
            continue
        if str(config.get("auto")).lower() == "false" and path not in paths:
            paths.append(path)
    message = _(
        "{path} pins dsh's own compaction to auto: false, "
        "so nothing takes over if the engine stops. "
        "Delete that line from its compaction-basic row."
    )
    return [message.format(path=path) for path in paths]

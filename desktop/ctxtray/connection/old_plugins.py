"""The two plugins that we replace, and what they may have left in a profile."""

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


class Rival(Struct, frozen=True):
    """One of those plugins, installed in a profile."""

    profile: str
    package: str

    def __str__(self) -> str:
        return _(
            "{package} is installed in the profile {profile}, so Context Tray only watches there. "
            "Remove it with: dsh plugin --profile {profile} remove {package}"
        ).format(package=self.package, profile=self.profile)


class _Manifest(Struct):
    """A profile's package.json."""

    dependencies: dict[str, Any] = {}


def find_rivals(home: DshHome) -> list[Rival]:
    return [
        Rival(path.parent.name, package)
        for path in sorted(home.profiles.glob("*/package.json"))
        for package in (read_json(path, _Manifest) or _Manifest()).dependencies
        if package in PACKAGES
    ]


def patch_rows(home: DshHome) -> list[tuple[Path, dict[str, Any]]]:
    """Every mapping in the patch files of the home and its profiles, with its file."""
    from ctxtray.connection import (  # the engine asks only `find_rivals`, and starts faster without YAML
        install,
        patch,
    )

    rows = []
    for path in home.patches():
        with suppress(patch.PatchError, CtxtrayError, OSError):
            rows += [(path, row) for row in patch.walk(patch.parse(install.read_patch(path) or ""))]
    return rows


def row_warnings(home: DshHome) -> list[str]:
    """For a rival that a patch file loads by path, with no package."""
    message = _(
        "{path} loads {package}, so Context Tray only watches there. Delete that row, and restart dsh."
    )
    loaded = [
        (path, str(row.get("name")))
        for path, row in patch_rows(home)
        if not _is(row.get("disabled"), "true")
    ]
    found = {path: package for path, name in loaded for package in PACKAGES if package in name}
    return [message.format(path=path, package=package) for path, package in found.items()]


def pin_warnings(home: DshHome) -> list[str]:
    """One for each file that switches dsh's own compaction off."""
    pinned = dict.fromkeys(
        path
        for path, row in patch_rows(home)
        if row.get("id") == "compaction-basic"
        and isinstance(config := row.get("config"), dict)
        and _is(config.get("auto"), "false")
    )
    message = _(
        "{path} pins dsh's own compaction to auto: false, so nothing takes over if the engine stops. "
        "Delete that line from its compaction-basic row."
    )
    return [message.format(path=path) for path in pinned]


def _is(value: object, word: str) -> bool:
    """YAML spells its booleans in any case."""
    return str(value).lower() == word

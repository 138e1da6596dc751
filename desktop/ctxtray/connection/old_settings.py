"""Importing the settings of dsh-smart-compact and dsh-context-ops, the plugins that we replace.

Those plugins were configured in dsh's patch files. `plan_import` reads them and decides what to do
with each setting, so that the user can see a preview. `apply_import` then writes the plan to our
`config.toml`.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from ctxtray.connection import install, patch
from ctxtray.connection.old_plugins import PACKAGES, ROW_IDS
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _, ngettext
from ctxtray.paths import DshHome
from ctxtray.settings.file import read_values, repair_settings
from ctxtray.settings.spec import as_toml, item_from_text, specs
from ctxtray.settings.validation import find_problems, problem_with

ImportAction = Literal["set", "replace", "keep", "same", "skip"]


class OldSetting(Struct, kw_only=True):
    """One of the old plugins' settings, as a patch file has it."""

    key: str | None
    """The setting's name, or `table.name` for a table's entry. None for a skipped file or row."""
    value: Any = None
    current: Any = None
    """The value in our config.toml, or None if it is not set there."""
    action: ImportAction = "skip"
    reason: str | None = None
    """Why the setting is skipped."""
    source: str
    """The path of the patch file."""

    @property
    def changes(self) -> bool:
        """Whether an import would write this setting."""
        return self.action in ("set", "replace")

    def outcome(self) -> str:
        """Return a few words on what an import does with this setting."""
        templates = {
            "set": _("New"),
            "replace": _("Replaces your {current}"),
            "keep": _("Your {current} stays"),
            "same": _("Already so"),
            "skip": _("Skipped: {reason}"),
        }
        return templates[self.action].format(current=as_toml(self.current), reason=self.reason)


def plan_import(
    homes: Sequence[DshHome], *, profile: str | None = None, overwrite: bool = False
) -> list[OldSetting]:
    """Return the old plugins' settings, each with what an import would do. Nothing is written.

    `profile` leaves out the patch files of all other profiles. With `overwrite`, an old value
    replaces one that the user has set in config.toml.
    """
    values = read_values()
    plan: list[OldSetting] = []
    for home in homes:
        plan += _read_settings(home.patch)
        for path in sorted(home.profiles.glob("*/cordis.patch.yml")):
            if profile is None or profile == path.parent.name:
                plan += _read_settings(path)

    usable = [setting for setting in plan if not setting.reason]
    for setting in usable:
        setting.current = _current_value(str(setting.key), values)
        if any(other.key == setting.key and other.value != setting.value for other in usable):
            setting.reason = _(
                "The patch files give it different values. Import one profile, or set it yourself."
            )
        else:
            setting.action = _action_for(setting, overwrite=overwrite)
    _skip_clashing_thresholds(plan, values)
    return plan


def apply_import(plan: Sequence[OldSetting]) -> None:
    changes = _changes(plan)
    if changes:
        repair_settings(changes)


def describe_import(plan: Sequence[OldSetting]) -> str:
    count = len(_changes(plan))
    message = ngettext("Imported {count} setting.", "Imported {count} settings.", count)
    return message.format(count=count)


def nothing_to_import() -> str:
    return _("dsh's patch files hold no settings of dsh-smart-compact or dsh-context-ops.")


def _current_value(name: str, values: dict[str, Any]) -> Any:
    """Return what config.toml's `values` hold for a setting or for `table.entry`, or None."""
    key, dot, entry = name.partition(".")
    value = values.get(key)
    if not dot:
        return value
    return value.get(entry) if isinstance(value, dict) else None


def _action_for(setting: OldSetting, *, overwrite: bool) -> ImportAction:
    if setting.current is None:
        key, _dot, _entry = str(setting.key).partition(".")
        return "same" if setting.value == specs()[key].default else "set"
    if setting.value == setting.current:
        return "same"
    return "replace" if overwrite else "keep"


def _changes(plan: Sequence[OldSetting]) -> dict[str, Any]:
    return {str(setting.key): setting.value for setting in plan if setting.changes}


def _skip_clashing_thresholds(plan: list[OldSetting], values: dict[str, Any]) -> None:
    """Skip `remindAt` and `handoffAt` if each is valid alone, but they contradict each other.

    They are the percentages at which the gauge turns yellow and red.
    """
    keys = ("remindAt", "handoffAt")
    after_import = values | _changes(plan)
    thresholds = {key: value for key, value in after_import.items() if key in keys}
    for reason in find_problems(thresholds).values():
        for setting in plan:
            if setting.changes and setting.key in keys:
                setting.action = "skip"
                setting.reason = reason


def _read_settings(path: Path) -> Iterator[OldSetting]:
    try:
        text = install.read_patch(path) or ""
        rows = list(patch.walk(patch.parse(text)))
    except (patch.PatchError, CtxtrayError, OSError) as error:
        reason = _("It cannot be read: {cause}").format(cause=explain(error))
        yield OldSetting(key=None, source=str(path), reason=reason)
        return

    for row in rows:
        is_old_plugin = row.get("id") in ROW_IDS or row.get("name") in PACKAGES
        config = row.get("config")
        if not is_old_plugin or not config:
            continue
        if not isinstance(config, dict):
            reason = _("{text} is not a table of settings. Expressions are never evaluated.")
            yield OldSetting(key=None, source=str(path), reason=reason.format(text=as_toml(config)))
            continue
        for key, value in config.items():
            is_table = key in specs() and specs()[key].shape == "table"
            if is_table and isinstance(value, dict):
                for entry, entry_value in value.items():
                    yield _convert(f"{key}.{entry}", entry_value, path, text)
            else:
                yield _convert(key, value, path, text)


def _convert(name: str, raw: Any, path: Path, patch_text: str) -> OldSetting:
    """Convert a raw value, in which every scalar is a string, to the type of the setting `name`.

    If it cannot be imported, the result has a `reason`.
    """
    key, dot, entry = name.partition(".")
    setting = OldSetting(key=name, value=raw, source=str(path))
    if key not in specs():
        setting.reason = _("Context Tray has no such setting.")
        return setting
    if raw in ("", "~", "null"):  # YAML's ways to write no value
        setting.reason = _("It has no value.")
        return setting

    spec = specs()[key]
    if isinstance(raw, str):
        setting.value = item_from_text(spec, raw)
    elif isinstance(raw, list):
        setting.value = [
            item_from_text(spec, item) if isinstance(item, str) else item for item in raw
        ]
    setting.reason = problem_with(key, {entry: setting.value} if dot else setting.value)

    # dsh runs a value such as `remindAt: !!js 50 + 20` as JavaScript. Parsing drops the `!!js`, so
    # look for it in the text.
    tagged_as_js = rf"""{re.escape(entry or key)}["']?\s*:\s*!!js\b"""
    if setting.reason and re.search(tagged_as_js, patch_text):
        setting.reason = _("It is a !!js expression, and those are never evaluated.")
    return setting

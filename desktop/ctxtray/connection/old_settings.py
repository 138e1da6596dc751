"""Taking over the settings of dsh-smart-compact and dsh-context-ops from dsh's patch files."""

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
from ctxtray.settings.file import mend_settings, read_values
from ctxtray.settings.spec import as_toml, item_from_text, specs
from ctxtray.settings.validation import find_problems, problem_with

ImportAction = Literal["set", "replace", "keep", "same", "skip"]


class Found(Struct, kw_only=True):
    """One of the old plugins' settings, as a patch file has it."""

    key: str | None
    """A setting, or `table.name` for one entry of a table; None for a whole file or row that was skipped."""
    value: Any = None
    current: Any = None
    """What config.toml says, if anything."""
    action: ImportAction = "skip"
    reason: str | None = None
    source: str

    @property
    def changes(self) -> bool:
        return self.action in ("set", "replace")

    def outcome(self) -> str:
        return {
            "set": _("New"),
            "replace": _("Replaces your {current}"),
            "keep": _("Your {current} stays"),
            "same": _("Already so"),
            "skip": _("Skipped: {reason}"),
        }[self.action].format(current=as_toml(self.current), reason=self.reason)


def plan_import(
    homes: Sequence[DshHome], *, profile: str | None = None, overwrite: bool = False
) -> list[Found]:
    """What an import would do. It writes nothing."""
    values = read_values()
    plan = [
        found for home in homes for path in _patch_files(home, profile) for found in _read(path)
    ]
    usable = [found for found in plan if not found.reason]
    for found in usable:
        key, dot, entry = str(found.key).partition(".")
        found.current = values.get(key)
        if dot:
            found.current = found.current.get(entry) if isinstance(found.current, dict) else None
        if any(other.key == found.key and other.value != found.value for other in usable):
            found.reason = _(
                "The patch files give it different values. Import one profile, or set it yourself."
            )
        elif found.value == (specs()[key].default if found.current is None else found.current):
            found.action = "same"
        else:
            found.action = "set" if found.current is None else "replace" if overwrite else "keep"
    _skip_clash(plan, values)
    return plan


def apply_import(plan: Sequence[Found]) -> None:
    if changes := _changes(plan):
        mend_settings(changes)


def describe_import(plan: Sequence[Found]) -> str:
    count = len(_changes(plan))
    return ngettext("Imported {count} setting.", "Imported {count} settings.", count).format(
        count=count
    )


def nothing_to_import() -> str:
    return _("dsh's patch files hold no settings of dsh-smart-compact or dsh-context-ops.")


def _changes(plan: Sequence[Found]) -> dict[str, Any]:
    return {str(found.key): found.value for found in plan if found.changes}


def _skip_clash(plan: list[Found], values: dict[str, Any]) -> None:
    """Each threshold may be valid alone, and yet not beside the other."""
    pair = ("remindAt", "handoffAt")
    merged = {key: value for key, value in (values | _changes(plan)).items() if key in pair}
    for reason in find_problems(merged).values():
        for found in plan:
            if found.changes and found.key in pair:
                found.action, found.reason = "skip", reason


def _patch_files(home: DshHome, profile: str | None) -> list[Path]:
    paths = sorted(home.profiles.glob("*/cordis.patch.yml"))
    return [home.patch, *(path for path in paths if profile in (None, path.parent.name))]


def _read(path: Path) -> Iterator[Found]:
    try:
        text = install.read_patch(path) or ""
        rows = list(patch.walk(patch.parse(text)))
    except (patch.PatchError, CtxtrayError, OSError) as error:
        yield Found(
            key=None,
            source=str(path),
            reason=_("It cannot be read: {cause}").format(cause=explain(error)),
        )
        return
    for row in rows:
        config = row.get("config")
        if not config or not (row.get("id") in ROW_IDS or row.get("name") in PACKAGES):
            continue
        if not isinstance(config, dict):
            yield Found(key=None, source=str(path), reason=_not_a_value(config))
            continue
        for key, value in config.items():
            if key in specs() and specs()[key].shape == "table" and isinstance(value, dict):
                yield from (
                    _convert(f"{key}.{entry}", inner, path, text) for entry, inner in value.items()
                )
            else:
                yield _convert(key, value, path, text)


def _convert(name: str, raw: Any, path: Path, text: str) -> Found:
    """The patch files' scalars are all text."""
    key, dot, entry = name.partition(".")
    found = Found(key=name, value=raw, source=str(path))
    if key not in specs():
        found.reason = _("Context Tray has no such setting.")
    elif raw in ("", "~", "null"):
        found.reason = _("It has no value.")
    else:
        spec = specs()[key]
        if isinstance(raw, str):
            found.value = item_from_text(spec, raw)
        elif isinstance(raw, list):
            found.value = [
                item_from_text(spec, each) if isinstance(each, str) else each for each in raw
            ]
        found.reason = problem_with(key, {entry: found.value} if dot else found.value)
        if found.reason and re.search(rf"""{re.escape(entry or key)}["']?\s*:\s*!!js\b""", text):
            found.reason = _("It is a !!js expression, and those are never evaluated.")
    return found


def _not_a_value(raw: Any) -> str:
    return _("{text} is not a table of settings. Expressions are never evaluated.").format(
        text=as_toml(raw)
    )

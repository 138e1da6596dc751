"""What is wrong with settings as people write them, key by key."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from ctxtray.errors import UsageError
from ctxtray.i18n import _
from ctxtray.settings import Settings
from ctxtray.settings.spec import Spec, allowed, allowed_item, as_toml, spec_for, specs
from ctxtray.text import clip


def find_problems(values: Mapping[str, Any]) -> dict[str, str]:
    """By key: a sentence that names the key, the cause and the remedy."""
    problems = {
        key: problem for key, value in values.items() if (problem := problem_with(key, value))
    }
    if not problems.keys() & {"remindAt", "handoffAt"}:
        yellow, red = (values.get(key, specs()[key].default) for key in ("remindAt", "handoffAt"))
        if red < yellow:
            message = _(
                "handoffAt ({red:g}) is below remindAt ({yellow:g}). Raise the first or lower the second."
            )
            problems["handoffAt" if "handoffAt" in values else "remindAt"] = message.format(
                red=red, yellow=yellow
            )
    return problems


def problem_with(key: str, value: Any) -> str | None:
    """One value, apart from all the others."""
    try:
        spec = spec_for(key)
    except UsageError as error:
        if isinstance(value, dict) and value.keys() & specs().keys():
            return _(
                "Unknown key {key}. Settings stand at the top level: delete the line [{key}]."
            ).format(key=key)
        return str(error)
    if key == "formatVersion" and isinstance(value, int) and value > spec.default:
        return _("formatVersion = {value} is from a newer release. Upgrade Context Tray.").format(
            value=value
        )
    if spec.shape == "table" and isinstance(value, dict):
        return next(
            filter(None, (_problem_with_entry(spec, *entry) for entry in value.items())), None
        )
    if not _fits(key, value):
        return _misfit(key, value, allowed(spec), quoted=spec.shape == "one")
    if isinstance(spec.item, inspect.StrType) and value:
        check = _problem_with_folder if spec.holds == "folder" else _problem_with_name
        return next(filter(None, (check(key, each) for each in _listed(value))), None)
    return None


def _problem_with_entry(spec: Spec, name: str, value: Any) -> str | None:
    if name in specs():
        return _("{stray} stands inside [{key}]. Move it above that line.").format(
            stray=name, key=spec.key
        )
    parts = name.split("/", 1)
    if len(parts) != len(spec.entry.split("/")) or not all(_is_name(part) for part in parts):
        message = _('{key}: {name} is not of the form "{entry}".')
        return message.format(key=spec.key, name=clip(as_toml(name), 80), entry=spec.entry)
    if isinstance(spec.item, inspect.StructType) and isinstance(value, dict):
        return _problem_with_fields(spec, f"{spec.key}.{clip(as_toml(name), 80)}", value)
    if not _fits(spec.key, {name: value}):
        return _misfit(f"{spec.key}.{as_toml(name)}", value, allowed_item(spec), quoted=True)
    return None


def _problem_with_fields(spec: Spec, key: str, values: dict[str, Any]) -> str | None:
    """An entry that is a table itself, as a price is."""
    assert isinstance(spec.item, inspect.StructType)
    fields = {field.encode_name: field for field in spec.item.fields}
    needed = {name: 0 for name, field in fields.items() if field.required}
    for name, value in values.items():
        if name in specs():
            return _("{stray} stands inside [{key}]. Move it above that line.").format(
                stray=name, key=key
            )
        if name not in fields:
            message = _("Unknown key {key}. The valid keys are {keys}.")
            return message.format(key=f"{key}.{clip(name, 80)}", keys=", ".join(fields))
        if not _fits(spec.key, {key: needed | {name: value}}):
            return _misfit(f"{key}.{name}", value, _("a number of 0 or more"), quoted=True)
    missing = next((name for name in needed if name not in values), None)
    return missing and _("{key} is missing. Add it, as a number of 0 or more.").format(
        key=f"{key}.{missing}"
    )


def _problem_with_folder(key: str, folder: str) -> str | None:
    if any(character < " " for character in folder):
        message = _(
            "{key}: a backslash in {folder} was read as an escape. Put the path in single quotes."
        )
    elif folder != folder.strip():
        message = _("{key}: {folder} starts or ends with a space. Remove it.")
    elif not (Path(folder).parts[:1] == ("~",) or Path(folder).is_absolute()):
        message = _("{key}: {folder} is not a full path. Start at the root or at ~/.")
    else:
        return None
    return message.format(key=key, folder=clip(as_toml(folder), 200))


def _problem_with_name(key: str, name: str) -> str | None:
    """A list inside one pair of quotes would match nothing, and so switch the engine off unnoticed."""
    if _is_name(name) and not re.search("[,;，；、]", name):
        return None
    message = _(
        '{key}: {name} is not one name. Write each in its own quotes, as in ["web", "sdk"].'
    )
    return message.format(key=key, name=clip(as_toml(name), 80))


def _misfit(key: str, value: Any, wanted: str, *, quoted: bool) -> str:
    message = _("{key} = {value} is not allowed. Use {wanted}.")
    if (
        quoted
        and isinstance(value, str)
        and value.replace(".", "").isdecimal() | (value in ("true", "false"))
    ):
        message = _("{key} = {value} is text. Use {wanted}, with no quotes or separators.")
    return message.format(key=key, value=clip(as_toml(value), 80), wanted=wanted)


def _fits(key: str, value: Any) -> bool:
    try:
        msgspec.convert({key: value}, Settings)
    except msgspec.ValidationError:
        return False
    return True


def _is_name(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip()


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value)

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
    """Return, for each wrong key, a sentence that names the key, the cause and the remedy."""
    problems = {}
    for key, value in values.items():
        problem = problem_with(key, value)
        if problem:
            problems[key] = problem
    if "remindAt" in problems or "handoffAt" in problems:
        return problems

    yellow = values.get("remindAt", specs()["remindAt"].default)
    red = values.get("handoffAt", specs()["handoffAt"].default)
    if red < yellow:
        message = _(
            "handoffAt ({red:g}) is below remindAt ({yellow:g}). "
            "Raise the first or lower the second."
        )
        blamed = "handoffAt" if "handoffAt" in values else "remindAt"
        problems[blamed] = message.format(red=red, yellow=yellow)
    return problems


def check_changes(changes: Mapping[str, object]) -> None:
    """Raise UsageError at the first wrong new value. A name may be `table.name`, for one entry."""
    for name, value in changes.items():
        if value is None:
            continue
        key, dot, entry = name.partition(".")
        problem = problem_with(key, {entry: value} if dot else value)
        if problem:
            raise UsageError(problem)


def problem_with(key: str, value: Any) -> str | None:
    """Return what is wrong with one value, taken apart from all the others, or None."""
    try:
        spec = spec_for(key)
    except UsageError as error:
        holds_settings = isinstance(value, dict) and any(name in specs() for name in value)
        if not holds_settings:
            return str(error)
        message = _("Unknown key {key}. Settings stand at the top level: delete the line [{key}].")
        return message.format(key=key)
    if key == "formatVersion" and isinstance(value, int) and value > spec.default:
        message = _("formatVersion = {value} is from a newer release. Upgrade Context Tray.")
        return message.format(value=value)

    problems = []
    if spec.shape == "table" and isinstance(value, dict):
        problems = [_problem_with_entry(spec, name, inner) for name, inner in value.items()]
    elif not _fits(key, value):
        return _misfit(key, value, allowed(spec), is_single=spec.shape == "one")
    elif isinstance(spec.item, inspect.StrType) and value:
        texts = [value] if isinstance(value, str) else value
        check = _problem_with_folder if spec.holds == "folder" else _problem_with_name
        problems = [check(key, text) for text in texts]
    return next((problem for problem in problems if problem), None)


def _problem_with_entry(spec: Spec, name: str, value: Any) -> str | None:
    if name in specs():
        message = _("{stray} stands inside [{key}]. Move it above that line.")
        return message.format(stray=name, key=spec.key)
    parts = name.split("/", 1)
    if len(parts) != len(spec.entry.split("/")) or not all(_is_name(part) for part in parts):
        message = _('{key}: {name} is not of the form "{entry}".')
        return message.format(key=spec.key, name=clip(as_toml(name), 80), entry=spec.entry)
    if isinstance(spec.item, inspect.StructType) and isinstance(value, dict):
        return _problem_with_fields(spec, f"{spec.key}.{clip(as_toml(name), 80)}", value)
    if not _fits(spec.key, {name: value}):
        return _misfit(f"{spec.key}.{as_toml(name)}", value, allowed_item(spec), is_single=True)
    return None


def _problem_with_fields(spec: Spec, key: str, values: dict[str, Any]) -> str | None:
    """Return what is wrong with an entry that is a table itself, as a price is."""
    assert isinstance(spec.item, inspect.StructType)
    fields = {field.encode_name: field for field in spec.item.fields}
    needed = {name: 0 for name, field in fields.items() if field.required}
    for name, value in values.items():
        if name in specs():
            message = _("{stray} stands inside [{key}]. Move it above that line.")
            return message.format(stray=name, key=key)
        if name not in fields:
            message = _("Unknown key {key}. The valid keys are {keys}.")
            return message.format(key=f"{key}.{clip(name, 80)}", keys=", ".join(fields))
        if not _fits(spec.key, {key: needed | {name: value}}):
            return _misfit(f"{key}.{name}", value, _("a number of 0 or more"), is_single=True)
    for name in needed:
        if name not in values:
            message = _("{key} is missing. Add it, as a number of 0 or more.")
            return message.format(key=f"{key}.{name}")
    return None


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
    """Refuse a list in one pair of quotes, which would match no profile and go unnoticed."""
    if _is_name(name) and not re.search("[,;，；、]", name):
        return None
    message = _(
        '{key}: {name} is not one name. Write each in its own quotes, as in ["web", "sdk"].'
    )
    return message.format(key=key, name=clip(as_toml(name), 80))


def _misfit(key: str, value: Any, wanted: str, *, is_single: bool) -> str:
    """Word the refusal of a value that has the wrong type or is out of range."""
    message = _("{key} = {value} is not allowed. Use {wanted}.")
    if is_single and isinstance(value, str):
        needs_no_quotes = value.replace(".", "").isdecimal() or value in ("true", "false")
        if needs_no_quotes:
            message = _("{key} = {value} is text. Use {wanted}, with no quotes or separators.")
    return message.format(key=key, value=clip(as_toml(value), 80), wanted=wanted)


def _fits(key: str, value: Any) -> bool:
    """Return whether a value has the declared type and range."""
    try:
        msgspec.convert({key: value}, Settings)
    except msgspec.ValidationError:
        return False
    return True


def _is_name(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip()

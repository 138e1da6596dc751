"""Validation of settings, with error messages that tell the user how to fix each problem.

Values are keyed as in config.toml. msgspec checks the types and ranges that schema.py declares.
This module rewords its errors, and adds the checks that a type cannot express. Each `problem_with`
function returns a message, or None if the value is valid.
"""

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
    """Validate a whole settings file, and return an error message for each invalid key."""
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
        key_to_report = "handoffAt" if "handoffAt" in values else "remindAt"
        problems[key_to_report] = message.format(red=red, yellow=yellow)
    return problems


def check_changes(changes: Mapping[str, object]) -> None:
    """Raise UsageError if one of the new values is invalid.

    `changes` has the form that `file.save_settings` takes: None removes a key, and `table.name` is
    one entry of a table.
    """
    for name, value in changes.items():
        if value is None:
            continue
        key, dot, entry = name.partition(".")
        problem = problem_with(key, {entry: value} if dot else value)
        if problem:
            raise UsageError(problem)


def problem_with(key: str, value: Any) -> str | None:
    """Validate one setting on its own, ignoring how it relates to the others."""
    try:
        spec = spec_for(key)
    except UsageError as error:
        # Settings written under a heading, such as [general], arrive as one table of that name.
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
    elif not _has_valid_type(key, value):
        return _not_allowed(key, value, allowed(spec), is_single=spec.shape == "one")
    elif isinstance(spec.item, inspect.StrType) and value:
        texts = [value] if isinstance(value, str) else value
        check = _problem_with_folder if spec.holds == "folder" else _problem_with_name
        problems = [check(key, text) for text in texts]
    return next((problem for problem in problems if problem), None)


def _problem_with_entry(spec: Spec, name: str, value: Any) -> str | None:
    """Validate the name and the value of one entry in a table setting."""
    if name in specs():  # TOML puts every line after a [heading] into that table
        message = _("{stray} stands inside [{key}]. Move it above that line.")
        return message.format(stray=name, key=spec.key)
    # `spec.entry` is "provider" or "provider/model". A model's name may have slashes of its own.
    parts = name.split("/", 1)
    if len(parts) != len(spec.entry.split("/")) or not all(_is_name(part) for part in parts):
        message = _('{key}: {name} is not of the form "{entry}".')
        return message.format(key=spec.key, name=clip(as_toml(name), 80), entry=spec.entry)
    if isinstance(spec.item, inspect.StructType) and isinstance(value, dict):
        return _problem_with_fields(spec, f"{spec.key}.{clip(as_toml(name), 80)}", value)
    if not _has_valid_type(spec.key, {name: value}):
        return _not_allowed(
            f"{spec.key}.{as_toml(name)}", value, allowed_item(spec), is_single=True
        )
    return None


def _problem_with_fields(spec: Spec, key: str, values: dict[str, Any]) -> str | None:
    """Validate a table entry that has fields, such as a price. `key` names it in messages."""
    assert isinstance(spec.item, inspect.StructType)
    fields = {field.encode_name: field for field in spec.item.fields}
    required = {name: 0 for name, field in fields.items() if field.required}
    for name, value in values.items():
        if name in specs():
            message = _("{stray} stands inside [{key}]. Move it above that line.")
            return message.format(stray=name, key=key)
        if name not in fields:
            message = _("Unknown key {key}. The valid keys are {keys}.")
            return message.format(key=f"{key}.{clip(name, 80)}", keys=", ".join(fields))
        # Give the other required fields a valid value, so that only this one can fail.
        if not _has_valid_type(spec.key, {key: required | {name: value}}):
            return _not_allowed(f"{key}.{name}", value, _("a number of 0 or more"), is_single=True)
    for name in required:
        if name not in values:
            message = _("{key} is missing. Add it, as a number of 0 or more.")
            return message.format(key=f"{key}.{name}")
    return None


def _problem_with_folder(key: str, folder: str) -> str | None:
    """Validate a path, which must be absolute or start with `~`."""
    has_control_character = any(character < " " for character in folder)
    if has_control_character:  # in double quotes, TOML reads the \t of "C:\temp" as a tab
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
    """Validate a name, such as a profile's. This catches a list in one string, like "web, sdk"."""
    if _is_name(name) and not re.search("[,;，；、]", name):
        return None
    message = _(
        '{key}: {name} is not one name. Write each in its own quotes, as in ["web", "sdk"].'
    )
    return message.format(key=key, name=clip(as_toml(name), 80))


def _not_allowed(key: str, value: Any, wanted: str, *, is_single: bool) -> str:
    """Return the message for a value that has the wrong type or is out of range.

    `wanted` describes the valid values. `is_single` is false if a list or table was expected.
    """
    message = _("{key} = {value} is not allowed. Use {wanted}.")
    if is_single and isinstance(value, str):
        needs_no_quotes = value.replace(".", "").isdecimal() or value in ("true", "false")
        if needs_no_quotes:
            message = _("{key} = {value} is text. Use {wanted}, with no quotes or separators.")
    return message.format(key=key, value=clip(as_toml(value), 80), wanted=wanted)


def _has_valid_type(key: str, value: Any) -> bool:
    """Return whether a value has the declared type and range."""
    try:
        msgspec.convert({key: value}, Settings)
    except msgspec.ValidationError:
        return False
    return True


def _is_name(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip()

"""Changing values in the text of config.toml while preserving its comments and layout."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit import TOMLDocument
from tomlkit.items import AoT, Array, Comment, Table

from ctxtray.settings import Settings
from ctxtray.settings.spec import plain, specs


def edit(text: str, changes: Mapping[str, object]) -> str:
    """Return the text with the changes applied. A value of None removes its key.

    The text must be valid TOML with LF line ends. A new file starts with `formatVersion`.
    """
    if not text.strip() and any(value is not None for value in changes.values()):
        text = f"formatVersion = {Settings().format_version}\n"
    for name, value in changes.items():
        if text and not text.endswith("\n"):
            text += "\n"
        document = tomlkit.parse(text)
        key, new = _top_level_change(document, name, plain(value))
        text = _without_key(document, key) if new is None else _with_value(document, key, new)
    return text


def _top_level_change(document: TOMLDocument, name: str, value: Any) -> tuple[str, Any]:
    """Return the key to change and its value. For `table.entry`, that is the whole new table."""
    if "." not in name or name in document:
        return name, value
    key, entry = name.split(".", 1)
    old = document.unwrap().get(key)
    table = old if isinstance(old, dict) else {}
    if value is None:
        table.pop(entry, None)
    else:
        table[entry] = value
    return key, table or None


def _without_key(document: TOMLDocument, key: str) -> str:
    if _is_commented_table(key, document.get(key)):
        _update_table(document[key], {})  # removing the table would remove its comments too
    else:
        document.pop(key, None)
    return tomlkit.dumps(document)


def _with_value(document: TOMLDocument, key: str, value: Any) -> str:
    old = document.get(key)
    has_own_line = old is not None and not isinstance(old, dict)
    if isinstance(old, dict) and isinstance(value, dict):
        _update_table(old, value)
    elif isinstance(old, Array) and isinstance(value, list):
        _update_array(old, value)
    elif has_own_line or isinstance(value, dict):
        document[key] = value
    else:
        # We choose the new line's position, to keep comments next to their table.
        document.pop(key, None)
        return _add_top_level_line(tomlkit.dumps(document), tomlkit.dumps({key: value}))
    return tomlkit.dumps(document)


def _is_commented_table(key: str, table: Any) -> bool:
    """Return whether `key` is a table setting whose section in the file contains a comment."""
    if key not in specs() or specs()[key].shape != "table" or not isinstance(table, Table):
        return False
    return any(isinstance(item, Comment) for _key, item in table.value.body)


def _update_table(table: Any, entries: dict[str, Any]) -> None:
    """Update a table in place to equal `entries`. Unchanged entries keep their formatting."""
    for name in [name for name in table if name not in entries]:
        del table[name]
    for name, value in entries.items():
        if name not in table or table[name] != value:
            table[name] = value


def _update_array(array: Array, items: list[Any]) -> None:
    """Update an array in place to equal `items`. Unchanged items keep their comments."""
    for index in reversed(range(len(array))):
        if array[index] not in items:
            del array[index]
    for index, item in enumerate(items):
        if index == len(array) or array[index] != item:
            array.insert(index, item)
    while len(array) > len(items):
        del array[len(array) - 1]


def _add_top_level_line(text: str, line: str) -> str:
    """Insert a line above the first table, and above the comments that introduce that table."""
    above_tables = tomlkit.document()
    for key, item in tomlkit.parse(text).body:
        if isinstance(item, Table | AoT) and key is not None and not key.is_dotted():
            position = _end_of_values(above_tables.as_string())
            blank_line = "" if text.startswith("\n", position) else "\n"
            return text[:position] + line + blank_line + text[position:]
        above_tables.body.append((key, item))
    return text + line


def _end_of_values(text: str) -> int:
    """Return where the comments that end `text` begin, counting the blank lines above them."""
    lines = text.splitlines(keepends=True)
    while lines and lines[-1].lstrip().startswith("#"):
        lines.pop()
    values = "".join(lines).rstrip("\n")
    return len(values + "\n") if values else 0

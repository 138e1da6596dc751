"""Changing values in the text of config.toml while preserving its comments and layout.

This module only transforms text. `settings.file` reads, validates and writes the file.
"""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Comment, Table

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
        text = _edit_one(text, name, plain(value))
    return text


def _edit_one(text: str, key: str, value: Any) -> str:
    """Return the text with one key set, or removed if `value` is None."""
    document = tomlkit.parse(text)
    if "." in key and key not in document:
        # To change one entry of a table, work out the whole new table.
        key, entry = key.split(".", 1)
        table = document.unwrap().get(key)
        entries = table if isinstance(table, dict) else {}
        entries[entry] = value
        value = {name: inner for name, inner in entries.items() if inner is not None} or None

    old = document.get(key)
    if isinstance(old, dict) and isinstance(value, dict):
        _update_table(old, value)
    elif isinstance(old, Array) and isinstance(value, list):
        _update_array(old, value)
    elif value is None and _is_commented_table(key, old):
        _update_table(old, {})  # removing the table would remove its comments too
    elif value is None:
        document.pop(key, None)
    elif isinstance(value, dict) or (old is not None and not isinstance(old, dict)):
        document[key] = value
    else:
        # A new top-level key. We choose its position, to keep comments next to their table.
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
    before_tables = tomlkit.document()
    for key, item in tomlkit.parse(text).body:
        if key is not None and not key.is_dotted() and isinstance(item, Table | tomlkit.items.AoT):
            break
        before_tables.body.append((key, item))
    else:  # the file has no table
        return text + line

    lines = before_tables.as_string().splitlines(keepends=True)
    while lines and lines[-1].lstrip().startswith("#"):
        lines.pop()
    head = "".join(lines).rstrip("\n")
    position = len(head) + 1 if head else 0
    rest = text[position:]
    if not rest.startswith("\n"):
        line += "\n"  # a blank line before the table
    return text[:position] + line + rest

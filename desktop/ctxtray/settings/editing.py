"""Changing values in the text of config.toml, with its comments and layout left in place."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array, Comment, Table

from ctxtray.settings import Settings
from ctxtray.settings.spec import plain, specs


def edit(text: str, changes: Mapping[str, object]) -> str:
    """`text` is valid TOML with LF line ends."""
    if not text.strip() and any(value is not None for value in changes.values()):
        text = f"formatVersion = {Settings().format_version}\n"
    for name, value in changes.items():
        text = _edit_one(
            text + "\n" if text and not text.endswith("\n") else text, name, plain(value)
        )
    return text


def _edit_one(text: str, name: str, value: Any) -> str:
    document = tomlkit.parse(text)
    key, dot, entry = (name, "", "") if name in document else name.partition(".")
    old = document.get(key)
    if dot:
        entries = {**old.unwrap(), entry: value} if isinstance(old, dict) else {entry: value}  # type: ignore[attr-defined]
        value = {each: inner for each, inner in entries.items() if inner is not None} or None
    if isinstance(old, dict) and (
        isinstance(value, dict) or (value is None and _must_stay(key, old))
    ):
        _update_table(old, value or {})
    elif isinstance(old, Array) and isinstance(value, list):
        _update_array(old, value)
    elif value is None:
        document.pop(key, None)
    elif isinstance(value, dict) or (old is not None and not isinstance(old, dict)):
        document[key] = value
    else:
        document.pop(key, None)
        return _with_line(tomlkit.dumps(document), tomlkit.dumps({key: value}))
    return tomlkit.dumps(document)


def _must_stay(key: str, table: Any) -> bool:
    """Every comment down to the next heading belongs to a table, and would go with it."""
    is_ours = key in specs() and specs()[key].shape == "table"
    return (
        is_ours
        and isinstance(table, Table)
        and any(isinstance(item, Comment) for _key, item in table.value.body)
    )


def _update_table(table: Any, entries: dict[str, Any]) -> None:
    for name in [name for name in table if name not in entries]:
        del table[name]
    for name, value in entries.items():
        if name not in table or table[name] != value:
            table[name] = value


def _update_array(array: Array, items: list[Any]) -> None:
    for index in reversed(range(len(array))):
        if array[index] not in items:
            del array[index]
    for index, item in enumerate(items):
        if index == len(array) or array[index] != item:
            array.insert(index, item)
    while len(array) > len(items):
        del array[len(array) - 1]


def _with_line(text: str, line: str) -> str:
    """Above the first table, and above the comments that introduce it."""
    top = tomlkit.document()
    for key, item in tomlkit.parse(text).body:
        if key is not None and not key.is_dotted() and isinstance(item, Table | tomlkit.items.AoT):
            break
        top.body.append((key, item))
    else:
        return text + line
    lines = top.as_string().splitlines(keepends=True)
    while lines and lines[-1].lstrip().startswith("#"):
        lines.pop()
    head = "".join(lines).rstrip("\n")
    place = len(head) + 1 if head else 0
    return text[:place] + line + ("" if text[place:].startswith("\n") else "\n") + text[place:]

"""Loading, validating and saving config.toml.

Commands call `load_settings` once. The tray and the engine keep a `LiveSettings`, which reloads the
file when it changes. Problems with the file are raised as UsageError, with a message for the user.
"""

import os
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ctxtray.errors import UsageError
from ctxtray.files import explain, locked, read_bytes, write_atomic
from ctxtray.i18n import _
from ctxtray.paths import config_file, own_home
from ctxtray.settings import Settings
from ctxtray.text import one_line

# `spec`, `validation` and `editing` are imported inside the functions that use them. They are slow
# to import, and are not needed when there is no settings file.

_MAX_BYTES = 1 << 20
_EDITOR_SAVE_SECONDS = 0.2
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")
# Before Python 3.14, tomllib gives the place of an error only in its message.
_ERROR_POSITION = re.compile(r"\(at line (\d+), column (\d+)\)\Z")


class _Signature(NamedTuple):
    size: int
    modified_ns: int
    inode: int


def load_settings() -> Settings:
    """Read and check the settings file. With no file, return the defaults."""
    values = read_values()
    try:
        return check_settings(values) if values else Settings()
    except UsageError as error:
        raise UsageError(f"{config_file()}: {error}") from None


def read_values() -> dict[str, Any]:
    """Return the file's keys and values without validating them. A missing file has none."""
    if sys.platform == "darwin" and not own_home():
        _migrate_xdg_files()
    path = config_file()
    return _parse(_read(path), path)


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Validate values that are keyed as in config.toml, and convert them to `Settings`.

    Raises UsageError with one line for each invalid key.
    """
    from ctxtray.settings.spec import respell_choices
    from ctxtray.settings.validation import find_problems

    values = respell_choices(values)
    problems = find_problems(values)
    if problems:
        raise UsageError("\n".join(problems.values()))
    return msgspec.convert(values, Settings)


def save_settings(changes: Mapping[str, object]) -> Settings:
    """Write changes to the settings file, and return the new settings.

    `changes` maps keys to new values. None removes a key, and a key of the form `table.name`
    changes one entry of a table. Comments in the file are preserved. If the result would be
    invalid, nothing is written and UsageError is raised.
    """
    return check_settings(_save(changes, allow_old_problems=False))


def repair_settings(changes: Mapping[str, object]) -> dict[str, Any]:
    """Like `save_settings`, but allow keys that were already invalid to stay invalid.

    This lets the user fix a broken file one key at a time. Since the file may still be invalid, its
    raw keys and values are returned.
    """
    return _save(changes, allow_old_problems=True)


class LiveSettings:
    """The settings of a long-running process, which `refresh` keeps up to date.

    While the file is invalid, `current` keeps the last valid settings and `error` says what is
    wrong.
    """

    def __init__(self) -> None:
        self.current = Settings()
        self.error: str | None = None
        self._signature: object = object()  # equal to no signature, so the file is loaded
        self.refresh()

    def refresh(self) -> bool:
        """Reload the file if it has changed since the last call, and return whether it has."""
        signature = _file_signature()
        if signature == self._signature:
            return False
        if signature and signature.size == 0:
            # An editor that saves in place empties the file first, so give it time to finish.
            time.sleep(_EDITOR_SAVE_SECONDS)
            signature = _file_signature()
        settings = self.current
        error = None
        try:
            settings = load_settings()
        except UsageError as problem:
            error = str(problem)
        if signature != _file_signature():  # it changed again while it was being read
            return self.refresh()
        self.current = settings
        self.error = error
        self._signature = signature
        return True


def _file_signature() -> _Signature | None:
    """Return a value that changes whenever the file does, or None if there is no file."""
    try:
        stat = config_file().stat()
    except OSError:
        return None
    return _Signature(stat.st_size, stat.st_mtime_ns, stat.st_ino)


def _save(changes: Mapping[str, object], *, allow_old_problems: bool) -> dict[str, Any]:
    """Apply changes to the file under a lock, and return the file's new keys and values."""
    from ctxtray.settings.editing import edit
    from ctxtray.settings.spec import respell_choices
    from ctxtray.settings.validation import check_changes, find_problems

    changes = respell_choices(changes)
    check_changes(changes)
    path = config_file()
    with locked(path):
        old_text = _read(path)
        old_values = _parse(old_text, path)
        new_text = _restore_style(edit(_normalise(old_text), changes), old_text)
        new_values = _parse(new_text, path)
        problems = find_problems(new_values)
        if allow_old_problems:
            for key in find_problems(old_values):
                is_being_set = changes.get(key) is not None
                if not is_being_set:
                    problems.pop(key, None)
        if problems:
            raise UsageError("\n".join(problems.values()))
        if new_text != old_text:
            write_atomic(path, new_text.encode())
    return new_values


def _read(path: Path) -> str:
    not_utf8 = _("{path} is not UTF-8 text. Save it as UTF-8.")
    try:
        if path.stat().st_size > _MAX_BYTES:
            message = _("{path} is larger than 1 MiB, so it is no settings file.")
            raise UsageError(message.format(path=path))
        text = read_bytes(path).decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(explain(error)) from None
    except UnicodeDecodeError:
        raise UsageError(not_utf8.format(path=path)) from None
    if "\0" in text:  # UTF-16 with no byte order mark
        raise UsageError(not_utf8.format(path=path))
    return text


def _normalise(text: str) -> str:
    """Remove the byte order mark, and end every line with a line feed."""
    return _LINE_END.sub("\n", text.removeprefix(_BOM))


def _restore_style(text: str, original: str) -> str:
    """Undo `_normalise`: give `text` the byte order mark and the line ends of `original`."""
    line_end = _LINE_END.search(original)
    if line_end:
        text = text.replace("\n", line_end[0])
    return _BOM + text if original.startswith(_BOM) else text


def _parse(text: str, path: Path) -> dict[str, Any]:
    """Parse the text as TOML. `path` is only used in the error message."""
    text = _normalise(text)
    if not text:
        return {}
    from ctxtray.settings.spec import parse_toml

    try:
        return parse_toml(text)
    except (ValueError, RecursionError) as error:
        message = _("{path} is not valid TOML: {cause}. Mend it in a text editor.")
        lines = [message.format(path=path, cause=error), *_error_context(text, str(error))]
        raise UsageError("\n".join(lines)) from None


def _error_context(text: str, cause: str) -> list[str]:
    """Return extra lines for a TOML error: the offending line, and a hint for common mistakes.

    `cause` is the parser's message. The list is empty if that names no position.
    """
    position = _ERROR_POSITION.search(cause)
    lines = text.split("\n")
    if position:
        number = int(position[1])
        column = int(position[2]) - 1  # tomllib counts from 1
    elif cause.endswith("(at end of document)"):
        number = text.rstrip().count("\n") + 1
        column = len(lines[number - 1])
    else:
        return []
    line = lines[number - 1]
    shown = [f"  {number} | {one_line(line, 120)}"]
    character = line[column : column + 1]
    if "\\" in line[: column + 1]:  # in double quotes, the \U of "C:\Users" starts an escape
        shown.append(_("Put a path with backslashes in single quotes."))
    elif not character.isascii():  # a curly quote or a full-width sign looks like the right one
        hint = _(
            "{character!r} is not plain ASCII. Type it again, or put it inside straight quotes."
        )
        shown.append(hint.format(character=character))
    return shown


def _migrate_xdg_files() -> None:
    """Move the files that earlier releases stored under the XDG variables to macOS's folder.

    A file that already exists there is not overwritten. The old file is renamed, so that it is
    migrated only once.
    """
    for variable in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        old_folder = Path(os.environ.get(variable, ""), "ctxtray")
        if not old_folder.is_absolute():
            continue
        for old in [*old_folder.glob("config.toml"), *old_folder.glob("*.json")]:
            new = config_file().with_name(old.name)  # macOS has one folder for settings and state
            if not new.exists():
                with suppress(OSError):
                    write_atomic(new, old.read_bytes())
                    old.rename(f"{old}.moved")

"""Reading, checking and saving config.toml."""

import os
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ctxtray.errors import UsageError
from ctxtray.files import explain, locked, read_bytes, write_atomic
from ctxtray.i18n import _
from ctxtray.paths import config_file, own_home
from ctxtray.settings import Settings
from ctxtray.text import one_line

# The modules that check and edit are imported on need: with no file, no command pays for them.

_MAX_BYTES = 1 << 20
_SAVING_SECONDS = 0.2
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")
# Before Python 3.14, tomllib gives the place of an error only in its message.
_ERROR_PLACE = re.compile(r"\(at line (\d+), column (\d+)\)\Z")


def load_settings() -> Settings:
    """Read and check the settings file. With no file, return the defaults."""
    values = read_values()
    try:
        return check_settings(values) if values else Settings()
    except UsageError as error:
        raise UsageError(f"{config_file()}: {error}") from None


def read_values() -> dict[str, Any]:
    """Return the file's keys and values, unchecked."""
    if sys.platform == "darwin" and not own_home():
        _adopt_xdg_files()
    path = config_file()
    return _parse(_read(path), path)


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Make settings from keys as people write them. The error names each wrong key and why."""
    from ctxtray.settings.spec import respell_choices
    from ctxtray.settings.validation import find_problems

    values = respell_choices(values)
    problems = find_problems(values)
    if problems:
        raise UsageError("\n".join(problems.values()))
    return msgspec.convert(values, Settings)


def save_settings(changes: Mapping[str, object]) -> Settings:
    """Set keys, remove those given as None, and return the new settings.

    A name of the form `table.name` is one entry of a table. Comments stay, and nothing is written
    unless the whole file is then valid.
    """
    return check_settings(_save(changes, mending=False))


def repair_settings(changes: Mapping[str, object]) -> dict[str, Any]:
    """Save changes as `save_settings` does, and return the file's new keys and values.

    What was wrong before may stay wrong, so that faults can be mended one by one.
    """
    return _save(changes, mending=True)


class LiveSettings:
    """The last good settings of a process that keeps running."""

    def __init__(self) -> None:
        self.current = Settings()
        self.error: str | None = None
        self._stamp: object = ()
        self.refresh()

    def refresh(self) -> bool:
        """Load the file if it changed, and return whether it had."""
        stamp = _stamp()
        if stamp == self._stamp:
            return False
        is_empty = stamp is not None and stamp[0] == 0
        if is_empty:
            time.sleep(_SAVING_SECONDS)  # an editor that saves in place empties the file first
            stamp = _stamp()
        settings = self.current
        error = None
        try:
            settings = load_settings()
        except UsageError as fault:
            error = str(fault)
        if stamp != _stamp():  # it changed again while it was being read
            return self.refresh()
        self.current = settings
        self.error = error
        self._stamp = stamp
        return True


def _stamp() -> tuple[int, int, int] | None:
    """Return the file's size, time and inode, or None if there is no file."""
    try:
        stat = config_file().stat()
    except OSError:
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ino


def _save(changes: Mapping[str, object], *, mending: bool) -> dict[str, Any]:
    from ctxtray.settings.editing import edit
    from ctxtray.settings.spec import respell_choices
    from ctxtray.settings.validation import check_changes, find_problems

    changes = respell_choices(changes)
    check_changes(changes)
    path = config_file()
    with locked(path):
        old_text = _read(path)
        old_values = _parse(old_text, path)
        new_text = _restyled(edit(_normalised(old_text), changes), old_text)
        new_values = _parse(new_text, path)
        problems = find_problems(new_values)
        if mending:
            for key in find_problems(old_values):
                if changes.get(key) is None:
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


def _normalised(text: str) -> str:
    """Return the text with LF line ends and no byte order mark."""
    return _LINE_END.sub("\n", text.removeprefix(_BOM))


def _restyled(text: str, original: str) -> str:
    """Give a normalised text the byte order mark and the line ends of the original."""
    line_end = _LINE_END.search(original)
    if line_end:
        text = text.replace("\n", line_end[0])
    return _BOM + text if original.startswith(_BOM) else text


def _parse(text: str, path: Path) -> dict[str, Any]:
    text = _normalised(text)
    if not text:
        return {}
    from ctxtray.settings.spec import parse_toml

    try:
        return parse_toml(text)
    except (ValueError, RecursionError) as error:
        message = _("{path} is not valid TOML: {cause}. Mend it in a text editor.")
        lines = [message.format(path=path, cause=error), *_show_fault(text, str(error))]
        raise UsageError("\n".join(lines)) from None


def _show_fault(text: str, cause: str) -> list[str]:
    """Return the line that the parser stopped at, and a hint if its message hides the cause."""
    place = _ERROR_PLACE.search(cause)
    lines = text.split("\n")
    if place:
        number = int(place[1])
        column = int(place[2]) - 1
    elif cause.endswith("(at end of document)"):
        number = text.rstrip().count("\n") + 1
        column = len(lines[number - 1])
    else:
        return []
    line = lines[number - 1]
    shown = [f"  {number} | {one_line(line, 120)}"]
    character = line[column : column + 1]
    if "\\" in line[: column + 1]:
        shown.append(_("Put a path with backslashes in single quotes."))
    elif not character.isascii():  # a curly quote or a full-width sign looks like the right one
        hint = _(
            "{character!r} is not plain ASCII. Type it again, or put it inside straight quotes."
        )
        shown.append(hint.format(character=character))
    return shown


def _adopt_xdg_files() -> None:
    """Bring over what earlier releases stored on macOS in a shell that set the XDG variables.

    A file that is already in the usual folder wins. The old one is renamed, so that it comes once.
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

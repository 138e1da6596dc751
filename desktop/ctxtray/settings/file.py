"""Reading, checking and saving config.toml."""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ctxtray.errors import UsageError
from ctxtray.files import explain, locked, read_bytes, write_atomic
from ctxtray.i18n import _
from ctxtray.paths import config_file
from ctxtray.settings import Settings

# The modules that check and edit are imported on need: with no file, no command pays for them.

_MAX_BYTES = 1 << 20
_SAVING_SECONDS = 0.2
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")


def load_settings() -> Settings:
    values = read_values()
    try:
        return check_settings(values) if values else Settings()
    except UsageError as error:
        raise UsageError(f"{config_file()}: {error}") from None


def read_values() -> dict[str, Any]:
    """The file's keys and values, unchecked."""
    path = config_file()
    return _parse(_read(path), path)


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Settings from keys as people write them. The error names each wrong key and the cause."""
    from ctxtray.settings.validation import find_problems

    if problems := find_problems(values):
        raise UsageError("\n".join(problems.values()))
    return msgspec.convert(values, Settings)


def save_settings(changes: Mapping[str, object]) -> Settings:
    """Set keys, or remove those given as None; `table.name` is one entry. Comments stay; nothing invalid is written."""
    return check_settings(_save(changes, mending=False))


def mend_settings(changes: Mapping[str, object]) -> dict[str, Any]:
    """The same, but what was wrong before may stay wrong, so that faults can go one by one. Returns the new values."""
    return _save(changes, mending=True)


class LiveSettings:
    """The last good settings of a process that keeps running."""

    def __init__(self) -> None:
        self.current = Settings()
        self.error: str | None = None
        self._stamp: object = ()
        self.refresh()

    def refresh(self) -> bool:
        """Load the file if it changed, and say whether it had."""
        if (stamp := _stamp()) == self._stamp:
            return False
        if stamp and not stamp[2]:
            time.sleep(_SAVING_SECONDS)  # an editor that saves in place empties the file first
            stamp = _stamp()
        try:
            loaded, error = load_settings(), None
        except UsageError as fault:
            loaded, error = self.current, str(fault)
        if stamp != _stamp():
            return self.refresh()
        self.current, self.error, self._stamp = loaded, error, stamp
        return True


def _stamp() -> tuple[int, int, int] | None:
    try:
        found = config_file().stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def _save(changes: Mapping[str, object], *, mending: bool) -> dict[str, Any]:
    from ctxtray.settings.editing import edit
    from ctxtray.settings.validation import find_problems, problem_with

    for name, value in changes.items():
        key, dot, entry = name.partition(".")
        if value is not None and (problem := problem_with(key, {entry: value} if dot else value)):
            raise UsageError(problem)
    path = config_file()
    with locked(path):
        old = _read(path)
        before = _parse(old, path)
        new = _restyled(edit(_normalised(old), changes), old)
        values = _parse(new, path)
        tolerated = find_problems(before) if mending else {}
        changed = {
            name.partition(".")[0]
            for name, value in changes.items()
            if value is not None and "." not in name
        }
        if problems := [
            text
            for key, text in find_problems(values).items()
            if key not in tolerated or key in changed
        ]:
            raise UsageError("\n".join(problems))
        if new != old:
            write_atomic(path, new.encode())
    return values


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UsageError(
                _("{path} is larger than 1 MiB, so it is no settings file.").format(path=path)
            )
        return read_bytes(path).decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(explain(error)) from None
    except UnicodeDecodeError:
        raise UsageError(
            _("{path} is not UTF-8 text. Save it as UTF-8.").format(path=path)
        ) from None


def _normalised(text: str) -> str:
    return _LINE_END.sub("\n", text.removeprefix(_BOM))


def _restyled(text: str, original: str) -> str:
    """With the original's byte order mark and its first line end."""
    found = _LINE_END.search(original)
    return _BOM * original.startswith(_BOM) + text.replace("\n", found[0] if found else "\n")


def _parse(text: str, path: Path) -> dict[str, Any]:
    if not (text := _normalised(text)):
        return {}
    from ctxtray.settings.spec import parse_toml

    try:
        return parse_toml(text)
    except (ValueError, RecursionError) as error:
        from ctxtray.settings.syntax import show_fault

        message = _("{path} is not valid TOML: {cause}. Mend it in a text editor.").format(
            path=path, cause=error
        )
        raise UsageError("\n".join([message, *show_fault(text)])) from None

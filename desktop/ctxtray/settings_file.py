"""Reading, checking and saving config.toml."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ctxtray.errors import UsageError
from ctxtray.files import explain, locked, write_atomic
from ctxtray.i18n import _
from ctxtray.paths import config_file
from ctxtray.settings import Settings

_KEYS = dict(zip(Settings.__struct_encode_fields__, Settings.__struct_fields__, strict=True))
_MAX_BYTES = 1 << 20


def load_settings() -> Settings:
    path = config_file()
    return _parse(_read(path), path)


def save_settings(changes: Mapping[str, object]) -> Settings:
    """Set keys, or remove those given as None. Comments stay, and nothing invalid is written."""
    import tomlkit

    path = config_file()
    with locked(path):
        text = _read(path)
        _parse_toml(text, path)
        document = tomlkit.parse(text)
        for key, value in changes.items():
            if value is None:
                document.pop(key, None)
            else:
                document[key] = value
        text = tomlkit.dumps(document)
        settings = _parse(text, path)
        write_atomic(path, text.encode())
    return settings


class LiveSettings:
    """The last good settings of a process that keeps running."""

    def __init__(self) -> None:
        self.current = Settings()
        self.error: str | None = None
        self._stamp: object = ()
        self.refresh()

    def refresh(self) -> bool:
        """Load the file if it changed, and say whether it had."""
        try:
            found = config_file().stat()
            stamp = (found.st_ino, found.st_mtime_ns, found.st_size)
        except OSError:
            stamp = None
        if stamp == self._stamp:
            return False
        try:
            self.current, self.error = load_settings(), None
        except UsageError as error:
            self.error = str(error)
        self._stamp = stamp
        return True


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Settings from keys as people write them. The error names the key and the cause."""
    for key, value in values.items():
        _check_key(key, value)
    settings = msgspec.convert(values, Settings)
    if settings.handoff_at < settings.remind_at:
        raise UsageError(
            _("handoffAt ({red:g}) is below remindAt ({yellow:g}). Raise the first or lower the second.").format(
                red=settings.handoff_at, yellow=settings.remind_at
            )
        )
    for route in settings.real_windows:
        provider, _slash, model = route.partition("/")
        if not (provider and model) or route != route.strip():
            raise UsageError(_('realWindows: "{route}" is not of the form "provider/model".').format(route=route))
    for folder in (*settings.homes, *filter(None, [settings.notes_dir])):
        if not folder.isprintable() or not (folder.startswith("~/") or Path(folder).is_absolute()):
            raise UsageError(
                _("{key}: {folder!r} is not a full path. Start at the root or at ~/, and use single quotes.").format(
                    key="homes" if folder in settings.homes else "notesDir", folder=folder
                )
            )
    return settings


def _check_key(key: str, value: Any) -> None:
    if key not in _KEYS:
        from difflib import get_close_matches

        by_spelling = {known.lower(): known for known in _KEYS}
        nearest = by_spelling[get_close_matches(key.lower(), by_spelling, 1, 0)[0]]
        raise UsageError(_("Unknown key {key}. The nearest valid key is {nearest}.").format(key=key, nearest=nearest))
    if isinstance(value, dict) and (stray := next((name for name in value if name in _KEYS), None)):
        raise UsageError(_("{stray} stands inside [{key}]. Move it above that line.").format(stray=stray, key=key))
    try:
        msgspec.convert({key: value}, Settings)
    except msgspec.ValidationError as error:
        cause = str(error).partition(" - at ")[0].replace("`", "").replace(" | null", "")
        raise UsageError(_("{key} = {value!r}: {cause}.").format(key=key, value=value, cause=cause)) from None


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UsageError(_("{path} is larger than 1 MiB, so it is no settings file.").format(path=path))
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(explain(error)) from None
    except UnicodeDecodeError:
        raise UsageError(_("{path} is not UTF-8 text. Save it as UTF-8.").format(path=path)) from None


def _parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(_("{path} is not valid TOML: {cause}").format(path=path, cause=error)) from None


def _parse(text: str, path: Path) -> Settings:
    values = _parse_toml(text, path)
    try:
        return check_settings(values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None

"""Reads and writes config.toml for the settings window, and notices edits made elsewhere."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.monitor.watcher import config_folders
from ctxtray.settings.file import read_values, repair_settings
from ctxtray.settings.spec import specs
from ctxtray.settings.validation import find_problems
from ctxtray.ui.common.changes import Changes


class SettingsStore(QObject):
    """The raw values in config.toml. They may be invalid, so that the user can fix them."""

    changed = Signal()
    """Emitted after each reading of the file."""
    saved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.values: dict[str, Any] = {}
        self.problems: dict[str, str] = {}
        """An error message for each key whose value is invalid."""
        self.unreadable = ""
        """Why the file cannot be read at all, or an empty string if it can."""
        self._changes = Changes(self, self.reload, delay_ms=0)
        self.reload()

    def value(self, key: str) -> Any:
        """Return a setting's value in the file, or its default."""
        return self.values.get(key, specs()[key].default)

    def save(self, changes: dict[str, Any], on_error: Callable[[str], object]) -> None:
        """Write the changes to the file, or call `on_error` with the reason why not."""
        try:
            repair_settings(changes)
        except (CtxtrayError, OSError) as error:
            on_error(explain(error))
        else:
            self.saved.emit()
        # Reload later, since that may delete the control whose signal we are handling now.
        QTimer.singleShot(0, self, self.reload)

    def reload(self) -> None:
        """Read the file again, and emit `changed`."""
        try:
            self.values = read_values()
            self.unreadable = ""
        except CtxtrayError as error:
            self.values = {}
            self.unreadable = str(error)
        self.problems = find_problems(self.values)
        self._changes.watch(config_folders())
        self.changed.emit()

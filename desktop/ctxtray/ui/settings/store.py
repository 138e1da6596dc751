"""config.toml for the window: read and saved off the UI thread, in order, and followed when others edit it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from ctxtray.errors import UsageError
from ctxtray.monitor.watcher import config_folders
from ctxtray.settings.file import mend_settings, read_values
from ctxtray.settings.spec import specs
from ctxtray.settings.validation import find_problems
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.changes import Changes

# One worker keeps the order, and finishes a save even if the window or the application closes first.
_queue = ThreadPoolExecutor(1)


class SettingsStore(QObject):
    """The values in the file, with what is wrong with them."""

    changed = Signal()
    saved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.values: dict[str, Any] = {}
        self.problems: dict[str, str] = {}
        self.unreadable = ""
        """Why the file cannot be read at all."""
        self._asked = 0
        self._changes = Changes(self, self.reload, 0)
        self._take(self._asked, _read())

    def value(self, key: str) -> Any:
        return self.values.get(key, specs()[key].default)

    def save(self, changes: dict[str, Any], refused: Callable[[str], object]) -> None:
        run_in_background(
            self,
            _queue.submit(mend_settings, changes).result,
            lambda _values: self.saved.emit(),
            refused,
        )
        self.reload()

    def reload(self) -> None:
        self._asked += 1
        run_in_background(self, _queue.submit(_read).result, partial(self._take, self._asked))

    def _take(self, asked: int, state: tuple[dict[str, Any], str]) -> None:
        if asked != self._asked:
            return  # a newer reading is on its way
        self._changes.watch(config_folders())
        self.values, self.unreadable = state
        self.problems = find_problems(self.values)
        self.changed.emit()


def _read() -> tuple[dict[str, Any], str]:
    try:
        return read_values(), ""
    except UsageError as error:
        return {}, str(error)

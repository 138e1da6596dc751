"""Being told that any of a few files or folders has changed."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer

_POLL_MS = 2000


class Changes(QObject):
    """A burst of changes makes one call, `delay_ms` after the first."""

    def __init__(self, parent: QObject, changed: Callable[[], object], delay_ms: int) -> None:
        super().__init__(parent)
        self._delay_ms = delay_ms
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(changed)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._notice)
        self._watcher.directoryChanged.connect(self._notice)

    def watch(self, paths: Iterable[str], *, polled: bool = False) -> None:
        """Call this after each reading."""
        wanted, watched = set(paths), {*self._watcher.files(), *self._watcher.directories()}
        if watched - wanted:
            self._watcher.removePaths(list(watched - wanted))
        new = list(wanted - watched)
        refused = self._watcher.addPaths(new) if new else []
        if len(new) > len(refused):
            self._notice()  # they may have changed between the reading and now
        elif (refused or polled) and not self._timer.isActive():
            self._timer.start(_POLL_MS)

    def _notice(self) -> None:
        if not self._timer.isActive() or self._timer.remainingTime() > self._delay_ms:
            self._timer.start(self._delay_ms)

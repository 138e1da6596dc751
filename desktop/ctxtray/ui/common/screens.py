"""Noticing that the screens have changed."""

from typing import cast

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QScreen


class Screens(QObject):
    """Emits `changed` once for each change of the screens, `settle_ms` after its last signal."""

    changed = Signal()
    """A screen was added or removed, or its size, scale or free area has changed."""

    def __init__(self, parent: QObject, settle_ms: int = 0) -> None:
        super().__init__(parent)
        # One change comes as several signals, and the geometry is right only after the last.
        self._settle = QTimer(self, singleShot=True, interval=settle_ms)
        self._settle.timeout.connect(self.changed)
        app = cast(QGuiApplication, QGuiApplication.instance())
        app.screenAdded.connect(self._watch)
        app.screenAdded.connect(self._wait_to_settle)
        app.screenRemoved.connect(self._wait_to_settle)
        for screen in app.screens():
            self._watch(screen)

    def _watch(self, screen: QScreen) -> None:
        screen.geometryChanged.connect(self._wait_to_settle)
        screen.availableGeometryChanged.connect(self._wait_to_settle)

    def _wait_to_settle(self) -> None:
        self._settle.start()

"""Docking in a Wayland bar that starts after the tray, or restarts."""

from PySide6.QtCore import SLOT, QObject, Slot
from PySide6.QtDBus import QDBusConnection
from PySide6.QtWidgets import QSystemTrayIcon

_WATCHER = "org.kde.StatusNotifierWatcher"


class LateBar(QObject):
    """Docks the icon afresh once a new bar listens. Qt docks as soon as it starts, and waybar 0.9 may miss that."""

    def __init__(self, icon: QSystemTrayIcon) -> None:
        super().__init__(icon)
        self._icon = icon
        bus, slot = QDBusConnection.sessionBus(), SLOT("dock()")
        # PySide's stubs ask for bytes here, but it takes only the text that SLOT gives.
        bus.connect("", "", _WATCHER, "StatusNotifierHostRegistered", self, slot)  # type: ignore[call-overload]

    @Slot()
    def dock(self) -> None:
        if self._icon.isVisible():
            self._icon.hide()
            self._icon.show()

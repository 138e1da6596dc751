"""The floor for the tray: a PySide6 icon of the colour given, and an idle watchdog observer."""

import sys

from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QApplication, QSystemTrayIcon
from watchdog.observers import Observer

if __name__ == "__main__":
    app = QApplication([])
    pixmap = QPixmap(32, 32)
    pixmap.fill(QColor(sys.argv[1]))
    icon = QSystemTrayIcon(QIcon(pixmap))
    icon.show()
    Observer().start()
    app.exec()

"""The QApplication of the tray and of the viewer alone, and the language of Qt's own menus and dialogs."""

import builtins
import linecache

from PySide6.QtCore import QLibraryInfo, QTranslator
from PySide6.QtGui import QPixmapCache
from PySide6.QtWidgets import QApplication

from ctxtray.i18n import locale_in_use
from ctxtray.system.gnome import qt_arguments


def new_application() -> QApplication:
    _unhook_imports()
    QApplication.setDesktopFileName(
        "ctxtray"
    )  # first: the desktop's portal takes a name only before any other call
    app = QApplication(["ctxtray", *qt_arguments()])
    app.setApplicationName("Context Tray")
    QPixmapCache.setCacheLimit(
        256
    )  # KiB; it would keep every look that the icon has had, up to 10 MiB
    return app


def translate_qt() -> None:
    app = QApplication.instance()
    for old in app.findChildren(QTranslator) if app else ():
        QApplication.removeTranslator(old)
        old.deleteLater()
    if name := locale_in_use():
        translator = QTranslator(app)
        if translator.load(
            f"qtbase_{name}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
        ):
            QApplication.installTranslator(translator)


def _unhook_imports() -> None:
    """For its `__feature__`, which we do not use, PySide 6.12 reads and keeps the source of every import: 7 MiB."""
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)
    linecache.clearcache()

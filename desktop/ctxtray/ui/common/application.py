"""Creating the QApplication, and setting the language of Qt's own menus and dialogs."""

from PySide6.QtCore import QLibraryInfo, QTranslator
from PySide6.QtGui import QPixmapCache
from PySide6.QtWidgets import QApplication

from ctxtray.i18n import locale_in_use
from ctxtray.system.linux_desktops import qt_arguments

_PIXMAP_CACHE_KIB = 256
"""Qt's default is 10 MiB, which would slowly fill with old versions of the tray icon."""


def new_application() -> QApplication:
    """Create the application, for the tray or for the viewer alone."""
    # This must come first: the desktop portal accepts our name only before any other call.
    QApplication.setDesktopFileName("ctxtray")
    app = QApplication(["ctxtray", *qt_arguments()])
    app.setApplicationName("Context Tray")
    QPixmapCache.setCacheLimit(_PIXMAP_CACHE_KIB)
    return app


def translate_qt() -> None:
    """Switch Qt's own menus and dialogs to the language in use."""
    app = QApplication.instance()
    if app is None:
        return
    for old in app.findChildren(QTranslator):
        app.removeTranslator(old)
        old.deleteLater()
    locale = locale_in_use()
    if not locale:
        return
    folder = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    translator = QTranslator(app)
    loaded = translator.load(f"qtbase_{locale}", folder)
    if loaded:
        app.installTranslator(translator)

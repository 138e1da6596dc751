import threading

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QTextDocumentFragment
from shiboken6 import delete

from ctxtray.errors import CtxtrayError
from ctxtray.ui.common import theme
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.widgets import ElidedLabel, button


def test_the_theme_follows_the_system_scheme(qapp):
    theme.install(qapp)
    for scheme, expected in (
        (Qt.ColorScheme.Dark, theme.DARK),
        (Qt.ColorScheme.Light, theme.LIGHT),
    ):
        qapp.styleHints().colorSchemeChanged.emit(scheme)
        assert theme.colors() is expected
        assert qapp.palette().window().color().name() == expected.window


def test_text_that_does_not_fit_is_in_the_tooltip_as_text(qtbot):
    text = "<b>bold</b> & <img src='x.png'> " * 3 + "end"
    label = ElidedLabel(text)
    qtbot.addWidget(label)
    label.resize(80, 20)
    label.show()
    assert QTextDocumentFragment.fromHtml(label.toolTip()).toPlainText() == text
    label.setText("ok")
    assert label.toolTip() == ""


def test_an_ampersand_makes_no_shortcut(qapp):
    assert button("R&D", print).shortcut().isEmpty()


def test_work_runs_elsewhere_and_reports_here(qtbot):
    owner = QObject()
    seen = []
    run_in_background(
        owner, threading.get_ident, lambda worker: seen.extend([worker, threading.get_ident()])
    )
    qtbot.waitUntil(lambda: bool(seen))
    assert seen[0] != seen[1] == threading.get_ident()


def test_a_failure_arrives_in_words(qtbot):
    def fail():
        raise CtxtrayError("No room.")

    owner = QObject()
    causes = []
    run_in_background(owner, fail, failed=causes.append)
    qtbot.waitUntil(lambda: causes == ["No room."])


def test_a_deleted_owner_hears_nothing(qtbot):
    gone = QObject()
    alive = QObject()
    seen = []
    on_ui_thread(gone, seen.append)("first")
    on_ui_thread(alive, seen.append)("second")
    delete(gone)
    qtbot.waitUntil(lambda: "second" in seen)  # they arrive in order
    assert seen == ["second"]

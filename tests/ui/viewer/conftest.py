import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from shiboken6 import isValid

from ctxtray.settings.file import load_settings
from ctxtray.ui.common import theme
from ctxtray.ui.viewer.window import ViewerWindow
from tests.support.logs import LogWriter
from tests.support.running_tray import offscreen
from tests.support.transcript import settled


def pytest_itemcollected(item):
    item.add_marker(offscreen)


class Reader:
    """A person in front of the viewer, with its real worker processes behind it."""

    def __init__(self, qtbot, home):
        self.qtbot = qtbot
        self.home = home
        self.window = None

    def open(self, session_id=None, *, width=1184, wait=True):
        window = ViewerWindow(load_settings())
        self.window = window
        self.page = window.page
        self.view = window.page.transcript
        self.search = window.search
        window.resize(width, 832)
        if session_id:
            window.show_session(self.home, session_id)
        window.show()
        self.face(window)
        if wait:
            self.settle()
        return self

    def close(self):
        if self.window and isValid(self.window):
            self.window.close()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def face(self, window):
        window.activateWindow()
        self.until(window.isActiveWindow)

    def dialog(self, kind):
        self.until(lambda: self.window.findChild(kind))
        found = self.window.findChild(kind)
        self.face(found)
        return found

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)

    @property
    def overview(self):
        return self.window.session.overview

    def settle(self, window_no=None):
        self.until(lambda: self.overview and window_no in (None, self.overview.window_no))
        self.until(lambda: settled(self.view))

    def open_diagnosis(self):
        self.press("Ctrl+3")
        self.until(self.window.page.diagnosis.advice.isVisible)

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                QApplication.focusWidget(), combination.key(), combination.keyboardModifiers()
            )

    def type(self, text):
        for character in text:
            QTest.sendKeyEvent(
                QTest.KeyAction.Click,
                QApplication.focusWidget(),
                Qt.Key.Key_unknown,
                character,
                Qt.KeyboardModifier.NoModifier,
            )

    def click(self, widget, at=None):
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=at or widget.rect().center())

    def find(self, text):
        self.press("Ctrl+F")
        self.type(text)
        return self.hits()

    def hits(self):
        self.until(lambda: not self.search.running)
        return [(found.session_id, hit and hit.seq) for found, hit in self.search.hits.hits]

    def go_to_hit(self):
        self.press("Return")
        self.until(lambda: self.view.navigator.selection)
        self.settle()

    def copied(self, action=None):
        QApplication.clipboard().clear()
        if action:
            action()
        else:
            self.press("Ctrl+C")
        self.until(QApplication.clipboard().text)
        return QApplication.clipboard().text()

    def cards(self, view=None):
        """Return the cards on screen."""
        view = view or self.view
        keys = dict.fromkeys(row.position.card_key for row in view.scroller.visible())
        cards = [view.scroller.strips.card(key) for key in keys]
        return [card for card in cards if card]

    def text(self, view=None):
        """Return the text that is set on screen."""
        rows = [row for row in (view or self.view).scroller.visible() if row.layout]
        return "\n".join(paragraph.text for row in rows for paragraph in row.paragraphs)

    def sees(self, text, view=None):
        self.until(lambda: text in self.text(view))

    def is_at(self, seq):
        def arrived():
            card = self.view.navigator.card
            return card and card.item and card.item.seq == seq

        self.until(arrived)
        self.settle()
        assert self.view.navigator.card in self.cards()

    def start_of(self, text):
        """Return where the block that begins with this text stands in the viewport."""
        view = self.view
        row = next(
            row
            for row in view.scroller.visible()
            if row.paragraphs and row.paragraphs[0].text.startswith(text)
        )
        return QPoint(int(view.scroller.text_left(row)), int(view.scroller.box(row).top()) + 8)


@pytest.fixture
def reader(qtbot, qapp, home):
    theme.apply(qapp, theme.LIGHT)
    made = Reader(qtbot, home)
    yield made
    made.close()


@pytest.fixture
def log(home):
    return LogWriter(home, title="Fix the importer")

"""The whole tray in the test's process, on real files, with a clock that the test moves."""

from contextlib import closing, contextmanager

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QMenu
from shiboken6 import isValid

from ctxtray.clock import now_ms
from ctxtray.commands.inbox import Inbox
from ctxtray.connection.install import connect
from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.ui.common.icon import TrayIcon
from ctxtray.ui.tray.controller import Tray
from ctxtray.ui.tray.model import TrayModel
from tests.support.logs import LogWriter

# With dsh's defaults the window ends at 678,464 tokens.
QUIET = 300_000
YELLOW = 590_000
RED = 670_000


class Bench:
    def __init__(self, qtbot, home):
        self.qtbot = qtbot
        self.home = home
        self.offset = 0
        self.tray = None

    def clock(self):
        return now_ms() + self.offset

    def start(self, *, demo=False):
        self.stop()
        self.tray = Tray(
            QApplication.instance(), TrayIcon(), TrayModel(demo=demo, clock=self.clock)
        )
        self.model = self.tray.model
        self.until(lambda: self.model.snapshot.homes)
        return self.tray

    def stop(self):
        if self.tray:
            self.tray.close()
            self.tray = None

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=20_000)

    def session(self, name="s1", prompt=None, **options):
        options = {"title": name, **options}
        log = LogWriter(
            self.home, name, window=1_000_000, reserve=256_000, clock=self.clock, **options
        )
        if prompt:
            self.fill(log, prompt)
        return log

    def reaches(self, log, activity):
        self.until(lambda: self.view(log) and self.view(log).status.activity == activity)

    def view(self, log):
        return self.model.snapshot.session(str(log.path.parent))

    def fill(self, log, prompt):
        log.fill_to(prompt)
        if self.tray:
            self.until(lambda: self.view(log) and self.view(log).status.last_tokens == prompt)

    def pass_time(self, seconds):
        self.offset += int(seconds * 1000)
        self.model.reevaluate()

    def toasts(self):
        return [window for window in self.tray.stack.windows.values() if window.isVisible()]

    def window(self, kind):
        (found,) = [
            each
            for each in QApplication.topLevelWidgets()
            if isinstance(each, kind) and each.isVisible()
        ]
        return found

    def titles(self):
        return [window.toast.title for window in self.toasts()]

    def commands(self):
        return [
            (command.action, command.session_id, command.window_no)
            for command in Inbox(self.home).pending()
        ]

    def click(self, window, name):
        self.until(lambda: self.button(window, name))
        self.qtbot.mouseClick(self.button(window, name), Qt.MouseButton.LeftButton)

    def button(self, window, name):
        buttons = [found for found in window.findChildren(QAbstractButton) if found.isVisible()]
        return next(
            (found for found in buttons if name in (found.text(), found.accessibleName())), None
        )

    def action(self, text):
        """Return the item of the menu, or of a submenu, that has this text."""
        return next(action for action in self.actions() if action.text() == text)

    def actions(self):
        menus = [self.tray.menu, *self.tray.menu.findChildren(QMenu)]
        return [action for menu in menus for action in menu.actions()]

    def says(self, text):
        return text in shown_text(self.tray.panel)

    def point_at(self, widget, *, inside=True):
        widget.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, inside)
        if not inside:
            QApplication.sendEvent(widget, QEvent(QEvent.Type.Leave))


@contextmanager
def automatic_engine(home):
    """Stand for a running engine that rolls sessions over by itself."""
    with closing(PresenceFile(home)) as presence:
        presence.publish(Presence(pid=1, engine_version="1", profile="web", auto=True))
        yield


def begin_turn(log):
    log.event("turn/start", {"turn": 1})


def end_turn(log):
    log.event("turn/end", {"turn": 1, "reason": {"kind": "completed"}})


def ask_approval(log, approval="a1"):
    begin_turn(log)
    log.event("approval/asked", {"id": approval})


def shown_text(window):
    """Return the text of a window's labels, without the zero-width spaces in Windows paths."""
    labels = [
        label for label in window.findChildren(QLabel) if isValid(label) and label.isVisible()
    ]
    return "\n".join(label.text() for label in labels).replace("\u200b", "")


@pytest.fixture
def bench(qtbot, home):
    """A connected home. There is no tray offscreen, so the panel is open as a window."""
    connect(home)
    QCursor.setPos(-100, -100)
    made = Bench(qtbot, home)
    yield made
    made.stop()


offscreen = pytest.mark.qt_log_ignore("This plugin does not support", extend=True)
"""Offscreen, windows have no stacking order and no size hints, and Qt says so."""

"""Every item of the menu, clicked twice in a row with a real mouse on a real tray."""

import re
import sys
from functools import partial

import pytest

from ctxtray.commands.inbox import Inbox, new_command
from ctxtray.connection.install import connect
from ctxtray.connection.state import read_connection
from ctxtray.live.tray_state import load_state
from ctxtray.settings.file import load_settings
from ctxtray.ui.common.theme import LIGHT
from tests.support.desktop import X11, pixels
from tests.support.harness import wait_for
from tests.support.logs import LogWriter
from tests.support.programs import needs
from tests.support.running_tray import ask_approval
from tests.support.tray import FLOATING, ICON_DISC, ICON_QUIET, PANEL, middle

pytestmark = [pytest.mark.desktop, needs(*X11.PROGRAMS)]

# The items that are not grey, from the top. A submenu is a tuple of its items.
SESSION = (
    "Open in dsh",
    "Preview",
    "Write notes",
    "Start clean",
    "Continue",
    "Hand off",
    "Copy",
    "Mute",
)
MORE = ("Pause", "Floating", "Usage", "Settings", "Connection")
ITEMS = ("Open panel", "Needs approval", "Roll over", SESSION, ("Pin",), "Archive", MORE, "Quit")
WHILE_A_COMMAND_WAITS = ("Open panel", "Needs approval", "Cancel")
WHILE_DISCONNECTED = tuple(item for item in ITEMS if item != "Roll over")
WINDOWS = {
    "Open panel": PANEL,
    "Needs approval": PANEL,
    "Preview": "^Rollover preview",
    "Hand off": "^Hand off",
    "Archive": "Archive",
    "Usage": "Archive",
    "Settings": "^Context Tray settings",
}
COMMANDS = {
    "Roll over": ("rollover", False),
    "Write notes": ("notes-then-rollover", False),
    "Start clean": ("rollover", True),
}
MENU = "^Context Tray menu"
SUBMENU = "^Context Tray submenu"
ICON_ROLLING = "#f5a623"
TAKE_CLIPBOARD = """
from PySide6.QtGui import QGuiApplication
app = QGuiApplication()
print(app.clipboard().text())
app.clipboard().clear()
"""


class Menu:
    def __init__(self, desktop):
        self._desktop = desktop
        self._icon = middle(
            wait_for(lambda: desktop.in_bar(ICON_QUIET) and desktop.in_bar(ICON_DISC))
        )

    def click(self, item, items=ITEMS):
        """Light the item up with the arrow keys, to find it, and click it with the mouse."""
        desktop = self._desktop
        desktop.click(*self._icon, button=3)
        box = wait_for(lambda: desktop.window(MENU))
        desktop.run("xdotool", "mousemove", "0", "0")
        line = next(each for each in items if item in (each if type(each) is tuple else [each]))
        desktop.run("xdotool", "key", *["Down"] * (items.index(line) + 1))
        if line != item:
            desktop.run("xdotool", "key", "Right", *["Down"] * line.index(item))
            box = wait_for(lambda: desktop.window(SUBMENU))
        left, top, _width, height = box
        lit = wait_for(
            lambda: pixels(desktop.screenshot(), LIGHT.hover, (left + 8, top, 1, height))
        )
        desktop.click(*middle(lit))
        wait_for(lambda: not desktop.window(MENU))
        if item == "Start clean":  # it asks first
            wait_for(lambda: desktop.focused().startswith("Start clean"))
            desktop.run("xdotool", "key", "Return")


def test_every_item_works_twice_in_a_row(home, tmp_path):
    connect(home)
    log = LogWriter(home, title="Ledger")
    log.fill_to(15_000)
    ask_approval(log)
    inbox = Inbox(home)
    with X11(tmp_path) as desktop:
        desktop.start_bar()
        tray = desktop.start_tray()
        menu = Menu(desktop)

        def until(condition, value):
            wait_for(lambda: bool(condition()) == value)

        def rolling():
            return desktop.in_bar(ICON_ROLLING)

        for item, title in WINDOWS.items():
            for _click in range(2):
                menu.click(item)
                wait_for(lambda title=title: re.search(title, desktop.focused()))
                desktop.run("xdotool", "key", "Escape" if title == PANEL else "alt+F4")
                until(partial(desktop.window, title), False)

        for item, wanted in COMMANDS.items():
            for _click in range(2):
                menu.click(item)
                (command,) = wait_for(inbox.pending)
                assert (command.action, command.fresh) == wanted
                until(rolling, True)
                inbox.withdraw(command.id)
                until(rolling, False)

        for _click in range(2):
            inbox.send(new_command("rollover", "s1", 1))
            until(rolling, True)
            menu.click("Cancel", WHILE_A_COMMAND_WAITS)
            until(inbox.pending, False)
            until(rolling, False)

        for _click in range(2):
            menu.click("Copy")
            wait_for(lambda: desktop.run(sys.executable, "-c", TAKE_CLIPBOARD) == b"/compact\n")

        switches = {
            "Mute": lambda: load_state().muted,
            "Pin": lambda: load_state().pinned,
            "Pause": lambda: not load_settings().auto,
            "Floating": lambda: desktop.window(FLOATING),
        }
        for item, is_on in switches.items():
            for value in (True, False):
                menu.click(item)
                until(is_on, value)

        for connected in (False, True):
            menu.click("Connection", WHILE_DISCONNECTED if connected else ITEMS)
            until(lambda: read_connection(home).takes_commands, connected)

        for again in (True, False):
            menu.click("Quit")
            assert (tray.wait(30), tray.output.read_text()) == (0, "")
            until(partial(desktop.in_bar, ICON_DISC), False)
            if again:
                tray = desktop.start_tray()
                menu = Menu(desktop)

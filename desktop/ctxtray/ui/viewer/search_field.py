"""The search box in the viewer's toolbar. `search_pane` runs the searches."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QLineEdit

from ctxtray.i18n import _
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.layout import padded, row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import IconButton, Label, restyle
from ctxtray.ui.viewer.widgets import with_accessible_name


class SearchField(QFrame):
    """A text field with a count of hits, buttons to step through them, and a regex toggle."""

    changed = Signal()
    stepped = Signal(int)
    """Carries 1 to go to the next hit, or -1 for the previous one."""
    entered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("field")
        self.edit = with_accessible_name(QLineEdit(placeholderText=_("Search")), _("Search"))
        self.edit.textChanged.connect(self._edited)
        self.edit.installEventFilter(self)
        self.count = Label(role="caption", tone="muted")
        self.regex = IconButton("regex", _("Regular expression"), "Alt+R")
        self.regex.setCheckable(True)
        self.regex.toggled.connect(self.changed)
        previous = IconButton("up", _("Previous hit"), "Shift+F3")
        following = IconButton("down", _("Next hit"), "F3")
        clear = IconButton("close", _("Clear the search"), "Esc")
        previous.clicked.connect(lambda: self.stepped.emit(-1))
        following.clicked.connect(lambda: self.stepped.emit(1))
        clear.clicked.connect(self.edit.clear)
        self._while_searching = self.count, previous, following, clear
        controls = row(self.edit, *self._while_searching, self.regex, gap=2)
        self.setLayout(padded(controls, ICON + 12, 0, 3, 0))
        self.setFocusProxy(self.edit)
        self._edited("")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Highlight the frame while the text field has focus, and handle Up, Down and Enter."""
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.FocusOut):
            restyle(self, "focused", event.type() == QEvent.Type.FocusIn)
        elif isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
                self.stepped.emit(1 if event.key() == Qt.Key.Key_Down else -1)
                return True
            if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
                self.entered.emit()
                return True
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            draw_icon(painter, "search", theme.colors().muted, GRID + 1, self.height() / 2)

    def _edited(self, text: str) -> None:
        for widget in self._while_searching:
            widget.setVisible(bool(text))
        self.changed.emit()

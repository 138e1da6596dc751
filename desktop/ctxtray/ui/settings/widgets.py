"""The pieces that the window's pages are made of."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QAccessible, QAccessibleEvent, QColor, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QFrame,
    QLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from ctxtray.i18n import _
from ctxtray.settings.schema import UNITS
from ctxtray.text import inert
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import STRETCH, column, padded, row
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button, card, rule


class Switch(QCheckBox):
    """A check box drawn as an on and off switch."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedSize(QSize(44, 28))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        if not self.isEnabled():
            track_color = colors.line
        elif self.isChecked():
            track_color = colors.accent
        else:
            track_color = colors.outline
        track = QRectF(self.rect()).adjusted(4, 4, -4, -4)
        radius = track.height() / 2
        knob = QRectF(track.left(), track.top(), track.height(), track.height())
        if self.isChecked():
            knob.moveRight(track.right())
        with smooth_painter(self) as painter:
            if self.hasFocus():
                painter.setPen(QPen(QColor(colors.accent_text), 1.5))
                painter.drawRoundedRect(track.adjusted(-3, -3, 3, 3), radius + 3, radius + 3)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(track_color))
            painter.drawRoundedRect(track, radius, radius)
            painter.setBrush(QColor("white" if self.isEnabled() else colors.faint))
            painter.drawEllipse(knob.adjusted(2, 2, -2, -2))


class FormRow(QWidget):
    """A label and its meaning, with controls `beside` or `below` them, and room for a problem."""

    def __init__(self, label: str, description: str) -> None:
        super().__init__()
        self.label = label
        self.description = Label(description, "caption", "muted", wrap=True)
        self.figure = Label("", "caption", wrap=True)
        """What the value comes to for the current model."""
        self.figure.hide()
        self.problem = Label("", "caption", "danger", wrap=True)
        self.problem.hide()
        self.beside = row(column(Label(label), self.description, self.figure, gap=2))
        self.beside.addSpacing(GRID)
        self.below = column()
        whole = column(self.beside, self.below, self.problem)
        self.setLayout(padded(whole, 2 * GRID, 12, 2 * GRID, 12))

    def introduce(self, control: QWidget) -> None:
        """Give the control this row's words, for screen readers."""
        control.setAccessibleName(self.label)
        control.setAccessibleDescription(self.description.text())

    def complain(self, text: str) -> None:
        """Show what went wrong, and tell screen readers. An empty text clears it."""
        if text != self.problem.text():
            self.problem.setText(inert(text))
            self.problem.setVisible(bool(text))
            QAccessible.updateAccessibility(QAccessibleEvent(self.problem, QAccessible.Event.Alert))


def field(name: str, placeholder: str = "", *, short: bool = False, unit: str = "") -> QLineEdit:
    """Return a text field, whose `name` is for screen readers.

    Short fields have one width and hold their unit inside, so that a page's edges line up.
    """
    made = QLineEdit()
    made.setAccessibleName(name)
    made.setPlaceholderText(placeholder)
    if short:
        made.setAlignment(Qt.AlignmentFlag.AlignRight)
        made.setFixedWidth(made.fontMetrics().horizontalAdvance("0" * 15) + 3 * GRID)
    if unit:
        suffix = Label(_(UNITS[unit]), tone="muted")
        made.setLayout(padded(row(STRETCH, suffix), 0, 0, GRID + 2, 0))
        made.setTextMargins(0, 0, suffix.sizeHint().width() + GRID // 2, 0)
    return made


def quiet_button(text: str, name: str, on_click: Callable[[], object]) -> QPushButton:
    """Return a quiet button, whose `name` tells a screen reader which of several it is."""
    made = button(text, on_click, "quiet")
    made.setAccessibleName(name)
    return made


def rows_card(rows: list[FormRow]) -> QFrame:
    """Return a card that holds the rows, with a hairline between each two."""
    layout = column(gap=0)
    for number, each in enumerate(rows):
        if number > 0:
            layout.addWidget(rule())
        layout.addWidget(each)
    made = card()
    made.setLayout(layout)
    return made


def empty(layout: QLayout) -> None:
    """Delete every widget in the layout."""
    for item in iter(lambda: layout.takeAt(0), None):
        widget = item.widget()
        if widget:
            widget.hide()
            widget.deleteLater()


def chain_tabs(root: QWidget) -> None:
    """Make Tab run in reading order, whatever the order in which the controls were made."""
    widgets = _in_reading_order(root.layout())
    stops = [each for each in widgets if each.focusPolicy() & Qt.FocusPolicy.TabFocus]
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def _in_reading_order(layout: QLayout | None) -> Iterator[QWidget]:
    """Yield the widgets in a row or a column, each followed by those inside it."""
    if not isinstance(layout, QBoxLayout):
        return
    for index in range(layout.count()):
        item = layout.itemAt(index)
        if item is None:
            continue
        widget = item.widget()
        if widget:
            yield widget
            yield from _in_reading_order(widget.layout())
        else:
            yield from _in_reading_order(item.layout())

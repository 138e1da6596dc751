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
    """One row of a settings page: a label, a description, controls and an error message.

    Subclasses add their controls to one of two layouts. `beside` is to the right of the label, and
    `below` is under it.
    """

    def __init__(self, label: str, description: str) -> None:
        super().__init__()
        self.label = label
        self.description = Label(description, "caption", "muted", wrap=True)
        self.figure = Label("", "caption", wrap=True)
        """An optional caption with the value in tokens for the current model."""
        self.figure.hide()
        self.problem = Label("", "caption", "danger", wrap=True)
        self.problem.hide()
        self.beside = row(column(Label(label), self.description, self.figure, gap=2))
        self.beside.addSpacing(GRID)
        self.below = column()
        whole = column(self.beside, self.below, self.problem)
        self.setLayout(padded(whole, left=2 * GRID, top=12, right=2 * GRID, bottom=12))

    def set_accessible_text(self, control: QWidget) -> None:
        """Give a control this row's label and description, for screen readers."""
        control.setAccessibleName(self.label)
        control.setAccessibleDescription(self.description.text())

    def show_error(self, text: str) -> None:
        """Show what went wrong, and tell screen readers. An empty text clears it."""
        if text != self.problem.text():
            self.problem.setText(inert(text))
            self.problem.setVisible(bool(text))
            QAccessible.updateAccessibility(QAccessibleEvent(self.problem, QAccessible.Event.Alert))


def text_field(
    name: str, placeholder: str = "", *, short: bool = False, unit: str = ""
) -> QLineEdit:
    """Return a text field, whose `name` is for screen readers.

    Short fields have one width and hold their unit inside, so that a page's edges line up.
    """
    line_edit = QLineEdit()
    line_edit.setAccessibleName(name)
    line_edit.setPlaceholderText(placeholder)
    if short:
        line_edit.setAlignment(Qt.AlignmentFlag.AlignRight)
        line_edit.setFixedWidth(line_edit.fontMetrics().horizontalAdvance("0" * 15) + 3 * GRID)
    if unit:
        suffix = Label(_(UNITS[unit]), tone="muted")
        line_edit.setLayout(padded(row(STRETCH, suffix), right=GRID + 2))
        line_edit.setTextMargins(0, 0, suffix.sizeHint().width() + GRID // 2, 0)
    return line_edit


def quiet_button(text: str, name: str, on_click: Callable[[], object]) -> QPushButton:
    """Return a quiet button, whose `name` tells a screen reader which of several it is."""
    push_button = button(text, on_click, "quiet")
    push_button.setAccessibleName(name)
    return push_button


def rows_card(rows: list[FormRow]) -> QFrame:
    """Return a card that holds the rows, with a hairline between each two."""
    layout = column(gap=0)
    for number, form_row in enumerate(rows):
        if number > 0:
            layout.addWidget(rule())
        layout.addWidget(form_row)
    frame = card()
    frame.setLayout(layout)
    return frame


def set_tab_order(root: QWidget) -> None:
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

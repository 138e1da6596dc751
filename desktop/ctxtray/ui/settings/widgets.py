"""The pieces that the window's pages are made of."""

from collections.abc import Callable
from itertools import pairwise

from PySide6.QtCore import QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QAccessible, QAccessibleEvent, QColor, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ctxtray.i18n import _
from ctxtray.settings.schema import UNITS
from ctxtray.text import inert
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import row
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
        colors, track = theme.colors(), QRectF(self.rect()).adjusted(4, 4, -4, -4)
        radius, lit = track.height() / 2, self.isChecked() and self.isEnabled()
        with smooth_painter(self) as painter:
            if self.hasFocus():
                painter.setPen(QPen(QColor(colors.accent_text), 1.5))
                painter.drawRoundedRect(track.adjusted(-3, -3, 3, 3), radius + 3, radius + 3)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                QColor(
                    colors.accent if lit else colors.outline if self.isEnabled() else colors.line
                )
            )
            painter.drawRoundedRect(track, radius, radius)
            left = track.right() - track.height() if self.isChecked() else track.left()
            painter.setBrush(QColor("white" if self.isEnabled() else colors.faint))
            painter.drawEllipse(
                QRectF(left, track.top(), track.height(), track.height()).adjusted(2, 2, -2, -2)
            )


class FormRow(QWidget):
    """A label and its meaning, with controls beside or below them, and a place for what went wrong."""

    def __init__(self, label: str, description: str) -> None:
        super().__init__()
        self.label = label
        self.description = Label(description, "caption", "muted", wrap=True)
        self.figure = Label("", "caption", wrap=True)
        """What the value comes to for the current model."""
        self.figure.hide()
        self.problem = Label("", "caption", "danger", wrap=True)
        self.problem.hide()
        words = QVBoxLayout()
        words.setSpacing(2)
        words.addWidget(Label(label))
        words.addWidget(self.description)
        words.addWidget(self.figure)
        self.beside = row()
        self.beside.addLayout(words, 1)
        self.beside.addSpacing(GRID)
        self.below = QVBoxLayout()
        self.below.setSpacing(GRID)
        column = QVBoxLayout(self)
        column.setContentsMargins(2 * GRID, 12, 2 * GRID, 12)
        column.setSpacing(GRID)
        column.addLayout(self.beside)
        column.addLayout(self.below)
        column.addWidget(self.problem)

    def introduce(self, control: QWidget) -> None:
        """Give the control this row's words, for screen readers."""
        control.setAccessibleName(self.label)
        control.setAccessibleDescription(self.description.text())

    def complain(self, text: str) -> None:
        if text != self.problem.text():
            self.problem.setText(inert(text))
            self.problem.setVisible(bool(text))
            QAccessible.updateAccessibility(QAccessibleEvent(self.problem, QAccessible.Event.Alert))


def field(name: str, placeholder: str = "", *, short: bool = False, unit: str = "") -> QLineEdit:
    """Short fields have one width and carry their unit inside, so that a page's edges line up."""
    made = QLineEdit()
    made.setAccessibleName(name)
    made.setPlaceholderText(placeholder)
    if short:
        made.setAlignment(Qt.AlignmentFlag.AlignRight)
        made.setFixedWidth(made.fontMetrics().horizontalAdvance("0" * 15) + 3 * GRID)
    if unit:
        suffix = Label(_(UNITS[unit]), tone="muted")
        made.setLayout(inside := row(None, suffix))
        inside.setContentsMargins(0, 0, GRID + 2, 0)
        made.setTextMargins(0, 0, suffix.sizeHint().width() + GRID // 2, 0)
    return made


def quiet_button(text: str, name: str, on_click: Callable[[], object]) -> QPushButton:
    """`name` tells a screen reader which of several like buttons this is."""
    made = button(text, on_click, "quiet")
    made.setAccessibleName(name)
    return made


def rows_card(rows: list[FormRow]) -> QFrame:
    made = card()
    column = QVBoxLayout(made)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)
    for number, each in enumerate(rows):
        if number:
            column.addWidget(rule())
        column.addWidget(each)
    return made


def empty(column: QVBoxLayout) -> None:
    while item := column.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def chain_tabs(root: QWidget) -> None:
    """Tab runs in reading order, whatever the order in which controls were made."""

    def in_layout_order(layout: object) -> list[QWidget]:
        found: list[QWidget] = []
        for index in range(layout.count() if isinstance(layout, QHBoxLayout | QVBoxLayout) else 0):
            item = layout.itemAt(index)  # type: ignore[attr-defined]
            widget = item.widget()
            found += (
                [widget, *in_layout_order(widget.layout())]
                if widget
                else in_layout_order(item.layout())
            )
        return found

    stops = [
        each
        for each in in_layout_order(root.layout())
        if each.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)

"""Small widgets that all our windows use.

They show text from sessions, so none of them ever interprets its text as HTML.
"""

import html
from collections.abc import Callable
from typing import Literal

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QFrame,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.theme import TextRole, Tone

ButtonKind = Literal["primary", "plain", "quiet"]
CardKind = Literal["plain", "accent", "danger", "good", "info"]


def tooltip_text(text: str) -> str:
    """Escape text for `setToolTip`, which would otherwise guess whether it is HTML."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def menu_text(text: str) -> str:
    """Escape text for a menu, a button or a tab, where `&` would mark a shortcut."""
    return text.replace("&", "&&")


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Set a property that the style sheet selects on, and make Qt apply the new style.

    The properties are `tone`, `kind`, `card` and `invalid`.
    """
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class Label(QLabel):
    """Plain text in one of the theme's sizes and tones."""

    def __init__(
        self, text: str = "", role: TextRole = "body", tone: Tone = "text", *, wrap: bool = False
    ) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setFont(theme.font(role))
        self.setProperty("tone", tone)
        self.setWordWrap(wrap)
        self.setText(text)

    def set_tone(self, tone: Tone) -> None:
        restyle(self, "tone", tone)


class ElidedLabel(Label):
    """A label of one line that never asks for more width.

    Text that does not fit ends in an ellipsis, and is shown in full in a tooltip.
    """

    def __init__(self, text: str = "", role: TextRole = "body", tone: Tone = "text") -> None:
        super().__init__(text, role, tone)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def setText(self, text: str) -> None:
        super().setText(text)
        self._update_tooltip()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_tooltip()

    def paintEvent(self, event: QPaintEvent) -> None:
        flags = self.alignment() | Qt.TextFlag.TextSingleLine
        with QPainter(self) as painter:
            painter.drawText(self.contentsRect(), flags, self._elided())

    def _elided(self) -> str:
        return self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.contentsRect().width()
        )

    def _update_tooltip(self) -> None:
        self.setToolTip("" if self._elided() == self.text() else tooltip_text(self.text()))


class PaintedButton(QAbstractButton):
    """A base for buttons that draw themselves. Enter clicks them, as Space does."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)


class IconButton(QToolButton):
    """A button that shows only an icon. Its name and its shortcut are in the tooltip."""

    def __init__(self, icon: str, name: str, keys: str = "") -> None:
        super().__init__()
        self.setIconSize(QSize(ICON, ICON))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.describe(icon, name, keys)

    def describe(self, icon: str, name: str, keys: str = "") -> None:
        """Set the button's icon, its name, and the shortcut that its tooltip mentions."""
        self._icon = icon
        self.setAccessibleName(name)
        self.setToolTip(tooltip_text(f"{name}  {key_names(keys)}".strip()))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        colors = theme.colors()
        if not self.isEnabled():
            color = colors.outline
        elif self.isChecked():
            color = colors.accent_text
        else:
            color = colors.muted
        with QPainter(self) as painter:
            draw_icon(painter, self._icon, color, (self.width() - ICON) / 2, self.height() / 2)


def button(text: str, on_click: Callable[[], object], kind: ButtonKind = "plain") -> QPushButton:
    """Return a push button that calls `on_click` with no arguments."""
    push_button = QPushButton(menu_text(text))
    push_button.setProperty("kind", kind)
    # The focus ring is for the keyboard; a click leaves none behind.
    push_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    push_button.clicked.connect(lambda: on_click())
    return push_button


def card(kind: CardKind = "plain") -> QFrame:
    """Return an empty frame, which the style sheet draws as a card."""
    frame = QFrame()
    frame.setProperty("card", kind)
    return frame


def rule() -> QFrame:
    """Return a hairline to put across a layout."""
    frame = QFrame()
    frame.setProperty("rule", True)
    frame.setFixedHeight(1)
    return frame

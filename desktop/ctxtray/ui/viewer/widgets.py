"""Small pieces that the viewer's panes share."""

from dataclasses import dataclass
from typing import TypeVar

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QFontMetrics,
    QPainter,
    QPen,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.layout import column, say, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label
from ctxtray.ui.viewer.style import tint, write

W = TypeVar("W", bound=QWidget)
Index = QModelIndex | QPersistentModelIndex

CAPTION_ROLE = Qt.ItemDataRole.UserRole


@dataclass
class Caption:
    """What a row of a list shows."""

    title: str
    detail: str = ""
    aside: str = ""
    icon: str = ""
    alert: bool = False
    quiet: bool = False
    match: tuple[int, int] | None = None
    """The part of the title to mark."""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.title, self.detail, self.aside)))


class CaptionDelegate(QStyledItemDelegate):
    """Paints a list's captions: one line, or two if there is a detail."""

    def __init__(self, view: QAbstractItemView) -> None:
        super().__init__(view)
        view.setItemDelegate(self)
        view.setMouseTracking(True)
        view.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        view.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.verticalScrollBar().setSingleStep(2 * GRID)
        self._line = QFontMetrics(theme.font()).height() + 2

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, self._line * (2 if index.data(CAPTION_ROLE).detail else 1) + 12)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        caption: Caption = index.data(CAPTION_ROLE)
        colors, state = theme.colors(), option.state
        box = QRectF(option.rect).adjusted(GRID + 0.5, 1.5, -4.5, -0.5)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        selected, focused = (
            state & QStyle.StateFlag.State_Selected,
            state & QStyle.StateFlag.State_HasFocus,
        )
        if selected or focused or state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(
                QPen(QColor(colors.accent_text), 1) if focused else QPen(Qt.PenStyle.NoPen)
            )
            painter.setBrush(QColor(colors.accent_soft if selected else colors.hover))
            painter.drawRoundedRect(box, 6, 6)
        first = QRectF(box.left() + GRID, option.rect.top() + 6, box.width() - 2 * GRID, self._line)
        if caption.icon:
            color = (
                colors.danger
                if caption.alert
                else colors.good
                if caption.icon == "live"
                else colors.muted
            )
            draw_icon(painter, caption.icon, color, first.left() - 2, first.center().y())
            first.setLeft(first.left() + ICON + 4)
        second = first.translated(0, self._line)
        write(
            painter,
            second if caption.match else first,
            caption.aside,
            theme.font("caption"),
            colors.muted,
            right=True,
        )
        write(painter, second, caption.detail, theme.font("caption"), colors.muted)
        if caption.match:
            _write_marked(painter, first, caption.title, caption.match)
        elif caption.quiet:
            write(painter, first, caption.title, theme.font("caption"), colors.muted)
        else:
            write(
                painter,
                first,
                caption.title,
                theme.font("body" if caption.detail else "heading"),
                colors.text,
            )
        painter.restore()


def _write_marked(painter: QPainter, room: QRectF, text: str, match: tuple[int, int]) -> None:
    font, colors = theme.font(), theme.colors()
    metrics = QFontMetrics(font)
    before = metrics.elidedText(
        text[: match[0]], Qt.TextElideMode.ElideLeft, int(room.width() * 0.4)
    )
    marked = text[match[0] : match[1]]
    write(painter, room, before, font, colors.text, gap=0)
    width = min(room.width(), metrics.horizontalAdvance(marked))
    painter.fillRect(
        QRectF(room.left(), room.top(), width, room.height()), tint(colors.accent, 0.4)
    )
    write(painter, room, marked, font, colors.text, gap=0)
    write(painter, room, text[match[1] :], font, colors.text)


class Blank(QWidget):
    """An empty state: it says why there is nothing to show."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.detail = Label(role="title", wrap=True), Label(tone="muted", wrap=True)
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column(None, self.title, self.detail, None, margin=3 * GRID))

    def say(self, title: str, detail: str = "") -> None:
        say(self.title, title)
        say(self.detail, wrappable(detail))
        self.setAccessibleName(f"{title} {detail}")


class Snackbar(Label):
    """A few words that float at the foot of a window for a moment."""

    def __init__(self, window: QWidget) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.setParent(window)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)

    def say(self, text: str) -> None:
        room = self.window().rect()
        self.setText(wrappable(text))
        self.setWordWrap(
            self.fontMetrics().horizontalAdvance(self.text()) > room.width() - 8 * GRID
        )
        self.adjustSize()
        self.move((room.width() - self.width()) // 2, room.height() - self.height() - 3 * GRID)
        self.show()
        self.raise_()
        announce(self, text)
        self._timer.start(1500 + 50 * len(text))


def announce(widget: QWidget, text: str) -> None:
    """Have a screen reader say this."""
    if QAccessible.isActive():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def named(widget: W, name: str) -> W:
    widget.setAccessibleName(name)
    return widget

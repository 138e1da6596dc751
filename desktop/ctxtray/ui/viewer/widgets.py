"""Small widgets and drawing helpers that several parts of the viewer use."""

from dataclasses import dataclass
from typing import TypeVar

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QColor,
    QFont,
    QFontMetrics,
    QFontMetricsF,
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

from ctxtray.i18n import _
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.layout import STRETCH, column, set_text_or_hide, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label

W = TypeVar("W", bound=QWidget)
N = TypeVar("N", bound=float)
Index = QModelIndex | QPersistentModelIndex

CAPTION_ROLE = Qt.ItemDataRole.UserRole

_ROW_PADDING = 6  # above and below a caption
_SNACKBAR_MS = 1500
_SNACKBAR_MS_PER_CHARACTER = 50


def clamp(value: N, lowest: N, highest: N) -> N:
    return min(max(lowest, value), highest)


def translucent(color: str, strength: float) -> QColor:
    """Return the colour with an opacity between 0 and 1."""
    result = QColor(color)
    result.setAlphaF(strength)
    return result


def fill_rounded(painter: QPainter, box: QRectF, color: QColor | str, radius: float) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawRoundedRect(box, radius, radius)


def draw_text(
    painter: QPainter,
    area: QRectF,
    text: str,
    font: QFont,
    color: str,
    *,
    right: bool = False,
    gap: int = GRID,
) -> None:
    """Draw one line of text at the left of `area`, or at its right, elided if it does not fit.

    `area` is then shrunk in place by the text's width plus `gap`, so that successive calls draw
    their texts side by side.
    """
    if not text:
        return
    metrics = QFontMetricsF(font)
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, max(0, area.width()))
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    painter.setFont(font)
    painter.setPen(QColor(color))
    painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
    taken = metrics.horizontalAdvance(text) + gap
    if right:
        area.setRight(area.right() - taken)
    else:
        area.setLeft(area.left() + taken)


def draw_focus_ring(painter: QPainter, widget: QWidget) -> None:
    """Outline a widget that paints itself, if it has the keyboard's focus."""
    if widget.hasFocus():
        painter.setPen(QColor(theme.colors().accent_text))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRectF(widget.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)


@dataclass
class Caption:
    """What a row of a list shows."""

    title: str
    detail: str = ""
    """A second line, in smaller type."""
    aside: str = ""
    """Small text at the right edge."""
    icon: str = ""
    alert: bool = False
    """Whether the icon is drawn in the warning colour."""
    quiet: bool = False
    """Whether the title is drawn small and grey."""
    match: tuple[int, int] | None = None
    """The start and end of the part of the title that is highlighted."""

    def __str__(self) -> str:
        return ", ".join(part for part in (self.title, self.detail, self.aside) if part)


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
        self._line_height = QFontMetrics(theme.font()).height() + 2

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = 2 if index.data(CAPTION_ROLE).detail else 1
        return QSize(0, lines * self._line_height + 2 * _ROW_PADDING)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colors = theme.colors()
        box = QRectF(option.rect).adjusted(GRID + 0.5, 1.5, -4.5, -0.5)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

        selected = option.state & QStyle.StateFlag.State_Selected
        focused = option.state & QStyle.StateFlag.State_HasFocus
        hovered = option.state & QStyle.StateFlag.State_MouseOver
        if selected or focused or hovered:
            outline = QPen(QColor(colors.accent_text), 1) if focused else QPen(Qt.PenStyle.NoPen)
            painter.setPen(outline)
            painter.setBrush(QColor(colors.accent_soft if selected else colors.hover))
            painter.drawRoundedRect(box, 6, 6)

        top = option.rect.top() + _ROW_PADDING
        first_line = QRectF(box.left() + GRID, top, box.width() - 2 * GRID, self._line_height)
        _draw_caption(painter, first_line, index.data(CAPTION_ROLE))
        painter.restore()


def _draw_caption(painter: QPainter, first_line: QRectF, caption: Caption) -> None:
    colors = theme.colors()
    if caption.icon:
        usual_color = colors.good if caption.icon == "live" else colors.muted
        color = colors.danger if caption.alert else usual_color
        draw_icon(painter, caption.icon, color, first_line.left() - 2, first_line.center().y())
        first_line.setLeft(first_line.left() + ICON + 4)
    second_line = first_line.translated(0, first_line.height())

    small = theme.font("caption")
    aside_line = second_line if caption.match else first_line
    draw_text(painter, aside_line, caption.aside, small, colors.muted, right=True)
    draw_text(painter, second_line, caption.detail, small, colors.muted)
    if caption.match:
        _draw_highlighted(painter, first_line, caption.title, caption.match)
    elif caption.quiet:
        draw_text(painter, first_line, caption.title, small, colors.muted)
    else:
        font = theme.font("body" if caption.detail else "heading")
        draw_text(painter, first_line, caption.title, font, colors.text)


def _draw_highlighted(painter: QPainter, area: QRectF, text: str, match: tuple[int, int]) -> None:
    """Draw a line with its match highlighted. The start is elided to keep the match visible."""
    font = theme.font()
    colors = theme.colors()
    metrics = QFontMetrics(font)
    start, end = match
    before = metrics.elidedText(text[:start], Qt.TextElideMode.ElideLeft, int(area.width() * 0.4))
    draw_text(painter, area, before, font, colors.text, gap=0)
    mark = QRectF(area)
    mark.setWidth(min(area.width(), metrics.horizontalAdvance(text[start:end])))
    painter.fillRect(mark, translucent(colors.accent, 0.4))
    draw_text(painter, area, text[start:end], font, colors.text, gap=0)
    draw_text(painter, area, text[end:], font, colors.text)


class EmptyState(QWidget):
    """A centred title and explanation, shown where there is no content."""

    def __init__(self) -> None:
        super().__init__()
        self.title = Label(role="title", wrap=True)
        self.detail = Label(tone="muted", wrap=True)
        for label in (self.title, self.detail):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column(STRETCH, self.title, self.detail, STRETCH, margin=3 * GRID))

    def show_message(self, title: str, detail: str = "") -> None:
        set_text_or_hide(self.title, title)
        set_text_or_hide(self.detail, wrappable(detail))
        self.setAccessibleName(f"{title} {detail}")


def loading_message() -> tuple[str, str]:
    """Return the title and the detail that an `EmptyState` shows while a log is being read."""
    return _("Reading the log…"), _("A long session takes a moment the first time.")


class Snackbar(Label):
    """A short message that floats at the bottom of a window and then disappears."""

    def __init__(self, window: QWidget) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.setParent(window)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)

    def show_message(self, text: str) -> None:
        """Show the text for a time that depends on its length."""
        area = self.window().rect()
        self.setText(wrappable(text))
        text_width = self.fontMetrics().horizontalAdvance(self.text())
        self.setWordWrap(text_width > area.width() - 8 * GRID)
        self.adjustSize()
        self.move((area.width() - self.width()) // 2, area.height() - self.height() - 3 * GRID)
        self.show()
        self.raise_()
        announce(self, text)
        self._timer.start(_SNACKBAR_MS + _SNACKBAR_MS_PER_CHARACTER * len(text))


def announce(widget: QWidget, text: str) -> None:
    """Make a screen reader speak the text, if one is running."""
    if QAccessible.isActive():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(widget, text))


def with_accessible_name(widget: W, name: str) -> W:
    widget.setAccessibleName(name)
    return widget

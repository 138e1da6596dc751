"""What fills the live window, as rows of bars."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from ctxtray.rules.wording import status as words
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.layout import column
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import PaintedButton
from ctxtray.ui.viewer.style import tint, write


class Share(NamedTuple):
    """A named part of the window's tokens."""

    icon: str
    name: str
    tokens: int
    seq: int | None = None
    """The message that it links to."""


class Shares(QWidget):
    """A column of bars, one for each share."""

    seq_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[Bar] = []
        self._column = column(gap=0)
        self.setLayout(self._column)

    def show_shares(self, shares: Sequence[Share], whole: int) -> None:
        """Bars are kept while the log grows, and with them the keyboard's focus."""
        while len(self.bars) > len(shares):
            self.bars.pop().deleteLater()
        while len(self.bars) < len(shares):
            self.bars.append(bar := Bar())
            bar.clicked.connect(lambda _checked=False, bar=bar: self.seq_wanted.emit(bar.share.seq))
            self._column.addWidget(bar)
        for bar, share in zip(self.bars, shares, strict=True):
            bar.show_share(share, max(1, whole), max(1, *(share.tokens for share in shares)))


class Bar(PaintedButton):
    """One share, drawn to scale. It is a button if it links to a message."""

    def __init__(self) -> None:
        super().__init__()
        self.share, self._whole, self._largest = Share("", "", 0), 1, 1
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_share(self, share: Share, whole: int, largest: int) -> None:
        self.share, self._whole, self._largest = share, whole, largest
        self.setEnabled(share.seq is not None)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(
            Qt.CursorShape.ArrowCursor if share.seq is None else Qt.CursorShape.PointingHandCursor
        )
        self.setAccessibleName(f"{share.name}, {words.count(share.tokens)}")
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height() + 14)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, share, font, link = theme.colors(), self.share, theme.font(), self.isEnabled()
        box, digit = (
            QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5),
            self.fontMetrics().horizontalAdvance("0"),
        )
        with smooth_painter(self) as painter:
            if link and (self.underMouse() or self.hasFocus()):
                painter.setPen(QColor(colors.accent_text if self.hasFocus() else colors.hover))
                painter.setBrush(QColor(colors.hover))
                painter.drawRoundedRect(box, 6, 6)
            draw_icon(painter, share.icon, colors.muted, GRID, box.center().y())
            room = box.adjusted(2 * GRID + ICON, 0, -GRID, 0)
            percent = words.percent(100 * share.tokens / self._whole)
            for text, color, digits in (
                (percent, colors.muted, 6),
                (words.count(share.tokens), colors.text, 9),
            ):
                write(painter, QRectF(room), text, font, color, right=True)
                room.setRight(room.right() - digits * digit)
            length = 0.4 * max(
                0, room.width() - 16 * GRID
            )  # in a narrow window, the name comes first
            track = QRectF(room.right() - length, box.center().y() - 3, length, 6)
            room.setRight(track.left() - GRID)
            write(painter, room, share.name, font, colors.accent_text if link else colors.text)
            painter.setPen(Qt.PenStyle.NoPen)
            for fill, part in (
                (tint(colors.muted, 0.12), 1),
                (QColor(colors.accent), share.tokens / self._largest),
            ):
                painter.setBrush(fill)
                painter.drawRoundedRect(
                    QRectF(track.left(), track.top(), max(2, part * track.width()), 6), 3, 3
                )

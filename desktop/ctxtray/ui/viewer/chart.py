"""Pressure over the whole session, request by request, with its cuts and its limit. A click goes to that step."""

from bisect import bisect_left, bisect_right

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
)
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import short_count, when
from ctxtray.ui.common.glyphs import draw_icon
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.style import tint, write
from ctxtray.viewer_backend.overview import Overview, Pressure


class Chart(QWidget):
    """Plots each request's tokens, and goes to a step when it is clicked."""

    seq_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Pressure chart"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMouseTracking(True)
        self._text_height = self.fontMetrics().height() + 4
        self.setFixedHeight(7 * GRID + 2 * self._text_height)
        self._pressure = Pressure([], [], [], [])
        self._limit: int | None = None
        self._limit_name = ""
        self._window_no, self._peak, self._highest = 0, 0, 1.0
        self._reading: int | None = None
        self._pointed: int | None = None
        self._picture: tuple[object, QPixmap] | None = None

    def show_overview(self, overview: Overview) -> None:
        status, self._pressure, self._window_no = (
            overview.status,
            overview.pressure,
            overview.window_no,
        )
        self._limit, self._limit_name = status.limit_tokens, words.limit_name(status)
        self._peak = peak = max(self._pressure.prompts, default=0)
        # A line far above a young session would flatten it, and is only named. Headroom then says "not full".
        self._highest = 1.08 * max(
            1, peak, self._limit if self._limit and self._limit < 4 * peak else 2 * peak
        )
        self._picture = self._pointed = None
        self.setVisible(len(self._pressure.seqs) > 1)
        self.update()

    def show_reading(self, seq: int | None) -> None:
        """Mark the request that the reader is at."""
        numbers = self._pressure.window_nos
        first, stop = bisect_left(numbers, self._window_no), bisect_right(numbers, self._window_no)
        reading = None
        if seq is not None and first < stop:
            reading = max(first, bisect_right(self._pressure.seqs, seq, first, stop) - 1)
        if reading != self._reading:
            self._reading = reading
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointed = self._index_at(event.position().x())
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._go(self._index_at(event.position().x()))

    def leaveEvent(self, event: QEvent) -> None:
        self._pointed = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        at, last = (
            (self._reading or 0) if self._pointed is None else self._pointed,
            len(self._pressure.seqs) - 1,
        )
        stride = max(1, last // 20)
        moves: dict[int, int] = {
            Qt.Key.Key_Left: at - 1,
            Qt.Key.Key_Right: at + 1,
            Qt.Key.Key_PageUp: at - stride,
            Qt.Key.Key_PageDown: at + stride,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: last,
        }
        if event.key() in moves:
            self._pointed = min(max(0, moves[event.key()]), last)
            self.setAccessibleDescription(self._describe(self._pointed))
            self.update()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._go(min(at, last))
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        count, colors, plot = len(self._pressure.seqs), theme.colors(), self._plot()
        if count < 2:
            return
        key = self.size(), self.devicePixelRatioF(), colors
        if self._picture is None or self._picture[0] != key:
            self._picture = key, self._draw_picture()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture[1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, color in ((self._reading, colors.accent_text), (self._pointed, colors.text)):
                if index is not None and index < count:
                    spot = QPointF(self._x(index), self._y(self._pressure.prompts[index]))
                    painter.fillRect(
                        QRectF(spot.x() - 0.5, spot.y(), 1, plot.bottom() - spot.y()), QColor(color)
                    )
                    painter.setPen(QPen(QColor(colors.surface), 1.5))
                    painter.setBrush(QColor(color))
                    painter.drawEllipse(spot, 4, 4)
            self._draw_legend(painter)
            if self.hasFocus():
                painter.setPen(QColor(colors.accent_text))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)

    def _go(self, index: int) -> None:
        self.seq_wanted.emit(self._pressure.seqs[index])

    def _describe(self, index: int) -> str:
        pressure = self._pressure
        size = _("{count} tokens").format(count=f"{pressure.prompts[index]:,}")
        return f"{size} · #{pressure.window_nos[index]} · seq {pressure.seqs[index]} · {when(pressure.times[index])}"

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(GRID, self._text_height + 4, -GRID, -self._text_height)

    def _x(self, index: float) -> float:
        plot, last = self._plot(), len(self._pressure.seqs) - 1
        return plot.left() + plot.width() * min(max(0, index), last) / last

    def _y(self, tokens: int) -> float:
        plot = self._plot()
        return plot.bottom() - plot.height() * tokens / self._highest

    def _index_at(self, x: float) -> int:
        plot = self._plot()
        return round(
            min(max(0, (x - plot.left()) / plot.width()), 1) * (len(self._pressure.seqs) - 1)
        )

    def _draw_legend(self, painter: QPainter) -> None:
        colors, font, plot = theme.colors(), theme.font("caption"), self._plot()
        room = QRectF(plot.left(), 0, plot.width(), self._text_height)
        if self._pointed is not None:
            write(painter, room, self._describe(self._pointed), font, colors.text)
            return
        if tokens := self._limit:
            write(
                painter,
                room,
                f"{self._limit_name} {short_count(tokens)}",
                font,
                colors.muted,
                right=True,
                gap=6,
            )
            y = int(room.center().y()) + 0.5
            if tokens < self._highest:
                painter.setPen(_line_pen())
                painter.drawLine(QPointF(room.right() - 2 * GRID, y), QPointF(room.right(), y))
            else:
                draw_icon(painter, "up", colors.faint, room.right() - 14, y)
            room.setRight(room.right() - 4 * GRID)
        names = _("Tokens per request, peak {count}"), _("Peak {count}")
        texts = [name.format(count=short_count(self._peak)) for name in names]
        write(
            painter,
            room,
            texts[QFontMetricsF(font).horizontalAdvance(texts[0]) > room.width()],
            font,
            colors.muted,
        )

    def _draw_picture(self) -> QPixmap:
        picture, plot, numbers = (
            QPixmap(self.size() * self.devicePixelRatioF()),
            self._plot(),
            self._pressure.window_nos,
        )
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        with smooth_painter(picture) as painter:
            first = 0
            while first < len(numbers):
                stop = bisect_left(numbers, numbers[first] + 1, first)
                self._draw_window(painter, first, stop)
                first = stop
            painter.fillRect(
                QRectF(plot.left(), plot.bottom(), plot.width(), 1), QColor(theme.colors().line)
            )
            if self._limit and self._limit < self._highest:
                y = int(self._y(self._limit)) + 0.5
                painter.setPen(_line_pen())
                painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
        return picture

    def _draw_window(self, painter: QPainter, first: int, stop: int) -> None:
        """Where requests outnumber pixels, each point is the highest of its stretch."""
        colors, plot, prompts = theme.colors(), self._plot(), self._pressure.prompts
        window_no = self._pressure.window_nos[first]
        shown, left, right = window_no == self._window_no, self._x(first - 0.5), self._x(stop - 0.5)
        stride = max(1, int(3 * len(prompts) / plot.width()))
        tops = [
            (at, max(prompts[at : min(stop, at + stride)])) for at in range(first, stop, stride)
        ]
        line = [QPointF(self._x(at), self._y(tokens)) for at, tokens in tops]
        line = [QPointF(left, line[0].y()), *line, QPointF(right, line[-1].y())]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tint(colors.accent, 0.28) if shown else tint(colors.muted, 0.12))
        painter.drawPolygon(
            QPolygonF([*line, QPointF(right, plot.bottom()), QPointF(left, plot.bottom())])
        )
        painter.setPen(QPen(QColor(colors.accent if shown else colors.faint), 1.5 if shown else 1))
        painter.drawPolyline(QPolygonF(line))
        if stop < len(prompts):
            painter.fillRect(
                QRectF(int(right), line[-1].y(), 1, plot.bottom() + 4 - line[-1].y()),
                QColor(colors.outline),
            )
        painter.setFont(theme.font("caption"))
        label = f"#{window_no}"
        if shown or painter.fontMetrics().horizontalAdvance(label) + 4 < right - left:
            painter.setPen(QColor(colors.accent_text if shown else colors.muted))
            middle = min(max((left + right) / 2, 2 * GRID), self.width() - 2 * GRID)
            painter.drawText(
                QRectF(middle - 40, plot.bottom() + 1, 80, self._text_height),
                Qt.AlignmentFlag.AlignCenter,
                label,
            )


def _line_pen() -> QPen:
    pen = QPen(tint(theme.colors().danger, 0.7), 1)
    pen.setDashPattern([5, 3])
    return pen

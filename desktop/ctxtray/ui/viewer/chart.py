"""The chart above the transcript, which plots the size in tokens of every model request.

The curve rises as a window fills, and drops at each rollover or summary. The "open" window, which
the transcript shows, is highlighted, and a dashed line marks the token limit.
"""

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
)
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import short_count, when
from ctxtray.ui.common.glyphs import draw_icon
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.widgets import clamp, draw_focus_ring, draw_text, translucent
from ctxtray.viewer_backend.overview import Overview, RequestSizes

_FAR_LIMIT = 4  # the limit's line is left out if it is this many times the largest request
_HEADROOM = 1.08  # the top of the scale, relative to the highest value
_PAGE_KEY_STEPS = 20  # presses of Page Down from the first request to the last
_LABEL_WIDTH = 10 * GRID
_PIXELS_PER_POINT = 3  # the least distance between two points of the curve


class Chart(QWidget):
    """Plots the requests. A click or Enter emits `seq_wanted` with that request's seq."""

    seq_wanted = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Pressure chart"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMouseTracking(True)
        self._text_height = self.fontMetrics().height() + 4
        self.setFixedHeight(7 * GRID + 2 * self._text_height)
        self._requests = RequestSizes(seqs=[], times=[], tokens=[], window_nos=[])
        self._limit: int | None = None
        self._limit_name = ""
        self._open_window_no = 0
        self._peak_tokens = 0
        self._top_of_scale = 1.0
        self._current: int | None = None
        """The index of the request that the transcript is scrolled to."""
        self._hovered: int | None = None
        """The index of the request under the mouse, or chosen by keyboard."""
        self._picture = QPixmap()
        """A cached drawing of the curve, which is too slow to redraw on every scroll event."""
        self._picture_key: object = None
        """The size, pixel ratio and colours for which the picture was drawn."""

    def show_overview(self, overview: Overview) -> None:
        """Plot a session's requests. The chart hides itself if there are fewer than two."""
        self._requests = overview.requests
        self._open_window_no = overview.window_no
        self._limit = overview.status.limit_tokens
        self._limit_name = words.limit_name(overview.status)
        self._peak_tokens = max(self._requests.tokens, default=0)
        if self._limit and self._limit < _FAR_LIMIT * self._peak_tokens:
            top = max(self._peak_tokens, self._limit)
        else:
            # A limit far above a young session would flatten the curve, so it is only named.
            # The empty upper half then says that the window is not full.
            top = max(1, 2 * self._peak_tokens)
        self._top_of_scale = _HEADROOM * top
        self._picture_key = None
        self._hovered = None
        self.setVisible(len(self._requests.seqs) > 1)
        self.update()

    def mark_current(self, seq: int | None) -> None:
        """Put the marker on the last request at or before event `seq`. None removes it."""
        indexes = self._indexes_in(self._open_window_no)
        current = None
        if seq is not None and indexes:
            following = bisect_right(self._requests.seqs, seq)
            current = clamp(following - 1, indexes[0], indexes[-1])
        if current != self._current:
            self._current = current
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hovered = self._index_at(event.position().x())
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self._index_at(event.position().x())
        self.seq_wanted.emit(self._requests.seqs[index])

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        current = (self._current or 0) if self._hovered is None else self._hovered
        last = len(self._requests.seqs) - 1
        stride = max(1, last // _PAGE_KEY_STEPS)
        moves: dict[int, int] = {
            Qt.Key.Key_Left: current - 1,
            Qt.Key.Key_Right: current + 1,
            Qt.Key.Key_PageUp: current - stride,
            Qt.Key.Key_PageDown: current + stride,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: last,
        }
        if event.key() in moves:
            self._hovered = clamp(moves[event.key()], 0, last)
            self.setAccessibleDescription(self._describe(self._hovered))
            self.update()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.seq_wanted.emit(self._requests.seqs[min(current, last)])
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if len(self._requests.seqs) < 2:
            return
        colors = theme.colors()
        key = self.size(), self.devicePixelRatioF(), colors
        if key != self._picture_key:
            self._picture = self._draw_picture()
            self._picture_key = key
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_marker(painter, self._current, QColor(colors.accent_text))
            self._draw_marker(painter, self._hovered, QColor(colors.text))
            self._draw_legend(painter)
            draw_focus_ring(painter, self)

    def _describe(self, index: int) -> str:
        requests = self._requests
        facts = [
            _("{count} tokens").format(count=f"{requests.tokens[index]:,}"),
            f"#{requests.window_nos[index]}",
            f"seq {requests.seqs[index]}",
            when(requests.times[index]),
        ]
        return " · ".join(facts)

    def _indexes_in(self, window_no: int) -> range:
        """Return the indexes of a window's requests."""
        window_nos = self._requests.window_nos
        return range(bisect_left(window_nos, window_no), bisect_right(window_nos, window_no))

    def _plot(self) -> QRectF:
        """Return the rectangle of the curve, between the legend and the window numbers."""
        return QRectF(self.rect()).adjusted(GRID, self._text_height + 4, -GRID, -self._text_height)

    def _x(self, index: float) -> float:
        plot = self._plot()
        last = len(self._requests.seqs) - 1
        return plot.left() + plot.width() * clamp(index, 0, last) / last

    def _y(self, tokens: int) -> float:
        plot = self._plot()
        return plot.bottom() - plot.height() * tokens / self._top_of_scale

    def _index_at(self, x: float) -> int:
        plot = self._plot()
        share = clamp((x - plot.left()) / plot.width(), 0, 1)
        return round(share * (len(self._requests.seqs) - 1))

    def _draw_marker(self, painter: QPainter, index: int | None, color: QColor) -> None:
        """Draw a dot on the curve, with a stem down to the axis."""
        if index is None or index >= len(self._requests.tokens):
            return
        dot = QPointF(self._x(index), self._y(self._requests.tokens[index]))
        painter.fillRect(QRectF(dot.x() - 0.5, dot.y(), 1, self._plot().bottom() - dot.y()), color)
        painter.setPen(QPen(QColor(theme.colors().surface), 1.5))
        painter.setBrush(color)
        painter.drawEllipse(dot, 4, 4)

    def _draw_legend(self, painter: QPainter) -> None:
        """Draw the details of the request under the mouse, or else the peak and the limit."""
        colors = theme.colors()
        font = theme.font("caption")
        plot = self._plot()
        area = QRectF(plot.left(), 0, plot.width(), self._text_height)
        if self._hovered is not None:
            draw_text(painter, area, self._describe(self._hovered), font, colors.text)
            return
        if self._limit:
            text = f"{self._limit_name} {short_count(self._limit)}"
            draw_text(painter, area, text, font, colors.muted, right=True, gap=6)
            y = area.center().y()
            # Beside the text goes a sample of the dashes, or an arrow if the limit is off the top.
            if self._limit < self._top_of_scale:
                _draw_limit_line(painter, area.right() - 2 * GRID, area.right(), y)
            else:
                draw_icon(painter, "up", colors.faint, area.right() - 14, int(y) + 0.5)
            area.setRight(area.right() - 4 * GRID)
        peak = short_count(self._peak_tokens)
        text = _("Tokens per request, peak {count}").format(count=peak)
        if QFontMetricsF(font).horizontalAdvance(text) > area.width():
            text = _("Peak {count}").format(count=peak)
        draw_text(painter, area, text, font, colors.muted)

    def _draw_picture(self) -> QPixmap:
        """Draw the parts that do not change with scrolling: the curve, the axis and the limit."""
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(Qt.GlobalColor.transparent)
        plot = self._plot()
        with smooth_painter(picture) as painter:
            for window_no in dict.fromkeys(self._requests.window_nos):
                self._draw_window(painter, window_no)
            axis = QRectF(plot.left(), plot.bottom(), plot.width(), 1)
            painter.fillRect(axis, QColor(theme.colors().line))
            if self._limit and self._limit < self._top_of_scale:
                _draw_limit_line(painter, plot.left(), plot.right(), self._y(self._limit))
        return picture

    def _curve(self, indexes: range) -> list[QPointF]:
        """Return the points of a window's curve. It runs level for half a step at each end."""
        tokens = self._requests.tokens
        # If there are too many requests for the width, each point is the largest of a group.
        group_size = max(1, int(_PIXELS_PER_POINT * len(tokens) / self._plot().width()))
        points = []
        for first in indexes[::group_size]:
            group = tokens[first : min(first + group_size, indexes.stop)]
            points.append(QPointF(self._x(first), self._y(max(group))))
        start = QPointF(self._x(indexes[0] - 0.5), points[0].y())
        end = QPointF(self._x(indexes[-1] + 0.5), points[-1].y())
        return [start, *points, end]

    def _draw_window(self, painter: QPainter, window_no: int) -> None:
        """Draw a window's curve, the divider after it, and its number."""
        colors = theme.colors()
        axis_y = self._plot().bottom()
        curve = self._curve(self._indexes_in(window_no))
        start = curve[0]
        end = curve[-1]
        if window_no == self._open_window_no:
            fill = translucent(colors.accent, 0.28)
            pen = QPen(QColor(colors.accent), 1.5)
        else:
            fill = translucent(colors.muted, 0.12)
            pen = QPen(QColor(colors.faint), 1)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(fill)
        painter.drawPolygon([*curve, QPointF(end.x(), axis_y), QPointF(start.x(), axis_y)])
        painter.setPen(pen)
        painter.drawPolyline(curve)
        if window_no != self._requests.window_nos[-1]:
            divider = QRectF(QPointF(int(end.x()), end.y()), QPointF(int(end.x()) + 1, axis_y + 4))
            painter.fillRect(divider, QColor(colors.outline))
        self._draw_number(painter, window_no, start.x(), end.x())

    def _draw_number(self, painter: QPainter, window_no: int, left: float, right: float) -> None:
        """Draw a window's number below the axis, if it fits or the window is the open one."""
        label = f"#{window_no}"
        is_open = window_no == self._open_window_no
        painter.setFont(theme.font("caption"))
        if is_open or painter.fontMetrics().horizontalAdvance(label) + 4 < right - left:
            middle = clamp((left + right) / 2, 2 * GRID, self.width() - 2 * GRID)
            top = self._plot().bottom() + 1
            area = QRectF(middle - _LABEL_WIDTH / 2, top, _LABEL_WIDTH, self._text_height)
            painter.setPen(QColor(theme.colors().accent_text if is_open else theme.colors().muted))
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, label)


def _draw_limit_line(painter: QPainter, left: float, right: float, y: float) -> None:
    pen = QPen(translucent(theme.colors().danger, 0.7), 1)
    pen.setDashPattern([5, 3])
    painter.setPen(pen)
    sharp_y = int(y) + 0.5  # the middle of a pixel
    painter.drawLine(QPointF(left, sharp_y), QPointF(right, sharp_y))

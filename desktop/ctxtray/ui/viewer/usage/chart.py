"""The Usage page's bar chart, with one bar for each day.

Hovering over a bar, or moving to it with the arrow keys, shows that day's figures above the chart.
"""

from math import ceil, floor, log10

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording import usage as usage_words
from ctxtray.ui.common import theme
from ctxtray.ui.common.formats import day, short_count
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.viewer.widgets import announce, clamp, draw_focus_ring, draw_text, translucent
from ctxtray.viewer_backend.usage import DayUsage

_WIDEST_BAR = 6 * GRID
_LOWEST_BAR = 2
_LABELLED_SHARES = (0.5, 1)  # the grid lines, as shares of the top of the scale
_BAR_SHARE = 0.72  # of the width that a day has


class DayChart(QWidget):
    """Plots each day's cost or tokens. Tokens that were read from the cache are drawn paler."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Usage by day"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self._line_height = self.fontMetrics().height() + 4
        self.setMinimumHeight(5 * GRID + 3 * self._line_height)
        self.setMaximumHeight(18 * GRID + 3 * self._line_height)
        self._days: list[DayUsage] = []
        self._currency: str | None = None
        self._top_of_scale = 1.0
        self._hovered: int | None = None
        """The index of the day under the mouse, or chosen by keyboard."""

    def show_days(self, days: list[DayUsage], currency: str | None) -> None:
        """Plot the days' costs in `currency`, or their tokens if `currency` is None."""
        if len(days) != len(self._days):
            self._hovered = None
        self._days = days
        self._currency = currency
        highest = max(self._value(usage) or 0 for usage in days)
        self._top_of_scale = _round_up(highest or 1)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        plot = self._plot()
        share = (event.position().x() - plot.left()) / plot.width()
        self._set_hovered(floor(share * len(self._days)))

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered(None)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._set_hovered(len(self._days) - 1)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._set_hovered(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        last = len(self._days) - 1
        current = last if self._hovered is None else self._hovered
        moves: dict[int, int] = {
            Qt.Key.Key_Left: current - 1,
            Qt.Key.Key_Right: current + 1,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: last,
        }
        if event.key() in moves:
            self._set_hovered(moves[event.key()])
            announce(self, self.accessibleDescription())
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._days:
            return
        with smooth_painter(self) as painter:
            self._draw_scale(painter)
            for index in range(len(self._days)):
                self._draw_bar(painter, index)
            self._draw_dates(painter)
            self._draw_caption(painter)
            draw_focus_ring(painter, self)

    def _set_hovered(self, index: int | None) -> None:
        if index is None or not self._days:
            self._hovered = None
            self.setAccessibleDescription("")
        else:
            self._hovered = clamp(index, 0, len(self._days) - 1)
            self.setAccessibleDescription(_describe(self._days[self._hovered]))
        self.update()

    def _value(self, usage: DayUsage) -> float | None:
        """Return what a day's bar stands for, or None if that is unknown."""
        if usage.total is None:
            return 0
        return usage.total.cost if self._currency else usage.total.tokens

    def _format_value(self, value: float) -> str:
        if self._currency:
            return usage_words.money(value, self._currency)
        return short_count(round(value))

    def _plot(self) -> QRectF:
        """Return the rectangle of the bars, without the labels around them."""
        labels = [self._format_value(share * self._top_of_scale) for share in _LABELLED_SHARES]
        scale_width = max(map(self.fontMetrics().horizontalAdvance, labels)) + 2 * GRID
        caption_height = 1.75 * self._line_height
        dates_height = self._line_height + 4
        return QRectF(self.rect()).adjusted(scale_width, caption_height, -GRID, -dates_height)

    def _day_column(self, index: int) -> QRectF:
        """Return the column of the plot that belongs to one day."""
        plot = self._plot()
        width = plot.width() / len(self._days)
        return QRectF(plot.left() + index * width, plot.top(), width, plot.height())

    def _draw_scale(self, painter: QPainter) -> None:
        colors = theme.colors()
        plot = self._plot()
        axis = QRectF(plot.left(), int(plot.bottom()), plot.width(), 1)
        painter.fillRect(axis, QColor(colors.outline))
        for share in _LABELLED_SHARES:
            y = int(plot.bottom() - share * plot.height())
            painter.fillRect(QRectF(plot.left(), y, plot.width(), 1), QColor(colors.line))
            area = QRectF(0, y - self._line_height / 2, plot.left() - GRID, self._line_height)
            label = self._format_value(share * self._top_of_scale)
            draw_text(painter, area, label, theme.font("caption"), colors.muted, right=True)

    def _draw_bar(self, painter: QPainter, index: int) -> None:
        colors = theme.colors()
        column = self._day_column(index)
        usage = self._days[index]
        if index == self._hovered:
            painter.fillRect(column, translucent(colors.muted, 0.12))
        value = self._value(usage)
        if value is None:
            self._draw_centred(
                painter, "?", column.center().x(), column.bottom() - self._line_height
            )
        elif value and usage.total:
            width = min(_WIDEST_BAR, _BAR_SHARE * column.width())
            height = max(_LOWEST_BAR, column.height() * value / self._top_of_scale)
            bar = QRectF(
                column.center().x() - width / 2, int(column.bottom()) - height, width, height
            )
            cached_tokens = 0 if self._currency else usage.total.cache_read_tokens or 0
            cached_height = height * cached_tokens / value
            painter.fillRect(bar.adjusted(0, height - cached_height, 0, 0), _cached_color())
            painter.fillRect(bar.adjusted(0, 0, 0, -cached_height), QColor(colors.accent))

    def _draw_dates(self, painter: QPainter) -> None:
        """Draw as many date labels as fit, always including today's."""
        date_width = self.fontMetrics().horizontalAdvance(day(self._days[0].start)) + 3 * GRID
        stride = ceil(date_width / self._day_column(0).width())
        for index in range(len(self._days) - 1, -1, -stride):
            column = self._day_column(index)
            date = day(self._days[index].start)
            self._draw_centred(painter, date, column.center().x(), column.bottom() + 3)

    def _draw_centred(self, painter: QPainter, text: str, x: float, top: float) -> None:
        font = theme.font("caption")
        painter.setFont(font)
        width = painter.fontMetrics().horizontalAdvance(text) + 2
        left = min(x - width / 2, self.width() - width - 2)  # the last date must not be cut off
        area = QRectF(left, top, width, self._line_height)
        draw_text(painter, area, text, font, theme.colors().muted)

    def _draw_caption(self, painter: QPainter) -> None:
        colors = theme.colors()
        font = theme.font("caption")
        area = QRectF(GRID, 2, self.width() - 2 * GRID, self._line_height)
        if self._hovered is not None:
            draw_text(painter, area, _describe(self._days[self._hovered]), font, colors.text)
        elif self._currency:
            draw_text(painter, area, _("Estimated cost per day"), font, colors.muted)
        else:
            draw_text(painter, area, _("Tokens per day"), font, colors.muted, gap=2 * GRID)
            _draw_legend_entry(painter, area, _("Cache read"), _cached_color())
            _draw_legend_entry(painter, area, _("Other tokens"), QColor(colors.accent))


def _draw_legend_entry(painter: QPainter, area: QRectF, name: str, color: QColor) -> None:
    painter.fillRect(QRectF(area.left(), area.center().y() - GRID / 2, GRID, GRID), color)
    area.setLeft(area.left() + 12)
    draw_text(painter, area, name, theme.font("caption"), theme.colors().muted, gap=12)


def _cached_color() -> QColor:
    return translucent(theme.colors().accent, 0.35)


def _describe(usage: DayUsage) -> str:
    total = usage.total
    if total is None:
        return " · ".join([day(usage.start), _("No requests")])
    tokens = _("{count} tokens").format(count=words.count(total.tokens))
    cached = _("{share} cached").format(share=usage_words.cache_rate(total))
    return " · ".join([day(usage.start), usage_words.cost(total), tokens, cached])


def _round_up(value: float) -> float:
    """Return a round number that is at least this value, for the top of the scale."""
    unit = 10.0 ** floor(log10(value))
    return next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value)

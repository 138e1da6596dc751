"""Cost or tokens as a bar for each day. The pointer or the arrow keys read out one day."""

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
from ctxtray.ui.viewer.style import tint, write
from ctxtray.ui.viewer.widgets import announce
from ctxtray.viewer_backend.usage import DayUsage

_WIDEST_BAR = 6 * GRID


class DayChart(QWidget):
    """Plots each day's cost, or its tokens with the cached part paler."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Usage by day"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMouseTracking(True)
        self._line = self.fontMetrics().height() + 4
        self.setMinimumHeight(5 * GRID + 3 * self._line)
        self.setMaximumHeight(18 * GRID + 3 * self._line)
        self._days: list[DayUsage] = []
        self._currency: str | None = None
        self._top = 1.0
        self._pointed: int | None = None

    def show_days(self, days: list[DayUsage], currency: str | None) -> None:
        """Show their cost in this currency, or with None their tokens."""
        if len(days) != len(self._days):
            self._pointed = None
        self._days, self._currency = days, currency
        self._top = _round_up(max(self._value(each) or 0 for each in days) or 1)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        plot = self._plot()
        self._point_at(floor((event.position().x() - plot.left()) / plot.width() * len(self._days)))

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._point_at(len(self._days) - 1)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point_at(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        last = len(self._days) - 1
        at = last if self._pointed is None else self._pointed
        moves: dict[int, int] = {
            Qt.Key.Key_Left: at - 1,
            Qt.Key.Key_Right: at + 1,
            Qt.Key.Key_Home: 0,
            Qt.Key.Key_End: last,
        }
        if event.key() in moves:
            self._point_at(moves[event.key()])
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
            if self.hasFocus():
                painter.setPen(QColor(theme.colors().accent_text))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6)

    def _point_at(self, index: int | None) -> None:
        self._pointed = (
            None if index is None or not self._days else min(max(0, index), len(self._days) - 1)
        )
        self.setAccessibleDescription(
            "" if self._pointed is None else _describe(self._days[self._pointed])
        )
        self.update()

    def _value(self, usage: DayUsage) -> float | None:
        """None if it is unknown."""
        if usage.total is None:
            return 0
        return usage.total.cost if self._currency else usage.total.tokens

    def _amount(self, value: float) -> str:
        return (
            usage_words.money(value, self._currency)
            if self._currency
            else short_count(round(value))
        )

    def _plot(self) -> QRectF:
        scale = max(
            self.fontMetrics().horizontalAdvance(self._amount(self._top / part)) for part in (1, 2)
        )
        return QRectF(self.rect()).adjusted(
            scale + 2 * GRID, 1.75 * self._line, -GRID, -self._line - 4
        )

    def _slot(self, index: int) -> QRectF:
        plot = self._plot()
        width = plot.width() / len(self._days)
        return QRectF(plot.left() + index * width, plot.top(), width, plot.height())

    def _draw_scale(self, painter: QPainter) -> None:
        colors, plot = theme.colors(), self._plot()
        for share in (0, 0.5, 1):
            y = int(plot.bottom() - share * plot.height())
            painter.fillRect(
                QRectF(plot.left(), y, plot.width(), 1),
                QColor(colors.line if share else colors.outline),
            )
            room = QRectF(0, y - self._line / 2, plot.left() - GRID, self._line)
            label = self._amount(share * self._top) if share else ""
            write(painter, room, label, theme.font("caption"), colors.muted, right=True)

    def _draw_bar(self, painter: QPainter, index: int) -> None:
        colors, slot, usage = theme.colors(), self._slot(index), self._days[index]
        if index == self._pointed:
            painter.fillRect(slot, tint(colors.muted, 0.12))
        value, width = self._value(usage), min(_WIDEST_BAR, 0.72 * slot.width())
        if value is None:
            self._write_centred(painter, "?", slot.center().x(), slot.bottom() - self._line)
        elif value and usage.total:
            height = max(2, slot.height() * value / self._top)
            bar = QRectF(slot.center().x() - width / 2, int(slot.bottom()) - height, width, height)
            cached = 0 if self._currency else height * (usage.total.cache_read_tokens or 0) / value
            painter.fillRect(bar.adjusted(0, height - cached, 0, 0), _cached_color())
            painter.fillRect(bar.adjusted(0, 0, 0, -cached), QColor(colors.accent))

    def _draw_dates(self, painter: QPainter) -> None:
        """Counted back from today, as many as have room."""
        room = self.fontMetrics().horizontalAdvance(day(self._days[0].start)) + 3 * GRID
        for index in range(len(self._days) - 1, -1, -ceil(room / self._slot(0).width())):
            slot = self._slot(index)
            self._write_centred(
                painter, day(self._days[index].start), slot.center().x(), slot.bottom() + 3
            )

    def _write_centred(self, painter: QPainter, text: str, x: float, top: float) -> None:
        painter.setFont(font := theme.font("caption"))
        width = painter.fontMetrics().horizontalAdvance(text) + 2
        room = QRectF(min(x - width / 2, self.width() - width - 2), top, width, self._line)
        write(painter, room, text, font, theme.colors().muted)

    def _draw_caption(self, painter: QPainter) -> None:
        colors, font = theme.colors(), theme.font("caption")
        room = QRectF(GRID, 2, self.width() - 2 * GRID, self._line)
        if self._pointed is not None:
            write(painter, room, _describe(self._days[self._pointed]), font, colors.text)
        elif self._currency:
            write(painter, room, _("Estimated cost per day"), font, colors.muted)
        else:
            write(painter, room, _("Tokens per day"), font, colors.muted, gap=2 * GRID)
            for name, color in (
                (_("Cache read"), _cached_color()),
                (_("Other tokens"), QColor(colors.accent)),
            ):
                painter.fillRect(QRectF(room.left(), room.center().y() - 4, 8, 8), color)
                room.setLeft(room.left() + 12)
                write(painter, room, name, font, colors.muted, gap=12)


def _cached_color() -> QColor:
    return tint(theme.colors().accent, 0.35)


def _describe(usage: DayUsage) -> str:
    if (total := usage.total) is None:
        return " · ".join([day(usage.start), _("No requests")])
    tokens = _("{count} tokens").format(count=words.count(total.tokens))
    cached = _("{share} cached").format(share=usage_words.cache_rate(total))
    return " · ".join([day(usage.start), usage_words.cost(total), tokens, cached])


def _round_up(value: float) -> float:
    """To one significant digit, for the top of the scale."""
    unit = 10.0 ** floor(log10(value))
    return next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value)

"""The ring, the sparkline and the activity of a session, for the panel and the toasts."""

import math
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Band, Status, full_scale
from ctxtray.rules.wording.activity import activity_label
from ctxtray.settings import Settings
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.shapes import draw_disc, draw_ring, pen, smooth_painter, square
from ctxtray.ui.common.theme import TextRole, Tone
from ctxtray.ui.common.widgets import Label
from ctxtray.ui.tray.wording import ACTIVITY_LOOKS, gauge_text


def band_color(band: Band | None) -> str:
    colors = theme.colors()
    return {"remind": colors.accent, "handoff": colors.danger}.get(band or "", colors.muted)


def band_tone(status: Status) -> Tone:
    tones: dict[Band | None, Tone] = {"remind": "accent", "handoff": "danger"}
    return tones.get(status.band, "text") if status.health == "ok" else "danger"


class ActivityLabel(Label):
    """What a session is doing, as an icon and a word. Only a session that needs the person has a colour."""

    def __init__(self) -> None:
        super().__init__(role="caption")
        self._glyph = "check"
        self._tone: Tone = "muted"
        self._side = round(self.fontMetrics().height() * 0.8)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setContentsMargins(self._side + 3, 0, 0, 0)

    def present(self, status: Status) -> None:
        self._glyph, self._tone = ACTIVITY_LOOKS[status.activity]
        self.setText(activity_label(status))
        self.set_tone(self._tone)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with smooth_painter(self) as painter:
            box = square(QPointF(self._side / 2 - 1, self.height() / 2), self._side)
            draw_glyph(painter, box, self._glyph, theme.colors().of(self._tone), 1.8)


class Ring(QWidget):
    """The gauge. It can have a mark at each threshold."""

    def __init__(self, side: int, stroke: float, role: TextRole | None = None) -> None:
        """With a `role`, the percentage stands inside."""
        super().__init__()
        self.setFixedSize(side, side)
        self._stroke, self._role = stroke, role
        self._view: SessionView | None = None
        self._marks: tuple[float, ...] = ()

    def present(self, view: SessionView | None, marks: tuple[float, ...] = ()) -> None:
        self._view, self._marks = view, marks
        self.setAccessibleName(
            _("Context gauge: {percent}").format(percent=gauge_text(view)) if view else ""
        )
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, status = theme.colors(), self._view and self._view.status
        center, side = QRectF(self.rect()).center(), self.width() - (14 if self._marks else 0)
        percent, band = (status.gauge_pct, status.band) if status else (None, None)
        with smooth_painter(self) as painter:
            track = colors.line if side > 32 else colors.outline
            draw_ring(painter, square(center, side), self._stroke, percent, band_color(band), track)
            for mark, color in zip(self._marks, (colors.accent, colors.danger), strict=False):
                ray = QPointF(math.sin(mark / 100 * math.tau), -math.cos(mark / 100 * math.tau))
                painter.setPen(pen(color, 2))
                painter.drawLine(center + ray * (side / 2 + 3), center + ray * (side / 2 + 6))
            if self._role and self._view:
                text, font = gauge_text(self._view), theme.font(self._role)
                font.setBold(True)
                room = (side - 2 * self._stroke) * 0.8
                font.setPointSizeF(
                    font.pointSizeF() * min(1, room / QFontMetricsF(font).horizontalAdvance(text))
                )
                painter.setFont(font)
                painter.setPen(QColor(colors.text))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)


class Sparkline(QWidget):
    """The recent requests, with a cut wherever a window ended, under a dashed line at 100%."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(4 * theme.GRID)
        self.setAccessibleName(_("Size of the recent requests"))
        self.setToolTip(_("Size of the recent requests. A vertical line marks each new window."))
        self._samples: list[tuple[int, int]] = []
        self._full: int | None = None
        self._band: Band | None = None

    def present(self, view: SessionView, settings: Settings) -> None:
        status = view.status
        self._samples = [(point.window_no, point.prompt) for point in view.points if point.prompt]
        self._samples += [(status.window_no, status.likely_tokens)] if status.likely_tokens else []
        self._full, self._band = (
            full_scale(status.limit_tokens, status.window, settings),
            status.band,
        )
        self.setVisible(len(self._samples) > 3)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, box = theme.colors(), QRectF(self.rect()).adjusted(0, 3.5, -4, -3.5)
        top = max(self._full or 0, *(tokens for _window, tokens in self._samples))
        step = box.width() / (len(self._samples) - 1)
        placed = [
            (window, QPointF(number * step, box.bottom() - box.height() * tokens / top))
            for number, (window, tokens) in enumerate(self._samples)
        ]
        with smooth_painter(self) as painter:
            if self._full:
                dashes = pen(colors.outline, 1, Qt.PenCapStyle.FlatCap)
                dashes.setDashPattern([3, 3])
                painter.setPen(dashes)
                level = box.bottom() - box.height() * self._full / top
                painter.drawLine(QPointF(0, level), QPointF(self.width(), level))
            left = 0.0
            for window, run in groupby(placed, key=lambda sample: sample[0]):
                line = [point for _window, point in run]
                if left or window != placed[0][0]:
                    line.insert(0, QPointF(left, line[0].y()))
                    painter.setPen(pen(colors.faint, 1))
                    painter.drawLine(QPointF(left, box.top()), QPointF(left, box.bottom()))
                _draw_area(
                    painter,
                    line,
                    box.bottom(),
                    band_color(self._band) if window == placed[-1][0] else colors.faint,
                )
                left = line[-1].x()
            draw_disc(painter, square(placed[-1][1], 6), band_color(self._band))


def _draw_area(painter: QPainter, line: list[QPointF], floor: float, color: str) -> None:
    wash = QColor(color)
    wash.setAlphaF(0.16)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(wash)
    painter.drawPolygon(
        QPolygonF([QPointF(line[0].x(), floor), *line, QPointF(line[-1].x(), floor)])
    )
    painter.setPen(pen(color, 1.5))
    painter.drawPolyline(QPolygonF(line))

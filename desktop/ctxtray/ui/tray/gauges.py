"""Small widgets that draw a session's state: a ring, a sparkline and an activity label.

A session's *band* says how full its context window is: "quiet", "remind" (yellow) or "handoff"
(red).
"""

import math
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QSizePolicy, QWidget

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.rules.status import Band, Status, full_scale
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label
from ctxtray.settings import Settings
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.shapes import draw_disc, draw_ring, pen, smooth_painter, square
from ctxtray.ui.common.theme import TextRole, Tone
from ctxtray.ui.common.widgets import Label
from ctxtray.ui.tray.wording import activity_look

_MARKS_ROOM = 14  # pixels of the width that are left for the ticks outside the ring
_SMALL_RING_SIDE = 32
_MIN_REQUESTS = 4  # with fewer, the sparkline is hidden


def _band_color(band: Band | None) -> str:
    colors = theme.colors()
    if band == "handoff":
        return colors.danger
    if band == "remind":
        return colors.accent
    return colors.muted


def band_tone(status: Status) -> Tone:
    """Return the tone for text about how full a session is."""
    if status.health != "ok" or status.band == "handoff":
        return "danger"
    if status.band == "remind":
        return "accent"
    return "text"


def draw_gauge(
    painter: QPainter, box: QRectF, stroke: float, view: SessionView | None, track: str
) -> None:
    """Draw a ring that is as full as the session, in the colour of its band."""
    percent = view.status.gauge_pct if view else None
    band = view.status.band if view else None
    draw_ring(painter, box, stroke, percent, _band_color(band), track)


class ActivityLabel(Label):
    """What a session is doing, as an icon and a word. It has a colour if the user is needed."""

    def __init__(self) -> None:
        super().__init__(role="caption")
        self._glyph = "check"
        self._tone: Tone = "muted"
        self._side = round(self.fontMetrics().height() * 0.8)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.setContentsMargins(self._side + 3, 0, 0, 0)

    def present(self, status: Status) -> None:
        self._glyph, self._tone = activity_look(status)
        self.setText(activity_label(status))
        self.set_tone(self._tone)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with smooth_painter(self) as painter:
            box = square(QPointF(self._side / 2 - 1, self.height() / 2), self._side)
            draw_glyph(painter, box, self._glyph, theme.colors().of(self._tone), weight=1.8)


class Ring(QWidget):
    """A ring that fills with the context window. With a text `role`, it shows the percentage."""

    def __init__(self, side: int, stroke: float, role: TextRole | None = None) -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self._stroke = stroke
        self._role = role
        self._view: SessionView | None = None
        self._marks: tuple[float, ...] = ()

    def present(self, view: SessionView | None, marks: tuple[float, ...] = ()) -> None:
        """Show a session. `marks` are the yellow and the red threshold in percent."""
        self._view = view
        self._marks = marks
        name = _("Context gauge: {percent}")
        self.setAccessibleName(name.format(percent=words.gauge(view.status)) if view else "")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        side = self.width() - _MARKS_ROOM if self._marks else self.width()
        box = square(QRectF(self.rect()).center(), side)
        track = colors.outline if side <= _SMALL_RING_SIDE else colors.line
        with smooth_painter(self) as painter:
            draw_gauge(painter, box, self._stroke, self._view, track)
            for percent, color in zip(self._marks, (colors.accent, colors.danger), strict=False):
                _draw_mark(painter, box, percent, color)
            if self._role and self._view:
                text = words.gauge(self._view.status)
                inner_width = side - 2 * self._stroke
                painter.setFont(_fitting_font(self._role, text, max_width=0.8 * inner_width))
                painter.setPen(QColor(colors.text))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)


def _draw_mark(painter: QPainter, ring: QRectF, percent: float, color: str) -> None:
    """Draw a tick just outside the ring, `percent` of the way clockwise from the top."""
    angle = percent / 100 * math.tau
    outwards = QPointF(math.sin(angle), -math.cos(angle))
    edge = ring.center() + outwards * (ring.width() / 2)
    painter.setPen(pen(color, width=2))
    painter.drawLine(edge + outwards * 3, edge + outwards * 6)


def _fitting_font(role: TextRole, text: str, max_width: float) -> QFont:
    """Return the role's font in bold, made smaller if the text would be too wide."""
    font = theme.font(role)
    font.setBold(True)
    width = QFontMetricsF(font).horizontalAdvance(text)
    if width > max_width:
        font.setPointSizeF(font.pointSizeF() * max_width / width)
    return font


class Sparkline(QWidget):
    """A small chart of the sizes of the recent model requests, with a dashed line at 100%."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(4 * theme.GRID)
        self.setAccessibleName(_("Size of the recent requests"))
        self.setToolTip(_("Size of the recent requests. A vertical line marks each new window."))
        self._requests: list[tuple[int, int]] = []
        """The window number and the tokens of each request."""
        self._full_tokens: int | None = None
        self._band: Band | None = None

    def present(self, view: SessionView, settings: Settings) -> None:
        """Show a session's requests, or hide while they are too few to make a curve."""
        status = view.status
        sizes = [(size.window_no, size.tokens) for size in view.request_sizes]
        sizes.append((status.window_no, status.likely_tokens or 0))  # the gauge's present reading
        self._requests = [(window_no, tokens) for window_no, tokens in sizes if tokens]
        self._full_tokens = full_scale(status.limit_tokens, status.window, settings)
        self._band = status.band
        self.setVisible(len(self._requests) >= _MIN_REQUESTS)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        box = QRectF(self.rect()).adjusted(0, 3.5, -4, -3.5)  # leaves room for the dot at the end
        most_tokens = max(tokens for _window_no, tokens in self._requests)
        pixels_per_token = box.height() / max(most_tokens, self._full_tokens or 0)
        *closed_curves, live_curve = self._curve_of_each_window(box, pixels_per_token)
        with smooth_painter(self) as painter:
            if self._full_tokens:
                dashes = pen(colors.outline, width=1, cap=Qt.PenCapStyle.FlatCap)
                dashes.setDashPattern([3, 3])
                painter.setPen(dashes)
                full_y = box.bottom() - self._full_tokens * pixels_per_token
                painter.drawLine(QPointF(0, full_y), QPointF(self.width(), full_y))
            for curve in closed_curves:
                _draw_area(painter, curve, box.bottom(), colors.faint)
                end_x = curve[-1].x()
                painter.setPen(pen(colors.faint, width=1))
                painter.drawLine(QPointF(end_x, box.top()), QPointF(end_x, box.bottom()))
            _draw_area(painter, live_curve, box.bottom(), _band_color(self._band))
            draw_disc(painter, square(live_curve[-1], side=6), _band_color(self._band))

    def _curve_of_each_window(self, box: QRectF, pixels_per_token: float) -> list[list[QPointF]]:
        """Return the points for each context window. A curve starts where the last one ended."""
        step = box.width() / (len(self._requests) - 1)
        curves: dict[int, list[QPointF]] = {}
        for number, (window_no, tokens) in enumerate(self._requests):
            point = QPointF(number * step, box.bottom() - tokens * pixels_per_token)
            curves.setdefault(window_no, []).append(point)
        for earlier, later in pairwise(curves.values()):
            later.insert(0, QPointF(earlier[-1].x(), later[0].y()))
        return list(curves.values())


def _draw_area(painter: QPainter, curve: list[QPointF], bottom: float, color: str) -> None:
    """Draw a curve, and tint the area below it down to `bottom`."""
    tint = QColor(color)
    tint.setAlphaF(0.16)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(tint)
    outline = [QPointF(curve[0].x(), bottom), *curve, QPointF(curve[-1].x(), bottom)]
    painter.drawPolygon(QPolygonF(outline))
    painter.setPen(pen(color, 1.5))
    painter.drawPolyline(QPolygonF(curve))

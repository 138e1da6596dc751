"""Small widgets that draw a session's state: a ring, a sparkline and an activity label.

A session's *band* says how full its context window is: "quiet", "remind" (yellow) or "handoff"
(red).
"""

import math
from itertools import groupby

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent, QPolygonF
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
            draw_glyph(painter, box, self._glyph, theme.colors().of(self._tone), 1.8)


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
        """Show a session.

        `marks` are the yellow and the red threshold in percent, drawn as ticks.
        """
        self._view = view
        self._marks = marks
        name = _("Context gauge: {percent}")
        self.setAccessibleName(name.format(percent=words.gauge(view.status)) if view else "")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        center = QRectF(self.rect()).center()
        side = self.width()
        if self._marks:
            side -= 14  # leave room for the marks, which are outside the ring
        track = colors.line if side > 32 else colors.outline
        with smooth_painter(self) as painter:
            draw_gauge(painter, square(center, side), self._stroke, self._view, track)
            for mark, color in zip(self._marks, (colors.accent, colors.danger), strict=False):
                angle = mark / 100 * math.tau
                direction = QPointF(math.sin(angle), -math.cos(angle))
                painter.setPen(pen(color, 2))
                painter.drawLine(
                    center + direction * (side / 2 + 3), center + direction * (side / 2 + 6)
                )
            if self._role and self._view:
                text = words.gauge(self._view.status)
                font = theme.font(self._role)
                font.setBold(True)
                # Shrink the font if the text would fill more than 80% of the ring's inside.
                max_width = (side - 2 * self._stroke) * 0.8
                shrink = min(1, max_width / QFontMetricsF(font).horizontalAdvance(text))
                font.setPointSizeF(font.pointSizeF() * shrink)
                painter.setFont(font)
                painter.setPen(QColor(colors.text))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, text)


class Sparkline(QWidget):
    """A small chart of the sizes of the recent requests, with a dashed line at 100%."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(4 * theme.GRID)
        self.setAccessibleName(_("Size of the recent requests"))
        self.setToolTip(_("Size of the recent requests. A vertical line marks each new window."))
        self._samples: list[tuple[int, int]] = []
        """The window number and the tokens of each request."""
        self._full: int | None = None
        """The number of tokens that counts as 100%, if it is known."""
        self._band: Band | None = None

    def present(self, view: SessionView, settings: Settings) -> None:
        """Show a session's requests, or hide while they are too few to make a line."""
        status = view.status
        self._samples = [
            (size.window_no, size.tokens) for size in view.request_sizes if size.tokens
        ]
        if status.likely_tokens:
            self._samples.append((status.window_no, status.likely_tokens))
        self._full = full_scale(status.limit_tokens, status.window, settings)
        self._band = status.band
        self.setVisible(len(self._samples) > 3)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        box = QRectF(self.rect()).adjusted(0, 3.5, -4, -3.5)
        most_tokens = max(tokens for _window_no, tokens in self._samples)
        top = max(most_tokens, self._full or 0)
        step = box.width() / (len(self._samples) - 1)
        points = [
            (window_no, QPointF(number * step, box.bottom() - box.height() * tokens / top))
            for number, (window_no, tokens) in enumerate(self._samples)
        ]
        live_window_no, last_point = points[-1]
        live_color = _band_color(self._band)
        with smooth_painter(self) as painter:
            if self._full:
                dashes = pen(colors.outline, 1, Qt.PenCapStyle.FlatCap)
                dashes.setDashPattern([3, 3])
                painter.setPen(dashes)
                level = box.bottom() - box.height() * self._full / top
                painter.drawLine(QPointF(0, level), QPointF(self.width(), level))

            # Draw one line for each context window, with a vertical divider between two.
            divider_x: float | None = None
            for window_no, run in groupby(points, key=lambda point: point[0]):
                line = [point for _window_no, point in run]
                if divider_x is not None:
                    line.insert(0, QPointF(divider_x, line[0].y()))
                    painter.setPen(pen(colors.faint, 1))
                    painter.drawLine(
                        QPointF(divider_x, box.top()), QPointF(divider_x, box.bottom())
                    )
                color = live_color if window_no == live_window_no else colors.faint
                _draw_area(painter, line, box.bottom(), color)
                divider_x = line[-1].x()
            draw_disc(painter, square(last_point, 6), live_color)


def _draw_area(painter: QPainter, line: list[QPointF], bottom: float, color: str) -> None:
    """Draw a line, and tint the area below it down to `bottom`."""
    tint = QColor(color)
    tint.setAlphaF(0.16)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(tint)
    outline = [QPointF(line[0].x(), bottom), *line, QPointF(line[-1].x(), bottom)]
    painter.drawPolygon(QPolygonF(outline))
    painter.setPen(pen(color, 1.5))
    painter.drawPolyline(QPolygonF(line))

"""Rings and discs, drawn as paths so that they are sharp at any scale."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPaintDevice, QPainter, QPen

_DEGREE = 16
"""Qt measures arcs in sixteenths of a degree."""
_TOP = 90 * _DEGREE
_DEGREES_PER_PERCENT = 360 / 100
_ICON_SIDE = 16
_LEAST_PERCENT = 1.5
"""A shorter arc could not be seen."""


def smooth_painter(device: QPaintDevice) -> QPainter:
    """Return a painter with antialiasing on."""
    painter = QPainter(device)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return painter


def pen(color: QColor | str, width: float, cap: Qt.PenCapStyle = Qt.PenCapStyle.RoundCap) -> QPen:
    """Return a solid pen with round joins."""
    return QPen(QColor(color), width, Qt.PenStyle.SolidLine, cap, Qt.PenJoinStyle.RoundJoin)


def square(center: QPointF, side: float) -> QRectF:
    """Return the square with this centre and side."""
    return QRectF(center.x() - side / 2, center.y() - side / 2, side, side)


def draw_disc(painter: QPainter, box: QRectF, color: QColor | str) -> None:
    """Fill the circle that fits the box."""
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(color))
    painter.drawEllipse(box)
    painter.setBrush(Qt.BrushStyle.NoBrush)


def draw_ring(
    painter: QPainter,
    box: QRectF,
    width: float,
    percent: float | None,
    color: str,
    track: QColor | str,
) -> None:
    """Draw a ring in the colour `track`, and fill `percent` of it clockwise from the top.

    If `percent` is None the ring is dashed, so that unknown does not look like zero.
    """
    inset = width / 2
    circle = box.adjusted(inset, inset, -inset, -inset)
    painter.setPen(pen(track, width, Qt.PenCapStyle.FlatCap))
    if percent is None:
        # A tiny icon gets four dashes, since diagonal gaps would be blurred.
        _draw_dashes(painter, circle, count=4 if box.width() <= _ICON_SIDE else 8)
        return
    painter.drawEllipse(circle)
    degrees = min(max(percent, _LEAST_PERCENT), 100) * _DEGREES_PER_PERCENT
    painter.setPen(pen(color, width, Qt.PenCapStyle.FlatCap))
    painter.drawArc(circle, _TOP, -round(degrees * _DEGREE))  # negative is clockwise


def _draw_dashes(painter: QPainter, circle: QRectF, count: int) -> None:
    """Divide a circle into `count` arcs, and draw each with a seventh left out at both ends."""
    arc_degrees = 360 // count
    gap = arc_degrees // 7
    for start in range(0, 360, arc_degrees):
        painter.drawArc(circle, (start + gap) * _DEGREE, (arc_degrees - 2 * gap) * _DEGREE)

"""Rings and discs, drawn as paths so that they are sharp at any scale."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPaintDevice, QPainter, QPen


def smooth_painter(device: QPaintDevice) -> QPainter:
    painter = QPainter(device)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    return painter


def pen(color: QColor | str, width: float, cap: Qt.PenCapStyle = Qt.PenCapStyle.RoundCap) -> QPen:
    return QPen(QColor(color), width, Qt.PenStyle.SolidLine, cap, Qt.PenJoinStyle.RoundJoin)


def square(center: QPointF, side: float) -> QRectF:
    return QRectF(center.x() - side / 2, center.y() - side / 2, side, side)


def draw_disc(painter: QPainter, box: QRectF, color: QColor | str) -> None:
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
    """Fills clockwise from the top. With no reading it is dashed, so that it is not taken for an empty one."""
    line, flat = box.adjusted(width / 2, width / 2, -width / 2, -width / 2), Qt.PenCapStyle.FlatCap
    painter.setPen(pen(track, width, flat))
    if percent is None:
        step = (
            45 if box.width() > 16 else 90
        )  # on an icon, only gaps along the pixel grid stay clear
        for start in range(0, 360, step):
            painter.drawArc(line, (start + step // 7) * 16, (step - 2 * (step // 7)) * 16)
        return
    painter.drawEllipse(line)
    painter.setPen(pen(color, width, flat))
    painter.drawArc(line, 90 * 16, -round(min(max(percent, 1.5), 100) * 3.6 * 16))

"""The viewer's code colours, and helpers for the text that it paints."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter

from ctxtray.ui.common import theme
from ctxtray.ui.common.theme import GRID
from ctxtray.viewer_backend.shapes import Style

_CODE_COLORS = {  # light, dark
    Style.KEYWORD: ("#8a3fb3", "#cfa3f0"),
    Style.STRING: ("#1d7a46", "#8fd0a3"),
    Style.NUMBER: ("#985b00", "#f2bb63"),
    Style.NAME: ("#2660b0", "#8dbbf5"),
}


def style_color(style: int) -> str | None:
    colors = theme.colors()
    if style in _CODE_COLORS:
        return _CODE_COLORS[Style(style)][colors.dark]
    plain: dict[int, str] = {
        Style.FAINT: colors.faint,
        Style.COMMENT: colors.muted,
        Style.ADDED: colors.good,
        Style.REMOVED: colors.danger,
        Style.CONTROL: colors.danger,
    }
    return plain.get(style)


def tint(color: str, strength: float) -> QColor:
    made = QColor(color)
    made.setAlphaF(strength)
    return made


def write(
    painter: QPainter,
    room: QRectF,
    text: str,
    font: QFont,
    color: str,
    *,
    right: bool = False,
    gap: int = GRID,
) -> None:
    """Write as much of one line as fits, and take that off the room."""
    if not text:
        return
    metrics = QFontMetricsF(font)
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, max(0, room.width()))
    side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
    painter.setFont(font)
    painter.setPen(QColor(color))
    painter.drawText(room, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)
    taken = metrics.horizontalAdvance(text) + gap
    room.adjust(0 if right else taken, 0, -taken if right else 0, 0)

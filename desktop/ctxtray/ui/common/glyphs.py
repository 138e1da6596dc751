"""Drawing the line icons of `resources/icons` in any colour."""

from functools import lru_cache

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from ctxtray.paths import resource

ICON = 16
"""The usual size of an icon in pixels, which is also the size of the SVG files' view box."""

_WEIGHT = 1.4
_STROKE = 'stroke="{color}" stroke-width="{weight}"'
_STORED_STROKE = _STROKE.format(color="#85827c", weight=_WEIGHT)
"""The stroke attributes in the SVG files, which we replace to recolour an icon."""
_ALIASES = {"anchor": "rollover", "developer": "system"}
"""Names with no SVG file of their own, and the icon that each borrows."""


def draw_glyph(
    painter: QPainter, box: QRectF, name: str, color: str, weight: float = _WEIGHT
) -> None:
    """Draw the named icon to fill `box`. `weight` is its line width at the usual size."""
    _renderer(name, color, weight).render(painter, box)


def draw_icon(painter: QPainter, name: str, color: str, left: float, middle: float) -> None:
    """Draw the named icon at the usual size, with its left edge and vertical middle as given.

    This uses cached pixmaps, so it is faster than `draw_glyph`, and suits long lists.
    """
    pixmap = _pixmap(name, color, painter.device().devicePixelRatioF())
    painter.drawPixmap(round(left), round(middle - ICON / 2), pixmap)


@lru_cache(32)
def _renderer(name: str, color: str, weight: float) -> QSvgRenderer:
    svg = resource("icons").joinpath(f"{_ALIASES.get(name, name)}.svg").read_text("utf-8")
    stroke = _STROKE.format(color=color, weight=weight)
    return QSvgRenderer(svg.replace(_STORED_STROKE, stroke).encode())


@lru_cache(128)
def _pixmap(name: str, color: str, scale: float) -> QPixmap:
    pixmap = QPixmap(QSize(ICON, ICON) * scale)
    pixmap.setDevicePixelRatio(scale)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        draw_glyph(painter, QRectF(0, 0, ICON, ICON), name, color)
    return pixmap

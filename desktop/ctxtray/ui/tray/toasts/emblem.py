"""The picture on a toast that is not about the gauge."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPaintDevice

from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.shapes import draw_disc, smooth_painter, square
from ctxtray.ui.common.theme import Tone

EMBLEM_SIDE = 36


def draw_emblem(device: QPaintDevice, side: int, glyph: str, tone: Tone) -> None:
    colors, box = theme.colors(), QRectF(0, 0, EMBLEM_SIDE, EMBLEM_SIDE)
    with smooth_painter(device) as painter:
        painter.scale(side / EMBLEM_SIDE, side / EMBLEM_SIDE)
        draw_disc(painter, box, colors.of(tone))
        draw_glyph(painter, square(box.center(), 20), glyph, colors.surface, 1.7)

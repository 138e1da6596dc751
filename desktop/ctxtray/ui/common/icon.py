"""Draws the tray icon, and keeps it up to date in the system tray.

The icon is a ring that fills with the context window. It sits on a dark disc, so that it looks the
same on a light taskbar and on a dark one.
"""

from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, Qt, QTimer, Slot
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QSystemTrayIcon

from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.shapes import draw_disc, draw_ring, smooth_painter, square

Mood = Literal["unknown", "quiet", "remind", "handoff", "rolling"]
"""The icon's colour. "remind" is yellow, "handoff" is red, and "rolling" means a rollover."""

# A resized icon is blurred, so it is drawn for system trays of 16, 18, 22, 24 and 32 pixels, each
# at 100%, 125%, 150% and 200%.
_SIZES = (16, 18, 20, 22, 23, 24, 27, 28, 30, 32, 33, 36, 40, 44, 48, 64, 128)
_RESEND_MS = 2000
_DISC = "#232120"
_TRACK = "#66625d"
_DASHES = "#a9a59e"
_BLUE_BADGE = "#5cb0ff"
_RED_BADGE = "#e03a32"
_RING_COLORS: dict[Mood, str] = {
    "unknown": _DASHES,
    "quiet": "#f6f4f1",
    "remind": "#ffc53d",
    "handoff": "#ff5d55",
    "rolling": "#f5a623",
}
# Some trays treat a tooltip as markup and others as plain text. No escaping is right for both, so
# the special characters are replaced with look-alikes.
_NO_MARKUP = str.maketrans("<>&", "‹›＆")


class Look(NamedTuple):
    """Everything that determines the icon's picture.

    `percent` is how full the ring is, or None if that is unknown. `waiting` adds a blue badge and
    `trouble` a red one. There is room for only one badge, and `waiting` wins.
    """

    mood: Mood = "unknown"
    percent: int | None = None
    trouble: bool = False
    waiting: bool = False


APP_LOOK = Look("remind", 75)
"""The look of the application's own icon, which windows show."""


def draw_look(look: Look, size: int) -> QPixmap:
    """Draw the icon as a square of `size` pixels. It is designed on a grid of 16 by 16."""
    pixmap = QPixmap(size, size)
    pixmap.fill(Qt.GlobalColor.transparent)
    color = _RING_COLORS[look.mood]
    center = QPointF(8, 8)
    with smooth_painter(pixmap) as painter:
        painter.scale(size / 16, size / 16)
        if look.mood == "rolling":
            draw_disc(painter, square(center, 16), color)
            draw_glyph(painter, square(center, 12), "rollover", _DISC, weight=2.3)
        else:
            draw_disc(painter, square(center, 16), _DISC)
            track = _DASHES if look.percent is None else _TRACK
            draw_ring(painter, square(center, 14), 2.5, look.percent, color, track)

        # A warning has a glyph too, so that colour is never the only signal.
        if look.waiting:
            _draw_badge(painter, _BLUE_BADGE, "pause", _DISC)
        elif look.trouble:
            _draw_badge(painter, _RED_BADGE, "close", "#ffffff")
        elif look.mood == "remind":
            draw_glyph(painter, square(center, 7), "dot", color, weight=8)
        elif look.mood == "handoff":
            draw_glyph(painter, square(center, 7), "alert", color, weight=4)
    return pixmap


def _draw_badge(painter: QPainter, color: str, glyph: str, glyph_color: str) -> None:
    """Draw a small disc with a glyph in the lower right corner, with a dark gap around it."""
    center = QPointF(11.5, 11.5)
    # SourceAtop paints only over what is drawn already, so the gap stays inside the icon's disc.
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceAtop)
    draw_disc(painter, square(center, 11), _DISC)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    draw_disc(painter, square(center, 9), color)
    draw_glyph(painter, square(center, 8), glyph, glyph_color, weight=2.7)


def icon_for(look: Look) -> QIcon:
    """Return the icon, drawn at every size that a desktop may ask for."""
    icon = QIcon()
    for size in _SIZES:
        icon.addPixmap(draw_look(look, size))
    return icon


class TrayIcon(QSystemTrayIcon):
    """The icon in the system's tray. It is drawn again only when its look changes."""

    def __init__(self) -> None:
        self.look = Look()
        super().__init__(icon_for(self.look))
        self.setToolTip("Context Tray")
        self._scales = _scales()
        Screens(self).changed.connect(self._dock_again_if_rescaled)
        # GNOME shows tray icons through an extension, which ignores one that arrives while it is
        # loading the previous one. So we send the latest icon once more after a delay.
        self._resend_timer = QTimer(self, singleShot=True, interval=_RESEND_MS)
        self._resend_timer.timeout.connect(lambda: self.setIcon(icon_for(self.look)))

    def present(self, look: Look, tooltip: str) -> None:
        """Show this look and this tooltip."""
        if look != self.look:
            self.look = look
            self.setIcon(icon_for(look))
            self._resend_timer.start()
        tooltip = tooltip.translate(_NO_MARKUP)
        if tooltip != self.toolTip():
            self.setToolTip(tooltip)

    @Slot()
    def dock_again(self) -> None:
        """Remove the icon from the system tray and add it again."""
        if self.isVisible():
            self.hide()
            self.show()

    def _dock_again_if_rescaled(self) -> None:
        # At a new scale, Qt 6.12 on X11 grows a docked icon beyond its slot.
        scales = _scales()
        if scales != self._scales:
            self._scales = scales
            self.dock_again()


def _scales() -> set[float]:
    return {screen.devicePixelRatio() for screen in QGuiApplication.screens()}

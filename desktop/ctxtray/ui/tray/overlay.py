"""Overlays, the frameless windows that stay on top: the panel, toasts and the floating button."""

import ctypes
from typing import Any, cast

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBitmap, QColor, QGuiApplication, QPainter
from PySide6.QtWidgets import QWidget

from ctxtray.system.linux_desktops import compositor_floats_small_windows
from ctxtray.ui.common import theme
from ctxtray.ui.common.shapes import pen, smooth_painter
from ctxtray.ui.common.theme import GRID


def on_wayland() -> bool:
    """Return whether this is Wayland, where a window cannot pick its place or refuse the focus."""
    return QGuiApplication.platformName().startswith("wayland")


def can_float() -> bool:
    """Return whether a small window of ours can stay above the others."""
    return not on_wayland() or compositor_floats_small_windows()


def make_overlay(widget: QWidget, radius: float, *, takes_focus: bool) -> None:
    """Turn a widget into a frameless window with round corners, which stays on top."""
    kind = Qt.WindowType
    widget.setWindowFlags(kind.Tool | kind.FramelessWindowHint | kind.WindowStaysOnTopHint)
    widget.setWindowFlag(kind.WindowDoesNotAcceptFocus, not takes_focus)
    widget.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, not takes_focus)
    widget.setAttribute(Qt.WidgetAttribute.WA_TranslucentBackground)
    widget.setAttribute(Qt.WidgetAttribute.WA_AlwaysShowToolTips)
    widget.setAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
    widget.installEventFilter(_CornerMask(widget, radius))


class _CornerMask(QObject):
    """Cuts a window's corners off on X11 with no compositor, which would paint them black."""

    def __init__(self, widget: QWidget, radius: float) -> None:
        super().__init__(widget)
        self._radius = radius

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # X11 keeps a mask in device pixels, so a new scale needs a new one, as a new size does.
        if event.type() in (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange):
            self._apply(cast(QWidget, watched))
        return False

    def _apply(self, widget: QWidget) -> None:
        widget.clearMask()
        if QGuiApplication.platformName() != "xcb" or _x11_composites():
            return
        shape = QBitmap(widget.size())
        shape.clear()
        with QPainter(shape) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.color1)
            painter.drawRoundedRect(widget.rect(), self._radius, self._radius)
        widget.setMask(shape)


def _x11_composites() -> bool:
    """Return whether a compositor is running, which then owns the selection `_NET_WM_CM_Sn`.

    We ask Xlib directly, since Qt 6 no longer has `QX11Info`.
    """
    xlib = ctypes.CDLL("libX11.so.6")
    xlib.XInternAtom.restype = ctypes.c_ulong
    xlib.XGetSelectionOwner.restype = ctypes.c_ulong
    app = cast(Any, QGuiApplication.instance())
    display = ctypes.c_void_p(app.nativeInterface().display())
    name = f"_NET_WM_CM_S{xlib.XDefaultScreen(display)}".encode()
    atom = ctypes.c_ulong(xlib.XInternAtom(display, name, False))
    return bool(xlib.XGetSelectionOwner(display, atom))


def paint_overlay(widget: QWidget, radius: float, color: str) -> None:
    """Paint an overlay's background and outline."""
    with smooth_painter(widget) as painter:
        if not widget.mask().isEmpty():  # with no compositor, unpainted pixels would be black
            painter.fillRect(widget.rect(), QColor(theme.colors().outline))
        painter.setPen(pen(theme.colors().outline, 1))
        painter.setBrush(QColor(color))
        outline = QRectF(widget.rect()).adjusted(0.5, 0.5, -0.5, -0.5)
        painter.drawRoundedRect(outline, radius, radius)


def free_area(point: QPoint) -> QRect:
    """Return the usable part of the screen at this point, less a margin."""
    screen = QGuiApplication.screenAt(point) or QGuiApplication.primaryScreen()
    return screen.availableGeometry().adjusted(GRID, GRID, -GRID, -GRID)


def move_inside(area: QRect, corner: QPoint, size: QSize) -> QPoint:
    """Return the position nearest to `corner` at which a window of `size` fits in `area`."""
    last_x = area.x() + area.width() - size.width()
    last_y = area.y() + area.height() - size.height()
    x = min(corner.x(), last_x)
    y = min(corner.y(), last_y)
    return QPoint(max(x, area.x()), max(y, area.y()))  # a window that is too large keeps its top


def place_beside(icon: QRect, size: QSize) -> QPoint:
    """Return the position for a window above or below the icon, whichever has more room."""
    area = free_area(icon.center())
    left = icon.center().x() - size.width() // 2
    if icon.center().y() < area.center().y():
        top = icon.y() + icon.height() + GRID
    else:
        top = icon.top() - GRID - size.height()
    return move_inside(area, QPoint(left, top), size)

"""Frameless windows that stay on top: their flags, their outline and their place."""

import ctypes
from typing import Any, cast

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBitmap, QColor, QGuiApplication, QPainter, QScreen
from PySide6.QtWidgets import QWidget

from ctxtray.system.wayland import compositor_floats_small_windows
from ctxtray.ui.common import theme
from ctxtray.ui.common.shapes import pen, smooth_painter


def on_wayland() -> bool:
    """There a window can neither choose its place nor refuse the focus."""
    return QGuiApplication.platformName().startswith("wayland")


def can_float() -> bool:
    """Whether a small window of ours can stay above the others."""
    return not on_wayland() or compositor_floats_small_windows()


def make_overlay(widget: QWidget, radius: float, *, takes_focus: bool) -> None:
    kind = Qt.WindowType
    widget.setWindowFlags(kind.Tool | kind.FramelessWindowHint | kind.WindowStaysOnTopHint)
    widget.setWindowFlag(kind.WindowDoesNotAcceptFocus, not takes_focus)
    widget.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating, not takes_focus)
    widget.setAttribute(Qt.WidgetAttribute.WA_TranslucentBackground)
    widget.setAttribute(Qt.WidgetAttribute.WA_AlwaysShowToolTips)
    widget.setAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
    widget.installEventFilter(_Trimmer(widget, radius))


class _Trimmer(QObject):
    """X11 keeps a mask in device pixels, so a new scale needs a new one, as a new size does."""

    def __init__(self, widget: QWidget, radius: float) -> None:
        super().__init__(widget)
        self._radius = radius

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange):
            _trim(cast(QWidget, watched), self._radius)
        return False


def _trim(widget: QWidget, radius: float) -> None:
    """Cut the corners off where they cannot be transparent. X11 with no compositor would paint them black."""
    widget.clearMask()
    if QGuiApplication.platformName() != "xcb" or _x11_composites():
        return
    shape = QBitmap(widget.size())
    shape.clear()
    with QPainter(shape) as painter:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(Qt.GlobalColor.color1)
        painter.drawRoundedRect(widget.rect(), radius, radius)
    widget.setMask(shape)


def _x11_composites() -> bool:
    """Whether a compositor runs, and so owns `_NET_WM_CM_Sn`. Qt 6.0 dropped `QX11Info`, which could tell."""
    xlib = ctypes.CDLL("libX11.so.6")
    xlib.XInternAtom.restype = xlib.XGetSelectionOwner.restype = ctypes.c_ulong
    display = ctypes.c_void_p(cast(Any, QGuiApplication.instance()).nativeInterface().display())
    name = f"_NET_WM_CM_S{xlib.XDefaultScreen(display)}".encode()
    return bool(
        xlib.XGetSelectionOwner(display, ctypes.c_ulong(xlib.XInternAtom(display, name, False)))
    )


def paint_sheet(widget: QWidget, radius: float, color: str) -> None:
    with smooth_painter(widget) as painter:
        if not widget.mask().isEmpty():
            painter.fillRect(widget.rect(), QColor(theme.colors().outline))
        painter.setPen(pen(theme.colors().outline, 1))
        painter.setBrush(QColor(color))
        painter.drawRoundedRect(
            QRectF(widget.rect()).adjusted(0.5, 0.5, -0.5, -0.5), radius, radius
        )


def screen_at(point: QPoint) -> QScreen:
    return QGuiApplication.screenAt(point) or QGuiApplication.primaryScreen()


def free_area(point: QPoint) -> QRect:
    """The usable part of the screen at this point, less a margin."""
    return (
        screen_at(point)
        .availableGeometry()
        .adjusted(theme.GRID, theme.GRID, -theme.GRID, -theme.GRID)
    )


def inside(area: QRect, corner: QPoint, size: QSize) -> QPoint:
    """The place nearest to `corner` at which a window of this size is on the screen."""
    return QPoint(
        max(area.left(), min(corner.x(), area.right() + 1 - size.width())),
        max(area.top(), min(corner.y(), area.bottom() + 1 - size.height())),
    )


def beside(anchor: QRect, size: QSize) -> QPoint:
    """Above or below the anchor, whichever has more room."""
    area = free_area(anchor.center())
    below = anchor.center().y() < area.center().y()
    top = anchor.bottom() + 1 + theme.GRID if below else anchor.top() - theme.GRID - size.height()
    return inside(area, QPoint(anchor.center().x() - size.width() // 2, top), size)

"""The round button as a window of its own, ringed by the gauge. Drag it anywhere."""

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QEnterEvent, QHideEvent, QMouseEvent, QMoveEvent, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import padded, row
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.shapes import smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, tooltip_text
from ctxtray.ui.tray.buttons import RoundButton
from ctxtray.ui.tray.gauges import draw_gauge
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.overlay import free_area, inside, make_overlay, on_wayland, paint_sheet
from ctxtray.ui.tray.wording import name_of, summary

_SIDE = 64
_TAG_WIDTH = 18 * GRID
_TAG_GAP = 4


class _NameTag(QWidget):
    """The session's name, in a window below the floating button. Clicks pass through it."""

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._name = ElidedLabel(role="caption")
        self._name.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(padded(row(self._name), GRID, 0, GRID, 0))
        self.setFixedHeight(self._name.fontMetrics().height() + 6)
        make_overlay(self, self.height() / 2, takes_focus=False)
        self.setWindowFlag(Qt.WindowType.WindowTransparentForInput)
        self.setWindowTitle("Context Tray name")

    def present(self, name: str, button: QRect) -> None:
        """Show the name below the button, or above it at the foot of the screen."""
        self._name.setText(name)
        text_width = self._name.fontMetrics().horizontalAdvance(name)
        self.setFixedWidth(min(text_width + 2 * GRID + 2, _TAG_WIDTH))
        area = free_area(button.center())
        left = button.center().x() + 1 - self.width() // 2
        top = button.bottom() + _TAG_GAP
        if top + self.height() > area.bottom():
            top = button.top() - _TAG_GAP - self.height()
        self.move(inside(area, QPoint(left, top), self.size()))
        self.setVisible(bool(name))

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_sheet(self, self.height() / 2, theme.colors().surface)


class FloatingButton(RoundButton):
    """The round button above other windows, in its gauge's colour and with its session's name."""

    needs_panel = Signal(object)
    """A click that cannot roll over; the panel says why. It carries the session's key, or None."""

    def __init__(self, model: TrayModel) -> None:
        super().__init__(model, _SIDE)
        make_overlay(self, _SIDE / 2, takes_focus=False)
        self.setWindowTitle("Context Tray button")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._grip: QPoint | None = None
        """Where on the button the left mouse button went down."""
        self._dragged = False
        self.tag = _NameTag(self)
        self.clicked.connect(self._explain)
        model.changed.connect(self._update)
        self._update()
        self._place()
        Screens(self).changed.connect(self._place)

    def enterEvent(self, event: QEnterEvent) -> None:
        # At once, so that what a click would do is known before it.
        QToolTip.showText(self.mapToGlobal(self.rect().bottomRight()), self.toolTip(), self)

    def leaveEvent(self, event: QEvent) -> None:
        self._update()

    def showEvent(self, event: QShowEvent) -> None:
        self._name_session()

    def hideEvent(self, event: QHideEvent) -> None:
        self.tag.hide()

    def moveEvent(self, event: QMoveEvent) -> None:
        self._name_session()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._grip = event.position().toPoint() if is_left else None
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is None:
            return
        distance = (event.position().toPoint() - self._grip).manhattanLength()
        if not self._dragged and distance <= QApplication.startDragDistance():
            return
        self.setDown(False)
        if on_wayland():
            self._grip = None
            self.windowHandle().startSystemMove()
        else:
            self._dragged = True
            self.move(event.globalPosition().toPoint() - self._grip)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged:
            self._model.remember(floating_at=(self.x(), self.y()))
        self._dragged = False
        self._grip = None
        super().mouseReleaseEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_sheet(self, _SIDE / 2, theme.colors().surface)
        with smooth_painter(self) as painter:
            box = QRectF(self.rect()).adjusted(4, 4, -4, -4)
            draw_gauge(painter, box, 4, self.view, theme.colors().line)
            self.draw_face(painter, _SIDE - 22)

    def ready_colors(self) -> tuple[str, str]:
        colors = theme.colors()
        if self.view and self.view.status.band == "handoff":
            return colors.danger, colors.surface
        return super().ready_colors()

    def _name_session(self) -> None:
        # On Wayland the tag cannot be placed, and the tooltip must do.
        if self.isVisible() and not on_wayland():
            self.tag.present(name_of(self.view) if self.view else "", self.geometry())

    def _update(self) -> None:
        # The button's session must not change under the pointer.
        if self.view and (self.underMouse() or self.isDown()):
            view = self._model.snapshot.session(self.view.key)
        else:
            view = self._model.session_to_show()
        self.present(view)
        self._name_session()
        if view:
            tooltip = f"{summary(view)}\n{self.state.title}: {self.state.detail}"
            self.setToolTip(tooltip_text(tooltip))

    def _place(self) -> None:
        """Go to where the person left the button, or else to the screen's right edge."""
        stored = self._model.state.floating_at
        if stored:
            corner = QPoint(*stored)
            area = free_area(corner)
        else:
            area = free_area(QPoint())
            corner = QPoint(area.right(), area.center().y())
        self.move(inside(area, corner, self.size()))

    def _explain(self) -> None:
        if self.state.phase in ("grey", "waiting") and not self._target:
            self.needs_panel.emit(self.view.key if self.view else None)

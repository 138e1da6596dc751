"""The floating button: the round rollover button as a small window that can be dragged."""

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
from ctxtray.ui.tray.overlay import free_area, make_overlay, move_inside, on_wayland, paint_overlay
from ctxtray.ui.tray.wording import name_of, summary

_SIDE = 64
_FACE_SIDE = 42  # the disc inside the ring
_TEXT_SLACK = 2  # Qt may elide text that only just fits
_MAX_TAG_WIDTH = 18 * GRID
_TAG_GAP = 4


class _NameTag(QWidget):
    """The session's name, in a window below the floating button. Clicks pass through it."""

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._name = ElidedLabel(role="caption")
        self._name.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(padded(row(self._name), left=GRID, right=GRID))
        self.setFixedHeight(self._name.fontMetrics().height() + 6)
        make_overlay(self, self.height() / 2, takes_focus=False)
        self.setWindowFlag(Qt.WindowType.WindowTransparentForInput)
        self.setWindowTitle("Context Tray name")

    def present(self, name: str, button: QRect) -> None:
        """Show the name below the button, or above it at the foot of the screen."""
        self._name.setText(name)
        text_width = self._name.fontMetrics().horizontalAdvance(name) + _TEXT_SLACK
        self.setFixedWidth(min(text_width + 2 * GRID, _MAX_TAG_WIDTH))
        area = free_area(button.center())
        left = button.x() + button.width() // 2 - self.width() // 2
        below = button.bottom() + _TAG_GAP
        above = button.top() - _TAG_GAP - self.height()
        top = below if below + self.height() <= area.bottom() else above
        self.move(move_inside(area, QPoint(left, top), self.size()))
        self.setVisible(bool(name))

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_overlay(self, self.height() / 2, theme.colors().surface)


class FloatingButton(RoundButton):
    """A round button that stays above other windows, with the gauge as a ring around it."""

    panel_requested = Signal(object)
    """Emitted with the session's key, or None, so that the panel says why a click did nothing."""

    def __init__(self, model: TrayModel) -> None:
        super().__init__(model, _SIDE)
        make_overlay(self, _SIDE / 2, takes_focus=False)
        self.setWindowTitle("Context Tray button")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._press_position: QPoint | None = None
        """Where on the button the left mouse button went down."""
        self._dragged = False
        self.tag = _NameTag(self)
        self.clicked.connect(self._open_panel_if_blocked)
        model.changed.connect(self._update)
        self._update()
        self._place()
        Screens(self).changed.connect(self._place)

    def enterEvent(self, event: QEnterEvent) -> None:
        # Show the tooltip with no delay, so that the user knows what a click would do.
        QToolTip.showText(self.mapToGlobal(self.rect().bottomRight()), self.toolTip(), self)

    def leaveEvent(self, event: QEvent) -> None:
        self._update()

    def showEvent(self, event: QShowEvent) -> None:
        self._update_tag()

    def hideEvent(self, event: QHideEvent) -> None:
        self.tag.hide()

    def moveEvent(self, event: QMoveEvent) -> None:
        self._update_tag()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._press_position = event.position().toPoint() if is_left else None
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is None:
            return
        distance = (event.position().toPoint() - self._press_position).manhattanLength()
        if not self._dragged and distance <= QApplication.startDragDistance():
            return
        self.setDown(False)  # so that the end of a drag is not a click
        if on_wayland():  # there, only the compositor can move a window
            self._press_position = None
            self.windowHandle().startSystemMove()
        else:
            self._dragged = True
            self.move(event.globalPosition().toPoint() - self._press_position)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged:
            self._model.update_state(floating_at=(self.x(), self.y()))
        self._dragged = False
        self._press_position = None
        super().mouseReleaseEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_overlay(self, _SIDE / 2, theme.colors().surface)
        with smooth_painter(self) as painter:
            box = QRectF(self.rect()).adjusted(4, 4, -4, -4)
            draw_gauge(painter, box, stroke=4, view=self.view, track=theme.colors().line)
            self.draw_face(painter, _FACE_SIDE)

    def ready_colors(self) -> tuple[str, str]:
        colors = theme.colors()
        if self.view and self.view.status.band == "handoff":
            return colors.danger, colors.surface
        return super().ready_colors()

    def _update_tag(self) -> None:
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
        self._update_tag()
        if view:
            tooltip = f"{summary(view)}\n{self.state.title}: {self.state.detail}"
            self.setToolTip(tooltip_text(tooltip))

    def _place(self) -> None:
        """Move to where the user left the button, or else to the right edge of the screen."""
        stored = self._model.state.floating_at
        if stored:
            corner = QPoint(*stored)
            area = free_area(corner)
        else:
            area = free_area(QPoint())
            corner = QPoint(area.right(), area.center().y())
        self.move(move_inside(area, corner, self.size()))

    def _open_panel_if_blocked(self) -> None:
        """Ask for the panel if a click sent no rollover, since the panel says why."""
        sent_rollover = self._pressed_view is not None
        if self.state.phase in ("grey", "waiting") and not sent_rollover:
            self.panel_requested.emit(self.view.key if self.view else None)

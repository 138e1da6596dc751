"""The round button as a window of its own, ringed by the gauge. Drag it anywhere."""

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QEnterEvent, QHideEvent, QMouseEvent, QMoveEvent, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import padded, row
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.shapes import draw_ring, smooth_painter
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, tooltip_text
from ctxtray.ui.tray.buttons import RoundButton
from ctxtray.ui.tray.gauges import band_color
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.overlay import free_area, inside, make_overlay, on_wayland, paint_sheet
from ctxtray.ui.tray.wording import name_of, summary

_SIDE = 64
_TAG_WIDTH, _TAG_GAP = 18 * GRID, 4


class _NameTag(QWidget):
    """The name of the floating button's session, in a window of its own below it. Clicks pass through."""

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
        self._name.setText(name)
        self.setFixedWidth(
            min(self._name.fontMetrics().horizontalAdvance(name) + 2 * GRID + 2, _TAG_WIDTH)
        )
        area, top = free_area(button.center()), button.bottom() + _TAG_GAP
        if top + self.height() > area.bottom():
            top = button.top() - _TAG_GAP - self.height()
        self.move(
            inside(area, QPoint(button.center().x() + 1 - self.width() // 2, top), self.size())
        )
        self.setVisible(bool(name))

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_sheet(self, self.height() / 2, theme.colors().surface)


class FloatingButton(RoundButton):
    """The round button above other windows. It has the colour of its gauge, and wears its session's name."""

    needs_panel = Signal(object)
    """A click that cannot roll over; the panel says why. It carries the session's key, or None."""

    def __init__(self, model: TrayModel) -> None:
        super().__init__(model, _SIDE)
        make_overlay(self, _SIDE / 2, takes_focus=False)
        self.setWindowTitle("Context Tray button")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._grip: QPoint | None = None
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
        self._grip = (
            event.position().toPoint() if event.button() == Qt.MouseButton.LeftButton else None
        )
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is None:
            return
        if (
            self._dragged
            or (event.position().toPoint() - self._grip).manhattanLength()
            > QApplication.startDragDistance()
        ):
            self.setDown(False)
            if on_wayland():
                self._grip = None
                self.windowHandle().startSystemMove()
            else:
                self._dragged = True
                self.move(event.globalPosition().toPoint() - self._grip)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        dragged, self._dragged, self._grip = self._dragged, False, None
        if dragged:
            self._model.remember(floating_at=(self.x(), self.y()))
        super().mouseReleaseEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, status = theme.colors(), self.view and self.view.status
        percent, band = (status.gauge_pct, status.band) if status else (None, None)
        paint_sheet(self, _SIDE / 2, colors.surface)
        with smooth_painter(self) as painter:
            draw_ring(
                painter,
                QRectF(self.rect()).adjusted(4, 4, -4, -4),
                4,
                percent,
                band_color(band),
                colors.line,
            )
            self.draw_face(painter, _SIDE - 22)

    def ready_colors(self) -> tuple[str, str]:
        colors, band = theme.colors(), self.view and self.view.status.band
        if band == "handoff":
            return colors.danger, colors.surface
        if band == "remind" or self.underMouse():
            return super().ready_colors()
        return colors.hover, colors.text

    def _name_session(self) -> None:
        if (
            self.isVisible() and not on_wayland()
        ):  # there the tag could not be placed, and the tooltip must do
            self.tag.present(name_of(self.view) if self.view else "", self.geometry())

    def _update(self) -> None:
        held = self.underMouse() or self.isDown()
        view = (
            self._model.snapshot.session(self.view.key)
            if held and self.view
            else self._model.subject()
        )
        self.present(view)
        self._name_session()
        if view:
            self.setToolTip(
                tooltip_text(f"{summary(view)}\n{self.state.title}: {self.state.detail}")
            )

    def _place(self) -> None:
        stored = self._model.state.floating_at
        area = free_area(QPoint(*stored) if stored else QPoint())
        self.move(
            inside(
                area,
                QPoint(*stored) if stored else QPoint(area.right(), area.center().y()),
                self.size(),
            )
        )

    def _explain(self) -> None:
        if self.state.phase in ("grey", "waiting") and not self._aim:
            self.needs_panel.emit(self.view and self.view.key)

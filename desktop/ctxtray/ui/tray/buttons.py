"""The round rollover button."""

import math

from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent

from ctxtray.i18n import _
from ctxtray.monitor.button import Phase, button_state
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.shapes import draw_disc, pen, smooth_painter, square
from ctxtray.ui.common.widgets import PaintedButton, tooltip_text
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.wording import name_of


class RoundButton(PaintedButton):
    """The button that rolls a session over. The panel and the floating button both use it.

    A click applies to the session and the context window that were shown when the button went down,
    even if another has been presented since.
    """

    def __init__(self, model: TrayModel, side: int) -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self._model = model
        self.view: SessionView | None = None
        self.state = button_state(None, now=0)
        self._pressed_view: SessionView | None = None
        self.pressed.connect(self._on_pressed)
        self.clicked.connect(self._roll_over)

    def present(self, view: SessionView | None) -> None:
        """Show what a click would do to this session."""
        self.view = view
        self.state = button_state(view, self._model.clock())
        name = self.state.title
        if view:
            name = _("Roll over {session}").format(session=name_of(view))
        self.setAccessibleName(name)
        self.setAccessibleDescription(self.state.detail)
        self.setToolTip(tooltip_text(f"{name}\n{self.state.detail}"))
        ready = self.state.phase == "ready"
        self.setCursor(Qt.CursorShape.PointingHandCursor if ready else Qt.CursorShape.ArrowCursor)
        self.update()

    def hitButton(self, pos: QPoint) -> bool:
        offset = QPointF(pos) - QRectF(self.rect()).center()
        return math.hypot(offset.x(), offset.y()) <= self.width() / 2

    def paintEvent(self, event: QPaintEvent) -> None:
        with smooth_painter(self) as painter:
            self.draw_face(painter, self.width() - 8)
            if self.hasFocus():
                painter.setPen(pen(theme.colors().text, 1.5))
                painter.drawEllipse(QRectF(self.rect()).adjusted(1, 1, -1, -1))

    def draw_face(self, painter: QPainter, side: float) -> None:
        """Draw the disc and its icon in the middle of the button."""
        colors = theme.colors()
        looks: dict[Phase, tuple[str, str, str]] = {
            "ready": (*self.ready_colors(), "rollover"),
            "waiting": (colors.accent_soft, colors.accent_text, "wait"),
            "done": (colors.good, colors.surface, "check"),
            "grey": (colors.line, colors.faint, "rollover"),
        }
        face, glyph_color, glyph = looks[self.state.phase]
        if self.isDown() and self.state.phase == "ready":
            side -= 3
        center = QRectF(self.rect()).center()
        draw_disc(painter, square(center, side), face)
        draw_glyph(painter, square(center, side / 2), glyph, glyph_color, weight=1.5)

    def ready_colors(self) -> tuple[str, str]:
        """Return the colours of the disc and of the arrow while the button can be clicked.

        The button is neutral until the gauge turns yellow or the pointer is over it.
        """
        colors = theme.colors()
        if self.view and not self.view.near_limit and not self.underMouse():
            return colors.hover, colors.text
        disc = colors.accent_hover if self.underMouse() else colors.accent
        return disc, colors.on_accent

    def _on_pressed(self) -> None:
        self._pressed_view = self.view if self.state.phase == "ready" else None

    def _roll_over(self) -> None:
        if self._pressed_view:
            self._model.send_command(self._pressed_view, "rollover")

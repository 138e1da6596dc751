"""Shows toasts as our own small windows, stacked in the screen's corner near the tray icon."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPaintDevice, QPaintEvent
from PySide6.QtWidgets import QPushButton, QWidget

from ctxtray.i18n import _
from ctxtray.ui.common import theme
from ctxtray.ui.common.glyphs import draw_glyph
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    lay_out_afresh,
    row,
    set_text_or_hide,
    sheet_width,
)
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.shapes import draw_disc, smooth_painter, square
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import ButtonKind, ElidedLabel, IconButton, Label, button
from ctxtray.ui.tray.gauges import Ring
from ctxtray.ui.tray.overlay import free_area, make_overlay, move_inside, paint_overlay
from ctxtray.ui.tray.toasts.content import Toast, ToastId

_RADIUS = 12
_MARGIN = 2 * GRID
_EMBLEM_SIDE = 36
_SETTLE_MS = 500  # when the screens change, the icon's new position is known only after this long


def draw_emblem(device: QPaintDevice, side: int, glyph: str, tone: Tone) -> None:
    """Draw an icon on a coloured disc that is `side` pixels wide."""
    colors = theme.colors()
    box = QRectF(0, 0, _EMBLEM_SIDE, _EMBLEM_SIDE)
    with smooth_painter(device) as painter:
        painter.scale(side / _EMBLEM_SIDE, side / _EMBLEM_SIDE)
        draw_disc(painter, box, colors.of(tone))
        draw_glyph(painter, square(box.center(), side=20), glyph, colors.surface, weight=1.7)


class _Emblem(QWidget):
    """The icon of a toast that is not about the gauge."""

    def __init__(self, glyph: str, tone: Tone) -> None:
        super().__init__()
        self.setFixedSize(_EMBLEM_SIDE, _EMBLEM_SIDE)
        self._glyph = glyph
        self._tone = tone

    def paintEvent(self, event: QPaintEvent) -> None:
        draw_emblem(self, _EMBLEM_SIDE, self._glyph, self._tone)


def _emblem_for(toast: Toast) -> QWidget:
    if toast.glyph:
        return _Emblem(toast.glyph, toast.tone)
    return Ring(side=56, stroke=5, role="caption")


class ToastWindow(QWidget):
    """One toast. It takes no focus, and a click beside its buttons opens the panel."""

    def __init__(self, toast: Toast) -> None:
        super().__init__()
        make_overlay(self, _RADIUS, takes_focus=False)
        self.setAttribute(Qt.WidgetAttribute.WA_X11NetWmWindowTypeNotification)
        self.setWindowTitle("Context Tray toast")
        self.toast = toast
        self._emblem = _emblem_for(toast)
        self._title = ElidedLabel(role="heading", tone=toast.tone)
        self._session = ElidedLabel()
        self._text = Label(role="caption", tone="muted", wrap=True)
        self._buttons = []
        for number, choice in enumerate(toast.choices):
            kind: ButtonKind = "primary" if choice.primary else "plain"
            self._buttons.append(button(choice.label, partial(self._choose, number), kind))
        self._lay_out()
        self.setFixedWidth(sheet_width(self))
        self.present(toast)

    def _lay_out(self) -> None:
        """Arrange the parts. Mute ends the last row of buttons, or the text if there are none.

        emblem  title    close
                session
                text
        button  button   mute
        """
        close = IconButton("close", _("Dismiss"))
        close.clicked.connect(lambda: self.toast.dismiss())
        heading = row(column(self._title, self._session, gap=2), close)
        heading.setAlignment(close, Qt.AlignmentFlag.AlignTop)
        text = row(column(self._text))
        top = row(self._emblem, column(heading, text, STRETCH, gap=2), gap=12)
        top.setAlignment(self._emblem, Qt.AlignmentFlag.AlignTop)
        mute = button(_("Mute"), self.toast.mute, "quiet") if self.toast.mute else None
        button_rows = [row(*buttons, STRETCH) for buttons in self._button_rows(mute)]
        if mute:
            last_row = button_rows[-1] if button_rows else text
            last_row.addWidget(mute)
        layout = column(top, gap=12, margin=_MARGIN)
        if button_rows:
            layout.addLayout(column(*button_rows))
        self.setLayout(layout)

    def _button_rows(self, mute: QWidget | None) -> list[list[QPushButton]]:
        """Return the buttons in rows of two. The last pair is split if `mute` would not fit too."""
        rows = [self._buttons[start : start + 2] for start in range(0, len(self._buttons), 2)]
        if not rows or mute is None:
            return rows
        widths = [part.sizeHint().width() for part in (*rows[-1], mute)]
        gaps = GRID * (len(widths) - 1)
        if sum(widths) + gaps + 2 * _MARGIN <= sheet_width(self):
            return rows
        last_pair = rows.pop()
        return rows + [[single] for single in last_pair]

    def _choose(self, number: int) -> None:
        self.toast.choices[number].on_click()

    def present(self, toast: Toast) -> None:
        """Show a newer state of the toast, which must have the same buttons."""
        self.toast = toast
        if isinstance(self._emblem, Ring):
            self._emblem.present(toast.view)
        self._title.setText(toast.title)
        set_text_or_hide(self._session, toast.session)
        self._text.setText(toast.text)
        self.setAccessibleName(f"{toast.title}: {toast.session}")
        for choice_button, choice in zip(self._buttons, toast.choices, strict=True):
            choice_button.setEnabled(choice.enabled)
        self.ensurePolished()
        if not self.underMouse():  # the buttons must not move just before a click
            lay_out_afresh(self)
            wraps = self.hasHeightForWidth()  # false for a toast with no text
            height = self.heightForWidth(self.width()) if wraps else self.sizeHint().height()
            self.setFixedHeight(height)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.toast.open()

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_overlay(self, _RADIUS, theme.colors().surface)


class ToastStack(QObject):
    """Keeps a window for each toast, stacked in the icon's corner and clear of the panel."""

    def __init__(
        self, icon_geometry: Callable[[], QRect], panel_geometry: Callable[[], QRect]
    ) -> None:
        super().__init__()
        self._icon_geometry = icon_geometry
        self._panel_geometry = panel_geometry
        self.windows: dict[ToastId, ToastWindow] = {}
        self._screens = Screens(self, _SETTLE_MS)
        self._screens.changed.connect(self.arrange)

    def present(self, toasts: list[Toast]) -> None:
        """Show these toasts, and no others."""
        labels = {toast.id: toast.button_labels for toast in toasts}
        for toast_id, window in list(self.windows.items()):
            # A window keeps the buttons that it was made with, so other buttons need a new one.
            if window.toast.button_labels != labels.get(toast_id):
                del self.windows[toast_id]
                window.hide()
                window.deleteLater()
        for toast in toasts:
            if toast.id in self.windows:
                self.windows[toast.id].present(toast)
            else:
                self.windows[toast.id] = ToastWindow(toast)
                self.windows[toast.id].installEventFilter(self)
        self.arrange()

    def arrange(self) -> None:
        """Position the windows, and hide those that do not fit on the screen.

        Nothing moves while the pointer is over a toast, so that a click cannot hit the wrong one.
        """
        if not self.windows or any(window.underMouse() for window in self.windows.values()):
            return
        icon = self._icon_geometry().center()
        area = free_area(icon)
        stacks_downwards = icon.y() < area.center().y()
        used_height = 0
        for window in self.windows.values():
            left = self._left_edge(area, window.width(), at_left=icon.x() < area.center().x())
            if stacks_downwards:
                top = area.y() + used_height
            else:
                top = area.y() + area.height() - used_height - window.height()
            window.move(move_inside(area, QPoint(left, top), window.size()))
            window.setVisible(used_height + window.height() <= area.height())
            used_height += window.height() + GRID

    def _left_edge(self, area: QRect, width: int, *, at_left: bool) -> int:
        """Return a toast's x: at the screen's side, or beside the panel if that is in the way."""
        left = area.x() if at_left else area.x() + area.width() - width
        panel = self._panel_geometry()
        if not panel.intersects(QRect(left, area.y(), width, area.height())):
            return left
        return panel.x() + panel.width() + GRID if at_left else panel.x() - GRID - width

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.arrange()
        return False

"""Toasts as our own windows, stacked in the tray's corner."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtGui import QMouseEvent, QPaintEvent
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import column, row, say, sheet_width
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label, button
from ctxtray.ui.tray.gauges import Ring
from ctxtray.ui.tray.overlay import free_area, inside, make_overlay, paint_sheet
from ctxtray.ui.tray.toasts.content import Toast
from ctxtray.ui.tray.toasts.emblem import EMBLEM_SIDE, draw_emblem

_RADIUS = 12
_DOCKING_MS = 500  # at a new scale the icon docks afresh, and its place is unknown meanwhile


class _Emblem(QWidget):
    """The icon of a toast that is not about the gauge."""

    def __init__(self, glyph: str, tone: Tone) -> None:
        super().__init__()
        self.setFixedSize(EMBLEM_SIDE, EMBLEM_SIDE)
        self._glyph, self._tone = glyph, tone

    def paintEvent(self, event: QPaintEvent) -> None:
        draw_emblem(self, EMBLEM_SIDE, self._glyph, self._tone)


class ToastWindow(QWidget):
    """One toast. It takes no focus, and a click beside its buttons opens the panel."""

    def __init__(self, toast: Toast) -> None:
        super().__init__()
        make_overlay(self, _RADIUS, takes_focus=False)
        self.setAttribute(Qt.WidgetAttribute.WA_X11NetWmWindowTypeNotification)
        self.setWindowTitle("Context Tray toast")
        self.toast = toast
        self._emblem = _Emblem(toast.glyph, toast.tone) if toast.glyph else Ring(56, 5, "caption")
        self._title, self._session = ElidedLabel(role="heading", tone=toast.tone), ElidedLabel()
        self._text = Label(role="caption", tone="muted", wrap=True)
        self._buttons = [
            button(
                choice.label,
                partial(self._choose, number),
                "primary" if choice.primary else "plain",
            )
            for number, choice in enumerate(toast.choices)
        ]
        self._lay_out()
        self.setFixedWidth(sheet_width(self))
        self.present(toast)

    def _lay_out(self) -> None:
        close = IconButton("close", _("Dismiss"))
        close.clicked.connect(lambda: self.toast.dismiss())
        heading = row(column(self._title, self._session, gap=2), close)
        heading.setAlignment(close, Qt.AlignmentFlag.AlignTop)
        text = row(column(self._text))
        top = row(self._emblem, column(heading, text, None, gap=2), gap=12)
        top.setAlignment(self._emblem, Qt.AlignmentFlag.AlignTop)
        lines = [
            row(*self._buttons[start : start + 2], None)
            for start in range(0, len(self._buttons), 2)
        ]
        if self.toast.mute:
            (lines[-1] if lines else text).addWidget(button(_("Mute"), self.toast.mute, "quiet"))
        self.setLayout(column(top, *([column(*lines)] if lines else []), gap=12, margin=2 * GRID))

    def _choose(self, number: int) -> None:
        self.toast.choices[number].act()

    def present(self, toast: Toast) -> None:
        self.toast = toast
        if isinstance(self._emblem, Ring):
            self._emblem.present(toast.view)
        self._title.setText(toast.title)
        say(self._session, toast.session)
        self._text.setText(toast.text)
        self.setAccessibleName(f"{toast.title}: {toast.session}")
        for made, choice in zip(self._buttons, toast.choices, strict=True):
            made.setEnabled(choice.enabled)
        self.ensurePolished()
        if not self.underMouse():
            self.setFixedHeight(self.heightForWidth(self.width()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.toast.open()

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_sheet(self, _RADIUS, theme.colors().surface)


class ToastStack(QObject):
    """Keeps a window for each toast, and places them."""

    def __init__(self, anchor: Callable[[], QRect], obstacle: Callable[[], QRect]) -> None:
        """`anchor` gives the tray icon's place, and `obstacle` that of the panel, which toasts try to avoid."""
        super().__init__()
        self._anchor, self._obstacle = anchor, obstacle
        self.windows: dict[tuple[str, str], ToastWindow] = {}
        Screens(self, _DOCKING_MS).changed.connect(self.arrange)

    def present(self, toasts: list[Toast]) -> None:
        labels = {toast.id: _labels(toast) for toast in toasts}
        for gone in [
            key for key, window in self.windows.items() if _labels(window.toast) != labels.get(key)
        ]:
            window = self.windows.pop(gone)
            window.hide()
            window.deleteLater()
        for toast in toasts:
            if toast.id in self.windows:
                self.windows[toast.id].present(toast)
            else:
                self.windows[toast.id] = ToastWindow(toast)
                self.windows[toast.id].installEventFilter(self)
        self.arrange()

    def close(self) -> None:
        self.present([])

    def arrange(self) -> None:
        """Those that find no room wait for a place. None moves while the pointer is on one."""
        if not self.windows or any(window.underMouse() for window in self.windows.values()):
            return
        anchor, obstacle = self._anchor().center(), self._obstacle()
        area = free_area(anchor)
        at_left, at_top, offset = anchor.x() < area.center().x(), anchor.y() < area.center().y(), 0
        for window in self.windows.values():
            left = area.left() if at_left else area.right() + 1 - window.width()
            if obstacle.intersects(QRect(left, area.top(), window.width(), area.height())):
                left = (
                    obstacle.right() + 1 + GRID
                    if at_left
                    else obstacle.left() - GRID - window.width()
                )
            top = area.top() + offset if at_top else area.bottom() + 1 - offset - window.height()
            window.move(inside(area, QPoint(left, top), window.size()))
            offset += window.height() + GRID
            window.setVisible(offset - GRID <= area.height())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.arrange()
        return False


def _labels(toast: Toast) -> list[str]:
    """A window keeps the buttons that it was made with."""
    return [choice.label for choice in toast.choices]

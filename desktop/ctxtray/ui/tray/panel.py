"""The panel: a sheet beside the tray icon, or an ordinary window where that cannot be."""

import time

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QHideEvent, QKeyEvent, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import column, holding, padded, row, say, sheet_width
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import (
    ElidedLabel,
    IconButton,
    Label,
    button,
    card,
    rule,
    tooltip_text,
)
from ctxtray.ui.tray.gauges import ActivityLabel, Ring
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import failure_notice, notices
from ctxtray.ui.tray.overlay import beside, free_area, inside, make_overlay, on_wayland, paint_sheet
from ctxtray.ui.tray.panel_blocks import NoticeStack, Reading, RolloverCard
from ctxtray.ui.tray.panel_figures import PanelFigures, usage_details, usage_line
from ctxtray.ui.tray.session_list import SessionList
from ctxtray.ui.tray.wording import name_of, project_of

_RADIUS = 12
_MOST_NOTICES = 2
_TITLE_BAR = 4 * GRID
_WAYLAND_BARS = (
    11 * GRID
)  # Wayland tells us neither the title bar's height nor the room that the taskbar takes


class Panel(QWidget):
    """Shows one session in full and the others in a list. While it is hidden, it reads and computes nothing."""

    wants_menu = Signal(QPoint)
    wants_viewer = Signal()
    wants_usage = Signal()
    wants_settings = Signal()
    wants_preview = Signal(object)
    wants_hand_off = Signal(object)
    closed = Signal()
    placed = Signal()
    """It came, went or moved."""

    def __init__(self, model: TrayModel, *, sheet: bool) -> None:
        super().__init__()
        self._model, self.sheet = model, sheet
        self.view: SessionView | None = None
        self.left_at = 0.0
        """When it last hid because the person turned elsewhere."""
        self._chosen: str | None = None
        self._insisted_on = 0
        self._placed_height = 0
        self._figures: PanelFigures | None = None
        self.setWindowTitle(_("Context Tray demo") if model.demo else "Context Tray")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        if sheet:
            make_overlay(self, _RADIUS, takes_focus=True)
        self._build()
        model.changed.connect(self._update)
        Screens(self).changed.connect(self._fit)

    def _build(self) -> None:
        self._title, self._place = (
            ElidedLabel(role="heading"),
            ElidedLabel(role="caption", tone="muted"),
        )
        self._activity = ActivityLabel()
        self._pin, more = (
            IconButton("pin", _("Pin this session")),
            IconButton("more", _("All actions")),
        )
        self._pin.setCheckable(True)
        self._pin.clicked.connect(
            lambda on: self._model.pin(self.view.key if on and self.view else None)
        )
        more.clicked.connect(
            lambda: self.wants_menu.emit(more.mapToGlobal(more.rect().bottomLeft()))
        )
        self._reading, self.rollover = Reading(), RolloverCard(self._model)
        self.rollover.button.clicked.connect(self._stay)
        self._empty = QWidget()
        waiting = Label(_("Sessions appear here by themselves."), tone="muted", wrap=True)
        text = column(None, Label(_("No session yet"), "title"), waiting, None, gap=4)
        self._empty.setLayout(row(Ring(64, 6), text, gap=2 * GRID))
        self._failure, self._notices, self.others = NoticeStack(), NoticeStack(), SessionList()
        self.others.chosen.connect(self._choose)
        self.rollover.wants_preview.connect(self.wants_preview)
        self._subtitle = holding(
            row(self._activity, self._place, gap=0)
        )  # an empty row would leave the title no width
        header = row(column(self._title, self._subtitle, gap=2), self._pin, more, gap=2)
        blocks = (
            self._empty,
            self._reading,
            self._failure,
            self.rollover,
            self._notices,
            self.others,
        )
        body = padded(column(header, *blocks, gap=10), 16, 14, 16, 10)
        if self._model.demo:
            banner = card("accent")
            label = Label(
                _("Demo: real dsh, a scripted model, a throw-away home."),
                "caption",
                "accent",
                wrap=True,
            )
            banner.setLayout(row(label, margin=GRID))
            body.insertWidget(0, banner)
        self._body, self._scroll = QWidget(), QScrollArea(widgetResizable=True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        body.addStretch()
        self._body.setLayout(body)
        self._body.installEventFilter(self)
        self._scroll.setWidget(self._body)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.viewport().setAutoFillBackground(False)
        self._body.setAutoFillBackground(False)
        self._link = ElidedLabel(role="caption", tone="muted")
        links = (
            button(_("Archive"), self.wants_viewer.emit, "quiet"),
            button(_("Usage"), self.wants_usage.emit, "quiet"),
            button(_("Settings"), self.wants_settings.emit, "quiet"),
        )
        self._footer = row(self._link, *links, gap=0)
        self._footer.setStretch(0, 1)
        self._footer.setContentsMargins(16, GRID, GRID, GRID)
        self.setLayout(column(self._scroll, rule(), self._footer, gap=0, margin=1))
        self.setFixedWidth(sheet_width(self))

    def open(self, anchor: QRect, key: str | None = None) -> None:
        self._chosen = key or self._chosen
        self._present(self._wanted())
        if self.isVisible() and self._room() < min(self._content_height(), self._screen_room()):
            chosen = self._chosen
            self.hide()  # so that the compositor places it afresh
            self.open(anchor, chosen)
            return
        if self.sheet and not self.isVisible():
            self.move(
                anchor.center() - self.rect().center()
            )  # so that it fits itself to the icon's screen
        _lay_out_afresh(self._body)
        self._fit()
        if self.sheet and not self.isVisible():
            self.move(beside(anchor, self.size()))
        self.showNormal()
        self.raise_()
        self.activateWindow()
        self.setFocus()

    def _update(self) -> None:
        if not self.isVisible():
            return
        # The button's target must not change under the pointer, or under a finger on the space bar.
        held = (
            self.view.key
            if self.view and (self.underMouse() or self.rollover.button.hasFocus())
            else None
        )
        self._present(self._model.snapshot.session(held) if held else self._wanted())

    def _wanted(self) -> SessionView | None:
        snapshot = self._model.snapshot
        return snapshot.session(self._chosen) or snapshot.foremost(self._model.state.pinned)

    def _choose(self, key: str) -> None:
        self._chosen = key
        self._present(self._model.snapshot.session(key))

    def _stay(self) -> None:
        """Keep the clicked session, and so its receipt, until the sheet hides. An ordinary window would for ever."""
        if self.sheet and self.view:
            self._chosen = self.view.key

    def _present(self, view: SessionView | None) -> None:
        self.view, model = view, self._model
        for part in (self._subtitle, self._pin, self._reading, self.rollover):
            part.setVisible(view is not None)
        self._empty.setVisible(view is None)
        self._title.setText(name_of(view, 200) if view else "Context Tray")
        say(self._place, _whereabouts(view) if view else "")
        failure = view and failure_notice(model, view, self.wants_hand_off.emit)
        if view:
            self._activity.present(view.status)
            self._pin.setChecked(view.key == model.state.pinned)
            self._reading.present(view, model.snapshot.settings, brief=failure is not None)
            self.rollover.present(view)
            self._live_figures().update(view, model.snapshot, model.clock())
        self._present_figures()
        self._link.setText(self._connection(view))
        self._failure.present([failure] if failure else [])
        self._notices.present(notices(model)[:_MOST_NOTICES])
        self.others.present(model.snapshot, view)

    def _connection(self, view: SessionView | None) -> str:
        snapshot = self._model.snapshot
        home = next(
            (home for home in snapshot.homes if view is None or home.home == view.ref.home), None
        )
        names = {
            "running": _("Connected") if snapshot.settings.auto else _("Automation paused"),
            "installed": _("Waiting for dsh") if snapshot.settings.auto else _("Automation paused"),
            "watching": _("Only watching"),
            "broken": _("Engine down"),
        }
        return names.get(home.state if home else "", _("Not connected"))

    def _live_figures(self) -> PanelFigures:
        if self._figures is None:
            self._figures = PanelFigures(self)
            self._figures.changed.connect(self._present_figures)
        return self._figures

    def _present_figures(self) -> None:
        if self.view and self._figures:
            self.rollover.present_sizes(self._figures.preview(self.view))
            self._reading.usage.setText(usage_line(self.view, self._figures.today))
            self._reading.usage.setToolTip(
                tooltip_text(usage_details(self.view, self._figures.today))
            )

    def _fit(self) -> None:
        """Take the height of the content, as far as the screen allows."""
        height = min(self._content_height(), self._room())
        if not self.isVisible():
            self._placed_height = height
        self._body.setMaximumWidth(self.width() - 2)
        grown = height > self.height()
        if height != self.height() or self.maximumHeight() != height:
            self.setFixedHeight(height)
        # Until the window manager has placed an ordinary window, Qt takes it to be in the corner, with no frame.
        if (
            self.isVisible()
            and not on_wayland()
            and (self.sheet or self.windowHandle().isExposed())
        ):
            area, frame = free_area(self.geometry().center()), self.frameGeometry()
            if (place := inside(area, frame.topLeft(), frame.size())) != frame.topLeft() and (
                self.sheet or grown
            ):
                self.move(place)

    def _content_height(self) -> int:
        self.ensurePolished()
        return self._body.heightForWidth(self.width() - 2) + self._footer.sizeHint().height() + 3

    def _screen_room(self) -> int:
        taken = 0 if self.sheet else _WAYLAND_BARS if on_wayland() else _TITLE_BAR
        return free_area(self.geometry().center()).height() - taken

    def _room(self) -> int:
        """On Wayland it cannot move up as it grows. It was placed in the middle, so half the spare room is below it."""
        room = self._screen_room()
        return (
            min(room, (room + self._placed_height) // 2)
            if on_wayland() and self.isVisible()
            else room
        )

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Move):
            self.placed.emit()
        elif event.type() == QEvent.Type.Leave:
            self._update()
        elif (
            event.type() == QEvent.Type.WindowDeactivate
            and self.sheet
            and not QApplication.activePopupWidget()
        ):
            if self.isVisible():
                self.left_at = time.monotonic()
            self.hide()
        return super().event(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.sheet:
            self.hide()
        else:
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self._chosen = None
        if self._figures:
            self._figures.deleteLater()
            self._figures = None

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        # A compositor may answer with the height at which we opened. Ask once more; a tiling one would never agree.
        if event.spontaneous() and self.height() != self.maximumHeight() != self._insisted_on:
            self._insisted_on = self.maximumHeight()
            QTimer.singleShot(0, self, lambda: self.resize(self.maximumSize()))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.sheet:
            paint_sheet(self, _RADIUS, theme.colors().window)


def _lay_out_afresh(widget: QWidget) -> None:
    """Qt updates the layouts of a hidden window only as it shows it, too late for choosing its height."""
    for part in (*reversed(widget.findChildren(QWidget)), widget):
        if layout := part.layout():
            layout.invalidate()
            layout.activate()


def _whereabouts(view: SessionView) -> str:
    window = _("Window #{number}").format(number=view.status.window_no)
    return "".join(f" · {part}" for part in (window, project_of(view)) if part)

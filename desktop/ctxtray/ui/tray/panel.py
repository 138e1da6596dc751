"""The panel: a sheet beside the tray icon, or an ordinary window where that cannot be."""

import time

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QHideEvent, QKeyEvent, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication, QBoxLayout, QScrollArea, QWidget

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common import theme
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    lay_out_afresh,
    padded,
    row,
    sheet_width,
    widget_with_layout,
)
from ctxtray.ui.common.screens import Screens
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label, button, card, restyle, rule
from ctxtray.ui.tray.gauges import ActivityLabel, Ring
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import failure_notice, notices, wait_notice
from ctxtray.ui.tray.overlay import beside, free_area, inside, make_overlay, on_wayland, paint_sheet
from ctxtray.ui.tray.panel_blocks import NeedBanner, NoticeStack, Reading, RolloverCard
from ctxtray.ui.tray.panel_figures import PanelFigures
from ctxtray.ui.tray.recent_list import RECENT_COUNT, RecentList
from ctxtray.ui.tray.session_list import SessionList
from ctxtray.ui.tray.wording import dotted, name_of, project_of

_RADIUS = 12
_BORDER = 1
_RULE = 1
_MOST_NOTICES = 2
_TITLE_BAR = 4 * GRID
_WAYLAND_BARS = 11 * GRID
"""Wayland tells us neither the title bar's height nor the room that the taskbar takes."""


class Panel(QWidget):
    """Shows one session in full and the others in a list. While hidden, it computes nothing."""

    wants_menu = Signal(QPoint)
    wants_viewer = Signal(object)
    wants_usage = Signal()
    wants_settings = Signal()
    wants_preview = Signal(object)
    wants_hand_off = Signal(object)
    closed = Signal()
    placed = Signal()
    """The panel was shown, hidden or moved."""

    def __init__(self, model: TrayModel, *, sheet: bool) -> None:
        super().__init__()
        self._model = model
        self.sheet = sheet
        self.view: SessionView | None = None
        self.left_at = 0.0
        """When it last hid because the person turned elsewhere."""
        self._chosen: str | None = None
        """The key of the session that the person has picked, until the panel hides."""
        self._insisted_height = 0
        """The last height that we asked the compositor for a second time."""
        self._opened_height = 0
        self._place = QPoint()
        """Where a sheet belongs. Qt's own idea of that is unsure while it is being shown."""
        self._figures: PanelFigures | None = None
        self.setWindowTitle(_("Context Tray demo") if model.demo else "Context Tray")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        if sheet:
            make_overlay(self, _RADIUS, takes_focus=True)
        body = self._build_body()
        self._footer = self._build_footer()
        self.setLayout(column(body, rule(), self._footer, gap=0, margin=_BORDER))
        self.setFixedWidth(sheet_width(self))
        model.changed.connect(self._update)
        Screens(self).changed.connect(self._fit)

    def _build_header(self) -> QBoxLayout:
        self._title = ElidedLabel(role="heading")
        self._activity = ActivityLabel()
        self._whereabouts = ElidedLabel(role="caption", tone="muted")
        # This is a widget, since an empty layout would leave the title no width.
        self._subtitle = widget_with_layout(row(self._activity, self._whereabouts, gap=0))
        self._open = IconButton("open", _("Open in dsh"))
        self._open.clicked.connect(self._open_in_dsh)
        self._pin = IconButton("pin", _("Pin this session"))
        self._pin.setCheckable(True)
        self._pin.clicked.connect(
            lambda on: self._model.pin(self.view.key if on and self.view else None)
        )
        more = IconButton("more", _("All actions"))
        more.clicked.connect(
            lambda: self.wants_menu.emit(more.mapToGlobal(more.rect().bottomLeft()))
        )
        return row(column(self._title, self._subtitle, gap=2), self._open, self._pin, more, gap=2)

    def _build_body(self) -> QScrollArea:
        header = self._build_header()
        hint = Label(_("Sessions appear here by themselves."), tone="muted", wrap=True)
        no_session = column(STRETCH, Label(_("No session yet"), "title"), hint, STRETCH, gap=4)
        self._empty = widget_with_layout(row(Ring(64, 6), no_session, gap=2 * GRID))
        self._reading = Reading()
        self._banner = NeedBanner()
        self._banner.chosen.connect(self._choose)
        self.rollover = RolloverCard(self._model)
        self.rollover.button.clicked.connect(self._stay_with_session)
        self.rollover.wants_preview.connect(self.wants_preview)
        self._continue = button(_("Continue in a new session"), lambda: self._go_on(self.view))
        self._continue.setObjectName("continue")
        self._notices = NoticeStack()
        self.others = SessionList()
        self.others.chosen.connect(self._choose)
        self.recent = RecentList()
        self.recent.wants_viewer.connect(self.wants_viewer)
        self.recent.wants_to_continue.connect(self._go_on)
        blocks = column(
            self._banner,
            header,
            self._notices,
            self._empty,
            self._reading,
            self.rollover,
            self._continue,
            self.others,
            self.recent,
            STRETCH,
            gap=10,
        )
        if self._model.demo:
            text = _("Demo: real dsh, a scripted model, a throw-away home.")
            banner = card("accent")
            banner.setLayout(row(Label(text, "caption", "accent", wrap=True), margin=GRID))
            blocks.insertWidget(0, banner)

        self._body = widget_with_layout(padded(blocks, 16, 14, 16, 10))
        self._body.installEventFilter(self)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(self._body)
        scroll.viewport().setAutoFillBackground(False)
        self._body.setAutoFillBackground(False)
        return scroll

    def _build_footer(self) -> QBoxLayout:
        self._connection = ElidedLabel(role="caption", tone="muted")
        footer = row(
            self._connection,
            button(_("Archive"), lambda: self.wants_viewer.emit(self.view), "quiet"),
            button(_("Usage"), self.wants_usage.emit, "quiet"),
            button(_("Settings"), self.wants_settings.emit, "quiet"),
            gap=0,
        )
        footer.setStretch(0, 1)
        return padded(footer, 16, GRID, GRID, GRID)

    def open(self, icon: QRect, key: str | None = None) -> None:
        """Show the panel beside the icon, on the session with this key if one is given."""
        self._chosen = key or self._chosen
        self._present(self._wanted())
        if self.isVisible() and self._room() < min(self._content_height(), self._screen_room()):
            chosen = self._chosen
            self.hide()  # so that the compositor places it afresh
            self.open(icon, chosen)
            return
        needs_placing = self.sheet and not self.isVisible()
        if needs_placing:
            self.move(icon.center() - self.rect().center())  # to be fitted to the icon's screen
        lay_out_afresh(self._body)
        self._fit()
        if needs_placing:
            self._place = beside(icon, self.size())
            self.move(self._place)
        self.showNormal()
        self.raise_()
        self.activateWindow()
        self.setFocus()

    def _update(self) -> None:
        if not self.isVisible():
            return
        # The button's session must not change under the pointer, or a finger on the space bar.
        if self.view and (self.underMouse() or self.rollover.button.hasFocus()):
            self._present(self._model.snapshot.session(self.view.key))
        else:
            self._present(self._wanted())

    def _wanted(self) -> SessionView | None:
        """Return the session that the person has picked, or else the one on the icon."""
        return self._model.snapshot.session(self._chosen) or self._model.session_to_show()

    def _choose(self, key: str) -> None:
        self._chosen = key
        self._present(self._model.snapshot.session(key))

    def _open_in_dsh(self) -> None:
        if self.view:
            self._model.open_in_dsh(self.view)

    def _stay_with_session(self) -> None:
        """Keep showing the clicked session, and so its receipt, until the sheet hides.

        An ordinary window may never hide, so it does not do this.
        """
        if self.sheet and self.view:
            self._chosen = self.view.key

    def _go_on(self, view: SessionView | None) -> None:
        """Continue a session in a new one, and show the old one, which gets the receipt."""
        if view:
            self._model.ask(view, "continue")
            self._choose(view.key)

    def _present(self, view: SessionView | None) -> None:
        self.view = view
        model = self._model
        for part in (self._subtitle, self._open, self._pin, self._reading, self.rollover):
            part.setVisible(view is not None)
        self._empty.setVisible(view is None)
        need = None
        if view:
            failure = failure_notice(model, view, self.wants_hand_off.emit)
            need = wait_notice(model, view) or failure
            window = _("Window #{number}").format(number=view.status.window_no)
            self._title.setText(name_of(view, 200))
            self._activity.present(view.status)
            self._whereabouts.setText(" · " + dotted(window, project_of(view)))
            self._pin.setChecked(view.key == model.state.pinned)
            brief = need is not None
            self._reading.present(view, model.snapshot.settings, model.clock(), brief=brief)
            self.rollover.present(view)
            if self._figures is None:
                self._figures = PanelFigures(self)
                self._figures.changed.connect(self._present_figures)
            self._figures.update(view, model.snapshot, model.clock())
            self._present_figures()
        else:
            self._title.setText("Context Tray")
        self._connection.setText(self._connection_text(view))
        needy = model.snapshot.sessions_needing_user()
        self._banner.present([each for each in needy if view is None or each.key != view.key])
        own_notices = [need] if need else []
        self._notices.present(own_notices + notices(model)[:_MOST_NOTICES])
        self.others.present(model.snapshot, view)
        self._present_continue(view)
        all_idle = not any(each.active and not each.blank for each in model.snapshot.sessions)
        model.follow_recent(RECENT_COUNT if all_idle else 0)
        self.recent.present(model.snapshot.sessions if all_idle else (), view)

    def _present_continue(self, view: SessionView | None) -> None:
        """Offer a new session once the agent rests, and prominently once the session is idle."""
        resting = view is not None and view.status.activity not in ("working", "waiting")
        self._continue.setVisible(view is not None and view.can_continue and resting)
        if view is None:
            return
        command = view.pending_command
        self._continue.setEnabled(command is None or command.action != "continue")
        was_continued = view.receipt is not None and view.receipt.new_session_id is not None
        restyle(self._continue, "kind", "quiet" if view.active or was_continued else "plain")

    def _connection_text(self, view: SessionView | None) -> str:
        """Return how we are connected to the session's dsh home, or to the first home."""
        snapshot = self._model.snapshot
        homes = [home for home in snapshot.homes if view is None or home.home == view.ref.home]
        state = homes[0].state if homes else ""
        if state in ("running", "installed") and not snapshot.settings.auto:
            return _("Automation paused")
        texts = {
            "running": _("Connected"),
            "installed": _("Waiting for dsh"),
            "watching": _("Only watching"),
            "broken": _("Engine down"),
        }
        return texts.get(state, _("Not connected"))

    def _present_figures(self) -> None:
        if self.view and self._figures:
            today = self._figures.today.result
            after = self._figures.tokens_after_rollover(self.view)
            self.rollover.present_sizes(self.view.status.likely_tokens, after)
            self._reading.present_usage(self._figures.usage(self.view), today)

    def _fit(self) -> None:
        """Take the height of the content, as far as the screen allows."""
        height = min(self._content_height(), self._room())
        if not self.isVisible():
            self._opened_height = height
        self._body.setMaximumWidth(self.width() - 2 * _BORDER)
        grown = height > self.height()
        if height != self.height() or self.maximumHeight() != height:
            self.setFixedHeight(height)
        if not self.isVisible() or on_wayland():
            return
        # An ordinary window is moved back on to the screen only when it has grown. Until the
        # window manager has placed it, Qt takes it to be in the corner, with no frame.
        if self.sheet or (grown and self.windowHandle().isExposed()):
            frame = QRect(self._place, self.size()) if self.sheet else self.frameGeometry()
            self._place = inside(free_area(frame.center()), frame.topLeft(), frame.size())
            if self._place != self.pos():
                self.move(self._place)

    def _content_height(self) -> int:
        self.ensurePolished()
        body_height = self._body.heightForWidth(self.width() - 2 * _BORDER)
        return body_height + _RULE + self._footer.sizeHint().height() + 2 * _BORDER

    def _screen_room(self) -> int:
        """Return the greatest height that fits on the screen."""
        height = free_area(self.geometry().center()).height()
        if self.sheet:
            return height
        return height - (_WAYLAND_BARS if on_wayland() else _TITLE_BAR)

    def _room(self) -> int:
        """Return the greatest height that the panel can take where it is now."""
        room = self._screen_room()
        if on_wayland() and self.isVisible():
            # It cannot move up as it grows. It opened centred, so half the spare room is below it.
            return min(room, (room + self._opened_height) // 2)
        return room

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Move):
            self.placed.emit()
        elif kind == QEvent.Type.Leave:
            self._update()
        elif kind == QEvent.Type.WindowDeactivate:
            menu_is_open = QApplication.activePopupWidget() is not None
            if self.sheet and self.isVisible() and not menu_is_open:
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
        self._model.follow_recent(0)
        if self._figures:
            self._figures.deleteLater()
            self._figures = None

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        # A compositor may answer with the height at which we opened.
        # Ask only once more, since a tiling one would never agree.
        wanted = self.maximumHeight()
        if event.spontaneous() and self.height() != wanted and self._insisted_height != wanted:
            self._insisted_height = wanted
            QTimer.singleShot(0, self, lambda: self.resize(self.maximumSize()))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.sheet:
            paint_sheet(self, _RADIUS, theme.colors().window)

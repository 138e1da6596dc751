"""The panel, which is the tray's main window.

It normally opens as a frameless popup beside the tray icon, and hides when it loses the focus.
Where there is no icon, or on Wayland where we cannot place a window, it is an ordinary window. Its
height follows its content.
"""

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
from ctxtray.ui.tray.overlay import (
    free_area,
    make_overlay,
    move_inside,
    on_wayland,
    paint_overlay,
    place_beside,
)
from ctxtray.ui.tray.panel_blocks import GaugeBlock, NeedsUserBanner, NoticeStack, RolloverCard
from ctxtray.ui.tray.panel_figures import PanelFigures
from ctxtray.ui.tray.recent_list import RECENT_COUNT, RecentList
from ctxtray.ui.tray.session_list import SessionList
from ctxtray.ui.tray.wording import join_with_dots, name_of, project_of

_RADIUS = 12
_BORDER = 1
_RULE_HEIGHT = 1
_MOST_NOTICES = 2
_TITLE_BAR_HEIGHT = 4 * GRID
_WAYLAND_BARS_HEIGHT = 11 * GRID
"""Our guess at the height of the title bar and the taskbar, which Wayland does not tell us."""


class Panel(QWidget):
    """Shows one session in full, and lists the others. While hidden, it is not updated."""

    menu_requested = Signal(QPoint)
    viewer_requested = Signal(object)
    usage_requested = Signal()
    settings_requested = Signal()
    preview_requested = Signal(object)
    hand_off_requested = Signal(object)
    closed = Signal()
    placed = Signal()
    """The panel was shown, hidden or moved."""

    def __init__(self, model: TrayModel, *, is_popup: bool) -> None:
        super().__init__()
        self._model = model
        self.is_popup = is_popup
        self.view: SessionView | None = None
        """The session that is shown in full."""
        self.dismissed_at = 0.0
        """The monotonic time at which the popup last hid because it lost the focus."""
        self._chosen_key: str | None = None
        """The session that the user has picked from a list. It is cleared when the panel hides."""
        self._retried_height = 0
        """The last height that we asked the compositor for a second time, in `resizeEvent`."""
        self._opened_height = 0
        """The height that the panel had when it was last shown."""
        self._position = QPoint()
        """Where we placed the popup. Qt's `pos` is unreliable while a window is being shown."""
        self._figures: PanelFigures | None = None
        """The usage and the size after a rollover. Its process lives only while the panel shows."""
        self.setWindowTitle(_("Context Tray demo") if model.demo else "Context Tray")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        if is_popup:
            make_overlay(self, _RADIUS, takes_focus=True)
        body = self._build_body()
        self._footer = self._build_footer()
        self.setLayout(column(body, rule(), self._footer, gap=0, margin=_BORDER))
        self.setFixedWidth(sheet_width(self))
        model.changed.connect(self._update)
        Screens(self).changed.connect(self._fit_height)

    def _build_header(self) -> QBoxLayout:
        self._title = ElidedLabel(role="heading")
        self._activity = ActivityLabel()
        self._location = ElidedLabel(role="caption", tone="muted")
        # This is a widget, since an empty layout would leave the title no width.
        self._subtitle = widget_with_layout(row(self._activity, self._location, gap=0))
        self._open = IconButton("open", _("Open in dsh"))
        self._open.clicked.connect(self._open_in_dsh)
        self._pin = IconButton("pin", _("Pin this session"))
        self._pin.setCheckable(True)
        self._pin.clicked.connect(self._set_pinned)
        more = IconButton("more", _("All actions"))
        more.clicked.connect(
            lambda: self.menu_requested.emit(more.mapToGlobal(more.rect().bottomLeft()))
        )
        return row(column(self._title, self._subtitle, gap=2), self._open, self._pin, more, gap=2)

    def _build_body(self) -> QScrollArea:
        header = self._build_header()
        hint = Label(_("Sessions appear here by themselves."), tone="muted", wrap=True)
        no_session = column(STRETCH, Label(_("No session yet"), "title"), hint, STRETCH, gap=4)
        self._empty = widget_with_layout(row(Ring(side=64, stroke=6), no_session, gap=2 * GRID))
        self._gauge = GaugeBlock()
        self._banner = NeedsUserBanner()
        self._banner.chosen.connect(self._choose)
        self.rollover = RolloverCard(self._model)
        self.rollover.button.clicked.connect(self._stay_with_session)
        self.rollover.preview_requested.connect(self.preview_requested)
        self._continue = button(
            _("Continue in a new session"), lambda: self._continue_session(self.view)
        )
        self._continue.setObjectName("continue")
        self._notices = NoticeStack()
        self.others = SessionList()
        self.others.chosen.connect(self._choose)
        self.recent = RecentList()
        self.recent.viewer_requested.connect(self.viewer_requested)
        self.recent.continue_requested.connect(self._continue_session)

        blocks = column(
            self._banner,
            header,
            self._notices,
            self._empty,
            self._gauge,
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

        self._body = widget_with_layout(padded(blocks, left=16, top=14, right=16, bottom=10))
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
            button(_("Archive"), lambda: self.viewer_requested.emit(self.view), "quiet"),
            button(_("Usage"), self.usage_requested.emit, "quiet"),
            button(_("Settings"), self.settings_requested.emit, "quiet"),
            gap=0,
            wide=self._connection,
        )
        return padded(footer, left=16, top=GRID, right=GRID, bottom=GRID)

    def open(self, icon: QRect, key: str | None = None) -> None:
        """Show the panel beside the icon, on the session with this key if one is given."""
        self._chosen_key = key or self._chosen_key
        self._present(self._session_to_show())
        wanted_height = min(self._content_height(), self._screen_height())
        if self.isVisible() and self._available_height() < wanted_height:
            # On Wayland an open window cannot move up to make room, but a reopened one is centred.
            chosen = self._chosen_key
            self.hide()
            self.open(icon, chosen)
            return
        lay_out_afresh(self._body)
        if self.is_popup and not self.isVisible():
            # Go to the icon's screen first, since the height depends on the screen.
            self.move(icon.center() - self.rect().center())
            self._fit_height()
            self._position = place_beside(icon, self.size())
            self.move(self._position)
        else:
            self._fit_height()
        self.showNormal()
        self.raise_()
        self.activateWindow()
        self.setFocus()

    def is_in_sight(self) -> bool:
        """Return whether the panel is open and on top. An ordinary window may be covered."""
        return self.isVisible() and (self.is_popup or self.isActiveWindow())

    def _update(self) -> None:
        if not self.isVisible():
            return
        # Do not switch sessions while the user may be about to press the rollover button.
        if self.view and (self.underMouse() or self.rollover.button.hasFocus()):
            self._present(self._model.snapshot.session(self.view.key))
        else:
            self._present(self._session_to_show())

    def _session_to_show(self) -> SessionView | None:
        """Return the session that the user has picked, or else the one on the icon."""
        return self._model.snapshot.session(self._chosen_key) or self._model.session_to_show()

    def _choose(self, key: str) -> None:
        self._chosen_key = key
        self._present(self._model.snapshot.session(key))

    def _set_pinned(self, pinned: bool) -> None:
        self._model.pin(self.view.key if pinned and self.view else None)

    def _open_in_dsh(self) -> None:
        if self.view:
            self._model.open_in_dsh(self.view)

    def _stay_with_session(self) -> None:
        """Keep the popup on the session whose button was clicked, so that its receipt is seen.

        An ordinary window may never hide, and would then stay on that session forever.
        """
        if self.is_popup and self.view:
            self._chosen_key = self.view.key

    def _continue_session(self, view: SessionView | None) -> None:
        """Continue a session in a new one, and show the old one, where the receipt will appear."""
        if view:
            self._model.send_command(view, "continue")
            self._choose(view.key)

    def _present(self, view: SessionView | None) -> None:
        """Fill the whole panel for this session, or for no session if `view` is None."""
        self.view = view
        model = self._model
        for part in (self._subtitle, self._open, self._pin, self._gauge, self.rollover):
            part.setVisible(view is not None)
        self._empty.setVisible(view is None)
        shown_notices = notices(model)[:_MOST_NOTICES]
        if view:
            failure = failure_notice(model, view, self.hand_off_requested.emit)
            session_notice = wait_notice(model, view) or failure
            if session_notice:
                shown_notices.insert(0, session_notice)
            self._present_session(view, brief=session_notice is not None)
        else:
            self._title.setText("Context Tray")
        self._notices.present(shown_notices)
        self._connection.setText(self._connection_text(view))
        self._present_continue(view)
        self._present_other_sessions(view)

    def _present_session(self, view: SessionView, *, brief: bool) -> None:
        """Fill the header, the gauge and the rollover card. `brief` hides the gauge's history."""
        model = self._model
        window = _("Window #{number}").format(number=view.status.window_no)
        self._title.setText(name_of(view, length=200))
        self._activity.present(view.status)
        self._location.setText(" · " + join_with_dots(window, project_of(view)))
        self._pin.setChecked(view.key == model.state.pinned)
        self._gauge.present(view, model.snapshot.settings, model.clock(), brief=brief)
        self.rollover.present(view)
        if self._figures is None:
            self._figures = PanelFigures(self)
            self._figures.changed.connect(self._present_figures)
        self._figures.update(view, model.snapshot, model.clock())
        self._present_figures()

    def _present_other_sessions(self, shown: SessionView | None) -> None:
        """Fill the banner and the lists. Recent sessions are listed only while none is active."""
        snapshot = self._model.snapshot
        shown_key = shown.key if shown else None
        needing_user = snapshot.sessions_needing_user()
        self._banner.present([view for view in needing_user if view.key != shown_key])
        self.others.present(snapshot, shown)
        all_idle = not any(view.active and not view.blank for view in snapshot.sessions)
        self._model.follow_recent(RECENT_COUNT if all_idle else 0)
        self.recent.present(snapshot.sessions if all_idle else (), shown)

    def _present_continue(self, view: SessionView | None) -> None:
        """Show the Continue button once the agent has stopped.

        It stands out only for an idle session that has not just been continued.
        """
        if view is None:
            self._continue.hide()
            return
        is_running = view.status.activity in ("working", "waiting")
        self._continue.setVisible(view.can_continue and not is_running)
        command = view.pending_command
        self._continue.setEnabled(command is None or command.action != "continue")
        was_continued = view.receipt is not None and view.receipt.new_session_id is not None
        restyle(self._continue, "kind", "quiet" if view.active or was_continued else "plain")

    def _connection_text(self, view: SessionView | None) -> str:
        """Return the footer's text on the connection to the session's home, or the first home."""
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
        """Show the figures that the worker process has computed so far."""
        if self.view and self._figures:
            today = self._figures.today.result
            after = self._figures.tokens_after_rollover(self.view)
            self.rollover.present_sizes(self.view.status.likely_tokens, after)
            self._gauge.present_usage(self._figures.usage(self.view), today)

    def _fit_height(self) -> None:
        """Resize the panel to the height of its content, as far as the screen allows."""
        height = min(self._content_height(), self._available_height())
        has_grown = height > self.height()
        self._body.setMaximumWidth(self.width() - 2 * _BORDER)
        if height != self.height() or height != self.maximumHeight():
            self.setFixedHeight(height)

        if not self.isVisible():
            self._opened_height = height
        elif self.is_popup:
            self._keep_on_screen(QRect(self._position, self.size()))
        elif has_grown and self.windowHandle().isExposed():  # until then, Qt knows no frame
            self._keep_on_screen(self.frameGeometry())

    def _keep_on_screen(self, frame: QRect) -> None:
        if on_wayland():
            return
        self._position = move_inside(free_area(frame.center()), frame.topLeft(), frame.size())
        if self._position != self.pos():
            self.move(self._position)

    def _content_height(self) -> int:
        self.ensurePolished()
        body_height = self._body.heightForWidth(self.width() - 2 * _BORDER)
        return body_height + _RULE_HEIGHT + self._footer.sizeHint().height() + 2 * _BORDER

    def _screen_height(self) -> int:
        """Return the greatest height that fits on the screen."""
        height = free_area(self.geometry().center()).height()
        if self.is_popup:
            return height
        return height - (_WAYLAND_BARS_HEIGHT if on_wayland() else _TITLE_BAR_HEIGHT)

    def _available_height(self) -> int:
        """Return the greatest height that the panel can take where it is now."""
        spare = self._screen_height() - self._opened_height
        if on_wayland() and self.isVisible() and spare > 0:
            # It cannot move up as it grows. It opened centred, so half the spare room is below it.
            return self._opened_height + spare // 2
        return self._screen_height()

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Move):
            self.placed.emit()
        elif kind == QEvent.Type.Leave:  # a switch of session may have waited for the pointer
            self._update()
        elif kind == QEvent.Type.WindowDeactivate:
            menu_is_open = QApplication.activePopupWidget() is not None
            if self.is_popup and self.isVisible() and not menu_is_open:
                self.dismissed_at = time.monotonic()
                self.hide()
        return super().event(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:  # the body's content has changed
            self._fit_height()
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.is_popup:
            self.hide()
        else:
            super().keyPressEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self._chosen_key = None
        self._model.follow_recent(0)
        if self._figures:
            self._figures.deleteLater()
            self._figures = None

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        # A compositor may reset our height to the one that we opened with. Ask for the right
        # height again, but only once, since a tiling compositor would never agree.
        wanted = self.maximumHeight()  # as set by `setFixedHeight`
        if event.spontaneous() and self.height() != wanted and self._retried_height != wanted:
            self._retried_height = wanted
            QTimer.singleShot(0, self, lambda: self.resize(self.maximumSize()))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.is_popup:
            paint_overlay(self, _RADIUS, theme.colors().window)

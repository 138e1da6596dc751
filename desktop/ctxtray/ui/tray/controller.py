"""The tray's controller, which connects the model to the icon, the menu, toasts and windows."""

import sys
import time
from typing import TYPE_CHECKING, TypeGuard, TypeVar

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QSystemTrayIcon, QWidget
from shiboken6 import isValid

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common import theme
from ctxtray.ui.common.icon import APP_LOOK, TrayIcon, icon_for
from ctxtray.ui.common.layout import column, row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button
from ctxtray.ui.tray.menu import TrayMenu
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import PanelNotice, notices
from ctxtray.ui.tray.overlay import can_float, on_wayland
from ctxtray.ui.tray.toasts.content import toasts
from ctxtray.ui.tray.toasts.popups import ToastStack
from ctxtray.ui.tray.wording import look_of, needs_user_line, summary

# Each window is imported when it is first opened, so that the tray starts quickly and stays small.
if TYPE_CHECKING:
    from ctxtray.ui.settings.window import SettingsWindow
    from ctxtray.ui.tray.floating import FloatingButton
    from ctxtray.ui.tray.panel import Panel
    from ctxtray.ui.tray.preview import PreviewWindow
    from ctxtray.ui.tray.toasts.notifications import Notifications
    from ctxtray.ui.viewer.window import ViewerWindow

W = TypeVar("W", bound=QWidget)

_SAME_CLICK_SECONDS = 0.3
"""A click on the icon takes the focus, which hides the panel before the click reaches us. A click
this soon after the panel hid is taken to be that one, and does not reopen it."""
_MOST_WAITING_IN_TOOLTIP = 2
_UNDOCKED = QRect(0, 0, 22, 22)
"""The geometry that Qt reports on X11 until the system tray has embedded the icon."""


class Tray(QObject):
    """Owns the tray's menus and windows, and keeps them up to date with the model."""

    def __init__(self, app: QApplication, icon: TrayIcon, model: TrayModel) -> None:
        super().__init__()
        self.icon = icon
        self.model = model
        self.panel: Panel | None = None
        self.floating: FloatingButton | None = None
        self._viewer: ViewerWindow | None = None
        self._settings_window: SettingsWindow | None = None
        self._dialog: QDialog | None = None
        self._preview: PreviewWindow | None = None
        self._settings = model.snapshot.settings
        self._had_first_snapshot = False
        self._seen_context_windows: set[tuple[str, int]] = set()
        """The session key and the window number of each context window that the demo has seen."""

        theme.install(app)
        app.setWindowIcon(icon_for(APP_LOOK))
        self.stack = ToastStack(self._icon_geometry, self._panel_geometry)
        self._notifications: Notifications | None = None
        if on_wayland():
            self._use_notifications()
        self.menu = TrayMenu(model, self)
        self._popup_menu: TrayMenu | None = None
        icon.setContextMenu(self.menu)
        icon.activated.connect(self._on_icon_clicked)
        model.changed.connect(self._present)
        model.failed.connect(self.open_panel)
        model.start()

    def close(self) -> None:
        """Stop following the sessions, and close every window."""
        self.model.close()
        self.stack.present([])
        if self._notifications:
            self._notifications.close()
        self.icon.hide()
        windows = (
            self.panel,
            self.floating,
            self._viewer,
            self._settings_window,
            self._dialog,
            self._preview,
        )
        for window in windows:
            if _exists(window):
                window.blockSignals(True)
                window.close()
                window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def open_panel(self, key: str | None = None) -> None:
        """Open the panel, on the session with this key if one is given."""
        from ctxtray.ui.tray.panel import Panel

        # A popup hides when it loses the focus, so there must be an icon to bring it back.
        has_icon = QSystemTrayIcon.isSystemTrayAvailable()
        is_popup = has_icon and not on_wayland() and not self.model.demo
        if self.panel and self.panel.is_popup != is_popup and not self.panel.isVisible():
            self._drop_panel()  # the system tray has come or gone since the panel was made
        if self.panel is None:
            panel = Panel(self.model, is_popup=is_popup)
            panel.menu_requested.connect(lambda at: self._show_menu(at, panel.view))
            panel.viewer_requested.connect(self.open_viewer)
            panel.usage_requested.connect(self.open_usage)
            panel.settings_requested.connect(self.open_settings)
            panel.preview_requested.connect(self.open_preview)
            panel.hand_off_requested.connect(self.hand_off)
            panel.closed.connect(self._panel_closed)
            panel.placed.connect(self.stack.arrange)
            self.panel = panel
        self.model.refresh()
        self.panel.open(self._icon_geometry(), key)

    def open_viewer(self, view: SessionView | None) -> None:
        """Open the archive viewer, and select this session in it if one is given."""
        from ctxtray.ui.viewer.window import ViewerWindow

        if not _exists(self._viewer):
            self._viewer = ViewerWindow(self._settings)
        if view:
            self._viewer.show_session(view.ref.home, view.status.session_id)
        _show_in_front(self._viewer)

    def open_usage(self) -> None:
        """Open the archive viewer on its page of token usage."""
        self.open_viewer(None)
        if self._viewer:
            self._viewer.show_usage()

    def open_settings(self) -> None:
        from ctxtray.ui.settings.window import SettingsWindow

        if not _exists(self._settings_window):
            self._settings_window = SettingsWindow()
        self._present_settings()
        _show_in_front(self._settings_window)

    def open_preview(self, view: SessionView) -> None:
        """Open the preview of this session's rollover, in place of any other session's."""
        from ctxtray.ui.tray.preview import PreviewWindow

        if _exists(self._preview) and self._preview.isVisible():
            if self._preview.view.key == view.key:
                _show_in_front(self._preview)
                return
            self._preview.reject()
        self._preview = PreviewWindow(self.model, view)
        _show_in_front(self._preview)

    def hand_off(self, view: SessionView) -> None:
        """Ask the user to confirm a hand-off of this session, and then send the command."""
        from ctxtray.ui.common.confirm import HandOffDialog

        dialog = HandOffDialog(view.status)
        dialog.accepted.connect(lambda: self.model.send_command(view, "handoff"))
        self._show_dialog(dialog)

    def start_clean(self, view: SessionView) -> None:
        """Ask the user to confirm a rollover that carries as little as possible, and send it."""
        from ctxtray.ui.common.confirm import StartCleanDialog

        dialog = StartCleanDialog(view.status)
        dialog.accepted.connect(lambda: self.model.send_command(view, "rollover", fresh=True))
        self._show_dialog(dialog)

    def copy_compact(self) -> None:
        """Put dsh's `/compact` command on the clipboard."""
        if on_wayland():
            self._show_dialog(CopyDialog("/compact"))
        else:
            QGuiApplication.clipboard().setText("/compact")
            self.model.confirm(_("Copied\nPaste it into dsh's input box."))

    def _show_dialog(self, dialog: QDialog) -> None:
        """Show a dialog, closing the previous one if it is still open."""
        if _exists(self._dialog):
            self._dialog.reject()
        self._dialog = dialog
        _show_in_front(dialog)

    def _present(self) -> None:
        """Bring everything that is on the screen up to date with the model."""
        if self.model.snapshot.settings != self._settings:
            self._apply_new_settings()
        view = self.model.snapshot.session_for_icon(self.model.state.pinned)
        current_notices = notices(self.model)
        self._present_icon(view, current_notices)
        self._present_settings()
        self._present_floating()
        self._open_panel_at_start(current_notices)
        if self.model.demo:
            self._show_demo_results()
        self._present_toasts()

    def _show_demo_results(self) -> None:
        """Open the viewer on each new context window, to show what the agent still knows."""
        for view in self.model.snapshot.sessions:
            context_window = (view.key, view.status.window_no)
            if view.blank or context_window in self._seen_context_windows:
                continue
            if self._seen_context_windows:  # the very first one has nothing to show yet
                self.open_viewer(view)
            self._seen_context_windows.add(context_window)

    def _present_icon(self, view: SessionView | None, current_notices: list[PanelNotice]) -> None:
        """Update the icon and its tooltip. `view` is the session that the icon's ring shows."""
        needing_user = self.model.snapshot.sessions_needing_user()
        activities = {each.status.activity for each in needing_user}
        dangers = [notice.title for notice in current_notices if notice.kind == "danger"]
        trouble = bool(dangers) or "failed" in activities
        look = look_of(view, trouble=trouble, waiting="waiting" in activities)

        tooltip = [needs_user_line(each) for each in needing_user[:_MOST_WAITING_IN_TOOLTIP]]
        if self.model.demo:
            tooltip.append(_("Context Tray demo"))
        if view:
            tooltip.append(summary(view))
        else:
            tooltip += ["Context Tray", _("No active session")]
        if dangers:
            tooltip.append(dangers[0])
        self.icon.present(look, "\n".join(tooltip))

    def _open_panel_at_start(self, current_notices: list[PanelNotice]) -> None:
        """Open the panel when the first snapshot arrives, if the icon alone is not enough.

        That is so in the demo, when something needs setting up, and when there is no system tray.
        """
        snapshot = self.model.snapshot
        is_placeholder = not (snapshot.homes or snapshot.fault)  # nothing has been read yet
        if self._had_first_snapshot or is_placeholder:
            return
        self._had_first_snapshot = True
        # These ids mean: dsh is not connected, dsh was not found, and the settings have an error.
        setup_notices = ("connect ", "no-home ", "settings")
        needs_setup = any(notice.id.startswith(setup_notices) for notice in current_notices)
        if self.model.demo or needs_setup or not QSystemTrayIcon.isSystemTrayAvailable():
            self.open_panel()

    def _present_settings(self) -> None:
        """Give the settings window, if it is open, the figures of the current session."""
        if _exists(self._settings_window):
            view = self.model.session_to_show()
            self._settings_window.show_figures(view.status if view else None, self._settings)

    def _present_toasts(self) -> None:
        """Show the toasts that are due, as our own windows or as desktop notifications."""
        if self.panel and self.panel.view and self.panel.is_in_sight():
            self.model.mark_command_seen(self.panel.view)
        display = self._notifications or self.stack
        display.present(toasts(self.model, self))

    def _present_floating(self) -> None:
        """Create or remove the floating button, as the user has chosen."""
        if self.model.state.floating and self.floating is None and can_float():
            from ctxtray.ui.tray.floating import FloatingButton

            floating = FloatingButton(self.model)
            self.floating = floating
            floating.panel_requested.connect(self.open_panel)
            floating.customContextMenuRequested.connect(
                lambda at: self._show_menu(floating.mapToGlobal(at), floating.view)
            )
            floating.show()
        elif self.floating and not self.model.state.floating:
            self.floating.hide()
            self.floating.deleteLater()
            self.floating = None

    def _apply_new_settings(self) -> None:
        old_language = self._settings.language
        self._settings = self.model.snapshot.settings
        if _exists(self._viewer):
            self._viewer.apply_settings(self._settings)
        if self._settings.language != old_language:
            self._rebuild_windows()

    def _rebuild_windows(self) -> None:
        """Recreate the open windows after the language has changed."""
        self.stack.present([])
        was_open = self.panel and self.panel.isVisible()
        self._drop_panel()
        if was_open:
            self.open_panel()
        if _exists(self._viewer):
            self._viewer = self._viewer.rebuilt()

    def _use_notifications(self) -> None:
        """Show toasts as desktop notifications, since we cannot place windows on Wayland."""
        from ctxtray.ui.tray.toasts.notifications import Notifications

        self._notifications = Notifications(self.model.clock)
        self._notifications.unavailable.connect(self._use_own_toasts)

    def _use_own_toasts(self) -> None:
        """Fall back to our own toast windows, when there is no notification server."""
        if self._notifications:
            self._notifications.close()
            self._notifications = None
            self._present_toasts()

    def _on_icon_clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS a click opens the menu.
        if reason != QSystemTrayIcon.ActivationReason.Trigger or sys.platform == "darwin":
            return
        if self.panel and self.panel.is_popup and self.panel.isVisible():
            self.panel.hide()
        elif not self.panel or time.monotonic() - self.panel.dismissed_at > _SAME_CLICK_SECONDS:
            self.open_panel()

    def _show_menu(self, at: QPoint, view: SessionView | None) -> None:
        """Show the menu for this session at a point of the screen."""
        if self._popup_menu is None:
            self._popup_menu = TrayMenu(self.model, self)
        self._popup_menu.show_for(view)
        self._popup_menu.winId()  # creates the native window, which `windowHandle` returns
        # Wayland places a popup only against a parent.
        parent = QApplication.activeWindow() or self.floating
        if parent and on_wayland():
            self._popup_menu.windowHandle().setTransientParent(parent.windowHandle())
        self._popup_menu.popup(at)

    def _panel_closed(self) -> None:
        """Quit if it is the demo, or if nothing is left that could open the panel again."""
        if self.model.demo or not (QSystemTrayIcon.isSystemTrayAvailable() or self.floating):
            QApplication.exit()

    def _drop_panel(self) -> None:
        if self.panel:
            self.panel.hide()
            self.panel.deleteLater()
            self.panel = None

    def _panel_geometry(self) -> QRect:
        return self.panel.frameGeometry() if self.panel and self.panel.isVisible() else QRect()

    def _icon_geometry(self) -> QRect:
        """Return the icon's rectangle on the screen.

        If that is unknown, return the right-hand corner of the screen on the side of the taskbar.
        """
        place = self.icon.geometry()
        if QSystemTrayIcon.isSystemTrayAvailable() and not place.isEmpty() and place != _UNDOCKED:
            return place
        screen = QGuiApplication.primaryScreen()
        free = screen.availableGeometry()
        bar_at_top = free.top() > screen.geometry().top()
        corner = free.topRight() if bar_at_top else free.bottomRight()
        return QRect(corner, corner)


class CopyDialog(QDialog):
    """Shows a dsh command with a button that copies it, for Wayland.

    There, an application may set the clipboard only after a click in one of its own windows. The
    icon's menu and the notifications do not count, since the desktop draws them.
    """

    def __init__(self, command: str) -> None:
        super().__init__()
        self.setWindowTitle(_("Copy a command"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._field = QLineEdit(command, readOnly=True)
        self._field.setAccessibleName(_("Command"))
        copy = button(_("Copy"), self._copy, "primary")
        copy.setDefault(True)
        hint = Label(_("Copy this, and paste it into dsh."), tone="muted", wrap=True)
        self.setLayout(column(hint, row(self._field, copy), margin=2 * GRID))
        self.setFixedSize(40 * GRID, self.heightForWidth(40 * GRID))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._field.text())
        self.accept()


def _exists(window: W | None) -> TypeGuard[W]:
    """Return whether a window has been made, and Qt has not deleted it since."""
    return window is not None and isValid(window)


def _show_in_front(window: QWidget) -> None:
    if window.isMinimized():
        window.showNormal()
    window.show()
    window.raise_()
    window.activateWindow()

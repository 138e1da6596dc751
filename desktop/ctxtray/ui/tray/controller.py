"""Joining the model to the icon, the menu, the toasts and the windows."""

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
from ctxtray.ui.tray.toasts.windows import ToastStack
from ctxtray.ui.tray.wording import look_of, need_of, summary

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
"""A click on the icon first takes the focus from the panel, and must not then reopen it."""
_NEEDS_IN_TOOLTIP = 2
_UNDOCKED = QRect(0, 0, 22, 22)
"""Where Qt says that the icon is on X11, until the tray has taken it in."""


class Tray(QObject):
    """Owns the tray's windows, and shows each change of the model in them."""

    def __init__(self, app: QApplication, icon: TrayIcon, model: TrayModel) -> None:
        super().__init__()
        self.icon = icon
        self.model = model
        self.panel: Panel | None = None
        self.floating: FloatingButton | None = None
        self._viewer: ViewerWindow | None = None
        self._settings_window: SettingsWindow | None = None
        self._question: QDialog | None = None
        self._preview: PreviewWindow | None = None
        self._settings = model.snapshot.settings
        self._greeted = False
        self._demo_windows: set[tuple[str, int]] = set()
        theme.install(app)
        app.setWindowIcon(icon_for(APP_LOOK))
        self.stack = ToastStack(self._icon_place, self._panel_place)
        self._notifications: Notifications | None = None
        if on_wayland():
            self._use_notifications()
        self.menu = TrayMenu(model, self)
        self._popup: TrayMenu | None = None
        icon.setContextMenu(self.menu)
        icon.activated.connect(self._clicked)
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
            self._question,
            self._preview,
        )
        for window in windows:
            if _exists(window):
                window.blockSignals(True)
                window.close()
                window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def quit(self) -> None:
        QApplication.exit()

    def open_panel(self, key: str | None = None) -> None:
        """Open the panel, on the session with this key if one is given."""
        from ctxtray.ui.tray.panel import Panel

        # A sheet hides when it loses the focus, so it needs an icon to bring it back.
        sheet = QSystemTrayIcon.isSystemTrayAvailable() and not on_wayland() and not self.model.demo
        if self.panel and self.panel.sheet != sheet and not self.panel.isVisible():
            self._drop_panel()
        if self.panel is None:
            panel = Panel(self.model, sheet=sheet)
            panel.wants_menu.connect(lambda at: self._pop_up(at, panel.view))
            panel.wants_viewer.connect(self.open_viewer)
            panel.wants_usage.connect(self.open_usage)
            panel.wants_settings.connect(self.open_settings)
            panel.wants_preview.connect(self.open_preview)
            panel.wants_hand_off.connect(self.hand_off)
            panel.closed.connect(self._panel_closed)
            panel.placed.connect(self.stack.arrange)
            self.panel = panel
        self.model.refresh()
        self.panel.open(self._icon_place(), key)

    def open_viewer(self, view: SessionView | None) -> None:
        """Open the archive, on this session if one is given."""
        from ctxtray.ui.viewer.window import ViewerWindow

        if not _exists(self._viewer):
            self._viewer = ViewerWindow(self._settings)
        if view:
            self._viewer.show_session(view.ref.home, view.status.session_id)
        _bring_up(self._viewer)

    def open_usage(self) -> None:
        self.open_viewer(None)
        if self._viewer:
            self._viewer.show_usage()

    def open_settings(self) -> None:
        from ctxtray.ui.settings.window import SettingsWindow

        if not _exists(self._settings_window):
            self._settings_window = SettingsWindow()
        self._present_settings()
        _bring_up(self._settings_window)

    def open_preview(self, view: SessionView) -> None:
        """Open the preview of this session's rollover, in place of any other session's."""
        from ctxtray.ui.tray.preview import PreviewWindow

        if _exists(self._preview) and self._preview.isVisible():
            if self._preview.view.key == view.key:
                _bring_up(self._preview)
                return
            self._preview.reject()
        self._preview = PreviewWindow(self.model, view)
        _bring_up(self._preview)

    def hand_off(self, view: SessionView) -> None:
        """Hand the session off, once the person has confirmed."""
        from ctxtray.ui.common.confirm import HandOffDialog

        question = HandOffDialog(view.status)
        question.accepted.connect(lambda: self.model.ask(view, "handoff"))
        self._ask(question)

    def start_clean(self, view: SessionView) -> None:
        """Roll over with as little as possible, once the person has confirmed."""
        from ctxtray.ui.common.confirm import StartCleanDialog

        question = StartCleanDialog(view.status)
        question.accepted.connect(lambda: self.model.ask(view, "rollover", fresh=True))
        self._ask(question)

    def copy_compact(self) -> None:
        """Put dsh's `/compact` command on the clipboard."""
        if on_wayland():
            self._ask(CopyDialog("/compact"))
        else:
            QGuiApplication.clipboard().setText("/compact")
            self.model.confirm(_("Copied\nPaste it into dsh's input box."))

    def _ask(self, question: QDialog) -> None:
        """Show a dialog in place of the one before."""
        if _exists(self._question):
            self._question.reject()
        self._question = question
        _bring_up(question)

    def _present(self) -> None:
        """Bring everything that is on the screen up to date with the model."""
        if self.model.snapshot.settings != self._settings:
            self._adopt_settings()
        view = self.model.snapshot.session_for_icon(self.model.state.pinned)
        pending = notices(self.model)
        self._present_icon(view, pending)
        self._present_settings()
        self._present_floating()
        self._greet(pending)
        if self.model.demo:
            self._show_demo_results()
        self._present_toasts()

    def _show_demo_results(self) -> None:
        """Open the viewer on each new window or session, to show what the agent still knows."""
        for view in self.model.snapshot.sessions:
            window = (view.key, view.status.window_no)
            if window not in self._demo_windows and not view.blank:
                if self._demo_windows:
                    self.open_viewer(view)
                self._demo_windows.add(window)

    def _present_icon(self, view: SessionView | None, pending: list[PanelNotice]) -> None:
        needy = self.model.snapshot.sessions_needing_user()
        activities = {each.status.activity for each in needy}
        dangers = [notice.title for notice in pending if notice.kind == "danger"]
        trouble = bool(dangers) or "failed" in activities
        look = look_of(view, trouble=trouble, waiting="waiting" in activities)

        tooltip = [need_of(each) for each in needy[:_NEEDS_IN_TOOLTIP]]
        if self.model.demo:
            tooltip.append(_("Context Tray demo"))
        if view:
            tooltip.append(summary(view))
        else:
            tooltip += ["Context Tray", _("No active session")]
        if dangers:
            tooltip.append(dangers[0])
        self.icon.present(look, "\n".join(tooltip))

    def _greet(self, pending: list[PanelNotice]) -> None:
        """Open the panel at the first snapshot, if the icon alone would not do."""
        snapshot = self.model.snapshot
        if self._greeted or not (snapshot.homes or snapshot.fault):
            return
        self._greeted = True
        setup_notices = ("connect ", "no-home ", "settings")
        needs_setup = any(notice.id.startswith(setup_notices) for notice in pending)
        if self.model.demo or needs_setup or not QSystemTrayIcon.isSystemTrayAvailable():
            self.open_panel()

    def _present_settings(self) -> None:
        if _exists(self._settings_window):
            view = self.model.session_to_show()
            self._settings_window.show_figures(view.status if view else None, self._settings)

    def _present_toasts(self) -> None:
        panel = self.panel
        # As an ordinary window, the panel may be open but covered by others.
        if panel and panel.view and panel.isVisible() and (panel.sheet or panel.isActiveWindow()):
            key = panel.view.key
            receipt = panel.view.receipt
            self.model.untold_waits.discard(key)
            if receipt and receipt.time >= self.model.asked.get(key, 0):
                self.model.asked.pop(key, None)  # the panel shows the receipt, so it needs no toast
        display = self._notifications or self.stack
        display.present(toasts(self.model, self))

    def _present_floating(self) -> None:
        if self.model.state.floating and self.floating is None and can_float():
            from ctxtray.ui.tray.floating import FloatingButton

            floating = FloatingButton(self.model)
            self.floating = floating
            floating.needs_panel.connect(self.open_panel)
            floating.customContextMenuRequested.connect(
                lambda at: self._pop_up(floating.mapToGlobal(at), floating.view)
            )
            floating.show()
        elif self.floating and not self.model.state.floating:
            self.floating.hide()
            self.floating.deleteLater()
            self.floating = None

    def _adopt_settings(self) -> None:
        old_language = self._settings.language
        self._settings = self.model.snapshot.settings
        if _exists(self._viewer):
            self._viewer.apply_settings(self._settings)
        if self._settings.language != old_language:
            self._rebuild_windows()

    def _rebuild_windows(self) -> None:
        """Make the open windows again, in the new language."""
        self.stack.present([])
        was_open = self.panel and self.panel.isVisible()
        self._drop_panel()
        if was_open:
            self.open_panel()
        if _exists(self._viewer):
            self._viewer = self._viewer.rebuilt()

    def _use_notifications(self) -> None:
        """Show toasts as the desktop's notifications, since we cannot place windows on Wayland."""
        from ctxtray.ui.tray.toasts.notifications import Notifications

        self._notifications = Notifications(self.model.clock)
        self._notifications.unavailable.connect(self._use_own_toasts)

    def _use_own_toasts(self) -> None:
        if self._notifications:
            self._notifications.close()
            self._notifications = None
            self._present_toasts()

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS a click opens the menu.
        if reason != QSystemTrayIcon.ActivationReason.Trigger or sys.platform == "darwin":
            return
        if self.panel and self.panel.sheet and self.panel.isVisible():
            self.panel.hide()
        elif not self.panel or time.monotonic() - self.panel.left_at > _SAME_CLICK_SECONDS:
            self.open_panel()

    def _pop_up(self, at: QPoint, view: SessionView | None) -> None:
        """Show the menu for this session at a point of the screen."""
        if self._popup is None:
            self._popup = TrayMenu(self.model, self)
        self._popup.show_for(view)
        self._popup.winId()  # creates the native window, which `windowHandle` returns
        # Wayland places a popup only against a parent.
        parent = QApplication.activeWindow() or self.floating
        if parent and on_wayland():
            self._popup.windowHandle().setTransientParent(parent.windowHandle())
        self._popup.popup(at)

    def _panel_closed(self) -> None:
        """Quit if it is the demo, or if nothing is left that could open the panel again."""
        if self.model.demo or not (QSystemTrayIcon.isSystemTrayAvailable() or self.floating):
            self.quit()

    def _drop_panel(self) -> None:
        if self.panel:
            self.panel.hide()
            self.panel.deleteLater()
            self.panel = None

    def _panel_place(self) -> QRect:
        return self.panel.frameGeometry() if self.panel and self.panel.isVisible() else QRect()

    def _icon_place(self) -> QRect:
        """Return where the icon is, or else a corner on the side that the desktop has reserved."""
        place = self.icon.geometry()
        if QSystemTrayIcon.isSystemTrayAvailable() and not place.isEmpty() and place != _UNDOCKED:
            return place
        screen = QGuiApplication.primaryScreen()
        free = screen.availableGeometry()
        bar_at_top = free.top() > screen.geometry().top()
        corner = free.topRight() if bar_at_top else free.bottomRight()
        return QRect(corner, corner)


class CopyDialog(QDialog):
    """Shows a command for dsh, with a button that copies it.

    On Wayland only a click in one of our own windows may fill the clipboard, and the desktop draws
    the icon's menu and the toasts.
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


def _bring_up(window: QWidget) -> None:
    if window.isMinimized():
        window.showNormal()
    window.show()
    window.raise_()
    window.activateWindow()

"""Joins the model to the icon, the menu and the toasts, and opens each window when it is first wanted."""

import sys
import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QPoint, QRect
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QDialog, QSystemTrayIcon, QWidget
from shiboken6 import isValid

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common import theme
from ctxtray.ui.common.confirm import HandOffDialog
from ctxtray.ui.common.icon import APP_LOOK, TrayIcon, icon_for
from ctxtray.ui.tray.copy_dialog import CopyDialog
from ctxtray.ui.tray.floating import FloatingButton
from ctxtray.ui.tray.menu import TrayMenu
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.notices import notices
from ctxtray.ui.tray.overlay import can_float, on_wayland
from ctxtray.ui.tray.toasts.content import toasts
from ctxtray.ui.tray.toasts.windows import ToastStack
from ctxtray.ui.tray.wording import look_of, need_of, summary

if TYPE_CHECKING:
    from ctxtray.ui.settings.window import SettingsWindow
    from ctxtray.ui.tray.panel import Panel
    from ctxtray.ui.tray.preview import PreviewWindow
    from ctxtray.ui.tray.toasts.notifications import Notifications
    from ctxtray.ui.viewer.window import ViewerWindow

_SAME_CLICK_SECONDS = 0.3
_NEEDS_IN_TOOLTIP = 2


class Tray(QObject):
    """Owns the tray's windows, and shows each change of the model in them."""

    def __init__(self, app: QApplication, icon: TrayIcon, model: TrayModel) -> None:
        super().__init__()
        self.icon, self.model = icon, model
        self.panel: Panel | None = None
        self.floating: FloatingButton | None = None
        self._viewer: ViewerWindow | None = None
        self._settings_window: SettingsWindow | None = None
        self._question: QDialog | None = None
        self._preview: PreviewWindow | None = None
        self._settings = model.snapshot.settings
        self._greeted, self._demo_window = False, 1
        model.start()
        theme.install(app)
        app.setWindowIcon(icon_for(APP_LOOK))
        self.stack = ToastStack(self._anchor, self._panel_place)
        self._notifications = self._system_notifications()
        self.menu, self._popup = TrayMenu(model, self, on_icon=True), TrayMenu(model, self)
        icon.setContextMenu(self.menu)
        icon.activated.connect(self._clicked)
        model.changed.connect(self._present)
        model.failed.connect(self.open_panel)

    def close(self) -> None:
        self.model.close()
        self.stack.close()
        if self._notifications:
            self._notifications.close()
        self.icon.hide()
        for window in (
            self.panel,
            self.floating,
            self._viewer,
            self._settings_window,
            self._question,
            self._preview,
        ):
            if window and isValid(window):
                window.blockSignals(True)
                window.close()
                window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def quit(self) -> None:
        QApplication.exit()

    def open_panel(self, key: str | None = None) -> None:
        from ctxtray.ui.tray.panel import Panel

        # A sheet hides when it loses the focus, so it needs an icon to bring it back.
        sheet = QSystemTrayIcon.isSystemTrayAvailable() and not on_wayland() and not self.model.demo
        if self.panel and self.panel.sheet != sheet and not self.panel.isVisible():
            self._drop_panel()
        if self.panel is None:
            self.panel = panel = Panel(self.model, sheet=sheet)
            panel.wants_menu.connect(lambda at: self._pop_up(at, panel.view))
            panel.wants_viewer.connect(lambda: self.open_viewer(panel.view))
            panel.wants_usage.connect(self.open_usage)
            panel.wants_settings.connect(self.open_settings)
            panel.wants_preview.connect(self.open_preview)
            panel.wants_hand_off.connect(self.hand_off)
            panel.closed.connect(self._panel_closed)
            panel.placed.connect(self.stack.arrange)
        self.model.refresh()
        self.panel.open(self._anchor(), key)

    def open_viewer(self, view: SessionView | None) -> None:
        from ctxtray.ui.viewer.window import ViewerWindow

        if not (self._viewer and isValid(self._viewer)):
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

        if not (self._settings_window and isValid(self._settings_window)):
            self._settings_window = SettingsWindow()
        self._present_settings()
        _bring_up(self._settings_window)

    def open_preview(self, view: SessionView) -> None:
        from ctxtray.ui.tray.preview import PreviewWindow

        shown = (
            self._preview
            if self._preview and isValid(self._preview) and self._preview.isVisible()
            else None
        )
        if shown and shown.view.key != view.key:
            shown.reject()
            shown = None
        self._preview = shown or PreviewWindow(self.model, view)
        _bring_up(self._preview)

    def hand_off(self, view: SessionView) -> None:
        question = HandOffDialog(view.status)
        question.accepted.connect(lambda: self.model.ask(view, "handoff"))
        self._ask(question)

    def copy_compact(self) -> None:
        # On Wayland the desktop draws the icon's menu and the toasts, so their clicks are not ours.
        if on_wayland():
            self._ask(CopyDialog("/compact"))
        else:
            QGuiApplication.clipboard().setText("/compact")

    def _ask(self, question: QDialog) -> None:
        if self._question and isValid(self._question):
            self._question.reject()
        self._question = question
        _bring_up(question)

    def _present(self) -> None:
        model = self.model
        if model.snapshot.settings != self._settings:
            self._adopt_settings()
        pending = notices(model)
        trouble = [notice.title for notice in pending if notice.kind == "danger"]
        view = model.snapshot.on_icon(model.state.pinned)
        lines = [_("Context Tray demo")] if model.demo else []
        lines += [
            summary(view) if view else "Context Tray\n" + _("No active session"),
            *trouble[:1],
        ]
        needy = model.snapshot.needing_person()
        needs = {each.status.activity for each in needy}
        look = look_of(view, trouble=bool(trouble) or "failed" in needs, waiting="waiting" in needs)
        self.icon.present(look, "\n".join([*map(need_of, needy[:_NEEDS_IN_TOOLTIP]), *lines]))
        self._present_settings()
        self._present_floating()
        if not self._greeted and (model.snapshot.homes or model.snapshot.fault):
            self._greeted = True
            first_run = any(
                notice.id.startswith(("connect ", "no-home ", "settings")) for notice in pending
            )
            if model.demo or first_run or not QSystemTrayIcon.isSystemTrayAvailable():
                self.open_panel()
        if model.demo and view and view.status.window_no > self._demo_window:
            self._demo_window = view.status.window_no
            self.open_viewer(view)  # what the agent still knows is the point of the demo
        self._present_toasts()

    def _present_settings(self) -> None:
        if self._settings_window and isValid(self._settings_window):
            view = self.model.subject()
            self._settings_window.show_figures(view.status if view else None, self._settings)

    def _present_toasts(self) -> None:
        panel = self.panel  # as an ordinary window it may be open under others
        shown = (
            panel.view
            if panel and panel.isVisible() and (panel.sheet or panel.isActiveWindow())
            else None
        )
        if shown and shown.receipt and shown.receipt.time >= self.model.asked.get(shown.key, 0):
            self.model.asked.pop(shown.key, None)  # the panel has the receipt in place
        (self._notifications or self.stack).present(toasts(self.model, self))

    def _present_floating(self) -> None:
        if self.model.state.floating and self.floating is None and can_float():
            self.floating = floating = FloatingButton(self.model)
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
        before, self._settings = self._settings, self.model.snapshot.settings
        if self._viewer and isValid(self._viewer):
            self._viewer.apply_settings(self._settings)
        if before.language != self._settings.language:
            self._rebuild_windows()

    def _rebuild_windows(self) -> None:
        self.stack.close()
        was_open = self.panel and self.panel.isVisible()
        self._drop_panel()
        if was_open:
            self.open_panel()
        if self._viewer and isValid(self._viewer):
            self._viewer = self._viewer.rebuilt()

    def _system_notifications(self) -> "Notifications | None":
        if not on_wayland():
            return None
        from ctxtray.ui.tray.toasts.notifications import Notifications

        made = Notifications(self.model.clock)
        made.unavailable.connect(self._use_own_toasts)
        return made

    def _use_own_toasts(self) -> None:
        if self._notifications:
            self._notifications.close()
            self._notifications = None
            self._present_toasts()

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if (
            reason != QSystemTrayIcon.ActivationReason.Trigger or sys.platform == "darwin"
        ):  # there it opens the menu
            return
        if self.panel and self.panel.sheet and self.panel.isVisible():
            self.panel.hide()
        elif not self.panel or time.monotonic() - self.panel.left_at > _SAME_CLICK_SECONDS:
            self.open_panel()

    def _pop_up(self, at: QPoint, view: SessionView | None) -> None:
        self._popup.show_for(view)
        self._popup.winId()
        # Wayland places a popup only against a parent.
        if (parent := QApplication.activeWindow() or self.floating) and on_wayland():
            self._popup.windowHandle().setTransientParent(parent.windowHandle())
        self._popup.popup(at)

    def _panel_closed(self) -> None:
        if self.model.demo or not (QSystemTrayIcon.isSystemTrayAvailable() or self.floating):
            self.quit()

    def _drop_panel(self) -> None:
        if self.panel:
            self.panel.hide()
            self.panel.deleteLater()
            self.panel = None

    def _panel_place(self) -> QRect:
        return self.panel.frameGeometry() if self.panel and self.panel.isVisible() else QRect()

    def _anchor(self) -> QRect:
        """Where the icon is. A tray that does not say is taken to be on the side that the desktop has reserved."""
        if (
            not (place := self.icon.geometry()).isEmpty()
            and QSystemTrayIcon.isSystemTrayAvailable()
        ):
            return place
        screen = QGuiApplication.primaryScreen()
        free = screen.availableGeometry()
        corner = free.topRight() if free.top() > screen.geometry().top() else free.bottomRight()
        return QRect(corner, corner)


def _bring_up(window: QWidget) -> None:
    if window.isMinimized():
        window.showNormal()
    window.show()
    window.raise_()
    window.activateWindow()

"""Shows toasts as desktop notifications over D-Bus. This is used on Wayland.

The protocol is org.freedesktop.Notifications. We speak it with jeepney, because the QtDBus of
PySide 6.12 cannot send the unsigned integers that it needs.
"""

import html
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MatchRule, message_bus, new_method_call
from jeepney.io.threading import DBusRouter, open_dbus_connection
from jeepney.wrappers import unwrap_msg
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QImage, QPixmap

from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.system.linux_desktops import activation_token
from ctxtray.ui.common.background import on_ui_thread
from ctxtray.ui.common.icon import draw_look
from ctxtray.ui.tray.toasts.content import Toast, ToastId
from ctxtray.ui.tray.toasts.popups import draw_emblem
from ctxtray.ui.tray.wording import look_of

_NAME = "org.freedesktop.Notifications"
_SERVER = DBusAddress("/org/freedesktop/Notifications", _NAME, _NAME)
_APP_NAME = "Context Tray"
_NOTIFY_SIGNATURE = "susssasa{sv}i"  # D-Bus's codes for the types of the arguments
_TIMEOUT_SECONDS = 2
_CLOSED_BY_USER = 2  # a reason in the signal NotificationClosed
_NEVER_EXPIRES = 0
_NORMAL_URGENCY = 1
_CRITICAL_URGENCY = 2
_IMAGE_SIDE = 64


class _Click(NamedTuple):
    """What the user did to a notification."""

    toast_id: ToastId
    action: str
    token: str | None
    """The desktop's activation token, which lets a window that we open come to the front."""


class Notifications(QObject):
    """Keeps the desktop's notifications in step with the toasts, and acts on their buttons."""

    unavailable = Signal()
    """Emitted when a toast could not be sent, usually because there is no notification server."""

    def __init__(self, clock: Callable[[], int]) -> None:
        super().__init__()
        self._clock = clock
        self._toasts: dict[ToastId, Toast] = {}
        # A single thread keeps the calls in order, so a toast is never withdrawn before it is sent.
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._bus = _Bus(on_ui_thread(self, self._clicked))

    def present(self, toasts: list[Toast]) -> None:
        """Show these toasts, and withdraw the others."""
        before = self._toasts
        self._toasts = {toast.id: toast for toast in toasts}
        for gone in before.keys() - self._toasts.keys():
            self._sender.submit(self._bus.withdraw, gone)
        for toast in toasts:
            old = before.get(toast.id)
            # Some servers pop the notification up again on every update, so we send none
            # if only the figures have changed.
            if old and old.title == toast.title and old.choices == toast.choices:
                continue
            timeout_ms = _NEVER_EXPIRES
            if toast.deadline is not None:
                timeout_ms = max(1, toast.deadline - self._clock())
            sending = self._sender.submit(self._bus.notify, toast, _image(toast), timeout_ms)
            sending.add_done_callback(on_ui_thread(self, self._sent))

    def close(self) -> None:
        """Withdraw every toast, and leave the bus."""
        self.present([])
        self._sender.submit(self._bus.close)
        self._sender.shutdown()

    def _sent(self, sending: Future[None]) -> None:
        if sending.exception():
            self.unavailable.emit()

    def _clicked(self, click: _Click) -> None:
        toast = self._toasts.get(click.toast_id)
        if toast is None:
            return
        handlers = {"default": toast.open, "mute": toast.mute, "dismissed": toast.dismiss}
        for number, choice in enumerate(toast.choices):
            handlers[str(number)] = choice.on_click
        handler = handlers.get(click.action)
        if handler:
            with activation_token(click.token):
                handler()


class _Bus:
    """A blocking client of the notification server. It connects when the first toast is sent.

    `on_click` is called on another thread for each click on one of our notifications.
    """

    def __init__(self, on_click: Callable[[_Click], None]) -> None:
        self._on_click = on_click
        self._router: Any = None
        self._signals: Queue[Any] = Queue()
        self._server_ids: dict[ToastId, int] = {}
        """The server's id for each toast that it is showing."""

    def notify(self, toast: Toast, image: bytes, timeout_ms: int) -> None:
        """Show a toast, or update it if it is up already."""
        if self._router is None:
            self._connect()
        summary = toast.title
        if toast.glyph is None and toast.view:  # its picture is the gauge
            summary += f" · {words.gauge(toast.view.status)}"
        # The colon is for GNOME, which runs the lines together.
        body = ":\n".join(line for line in (toast.session, toast.text) if line)
        (capabilities,) = self._call("GetCapabilities")
        if "body-markup" in capabilities:
            body = html.escape(body, quote=False)

        replaces_id = self._server_ids.get(toast.id, 0)
        icon_name = ""
        actions = _actions(toast)
        hints = _hints(toast, image)
        message = (_APP_NAME, replaces_id, icon_name, summary, body, actions, hints, timeout_ms)
        (server_id,) = self._call("Notify", _NOTIFY_SIGNATURE, message)
        self._server_ids[toast.id] = server_id

    def withdraw(self, toast_id: ToastId) -> None:
        server_id = self._server_ids.pop(toast_id, None)
        if server_id:
            self._call("CloseNotification", signature="u", body=(server_id,))

    def close(self) -> None:
        self._signals.put(None)
        if self._router:
            self._router.close()
            self._router.conn.close()

    def _connect(self) -> None:
        self._router = DBusRouter(open_dbus_connection())
        self._router.filter(MatchRule(type="signal", interface=_NAME), queue=self._signals)
        rule = MatchRule(type="signal", interface=_NAME, sender=_NAME)
        self._router.send_and_get_reply(message_bus.AddMatch(rule), timeout=_TIMEOUT_SECONDS)
        Thread(target=self._listen, daemon=True).start()

    def _call(
        self, method: str, signature: str | None = None, body: tuple[object, ...] = ()
    ) -> Any:
        call = new_method_call(_SERVER, method, signature, body)
        return unwrap_msg(self._router.send_and_get_reply(call, timeout=_TIMEOUT_SECONDS))

    def _listen(self) -> None:
        """Turn the server's signals into calls of `on_click`, until the connection is closed."""
        tokens: dict[int, str] = {}
        for message in iter(self._signals.get, None):
            server_id, detail = message.body[:2]  # a token, an action's name or a reason
            signal = message.header.fields[HeaderFields.member]
            if signal == "ActivationToken":  # it comes just before its action
                tokens = {server_id: detail}
            elif signal == "ActionInvoked":
                self._report_click(server_id, detail, tokens.pop(server_id, None))
            elif signal == "NotificationClosed" and detail == _CLOSED_BY_USER:
                self._report_click(server_id, "dismissed", tokens.pop(server_id, None))

    def _report_click(self, server_id: int, action: str, token: str | None) -> None:
        for toast_id, known_id in list(self._server_ids.items()):
            if known_id == server_id:
                self._on_click(_Click(toast_id, action, token))


def _actions(toast: Toast) -> list[str]:
    """Return the buttons as the protocol lists them: each one's name, followed by its label."""
    actions = []
    for number, choice in enumerate(toast.choices):
        if choice.enabled:
            actions += [str(number), choice.label]
    actions += ["default", _("Open panel")]
    if toast.mute:
        actions += ["mute", _("Mute")]
    return actions


def _hints(toast: Toast, image: bytes) -> dict[str, tuple[str, object]]:
    """Return a notification's optional fields, each as its D-Bus type and its value."""
    # Width, height, bytes in a row, whether it has alpha, bits in a sample, channels, pixels.
    picture = (_IMAGE_SIDE, _IMAGE_SIDE, 4 * _IMAGE_SIDE, True, 8, 4, image)
    return {
        "urgency": ("y", _CRITICAL_URGENCY if toast.tone == "danger" else _NORMAL_URGENCY),
        "desktop-entry": ("s", "ctxtray"),
        "image-data": ("(iiibiiay)", picture),
    }


def _image(toast: Toast) -> bytes:
    """Return the toast's gauge or emblem as RGBA pixels."""
    if toast.glyph is None:
        picture = draw_look(look_of(toast.view, trouble=False), _IMAGE_SIDE)
    else:
        picture = QPixmap(_IMAGE_SIDE, _IMAGE_SIDE)
        picture.fill(Qt.GlobalColor.transparent)
        draw_emblem(picture, _IMAGE_SIDE, toast.glyph, toast.tone)
    image = picture.toImage().convertToFormat(QImage.Format.Format_RGBA8888)
    return bytes(image.constBits())

"""Toasts as the desktop's own notifications, for Wayland. PySide 6.12's QtDBus has no uint32, so jeepney sends them."""

import html
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MatchRule, message_bus, new_method_call
from jeepney.io.threading import DBusRouter, open_dbus_connection
from jeepney.wrappers import unwrap_msg
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QImage, QPixmap

from ctxtray.i18n import _
from ctxtray.system.wayland import activation_token
from ctxtray.ui.common.background import on_ui_thread
from ctxtray.ui.common.icon import draw_look
from ctxtray.ui.tray.toasts.content import Toast
from ctxtray.ui.tray.toasts.emblem import draw_emblem
from ctxtray.ui.tray.wording import gauge_text, look_of

_NAME = "org.freedesktop.Notifications"
_SERVER = DBusAddress("/org/freedesktop/Notifications", _NAME, _NAME)
_TIMEOUT_SECONDS = 2
_CLOSED_BY_PERSON = 2
_NEVER_EXPIRES = 0
_IMAGE_SIDE = 64

ToastId = tuple[str, str]


class _Click(NamedTuple):
    """What the person did to a notification."""

    toast_id: ToastId
    action: str
    token: str | None
    """Lets the window that the action opens come to the front."""


class Notifications(QObject):
    """Keeps the desktop's notifications in step with the toasts, and acts on their buttons."""

    unavailable = Signal()
    """No notification server took a toast."""

    def __init__(self, clock: Callable[[], int]) -> None:
        super().__init__()
        self._clock = clock
        self._toasts: dict[ToastId, Toast] = {}
        self._worker = ThreadPoolExecutor(1)
        self._report_failure = on_ui_thread(self, lambda _error: self.unavailable.emit())
        self._bus = _Bus(on_ui_thread(self, self._heard))

    def present(self, toasts: list[Toast]) -> None:
        shown, self._toasts = self._toasts, {toast.id: toast for toast in toasts}
        for gone in shown.keys() - self._toasts.keys():
            self._worker.submit(self._bus.withdraw, gone)
        for toast in toasts:
            # Some servers pop up again on every update, so a new reading alone sends none.
            if not (old := shown.get(toast.id)) or (old.title, old.choices) != (
                toast.title,
                toast.choices,
            ):
                sending = self._worker.submit(
                    self._bus.notify, toast, _image(toast), self._timeout_ms(toast)
                )
                sending.add_done_callback(
                    lambda job: job.exception() and self._report_failure(job.exception())
                )

    def close(self) -> None:
        self.present([])
        self._worker.submit(self._bus.close)
        self._worker.shutdown()

    def _timeout_ms(self, toast: Toast) -> int:
        return _NEVER_EXPIRES if toast.deadline is None else max(1, toast.deadline - self._clock())

    def _heard(self, click: _Click) -> None:
        if toast := self._toasts.get(click.toast_id):
            acts = {"default": toast.open, "mute": toast.mute, "dismissed": toast.dismiss}
            acts |= {str(number): choice.act for number, choice in enumerate(toast.choices)}
            if act := acts.get(click.action):
                with activation_token(click.token):
                    act()


class _Bus:
    """The calls to the notification server, which block. It connects with the first toast."""

    def __init__(self, tell: Callable[[_Click], None]) -> None:
        self._tell = tell
        self._router: Any = None
        self._signals: Queue[Any] = Queue()
        self._numbers: dict[ToastId, int] = {}

    def notify(self, toast: Toast, image: bytes, timeout_ms: int) -> None:
        if self._router is None:
            self._connect()
        body = ":\n".join(
            filter(None, (toast.session, toast.text))
        )  # GNOME runs the lines together
        if "body-markup" in self._call("GetCapabilities")[0]:
            body = html.escape(body, quote=False)
        actions = [
            part
            for n, choice in enumerate(toast.choices)
            if choice.enabled
            for part in (str(n), choice.label)
        ]
        actions += ["default", _("Open panel"), *(["mute", _("Mute")] if toast.mute else [])]
        hints = {
            "urgency": ("y", 2 if toast.tone == "danger" else 1),
            "desktop-entry": ("s", "ctxtray"),
            "image-data": (
                "(iiibiiay)",
                (_IMAGE_SIDE, _IMAGE_SIDE, 4 * _IMAGE_SIDE, True, 8, 4, image),
            ),
        }
        title = f"{toast.title} · {gauge_text(toast.view)}" if toast.glyph is None else toast.title
        message = (
            "Context Tray",
            self._numbers.get(toast.id, 0),
            "",
            title,
            body,
            actions,
            hints,
            timeout_ms,
        )
        self._numbers[toast.id] = self._call("Notify", "susssasa{sv}i", message)[0]

    def withdraw(self, toast_id: ToastId) -> None:
        if number := self._numbers.pop(toast_id, None):
            self._call("CloseNotification", "u", (number,))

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
        tokens: dict[int, str] = {}
        for message in iter(self._signals.get, None):
            number, detail = message.body[:2]
            if (
                message.header.fields[HeaderFields.member] == "ActivationToken"
            ):  # it comes just before the action
                tokens = {number: detail}
                continue
            # ActionInvoked carries an action's name, and NotificationClosed a reason's number.
            action = "dismissed" if detail == _CLOSED_BY_PERSON else detail
            for toast_id, known in list(self._numbers.items()):
                if known == number and isinstance(action, str):
                    self._tell(_Click(toast_id, action, tokens.pop(number, None)))


def _image(toast: Toast) -> bytes:
    if toast.glyph is None:
        picture = draw_look(look_of(toast.view, trouble=False), _IMAGE_SIDE)
    else:
        picture = QPixmap(_IMAGE_SIDE, _IMAGE_SIDE)
        picture.fill(Qt.GlobalColor.transparent)
        draw_emblem(picture, _IMAGE_SIDE, toast.glyph, toast.tone)
    image = picture.toImage().convertToFormat(QImage.Format.Format_RGBA8888)
    return bytes(image.constBits())

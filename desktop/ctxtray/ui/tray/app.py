"""The tray's process. The icon comes first; everything else is imported once it is up."""

import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module

from PySide6.QtCore import QEventLoop, QSocketNotifier
from PySide6.QtWidgets import QApplication

from ctxtray.app_log import log_uncaught_errors, open_log
from ctxtray.i18n import _
from ctxtray.system.gnome import on_gnome
from ctxtray.ui.common.application import new_application
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.icon import TrayIcon
from ctxtray.ui.tray.instance import Instance
from ctxtray.ui.tray.overlay import on_wayland


def run(*, demo: bool) -> None:
    app = new_application()
    app.setQuitOnLastWindowClosed(False)
    with closing(Instance()) as instance, _quitting_on_signals(app):
        if not instance.claim():
            instance.activate_existing()
            print(_("Context Tray is already running."), file=sys.stderr)
            return
        icon = TrayIcon()
        if (
            on_wayland() and not on_gnome()
        ):  # GNOME's extension misses no icon, and would log an error
            from ctxtray.ui.tray.late_bar import LateBar

            LateBar(icon)
        icon.show()
        _import_while_docking("ctxtray.monitor.service")

        from ctxtray.ui.tray.controller import Tray
        from ctxtray.ui.tray.model import TrayModel

        open_log("tray")
        log_uncaught_errors()
        with closing(Tray(app, icon, TrayModel(demo=demo))) as tray:
            instance.listen(on_ui_thread(tray, tray.open_panel))
            app.exec()


def _import_while_docking(module: str) -> None:
    """The desktop shows an icon only after several round trips, for which Qt's loop must run."""
    loop = QEventLoop()
    run_in_background(
        loop, lambda: import_module(module), lambda _module: loop.quit(), lambda _cause: loop.quit()
    )
    loop.exec()


@contextmanager
def _quitting_on_signals(app: QApplication) -> Iterator[None]:
    """Python runs a handler only when it runs code, so the signal itself must wake Qt's loop."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
    notifier.activated.connect(lambda: app.exit())
    wakeup = signal.set_wakeup_fd(writer.fileno())
    handlers = {
        number: signal.signal(number, lambda *_args: None)
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(wakeup)
        notifier.setEnabled(False)
        reader.close()
        writer.close()

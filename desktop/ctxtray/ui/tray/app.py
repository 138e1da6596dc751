"""Runs the tray's process: creates the application, allows one instance, and handles signals."""

import os
import signal
import socket
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path
from threading import Thread

from PySide6.QtCore import SLOT, QDir, QLockFile, QSocketNotifier
from PySide6.QtWidgets import QApplication

from ctxtray.app_log import log_uncaught_errors, open_log
from ctxtray.i18n import _
from ctxtray.live.tray_state import marked_as_running
from ctxtray.paths import state_dir
from ctxtray.system.linux_desktops import on_gnome
from ctxtray.ui.common.application import new_application
from ctxtray.ui.common.background import on_ui_thread
from ctxtray.ui.common.icon import TrayIcon
from ctxtray.ui.tray.controller import Tray
from ctxtray.ui.tray.model import TrayModel
from ctxtray.ui.tray.overlay import on_wayland

_CONNECT_ATTEMPTS = 50


def run(*, demo: bool) -> None:
    """Run the tray until it quits. If one runs already, have that one open its panel."""
    app = new_application()
    app.setQuitOnLastWindowClosed(False)
    with closing(_SingleInstance()) as instance, _quitting_on_signals(app):
        is_first = instance.acquire()
        if not is_first:
            instance.activate_existing()
            print(_("Context Tray is already running."), file=sys.stderr)
            return
        open_log("tray")
        log_uncaught_errors()
        icon = TrayIcon()
        # GNOME's tray extension never misses an icon, and logs an error if one is added twice.
        if on_wayland() and not on_gnome():
            _dock_in_each_new_bar(icon)
        icon.show()
        with marked_as_running(), closing(Tray(app, icon, TrayModel(demo=demo))) as tray:
            instance.listen(on_ui_thread(tray, tray.open_panel))
            app.exec()


class _SingleInstance:
    """Makes sure that only one tray runs for each state folder.

    The running tray holds a lock file and listens on a local socket. A second launch fails to get
    the lock, connects to the socket to make itself known, and exits.
    """

    def __init__(self) -> None:
        name = f"ctxtray-{zlib.crc32(bytes(state_dir().resolve())):08x}"
        # Not in the state folder: that may be read-only, or too deep for a socket's name.
        folder = os.environ.get("XDG_RUNTIME_DIR", "")
        if not os.access(folder, os.W_OK):
            folder = QDir.tempPath()
        self._path = Path(folder, name)
        self._address = rf"\\.\pipe\{name}" if os.name == "nt" else str(self._path)
        self._lock = QLockFile(f"{self._path}.lock")
        # By default Qt may take a lock for abandoned after 30 seconds. With 0, only once its
        # process has gone.
        self._lock.setStaleLockTime(0)

    def acquire(self) -> bool:
        """Take the lock, and return False if another tray holds it.

        If the lock cannot be created at all, return True, so that the tray still starts.
        """
        locked = self._lock.tryLock(0)
        return locked or self._lock.error() != QLockFile.LockError.LockFailedError

    def activate_existing(self) -> None:
        """Ask the running tray to open its panel. Retry for a while, since it may be starting."""
        for _attempt in range(_CONNECT_ATTEMPTS):
            with suppress(OSError):
                Client(self._address).close()
                return
            time.sleep(0.1)

    def listen(self, on_activate: Callable[[None], object]) -> None:
        """Call `on_activate`, on another thread, for each further launch."""

        def accept_connections() -> None:
            with suppress(OSError):
                self._path.unlink(missing_ok=True)  # a killed tray leaves it behind
                listener = Listener(self._address)
                while True:
                    listener.accept().close()
                    on_activate(None)

        Thread(target=accept_connections, daemon=True).start()

    def close(self) -> None:
        self._lock.unlock()


def _dock_in_each_new_bar(icon: TrayIcon) -> None:
    """Add the icon to the system tray again whenever a status bar says that it is ready.

    Qt adds the icon as soon as a bar starts, which can be too early for waybar 0.9.
    """
    from PySide6.QtDBus import QDBusConnection  # only Linux needs it

    bus = QDBusConnection.sessionBus()
    interface = "org.kde.StatusNotifierWatcher"
    slot = SLOT("dock_again()")
    # PySide's stubs ask for bytes here, but it takes only the text that SLOT gives.
    bus.connect("", "", interface, "StatusNotifierHostRegistered", icon, slot)  # type: ignore[call-overload]


@contextmanager
def _quitting_on_signals(app: QApplication) -> Iterator[None]:
    """Make SIGINT and SIGTERM quit the application while the block runs.

    Python only runs a signal handler when it next runs Python code, which may be never while Qt's
    event loop is idle. So we have each signal written to a socket that Qt watches.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
    notifier.activated.connect(lambda: app.exit())
    old_wakeup = signal.set_wakeup_fd(writer.fileno())
    old_handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        old_handlers[number] = signal.signal(number, lambda *_args: None)
    try:
        yield
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(old_wakeup)
        notifier.setEnabled(False)
        reader.close()
        writer.close()

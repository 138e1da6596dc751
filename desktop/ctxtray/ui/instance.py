"""One tray for each state folder. A second launch tells the first, and leaves."""

import os
import time
import zlib

from PySide6.QtCore import QDir, QLockFile, QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from ctxtray.paths import state_dir

_KNOCKS = 20


class Instance(QObject):
    launched_again = Signal()

    def __init__(self) -> None:
        super().__init__()
        name = f"ctxtray-{zlib.crc32(bytes(state_dir().resolve())):08x}"
        # Not in the state folder: that may be read-only, or too deep for a socket's name.
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        path = QDir(runtime if os.access(runtime, os.W_OK) else QDir.tempPath()).filePath(name)
        self._address = name if os.name == "nt" else path
        self._lock = QLockFile(f"{path}.lock")
        self._lock.setStaleLockTime(0)
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)

    def claim(self) -> bool:
        """False if another tray runs. It has then been asked to show itself."""
        if self._lock.tryLock(0) or self._lock.error() != QLockFile.LockError.LockFailedError:
            QLocalServer.removeServer(self._address)
            self._server.listen(self._address)
            return True
        for _knock in range(_KNOCKS):  # it may be starting at this very moment
            knock = QLocalSocket()
            knock.connectToServer(self._address)
            if knock.waitForConnected(100):
                break
            time.sleep(0.05)
        return False

    def close(self) -> None:
        self._server.close()
        self._lock.unlock()

    def _answer(self) -> None:
        self._server.nextPendingConnection().deleteLater()
        self.launched_again.emit()

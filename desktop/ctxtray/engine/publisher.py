"""Telling the tray and the command line what the engine is doing, through two files.

The presence file says that this engine runs, and which sessions it has. `engine-state.json` holds
its recent rollovers and incidents, which are problems that the user must be shown. A background
thread writes both, so that the agent never waits for the disk.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ctxtray.app_log import logger
from ctxtray.clock import now_ms
from ctxtray.connection import engine_state as stored
from ctxtray.connection.presence import Presence, PresenceFile
from ctxtray.paths import DshHome

_DELAY_SECONDS = 0.01  # so that the answer to the bridge is sent first
_PAUSE_SECONDS = 0.25  # between two writes


class Publisher:
    """Collects changes from any thread, and writes them a moment later."""

    def __init__(self, home: DshHome, get_presence: Callable[[], Presence]) -> None:
        self._home = home
        self._get_presence = get_presence
        self._presence_file = PresenceFile(home)
        self._published: Presence | None = None
        self._changes: list[Callable[[stored.EngineState], None]] = []
        self._write_wanted = threading.Event()
        self._write_lock = threading.Lock()
        threading.Thread(target=self._write_forever, daemon=True).start()

    def schedule_write(self) -> None:
        self._write_wanted.set()

    def change(self, change: Callable[[stored.EngineState], None]) -> None:
        """Queue a function that modifies the contents of `engine-state.json`."""
        self._changes.append(change)
        self.schedule_write()

    def record_skip(self, session_id: str, message: str) -> None:
        """Record why automatic rollover last left a session to dsh."""
        reason = stored.Reason(time=now_ms(), session_id=session_id, message=message)
        self.change(lambda state: setattr(state, "last_skip", reason))

    def record_refusal(self, session_id: str, message: str) -> None:
        """Record why a rollover was last refused."""
        reason = stored.Reason(time=now_ms(), session_id=session_id, message=message)
        self.change(lambda state: setattr(state, "last_refusal", reason))

    def record_incident(
        self, kind: stored.IncidentKind, session_id: str | None, message: str
    ) -> None:
        """Record a problem that the tray must show to the user."""
        logger.warning("incident: %s", kind)
        incident = stored.new_incident(kind, session_id, message)
        self.change(lambda state: state.incidents.append(incident))

    def flush(self) -> None:
        """Write the presence file if it is out of date, and apply the queued changes."""
        with self._write_lock:
            with suppress(OSError):  # tried again with the next change
                presence = self._get_presence()
                if presence != self._published:
                    self._presence_file.publish(presence)
                    self._published = presence
            changes = self._changes[:]
            del self._changes[: len(changes)]  # another thread may have added more
            if changes:
                with suppress(OSError):
                    stored.update_state(self._home, changes)

    def close(self) -> None:
        """Write for the last time, and mark the engine as ended."""
        self.flush()
        self._write_lock.acquire()  # never released, so that the thread writes no more
        self._presence_file.close()

    def _write_forever(self) -> None:
        while self._write_wanted.wait():
            time.sleep(_DELAY_SECONDS)
            self._write_wanted.clear()
            self.flush()
            time.sleep(_PAUSE_SECONDS)

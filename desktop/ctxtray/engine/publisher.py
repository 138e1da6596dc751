"""Writing the presence file and engine-state.json from a thread, so that no step waits."""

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
    """Collects what the engine has to tell the tray, and writes it a moment later."""

    def __init__(self, home: DshHome, presence: Callable[[], Presence]) -> None:
        self._home = home
        self._presence = presence
        self._presence_file = PresenceFile(home)
        self._published: Presence | None = None
        self._changes: list[Callable[[stored.EngineState], None]] = []
        self._due = threading.Event()
        self._writing = threading.Lock()
        threading.Thread(target=self._run, daemon=True).start()

    def touch(self) -> None:
        """Have the presence file written soon, if what it says has changed."""
        self._due.set()

    def change(self, change: Callable[[stored.EngineState], None]) -> None:
        """Have this change made to engine-state.json soon."""
        self._changes.append(change)
        self.touch()

    def rolled_over(self, rollover: stored.Rollover) -> None:
        """Record a rollover."""
        logger.info("rollover (%s): %d events archived", rollover.trigger, rollover.archived_events)
        self.change(lambda state: state.rollovers.append(rollover))

    def skipped(self, session_id: str, message: str) -> None:
        """Record why automatic rollover last left a session to dsh."""
        reason = stored.Reason(time=now_ms(), session_id=session_id, message=message)
        self.change(lambda state: setattr(state, "last_skip", reason))

    def refused(self, session_id: str, message: str) -> None:
        """Record why a rollover was last refused."""
        reason = stored.Reason(time=now_ms(), session_id=session_id, message=message)
        self.change(lambda state: setattr(state, "last_refusal", reason))

    def incident(self, kind: stored.IncidentKind, session_id: str | None, message: str) -> None:
        """Record something that the tray must tell the person."""
        logger.warning("incident: %s", kind)
        incident = stored.new_incident(kind, session_id, message)
        self.change(lambda state: state.incidents.append(incident))

    def flush(self) -> None:
        """Write now what has been collected."""
        with self._writing:
            with suppress(OSError):  # tried again with the next change
                presence = self._presence()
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
        self._writing.acquire()  # never released, so that the thread writes no more
        self._presence_file.close()

    def _run(self) -> None:
        while self._due.wait():
            time.sleep(_DELAY_SECONDS)
            self._due.clear()
            self.flush()
            time.sleep(_PAUSE_SECONDS)

"""Keeping a session's state up to date as its log grows.

    tracker = Tracker(log)
    tracker.refresh()  # reads the whole log
    print(tracker.session.title)
    tracker.refresh()  # reads only what was appended since

To start from the cache instead of the log's beginning, use `readings.open_tracker`.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile, Stamp, log_in
from ctxtray.logs.events import Break, Event
from ctxtray.logs.follow import Cursor, only_appended
from ctxtray.logs.forks import read_events
from ctxtray.rules.session import fold
from ctxtray.rules.session.estimate import TokenCounter, weigh_text
from ctxtray.rules.session.state import Node, Session
from ctxtray.text import well_formed

Listener = Callable[[Event, Sequence[Node]], None]
"""Called after each event is applied, with the messages that it removed from the window."""

L = TypeVar("L", bound=Listener)


class ReaderState(Struct):
    """Everything that a Tracker needs to resume reading. This is what gets cached."""

    session: Session
    cursor: Cursor
    stamp: Stamp | None = None
    """The state of the log file when it was last read, or None if it never was."""


class Tracker:
    """Reads one log, applies each new event to a `Session`, and passes it on to any listeners.

    If the log is rewritten, the tracker starts over with a new session and new listeners.
    """

    def __init__(
        self,
        log: LogFile,
        *make_listeners: Callable[[], Listener],
        state: ReaderState | None = None,
        with_subjects: bool = True,
    ) -> None:
        """Create a tracker. Nothing is read until `refresh` is called.

        Each of `make_listeners` is called to create a listener, now and whenever reading starts
        over. Reading resumes from `state` if that is given.

        `with_subjects` also records which file or command each tool call was about. That is slower,
        and only trimming and diagnosis need it. If it is set, a `state` that lacks this information
        is ignored.
        """
        self.log = log
        self._with_subjects = with_subjects
        self._make_listeners = make_listeners
        self.count_tokens: TokenCounter = weigh_text
        self._unreadable: Break | None = None  # set while the file cannot be opened or read
        if state and with_subjects and not state.session.with_subjects:
            state = None
        self._start(state)

    def _start(self, state: ReaderState | None = None) -> None:
        """Resume from `state`, or from the start of the log if it is None, with new listeners."""
        if state is None:
            session = Session(well_formed(self.log.guessed_id), self.log.version)
            session.with_subjects = self._with_subjects
            state = ReaderState(session, Cursor())
        self.state = state
        self._listeners = [make() for make in self._make_listeners]

    def listener(self, kind: type[L]) -> L:
        """Return the current listener that is an instance of `kind`."""
        return next(listener for listener in self._listeners if isinstance(listener, kind))

    @property
    def session(self) -> Session:
        """The session's current state. The next `refresh` changes it in place.

        If the log is empty or its end cannot be read, this is a copy that is marked as damaged. The
        original is not marked, since dsh may still complete or repair the file.
        """
        session = self.state.session
        fault = self._unreadable or self.state.cursor.bad_tail
        if not fault and not session.created_at:
            note = _(
                "The log is empty or has no header. "
                "If dsh is not just starting it, delete its folder."
            )
            fault = Break(seq=-1, time=0, health="damaged", note=note)
        if fault and session.health == "ok":
            return replace(session, health=fault.health, note=fault.note)
        return session

    def follow_migration(self) -> bool:
        """Switch to the new log if dsh has converted the session to a newer format.

        Return False if the session's folder no longer has any log.
        """
        log = log_in(self.log.folder)
        if log and log != self.log:
            self.log = log
            self._start()
        return log is not None

    def refresh(self) -> bool:
        """Read any new events, and return whether the file had changed.

        An unchanged file is not opened. A read error is not raised, but marks the session as
        damaged.
        """
        try:
            stamp = self.log.stamp()
            last_stamp = self.state.stamp
            if stamp == last_stamp and not self._unreadable:
                return False
            if last_stamp and not only_appended(self.log, last_stamp, stamp, self.state.cursor):
                self._start()
            self._read()
            self.state.stamp = stamp
            self._unreadable = None
        except OSError as error:
            self._start()
            note = _("The log cannot be read: {cause}").format(cause=well_formed(explain(error)))
            self._unreadable = Break(seq=-1, time=0, health="damaged", note=note)
        return True

    def _read(self) -> None:
        """Apply all unread events to the session, and call the listeners for each."""
        session = self.state.session
        for event in read_events(self.log, self.state.cursor):
            removed = fold.apply(session, event, self.count_tokens)
            for listener in self._listeners:
                listener(event, removed)

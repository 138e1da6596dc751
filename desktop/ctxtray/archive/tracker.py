"""Keeping one session's state in step with its log."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.logs.discovery import LogFile, Stamp, log_in
from ctxtray.logs.events import Break, Event
from ctxtray.logs.follow import Cursor, still_valid
from ctxtray.logs.forks import read_events
from ctxtray.rules.session import fold
from ctxtray.rules.session.estimate import TokenCounter, by_script
from ctxtray.rules.session.state import Node, Session
from ctxtray.text import well_formed

Listener = Callable[[Event, Sequence[Node]], None]
"""Told of each event once it is applied, with the nodes that it took off the surface."""

L = TypeVar("L", bound=Listener)


class ReaderState(Struct):
    """All that is needed to go on reading."""

    session: Session
    cursor: Cursor
    stamp: Stamp | None = None


class Tracker:
    """Follows one log: it folds each new event into the session, and then tells its listeners.

    A listener is given as a function that makes it, since it is made anew whenever reading starts
    over. Nothing is read before `refresh`. It goes on from `state`, unless that lacks the subjects
    that are asked for.
    """

    def __init__(
        self,
        log: LogFile,
        *make_listeners: Callable[[], Listener],
        state: ReaderState | None = None,
        with_subjects: bool = True,
    ) -> None:
        self.log = log
        self._with_subjects = with_subjects
        self._make_listeners = make_listeners
        self.count_tokens: TokenCounter = by_script
        self._unreadable: Break | None = None
        if state and with_subjects and not state.session.with_subjects:
            state = None
        self._start(state)

    def _start(self, state: ReaderState | None = None) -> None:
        """Go on from this state, or start from the log's beginning."""
        if state is None:
            session = Session(well_formed(self.log.guessed_id), self.log.version)
            session.with_subjects = self._with_subjects
            state = ReaderState(session, Cursor())
        self.state = state
        self._listeners = [make() for make in self._make_listeners]

    def listener(self, kind: type[L]) -> L:
        """Return the current listener of this class."""
        return next(listener for listener in self._listeners if isinstance(listener, kind))

    @property
    def session(self) -> Session:
        """The live state, which the next `refresh` changes in place."""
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
        """Move to the folder's newest log, and say whether the folder still holds one."""
        log = log_in(self.log.folder)
        if log and log != self.log:
            self.log = log
            self._start()
        return log is not None

    def refresh(self) -> bool:
        """Read what is new, and say whether the file had changed. If not, it is not opened."""
        try:
            stamp = self.log.stamp()
            known = self.state.stamp
            if stamp == known and not self._unreadable:
                return False
            if known and not only_appended(self.log, known, stamp, self.state.cursor):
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
        session = self.state.session
        for event in read_events(self.log, self.state.cursor):
            removed = fold.apply(session, event, self.count_tokens)
            for listener in self._listeners:
                listener(event, removed)


def only_appended(log: LogFile, known: Stamp, now: Stamp, cursor: Cursor) -> bool:
    """Tell whether a log that has changed still holds all that was read from it."""
    return now.inode == known.inode and now.size != known.size and still_valid(log, cursor)

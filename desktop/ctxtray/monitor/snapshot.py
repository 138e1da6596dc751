"""All that the tray shows, as one value that never changes."""

from collections.abc import Sequence

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands import client
from ctxtray.commands.inbox import Command, Receipt
from ctxtray.connection.engine_state import Incident
from ctxtray.connection.state import Connection, State
from ctxtray.notes.notebook import Freshness
from ctxtray.paths import DshHome
from ctxtray.rules.diagnosis.checkup import Prescription, gauge_prescription
from ctxtray.rules.session.state import Closing, Point, Session
from ctxtray.rules.status import Status
from ctxtray.settings import Settings


class SessionView(Struct, frozen=True, kw_only=True):
    """One session, with the commands for it. Its status includes its subagents' waits."""

    key: str
    """The session's folder."""
    root_key: str | None = None
    """For a subagent, the key of the topmost session that it works for."""
    ref: SessionRef
    created_at: int = 0
    status: Status
    prescription: Prescription | None = None
    """What to do about the gauge, while it is yellow or red."""
    points: tuple[Point, ...]
    active: bool
    in_turn: bool
    blank: bool = False
    notes: Freshness = "none"
    takes_commands: bool
    pending_command: Command | None
    waiting_message: str
    """Empty unless a command is being sent, or waits."""
    receipt: Receipt | None
    """The last final one since the tray started."""
    closing: Closing | None = None
    """How the last window ended."""

    @property
    def can_continue(self) -> bool:
        """Whether to offer a new session that continues this one."""
        return self.status.top_level and not self.blank

    @property
    def filling(self) -> bool:
        """Whether the gauge is yellow or red."""
        return self.status.band in ("remind", "handoff")

    @property
    def urged(self) -> bool:
        """Whether the window is filling up, and nothing will roll it over by itself."""
        return self.prescription is not None and self.prescription.action != "continue"

    @property
    def needs_person(self) -> bool:
        """Whether the session waits for the person, or has failed."""
        if not self.active:
            return False
        if self.status.top_level:
            return self.status.activity in ("waiting", "failed")
        # A subagent's failure is for its parent to deal with. Its wait shows on the parent, if we
        # follow one.
        return self.status.activity == "waiting" and not self.root_key


class HomeView(Struct, frozen=True, kw_only=True):
    """One dsh home: its connection, and what has gone wrong in it."""

    home: DshHome
    state: State
    message: str
    warnings: tuple[str, ...]
    incidents: tuple[Incident, ...]
    rejected: Receipt | None
    """The answer to the last malformed command file."""


class Snapshot(Struct, frozen=True, kw_only=True):
    """The settings, the homes and the followed sessions at one moment."""

    settings: Settings = Settings()
    settings_error: str | None = None
    homes: tuple[HomeView, ...] = ()
    sessions: tuple[SessionView, ...] = ()
    """The active ones, each home's latest ones, the pinned one, and any with a command."""
    polling_reason: str | None = None
    """Why changes are polled for, in words."""
    fault: str | None = None
    """The error that kept the monitor from reading the homes. There are no sessions then."""

    def session(self, key: str | None) -> SessionView | None:
        """Return the session with this key, if it is followed."""
        for view in self.sessions:
            if view.key == key:
                return view
        return None

    def session_for_icon(self, pinned: str | None) -> SessionView | None:
        """Return the pinned session, or else the active one under most pressure."""
        pinned_view = self.session(pinned)
        if pinned_view:
            return pinned_view
        active = [view for view in self.sessions if view.active]
        # A subagent counts only while it works.
        candidates = [view for view in active if view.status.top_level or view.in_turn]
        return max(
            candidates,
            key=lambda view: (view.status.gauge_pct or 0, view.status.updated_at),
            default=None,
        )

    def session_to_show(self, pinned: str | None) -> SessionView | None:
        """Return the session that the panel, the menu and the floating button show.

        That is the one on the icon or, while nothing is active, the one that was active last.
        """
        top_level = [view for view in self.sessions if view.status.top_level]
        latest = max(top_level, key=lambda view: view.status.updated_at, default=None)
        return self.session_for_icon(pinned) or latest

    def needing_person(self) -> list[SessionView]:
        """Return the sessions that need the person, the most urgent first."""
        return sorted((view for view in self.sessions if view.needs_person), key=urgency)


def session_view(
    ref: SessionRef,
    session: Session,
    status: Status,
    connection: Connection,
    settings: Settings,
    *,
    active: bool,
    pending_command: Command | None,
    receipt: Receipt | None,
) -> SessionView:
    """Build the view of a session, for the tray and for our button in dsh's page.

    It leaves out `root_key` and `notes`, which only the tray shows and fills in.
    """
    waiting_message = ""
    if pending_command:
        waiting_message = client.queued(pending_command, connection, status.waiting_for).message
    return SessionView(
        key=str(ref.log.folder),
        ref=ref,
        created_at=session.created_at,
        status=status,
        prescription=gauge_prescription(session, status, connected=connection.acts(settings)),
        points=tuple(session.points),
        active=active,
        in_turn=session.turn is not None,
        blank=session.blank,
        takes_commands=connection.takes_commands,
        pending_command=pending_command,
        waiting_message=waiting_message,
        receipt=receipt,
        closing=session.closings[-1] if session.closings else None,
    )


def command_to_show(waiting: Sequence[Command], session_id: str) -> Command | None:
    """Return a session's oldest waiting command, but a trim only if there is no other.

    `waiting` holds the commands of all sessions, oldest first.
    """
    commands = [command for command in waiting if command.session_id == session_id]
    return min(commands, key=lambda command: command.action == "trim", default=None)


def without_copies(views: Sequence[SessionView]) -> tuple[SessionView, ...]:
    """Keep of each session's copies the one that goes furthest, or else the first."""
    furthest: dict[tuple[str, int], SessionView] = {}
    for view in views:
        session = (view.status.session_id, view.created_at)
        if session not in furthest or view.status.updated_at > furthest[session].status.updated_at:
            furthest[session] = view
    return tuple(furthest.values())


def urgency(view: SessionView) -> tuple[int, float]:
    """Return a sort key: the longest wait first, then the latest failure, then the fullest."""
    status = view.status
    if view.active and status.activity == "waiting":
        return 0, status.activity_since
    if view.needs_person:
        return 1, -status.activity_since
    rank = 2 if status.top_level else 3
    return rank, -(status.gauge_pct or 0)

"""The immutable values that the monitor's thread publishes and the tray's widgets display.

A `Snapshot` holds a `HomeView` for each dsh home and a `SessionView` for each session that the
monitor follows. Since none of them can change, the UI thread reads them without a lock.
"""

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
from ctxtray.rules.session.state import Closing, RequestSize, Session
from ctxtray.rules.status import Status
from ctxtray.settings import Settings


class SessionView(Struct, frozen=True, kw_only=True):
    """Everything that the tray shows about one session."""

    key: str
    """The path of the session's folder. Unlike the session's id, it is unique across homes."""
    root_key: str | None = None
    """For a subagent, the key of its topmost followed ancestor. None for any other session."""
    ref: SessionRef
    created_at: int = 0
    status: Status
    """The session's figures and activity. It is "waiting" also if one of its subagents waits."""
    prescription: Prescription | None = None
    """The advice for a yellow or red gauge. None for any other gauge."""
    request_sizes: tuple[RequestSize, ...]
    """The sizes of the recent model requests, for the sparkline."""
    active: bool
    """Whether the log was written recently, or a running dsh is working on the session."""
    in_turn: bool
    """Whether the agent is in the middle of a turn."""
    blank: bool = False
    """Whether the session has not been used yet."""
    notes: Freshness = "none"
    """Whether the agent has notes, and whether it has worked since writing them."""
    takes_commands: bool
    """Whether Context Tray is connected to the session's home, so that it can send commands."""
    pending_command: Command | None
    """The command that is waiting to be carried out, if any."""
    waiting_message: str
    """What that command is waiting for, or "Sending…". Empty if there is no command."""
    receipt: Receipt | None
    """The result of the last command that has finished since the tray started."""
    closing: Closing | None = None
    """How the previous context window ended. None in the first window."""

    @property
    def can_continue(self) -> bool:
        """Whether to offer a new session that continues this one."""
        return self.status.top_level and not self.blank

    @property
    def near_limit(self) -> bool:
        """Whether the gauge is yellow or red."""
        return self.status.band in ("remind", "handoff")

    @property
    def needs_rollover(self) -> bool:
        """Whether the user should act, since the window is nearly full and nothing else will."""
        return self.prescription is not None and self.prescription.action != "continue"

    @property
    def needs_user(self) -> bool:
        """Whether the agent is waiting for the user's reply, or its turn has failed."""
        if not self.active:
            return False
        if self.status.top_level:
            return self.status.activity in ("waiting", "failed")
        # A subagent's failure is handled by its parent agent. Its wait is shown on the parent
        # session, so it counts here only if we do not follow the parent.
        return self.status.activity == "waiting" and not self.root_key


class HomeView(Struct, frozen=True, kw_only=True):
    """Everything that the tray shows about one dsh home: the connection and its problems."""

    home: DshHome
    state: State
    message: str
    warnings: tuple[str, ...]
    incidents: tuple[Incident, ...]
    rejected: Receipt | None
    """The receipt of the last command file that could not be parsed."""


class Snapshot(Struct, frozen=True, kw_only=True):
    """The settings, the homes and the followed sessions at one moment."""

    settings: Settings = Settings()
    settings_error: str | None = None
    homes: tuple[HomeView, ...] = ()
    sessions: tuple[SessionView, ...] = ()
    """The active sessions, the most recent ones, the pinned one, and any with a command."""
    polling_reason: str | None = None
    """A message that says why the monitor has to poll. None if file events work."""
    fault: str | None = None
    """The error that stopped the monitor from reading. If it is set, `sessions` is empty."""

    def session(self, key: str | None) -> SessionView | None:
        for view in self.sessions:
            if view.key == key:
                return view
        return None

    def session_for_icon(self, pinned: str | None) -> SessionView | None:
        """Return the session with the `pinned` key, or else the fullest active one, or None."""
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

    def sessions_needing_user(self) -> list[SessionView]:
        return sorted((view for view in self.sessions if view.needs_user), key=urgency)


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
        request_sizes=tuple(session.request_sizes),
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


def without_duplicates(views: Sequence[SessionView]) -> tuple[SessionView, ...]:
    """Return the views without repeats of a session that was copied to several folders.

    The copy with the latest event is kept, or the first one if they are equal.
    """
    latest: dict[tuple[str, int], SessionView] = {}
    for view in views:
        session = (view.status.session_id, view.created_at)
        if session not in latest or view.status.updated_at > latest[session].status.updated_at:
            latest[session] = view
    return tuple(latest.values())


def urgency(view: SessionView) -> tuple[int, float]:
    """Return a key that sorts the most urgent session first.

    Waiting sessions come first, the longest wait first. Then come failed ones, the latest first,
    and then all others, the fullest first and with subagents last.
    """
    status = view.status
    if view.active and status.activity == "waiting":
        return 0, status.activity_since
    if view.needs_user:
        return 1, -status.activity_since
    rank = 2 if status.top_level else 3
    return rank, -(status.gauge_pct or 0)

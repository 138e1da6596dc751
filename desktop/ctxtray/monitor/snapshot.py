"""All that the tray shows, as one value that never changes."""

from msgspec import Struct

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands.inbox import Command, Receipt
from ctxtray.connection.engine_state import Incident
from ctxtray.connection.state import State
from ctxtray.notes.notebook import Freshness
from ctxtray.paths import DshHome
from ctxtray.rules.session.state import Closing, Point
from ctxtray.rules.status import Status
from ctxtray.settings import Settings


class SessionView(Struct, frozen=True, kw_only=True):
    """One session, with the commands for it. If a subagent of its waits, its status says that it does."""

    key: str
    """The session's folder."""
    root_key: str | None = None
    """For a subagent, the key of the session that it works for, through any subagents between."""
    ref: SessionRef
    status: Status
    points: tuple[Point, ...]
    active: bool
    in_turn: bool
    notes: Freshness
    takes_commands: bool
    waiting: Command | None
    waiting_message: str
    """Empty unless a command is being sent, or waits."""
    receipt: Receipt | None
    """The last final one since the tray started."""
    closing: Closing | None = None
    """How the last window ended."""

    @property
    def needs_person(self) -> bool:
        """A subagent's wait is its parent's, and its failure is for the parent to deal with."""
        wanted = (
            ("waiting", "failed")
            if self.status.top_level
            else ()
            if self.root_key
            else ("waiting",)
        )
        return self.active and self.status.activity in wanted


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
    """The active ones, each home's latest, the pinned one, and any with a waiting command."""
    polling: str | None = None
    """Why changes are polled for, in words."""
    fault: str | None = None

    def session(self, key: str | None) -> SessionView | None:
        return next((view for view in self.sessions if view.key == key), None)

    def on_icon(self, pinned: str | None) -> SessionView | None:
        """The pinned session, else the active one under most pressure. A subagent counts only while it works."""
        live = [
            view
            for view in self.sessions
            if view.active and (view.status.top_level or view.in_turn)
        ]
        return self.session(pinned) or max(
            live,
            key=lambda view: (view.status.gauge_pct or 0, view.status.updated_at),
            default=None,
        )

    def subject(self, pinned: str | None) -> SessionView | None:
        """What the menu and the floating button are about: while nothing is active, the session that was last."""
        top_level = [view for view in self.sessions if view.status.top_level]
        return self.on_icon(pinned) or max(
            top_level, key=lambda view: view.status.updated_at, default=None
        )

    def needing_person(self) -> list[SessionView]:
        return sorted((view for view in self.sessions if view.needs_person), key=urgency)

    def foremost(self, pinned: str | None) -> SessionView | None:
        """What the panel opens on: the pinned session, else one that needs the person, else the subject."""
        return (
            self.session(pinned) or next(iter(self.needing_person()), None) or self.subject(pinned)
        )


def urgency(view: SessionView) -> tuple[int, float]:
    """A sort key: the longest wait first, then the latest failure, then the fullest window."""
    status = view.status
    if view.active and status.activity == "waiting":
        return 0, status.activity_since
    if view.needs_person:
        return 1, -status.activity_since
    return 2 if status.top_level else 3, -(status.gauge_pct or 0)

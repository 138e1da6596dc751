"""Keeps track of one dsh home for the monitor: its logs, our connection, and pending commands.

The monitor reports each changed path to `handle_change`, which only marks something as stale. It
then calls `update` once to reread whatever is stale, and builds the snapshot from `view` and
`session_views`.
"""

from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands import client
from ctxtray.commands.inbox import EXPIRY_MS, Command, Inbox, Receipt
from ctxtray.connection.engine_state import Incident, read_state, state_path
from ctxtray.connection.state import Connection, read_connection, warnings
from ctxtray.i18n import _
from ctxtray.live.status import live_status
from ctxtray.logs.discovery import find_log, session_folder
from ctxtray.monitor.logs import HomeLogs
from ctxtray.monitor.snapshot import HomeView, SessionView, command_to_show, session_view
from ctxtray.monitor.watcher import is_remote, misses_appends
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.paths import DshHome
from ctxtray.rules.status import Status
from ctxtray.rules.subagents import ancestors, with_subagents
from ctxtray.rules.toasts.pressure import TOAST_MS
from ctxtray.settings import Settings

_Part = Literal["logs", "connection", "warnings", "incidents", "commands"]
"""A part of a home's state that can be read again by itself."""


class HomeMonitor:
    """The cached state of one home. Use it only from the monitor's thread.

    A session has two identifiers here. Its *key* is the path of its folder, and its *id* is the
    name that dsh gave it, which commands and receipts use.
    """

    def __init__(self, home: DshHome) -> None:
        self.home = home
        self.remote = is_remote(home.root)
        """Whether the home is on a network drive, where there are no file events at all."""
        self.polled = misses_appends(home.root)
        """Whether a log can grow without a file event, so that it must be polled."""
        self.logs = HomeLogs(home)
        self.connection = Connection("no-home", "")
        self.sending: set[str] = set()
        """The keys of the sessions for which another thread is sending a command."""
        self._warnings: tuple[str, ...] = ()
        self._incidents: tuple[Incident, ...] = ()

        self._inbox = Inbox(home)
        self._waiting: list[Command] = []
        self._receipts: dict[str | None, Receipt] = {}
        """Each session's last final receipt, by its id. A malformed command's is under None."""
        self._seen_receipt_ids = self._inbox.receipt_ids()

        self._loaded_ids: set[str] = set()
        """The ids of the sessions that a running dsh has loaded."""
        self._seen_subagent_ids: set[str] = set()
        """The ids of the subagents whose parent session we have already looked for."""
        self._stale_parts: set[_Part] = set()
        self._changed_folders: set[str] = set()

    @property
    def stale(self) -> bool:
        """Whether `update` has something to read again."""
        return bool(self._stale_parts or self._changed_folders)

    def handle_change(self, path: Path) -> None:
        """Mark the part of the state that depends on this changed path as stale."""
        home = self.home
        if path.is_relative_to(home.sessions):
            folder = session_folder(home.sessions, path)
            if folder:
                self._changed_folders.add(folder)
            else:
                self._stale_parts.add("logs")
        elif path.parent in (home.inbox, home.outbox):
            self._stale_parts.add("commands")
        elif path == state_path(home):
            self._stale_parts.add("incidents")
        elif path == home.patch:
            self._stale_parts.update(["connection", "warnings"])
        elif path.parent in (home.presence, home.shared):
            self._stale_parts.add("connection")

    def mark_stale(self, *, all_logs: bool) -> None:
        """Make the next `update` reread the state, although no file event has arrived.

        That covers the followed logs. With `all_logs` it also scans every other log.
        """
        self._changed_folders.update(self.logs.followed)
        self._stale_parts.update(["connection", "commands", "incidents"])
        if all_logs:
            self._stale_parts.update(["logs", "warnings"])

    def look_for_appends(self, *, newest: int = 0) -> None:
        """Poll the followed logs for changes, and also the `newest` most recently written logs."""
        self._changed_folders |= self.logs.changed(newest)

    def finish_sending(self, key: str, receipt: Receipt) -> None:
        """Record the receipt that sending a command returned, which may only say "queued"."""
        self.sending.discard(key)
        self._stale_parts.add("commands")
        if receipt.status != "queued":
            self._receipts[receipt.session_id] = receipt

    def update(self, now: int, pinned: str | None) -> list[int]:
        """Reread whatever is stale, and return the times at which to call this again.

        `pinned` is the key of a session to follow even while it is idle.
        """
        self._read_stale_parts(now)
        if pinned:
            self.logs.follow(pinned)
        self.logs.read_next(now)
        self._follow_related()

        # An idle session that has just been continued stays, so that its receipt can be read.
        shown_until = {
            session_id: receipt.time + TOAST_MS
            for session_id, receipt in self._receipts.items()
            if session_id and 0 <= now - receipt.time < TOAST_MS
        }
        ids_with_commands = {command.session_id for command in self._waiting}
        ids_with_commands.update(shown_until)
        kept = {pinned, *self.sending, *self._active_keys(now)}
        for key, followed in self.logs.followed.items():
            if followed.tracker.session.id in ids_with_commands:
                kept.add(key)

        due = self.logs.evict_idle(now, kept)
        expiries = [command.created_at + EXPIRY_MS + 1 for command in self._waiting]
        return [*due, *expiries, *shown_until.values()]

    def view(self) -> HomeView:
        """Return the home's part of a snapshot."""
        return HomeView(
            home=self.home,
            state=self.connection.state,
            message=self.connection.message,
            warnings=self._warnings,
            incidents=self._incidents,
            rejected=self._receipts.get(None),
        )

    def session_views(self, settings: Settings, now: int) -> list[SessionView]:
        """Return the followed sessions' part of a snapshot."""
        statuses = [
            live_status(self.home, self.connection.engines, followed.tracker.session, settings, now)
            for followed in self.logs.followed.values()
        ]
        active_keys = self._active_keys(now)
        ancestor_keys = self._ancestor_keys()
        views = []
        for key, status in zip(self.logs.followed, with_subagents(statuses), strict=True):
            root_key = ancestor_keys[key][-1] if ancestor_keys[key] else None
            active = key in active_keys
            views.append(self._session_view(key, status, settings, active, root_key))
        return views

    def _session_view(
        self, key: str, status: Status, settings: Settings, active: bool, root_key: str | None
    ) -> SessionView:
        """Return the view of the followed session with this key."""
        tracker = self.logs.followed[key].tracker
        session = tracker.session
        view = session_view(
            SessionRef(self.home, tracker.log),
            session,
            status,
            self.connection,
            settings,
            active=active,
            pending_command=command_to_show(self._waiting, session.id),
            receipt=self._receipts.get(session.id),
        )
        if key in self.sending and view.pending_command is None:
            view = replace(view, waiting_message=_("Sending…"))
        notes = Notebook(self.home, settings, session.id).notes()
        return replace(view, root_key=root_key, notes=freshness(notes, session.worked_at))

    def _read_stale_parts(self, now: int) -> None:
        """Reread the logs and the other parts that are marked as stale."""
        # Clear both sets first. Otherwise a part that raises an error would be retried forever.
        parts = self._stale_parts
        folders = self._changed_folders
        self._stale_parts = set()
        self._changed_folders = set()

        for folder in folders:
            self.logs.handle_change(folder, now)
        if "logs" in parts:
            self.logs.scan(now)
        if "connection" in parts:
            self.connection = read_connection(self.home)
        if "warnings" in parts:
            self._warnings = tuple(warnings(self.home))
        if "incidents" in parts:
            state = read_state(self.home)
            self._incidents = tuple(state.incidents) if state else ()
        if "commands" in parts or any(command.expired(now) for command in self._waiting):
            self._read_commands()

    def _read_commands(self) -> None:
        """Read the waiting commands, and the receipts that have come since the last time."""
        client.answer_abandoned(self.home)
        waiting = client.waiting(self.home)
        for command in waiting:
            if command not in self._waiting:
                self._follow_id(command.session_id)

        receipt_ids = self._inbox.receipt_ids()
        self._seen_receipt_ids &= receipt_ids
        new_receipts = []
        for receipt_id in receipt_ids - self._seen_receipt_ids:
            receipt = self._inbox.receipt(receipt_id)
            if receipt and receipt.status != "queued":
                new_receipts.append(receipt)
        for receipt in sorted(new_receipts, key=lambda receipt: receipt.time):
            self._seen_receipt_ids.add(receipt.id)
            self._receipts[receipt.session_id] = receipt
        self._waiting = [command for command in waiting if command.id not in self._seen_receipt_ids]

    def _active_keys(self, now: int) -> set[str]:
        """Return the keys of the active sessions and of their ancestors.

        A session is active if its log was written recently, or if a running dsh is working on it.
        """
        ancestor_keys = self._ancestor_keys()
        active = set()
        for key, followed in self.logs.followed.items():
            session = followed.tracker.session
            running = session.work.is_unfinished and session.id in self._loaded_ids
            if running or followed.active_until(now):
                active.add(key)
                active.update(ancestor_keys[key])
        return active

    def _parent_ids(self) -> dict[str, str]:
        """Return the id of each followed subagent's parent, by the subagent's id."""
        sessions = [followed.tracker.session for followed in self.logs.followed.values()]
        return {
            session.id: session.parent
            for session in sessions
            if session.parent and not session.top_level
        }

    def _ancestor_keys(self) -> dict[str, list[str]]:
        """Return the keys of each followed session's followed ancestors, its parent first."""
        id_of = {key: followed.tracker.session.id for key, followed in self.logs.followed.items()}
        key_of = {session_id: key for key, session_id in id_of.items()}
        parent_ids = self._parent_ids()
        ancestor_keys = {}
        for key, session_id in id_of.items():
            ancestor_ids = ancestors(session_id, parent_ids)
            ancestor_keys[key] = [key_of[each] for each in ancestor_ids if each in key_of]
        return ancestor_keys

    def _follow_related(self) -> None:
        """Follow the sessions that matter even if their logs are not being written.

        They are the sessions that dsh has just loaded, and the parents of new subagents.
        """
        loaded_ids = {each for engine in self.connection.engines for each in engine.sessions}
        for session_id in loaded_ids - self._loaded_ids:
            self._follow_id(session_id)
        self._loaded_ids = loaded_ids

        while True:  # a parent may itself be a subagent
            parent_ids = self._parent_ids()
            new_subagent_ids = parent_ids.keys() - self._seen_subagent_ids
            self._seen_subagent_ids = set(parent_ids)
            if not new_subagent_ids:
                return
            for parent_id in {parent_ids[each] for each in new_subagent_ids}:
                self._follow_id(parent_id)

    def _follow_id(self, session_id: str) -> None:
        """Follow the session with this id, if it has a log in this home."""
        log = find_log(self.home.sessions, session_id)
        if log:
            self.logs.follow(str(log.folder))

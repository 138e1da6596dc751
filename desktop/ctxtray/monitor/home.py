"""Keeps track of one dsh home for the monitor: its logs, our connection, and pending commands.

The monitor reports each changed path to `handle_change`, which only marks something as stale. It
then calls `update` once to reread whatever is stale, and builds the snapshot from `view` and
`session_views`.
"""

from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands.inbox import Receipt
from ctxtray.connection.engine_state import Incident, read_state, state_path
from ctxtray.connection.state import Connection, read_connection, warnings
from ctxtray.i18n import _
from ctxtray.live.status import live_status
from ctxtray.logs.discovery import find_log, session_folder
from ctxtray.monitor.commands import HomeCommands
from ctxtray.monitor.logs import HomeLogs
from ctxtray.monitor.snapshot import HomeView, SessionView, command_to_show, session_view
from ctxtray.monitor.watcher import is_remote, misses_appends
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.paths import DshHome
from ctxtray.rules.subagents import ancestors, with_subagents
from ctxtray.settings import Settings

_Part = Literal["logs", "connection", "warnings", "incidents", "commands"]
"""A part of a home's state that can be read again by itself."""


class HomeMonitor:
    """The cached state of one home. Use it only from the monitor's thread.

    A session has two identifiers here. Its *key* is the path of its folder, and its *id* is the
    name that dsh gave it, which commands and receipts use. To *follow* a session is to keep its
    log in memory, and read on as it grows.
    """

    def __init__(self, home: DshHome) -> None:
        self.home = home
        self.remote = is_remote(home.root) or is_remote(home.sessions)
        """Whether the home or its logs are on a network drive, where there are no file events."""
        self.polled = self.remote or misses_appends(home.sessions)
        """Whether a log can grow without a file event, so that it must be polled."""
        self.logs = HomeLogs(home)
        self.connection = Connection("no-home", "")
        self.sending: set[str] = set()
        """The keys of the sessions for which another thread is sending a command."""
        self._commands = HomeCommands(home)
        self._warnings: tuple[str, ...] = ()
        self._incidents: tuple[Incident, ...] = ()

        self._loaded_ids: set[str] = set()
        """The ids of the sessions that a running dsh has loaded."""
        self._seen_subagent_ids: set[str] = set()
        """The ids of the subagents whose parent session we have already looked for."""
        self._stale_parts: set[_Part] = set()
        self._changed_folders: set[str] = set()

    @property
    def stale(self) -> bool:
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
        elif path == home.patch:  # dsh's configuration file, which lists our bridge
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

    def look_for_appends(self, *, newest_count: int = 0) -> None:
        """Poll the followed logs for changes, and also this many of the most recently written."""
        self._changed_folders |= self.logs.changed(newest_count)

    def finish_sending(self, key: str, receipt: Receipt) -> None:
        """Record the receipt that sending a command returned, which may only say "queued"."""
        self.sending.discard(key)
        self._stale_parts.add("commands")
        if receipt.status != "queued":
            self._commands.receipts[receipt.session_id] = receipt

    def update(self, now: int, pinned: str | None) -> list[int]:
        """Reread whatever is stale, and return the times at which to call this again.

        `pinned` is the key of a session to follow even while it is idle.
        """
        self._read_stale_parts(now)
        if pinned:
            self.logs.follow(pinned)
        self.logs.read_next(now)
        self._follow_newly_loaded()
        self._follow_parents()

        housekeeping_times = self.logs.do_housekeeping(now)
        self.logs.evict_idle(now, kept={pinned, *self._keys_in_use(now)})
        return housekeeping_times + self.logs.idle_times(now) + self._commands.deadlines(now)

    def view(self) -> HomeView:
        return HomeView(
            home=self.home,
            state=self.connection.state,
            message=self.connection.message,
            warnings=self._warnings,
            incidents=self._incidents,
            rejected=self._commands.receipts.get(None),
        )

    def session_views(self, settings: Settings, now: int) -> list[SessionView]:
        sessions = self.logs.sessions()
        statuses = [
            live_status(self.home, self.connection.engines, session, settings, now)
            for session in sessions.values()
        ]
        status_of = dict(zip(sessions, with_subagents(statuses), strict=True))
        active_keys = self._active_keys(now)
        ancestor_keys = self._ancestor_keys()

        views = []
        for key, session in sessions.items():
            view = session_view(
                SessionRef(self.home, self.logs.followed[key].tracker.log),
                session,
                status_of[key],
                self.connection,
                settings,
                active=key in active_keys,
                pending_command=command_to_show(self._commands.waiting, session.id),
                receipt=self._commands.receipts.get(session.id),
            )
            if key in self.sending and view.pending_command is None:
                view = replace(view, waiting_message=_("Sending…"))
            root_key = ancestor_keys[key][-1] if ancestor_keys[key] else None
            notes = freshness(Notebook(self.home, settings, session.id).notes(), session.worked_at)
            views.append(replace(view, root_key=root_key, notes=notes))
        return views

    def _read_stale_parts(self, now: int) -> None:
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
        if "commands" in parts or any(command.expired(now) for command in self._commands.waiting):
            new_commands = self._commands.read()
            for command in new_commands:
                self._follow_id(command.session_id)

    def _keys_in_use(self, now: int) -> set[str]:
        """Return the keys of the sessions that are active, or have a command or receipt to show."""
        ids = self._commands.session_ids_on_show(now)
        keys = {key for key, session in self.logs.sessions().items() if session.id in ids}
        return keys | self.sending | self._active_keys(now)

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
        return {
            session.id: session.parent
            for session in self.logs.sessions().values()
            if session.parent and not session.top_level
        }

    def _ancestor_keys(self) -> dict[str, list[str]]:
        """Return the keys of each followed session's followed ancestors, its parent first."""
        id_of = {key: session.id for key, session in self.logs.sessions().items()}
        key_of = {session_id: key for key, session_id in id_of.items()}
        parent_ids = self._parent_ids()
        ancestor_keys = {}
        for key, session_id in id_of.items():
            ancestor_ids = ancestors(session_id, parent_ids)
            ancestor_keys[key] = [key_of[each] for each in ancestor_ids if each in key_of]
        return ancestor_keys

    def _follow_newly_loaded(self) -> None:
        """Follow the sessions that dsh has just loaded, even if their logs are not growing."""
        loaded_ids = {each for engine in self.connection.engines for each in engine.sessions}
        for session_id in loaded_ids - self._loaded_ids:
            self._follow_id(session_id)
        self._loaded_ids = loaded_ids

    def _follow_parents(self) -> None:
        """Follow the parent of each subagent that is new, since its activity shows there."""
        while True:  # a parent may itself be a subagent
            parent_ids = self._parent_ids()
            new_subagent_ids = parent_ids.keys() - self._seen_subagent_ids
            self._seen_subagent_ids = set(parent_ids)
            if not new_subagent_ids:
                return
            for parent_id in {parent_ids[each] for each in new_subagent_ids}:
                self._follow_id(parent_id)

    def _follow_id(self, session_id: str) -> None:
        log = find_log(self.home.sessions, session_id)
        if log:
            self.logs.follow(str(log.folder))

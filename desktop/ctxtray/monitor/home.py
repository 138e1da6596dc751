"""One home as the tray sees it: its logs, its engines, and the commands on their way."""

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
from ctxtray.monitor.logs import Logs
from ctxtray.monitor.snapshot import HomeView, SessionView, command_to_show, session_view
from ctxtray.monitor.watcher import is_remote, misses_appends
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.paths import DshHome
from ctxtray.rules.status import Status
from ctxtray.rules.subagents import ancestors, with_subagents
from ctxtray.rules.toasts.pressure import TOAST_MS
from ctxtray.settings import Settings

_Part = Literal["logs", "link", "warnings", "incidents", "commands"]
"""A part of a home's state that can be read again by itself."""


class HomeMonitor:
    """Keeps one home's state, and reads again only the parts that a change has touched.

    A session's key is the folder of its log. Its id is dsh's name for it.
    """

    def __init__(self, home: DshHome) -> None:
        self.home = home
        self.remote = is_remote(home.root)
        self.polled = misses_appends(home.root)
        self.logs = Logs(home)
        self.link = Connection("no-home", "")
        self.sending: set[str] = set()
        """The keys of the sessions whose command is being prepared."""
        self._warnings: tuple[str, ...] = ()
        self._incidents: tuple[Incident, ...] = ()

        self._inbox = Inbox(home)
        self._waiting: list[Command] = []
        self._receipts: dict[str | None, Receipt] = {}
        """Each session's last final receipt, by its id. A malformed command's is under None."""
        self._seen_receipt_ids = self._inbox.receipt_ids()

        self._loaded_ids: set[str] = set()
        """The sessions that a dsh has loaded."""
        self._seen_subagent_ids: set[str] = set()
        """The subagents whose parent has been looked for."""
        self._stale_parts: set[_Part] = set()
        self._changed_folders: set[str] = set()

    @property
    def stale(self) -> bool:
        """Whether `update` has something to read again."""
        return bool(self._stale_parts or self._changed_folders)

    def notice(self, path: Path) -> None:
        """Mark as stale whatever this changed path belongs to."""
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
            self._stale_parts.update(["link", "warnings"])
        elif path.parent in (home.presence, home.shared):
            self._stale_parts.add("link")

    def mark_stale(self, *, all_logs: bool) -> None:
        """Have `update` read again although no change was announced."""
        self._changed_folders.update(self.logs.followed)
        self._stale_parts.update(["link", "commands", "incidents"])
        if all_logs:
            self._stale_parts.update(["logs", "warnings"])

    def look_for_appends(self, *, newest: int = 0) -> None:
        """Check the followed logs for changes, and this many of those that were written last."""
        self._changed_folders |= self.logs.changed(newest)

    def finish_sending(self, key: str, receipt: Receipt) -> None:
        """Take the first receipt of a command that the tray has sent for this session."""
        self.sending.discard(key)
        self._stale_parts.add("commands")
        if receipt.status != "queued":
            self._receipts[receipt.session_id] = receipt

    def update(self, now: int, pinned: str | None) -> list[int]:
        """Catch up, and return the times at which something falls due."""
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
            state=self.link.state,
            message=self.link.message,
            warnings=self._warnings,
            incidents=self._incidents,
            rejected=self._receipts.get(None),
        )

    def session_views(self, settings: Settings, now: int) -> list[SessionView]:
        """Return the followed sessions' part of a snapshot."""
        statuses = [
            live_status(self.home, self.link.engines, followed.tracker.session, settings, now)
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
        tracker = self.logs.followed[key].tracker
        session = tracker.session
        view = session_view(
            SessionRef(self.home, tracker.log),
            session,
            status,
            self.link,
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
        # Both are emptied first, so that a part that cannot be read is not tried without end.
        parts = self._stale_parts
        folders = self._changed_folders
        self._stale_parts = set()
        self._changed_folders = set()

        for folder in folders:
            self.logs.notice(folder, now)
        if "logs" in parts:
            self.logs.scan(now)
        if "link" in parts:
            self.link = read_connection(self.home)
        if "warnings" in parts:
            self._warnings = tuple(warnings(self.home))
        if "incidents" in parts:
            state = read_state(self.home)
            self._incidents = tuple(state.incidents) if state else ()
        if "commands" in parts or any(command.expired(now) for command in self._waiting):
            self._read_commands()

    def _read_commands(self) -> None:
        """Read the waiting commands, and the receipts that have come since the last time."""
        client.settle(self.home)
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
        """Return the sessions that were written lately or that a dsh runs, with their parents."""
        ancestor_keys = self._ancestor_keys()
        active = set()
        for key, followed in self.logs.followed.items():
            session = followed.tracker.session
            running = session.work.goes_on and session.id in self._loaded_ids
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
        """Return for each followed session the followed ones that it works for, nearest first."""
        id_of = {key: followed.tracker.session.id for key, followed in self.logs.followed.items()}
        key_of = {session_id: key for key, session_id in id_of.items()}
        parent_ids = self._parent_ids()
        ancestor_keys = {}
        for key, session_id in id_of.items():
            ancestor_ids = ancestors(session_id, parent_ids)
            ancestor_keys[key] = [key_of[each] for each in ancestor_ids if each in key_of]
        return ancestor_keys

    def _follow_related(self) -> None:
        """Follow each session that a dsh loads, and each new subagent's parent, however silent."""
        loaded_ids = {each for engine in self.link.engines for each in engine.sessions}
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
        log = find_log(self.home.sessions, session_id)
        if log:
            self.logs.follow(str(log.folder))

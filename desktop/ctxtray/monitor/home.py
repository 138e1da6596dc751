"""One home as the tray sees it: its logs, its engines, and the commands on their way."""

from collections.abc import Iterator
from pathlib import Path

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands import client
from ctxtray.commands.inbox import EXPIRY_MS, Command, Inbox, Receipt
from ctxtray.connection.engine_state import Incident, read_state, state_path
from ctxtray.connection.state import Connection, connection, warnings
from ctxtray.i18n import _
from ctxtray.live.status import live_status
from ctxtray.logs.discovery import find_log, session_folder
from ctxtray.monitor.logs import Logs
from ctxtray.monitor.snapshot import HomeView, SessionView
from ctxtray.monitor.watcher import is_remote, misses_appends
from ctxtray.notes.notebook import Notebook, freshness
from ctxtray.paths import DshHome
from ctxtray.rules.status import Status
from ctxtray.rules.subagents import ancestors, with_subagents
from ctxtray.settings import Settings


class HomeMonitor:
    """Keeps one home's state, and reads again only the parts that a change has touched."""

    def __init__(self, home: DshHome) -> None:
        self.home = home
        self.remote, self.polled = is_remote(home.root), misses_appends(home.root)
        self.logs = Logs(home)
        self.sending: set[str] = set()
        """The sessions whose command is being prepared."""
        self._link = Connection("no-home", "")
        self._warnings: tuple[str, ...] = ()
        self._incidents: tuple[Incident, ...] = ()
        self._waiting: list[Command] = []
        self._receipts: dict[str | None, Receipt] = {}
        self._inbox = Inbox(home)
        self._answered = self._inbox.receipt_ids()
        self._loaded: set[str] = set()
        """The ids of the sessions that a dsh has loaded."""
        self._subagents: set[str] = set()
        """The ids of those whose parent has been looked for."""
        self._stale: set[str] = set()
        self._changed_folders: set[str] = set()

    @property
    def folders(self) -> dict[Path, bool]:
        """What to watch, and whether recursively."""
        return {self.home.root: False, self.home.sessions: True, self.home.shared: True}

    @property
    def engine_pids(self) -> set[int]:
        return {engine.pid for engine in self._link.engines}

    @property
    def stale(self) -> bool:
        """Whether `update` has something to read again."""
        return bool(self._stale or self._changed_folders)

    def notice(self, path: Path) -> None:
        home = self.home
        if path.is_relative_to(home.sessions):
            if folder := session_folder(home.sessions, path):
                self._changed_folders.add(folder)
            else:
                self._stale.add("logs")
        elif path.parent in (home.inbox, home.outbox):
            self._stale.add("commands")
        elif path == state_path(home):
            self._stale.add("incidents")
        elif path == home.patch:
            self._stale |= {"link", "warnings"}
        elif path.parent in (home.presence, home.shared):
            self._stale.add("link")

    def mark_stale(self, *, all_logs: bool) -> None:
        """Check again what no change was announced for."""
        self._changed_folders |= self.logs.followed.keys()
        self._stale |= {"link", "commands", "incidents"} | (
            {"logs", "warnings"} if all_logs else set()
        )

    def look_for_appends(self, *, newest: int = 0) -> None:
        """Check the followed logs, and this many of those that were written last."""
        self._changed_folders |= self.logs.changed(newest)

    def answered(self, key: str, receipt: Receipt) -> None:
        self.sending.discard(key)
        self._stale.add("commands")
        if receipt.status != "queued":
            self._receipts[receipt.session_id] = receipt

    def update(self, now: int, pinned: str | None) -> list[int]:
        """Catch up, and return the times at which something falls due."""
        stale, folders, self._stale, self._changed_folders = (
            self._stale,
            self._changed_folders,
            set(),
            set(),
        )
        for folder in folders:
            self.logs.notice(folder, now)
        if "logs" in stale:
            self.logs.scan(now)
        if "link" in stale:
            self._link = connection(self.home)
        if "warnings" in stale:
            self._warnings = tuple(warnings(self.home))
        if "incidents" in stale:
            state = read_state(self.home)
            self._incidents = tuple(state.incidents) if state else ()
        if "commands" in stale or any(command.expired(now) for command in self._waiting):
            self._read_commands()
        if pinned:
            self.logs.follow(pinned)
        self.logs.read_next(now)
        self._follow_related()
        awaited = {command.session_id for command in self._waiting}
        kept = {
            key
            for key, followed in self.logs.followed.items()
            if followed.tracker.session.id in awaited
        }
        expiries = [command.created_at + EXPIRY_MS + 1 for command in self._waiting]
        return (
            self.logs.evict_idle(now, {*kept, *self._active(now), *self.sending, pinned}) + expiries
        )

    def view(self) -> HomeView:
        return HomeView(
            home=self.home,
            state=self._link.state,
            message=self._link.message,
            warnings=self._warnings,
            incidents=self._incidents,
            rejected=self._receipts.get(None),
        )

    def sessions(self, settings: Settings, now: int) -> Iterator[SessionView]:
        followed, engines, active = self.logs.followed, self._link.engines, self._active(now)
        own = [
            live_status(self.home, engines, each.tracker.session, settings, now)
            for each in followed.values()
        ]
        above = self._keys_above()
        for key, status in zip(followed, with_subagents(own), strict=True):
            yield self._session(
                key,
                status,
                settings,
                active=key in active,
                root_key=next(reversed(above[key]), None),
            )

    def _active(self, now: int) -> set[str]:
        """The sessions that were written lately or that a dsh is running, however long it waits, and their parents."""
        sessions = {key: followed.tracker.session for key, followed in self.logs.followed.items()}
        busy = {
            key
            for key, session in sessions.items()
            if session.work.goes_on and session.id in self._loaded
        }
        busy |= {key for key, followed in self.logs.followed.items() if followed.active_until(now)}
        above = self._keys_above()
        return busy.union(*(above[key] for key in busy))

    def _parents(self) -> dict[str, str]:
        """Of the followed subagents, by id."""
        sessions = (followed.tracker.session for followed in self.logs.followed.values())
        return {
            session.id: session.parent
            for session in sessions
            if session.parent and not session.top_level
        }

    def _keys_above(self) -> dict[str, list[str]]:
        """For each followed session, the followed ones that it works for, nearest first."""
        ids = {key: followed.tracker.session.id for key, followed in self.logs.followed.items()}
        keys, parents = {session_id: key for key, session_id in ids.items()}, self._parents()
        return {
            key: [keys[name] for name in ancestors(ids[key], parents) if name in keys]
            for key in ids
        }

    def _follow_related(self) -> None:
        """Look at each session that a dsh loads, and at each new subagent's parent. They may be long silent."""
        loaded, self._loaded = (
            self._loaded,
            {name for engine in self._link.engines for name in engine.sessions},
        )
        for session_id in self._loaded - loaded:
            self._follow_id(session_id)
        while new := (parents := self._parents()).keys() - self._subagents:
            self._subagents |= new
            for parent in {parents[subagent] for subagent in new}:
                self._follow_id(parent)
        self._subagents = set(parents)

    def _follow_id(self, session_id: str) -> None:
        if log := find_log(self.home.sessions, session_id):
            self.logs.follow(str(log.folder))

    def _session(
        self, key: str, status: Status, settings: Settings, *, active: bool, root_key: str | None
    ) -> SessionView:
        followed = self.logs.followed[key]
        session = followed.tracker.session
        commands = [command for command in self._waiting if command.session_id == session.id]
        command = min(commands, key=lambda command: command.action == "trim", default=None)
        message = _("Sending…") if key in self.sending else ""
        return SessionView(
            key=key,
            ref=SessionRef(self.home, followed.tracker.log),
            status=status,
            root_key=root_key,
            points=tuple(session.points),
            active=active,
            in_turn=session.turn is not None,
            notes=freshness(Notebook(self.home, settings, session.id).notes(), session.worked_at),
            takes_commands=self._link.takes_commands,
            waiting=command,
            waiting_message=client.queued(command, self._link, status.waiting_for).message
            if command
            else message,
            receipt=self._receipts.get(session.id),
            closing=session.closings[-1] if session.closings else None,
        )

    def _read_commands(self) -> None:
        client.settle(self.home)
        known, self._waiting = self._waiting, client.waiting(self.home)
        for command in self._waiting:
            if command not in known:
                self._follow_id(command.session_id)
        ids = self._inbox.receipt_ids()
        self._answered &= ids
        new = [receipt for name in ids - self._answered if (receipt := self._inbox.receipt(name))]
        for receipt in sorted(new, key=lambda receipt: receipt.time):
            if receipt.status != "queued":
                self._answered.add(receipt.id)
                self._receipts[receipt.session_id] = receipt
        self._waiting = [command for command in self._waiting if command.id not in self._answered]

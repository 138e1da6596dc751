"""The background thread that follows dsh's sessions for the tray.

The thread sleeps until a file changes or a deadline passes. It then reads what is new, and
publishes a `Snapshot` if anything is different.

On macOS, on Windows and on network drives, a log can grow with no file event. There the thread also
polls the *followed* logs, those whose sessions the tray shows, once a second. Every tenth poll is a
*scan*, which checks the other logs too.
"""

import math
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread

from ctxtray.app_log import log_crash
from ctxtray.clock import now_ms
from ctxtray.commands import client
from ctxtray.commands.inbox import Action, new_command, receipt_for
from ctxtray.connection.homes import find_homes, may_move_sessions
from ctxtray.files import explain
from ctxtray.i18n import _, set_language
from ctxtray.monitor.home import HomeMonitor
from ctxtray.monitor.snapshot import SessionView, Snapshot, without_duplicates
from ctxtray.monitor.watcher import Change, Folder, Watcher, call_on_exit, config_folders
from ctxtray.paths import DshHome
from ctxtray.settings.file import LiveSettings

_POLL_SECONDS = 1.0
_POLLS_PER_SCAN = 10
_LOGS_PER_SCAN = 100
_FRAME_SECONDS = 1 / 60  # the shortest time between two snapshots
_STOP_SECONDS = 2


class Monitor:
    """Runs the thread, and calls `publish` on it with each new snapshot.

    The public methods can be called from any thread. They only put a job in a queue, and all state
    is read and changed by the monitor's own thread.
    """

    def __init__(
        self, publish: Callable[[Snapshot], None], clock: Callable[[], int] = now_ms
    ) -> None:
        self._publish = publish
        self._clock = clock
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._thread = Thread(target=self._run, name="monitor", daemon=True)
        self._running = True
        self._homes: dict[DshHome, HomeMonitor] = {}
        self._pinned: str | None = None
        self._recent_count = 0
        self._snapshot = Snapshot()
        self._engine_pids: set[int] = set()
        self._watches_outdated = True
        """Whether the next update must set the file watches again, and reread the homes."""
        self._watch_error: str | None = None
        """Why folders cannot be watched. Once this is set, every home is polled."""
        self._poll_count = 0
        self._next_poll_at = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the thread, and wait a moment for it to save what it has read."""
        self._running = False
        self._jobs.put(lambda: None)  # an empty job, only to wake the thread
        self._thread.join(timeout=_STOP_SECONDS)

    def pin(self, key: str | None) -> None:
        """Keep following the session with this key even while it is idle. None unpins it."""
        self._jobs.put(lambda: setattr(self, "_pinned", key))

    def follow_recent(self, count: int) -> None:
        """Also follow this many of each home's most recent sessions."""
        self._jobs.put(lambda: setattr(self, "_recent_count", count))

    def refresh(self) -> None:
        """Reread the homes, for changes that cause no file event, such as a killed engine."""
        self._jobs.put(lambda: setattr(self, "_watches_outdated", True))

    def request(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        """Send a command for the context window in `view`. A later snapshot has its receipt.

        For a rollover, `fresh` asks for a clean start, and `focus` says what to do next.
        """
        self._jobs.put(lambda: self._send(view, action, fresh, focus))

    # The thread's loop

    def _run(self) -> None:
        self._settings = LiveSettings()
        self._watcher = Watcher(lambda change: self._jobs.put(lambda: self._handle_change(change)))
        self._jobs.put(self._apply_settings)
        pause_seconds = math.inf
        while self._running:
            try:
                self._wait(pause_seconds)
                snapshot, pause_seconds = self._update()
            except Exception as error:
                # Publish the error, so that the tray does not keep showing outdated figures.
                log_crash(error)
                fault = explain(error) or type(error).__name__
                snapshot = Snapshot(settings=self._settings.current, fault=fault)
                pause_seconds = _POLL_SECONDS * _POLLS_PER_SCAN
                self._watches_outdated = True
            if snapshot != self._snapshot:
                self._snapshot = snapshot
                self._publish(snapshot)
                # A burst of appends must not queue snapshots faster than they are drawn.
                time.sleep(_FRAME_SECONDS)

        for home in self._homes.values():
            for followed in home.logs.followed.values():
                followed.save()
        self._watcher.close()

    def _wait(self, pause_seconds: float) -> None:
        """Block until the pause is over, a job has run, or a poll has found a change."""
        end = time.monotonic() + pause_seconds
        while True:
            wake_at = min(end, self._next_poll_at) if self._polled_homes() else end
            did_jobs = self._do_jobs(until=wake_at)
            found_change = self._poll()
            if did_jobs or found_change or time.monotonic() >= end:
                return

    def _do_jobs(self, until: float) -> bool:
        """Wait for a job until the monotonic time `until`, and then run all queued jobs.

        Return False if no job arrived in time.
        """
        timeout = None if until == math.inf else max(0, until - time.monotonic())
        try:
            job = self._jobs.get(timeout=timeout)
        except Empty:
            return False
        job()
        for _each in range(self._jobs.qsize()):
            job = self._jobs.get_nowait()
            job()
        return True

    def _update(self) -> tuple[Snapshot, float]:
        """Read what has changed. Return a snapshot, and the seconds until the next update."""
        self._reload_settings()
        # Watching thousands of folders takes a while, so publish the first snapshot before that.
        has_published = self._snapshot != Snapshot()
        if self._watches_outdated and has_published:
            self._watch_folders()

        now = self._clock()
        settings = self._settings.current
        due_times: list[int] = []
        sessions: list[SessionView] = []
        for home in self._homes.values():
            home.logs.follow_recent(self._recent_count)
            due_times += home.update(now, self._pinned)
            sessions += home.session_views(settings, now)
        self._watch_engines()

        snapshot = Snapshot(
            settings=settings,
            settings_error=self._settings.error,
            homes=tuple(home.view() for home in self._homes.values()),
            sessions=without_duplicates(sessions),
            polling_reason=self._polling_reason(),
        )
        has_unread_logs = any(home.logs.unread for home in self._homes.values())
        if has_unread_logs or self._watches_outdated:
            return snapshot, 0
        next_due_at = min(due_times, default=math.inf)
        return snapshot, (next_due_at - now) / 1000

    # Which homes there are

    def _reload_settings(self) -> None:
        changed = self._settings.refresh()
        if changed:
            self._apply_settings()

    def _apply_settings(self) -> None:
        """Switch to the settings' language and homes. Homes that stay keep their state."""
        set_language(self._settings.current.language)
        homes = {}
        for dsh_home in find_homes(self._settings.current.homes):
            if dsh_home in self._homes:
                homes[dsh_home] = self._homes[dsh_home]
            else:
                homes[dsh_home] = HomeMonitor(dsh_home)
                homes[dsh_home].mark_stale(all_logs=True)
        self._homes = homes
        self._watches_outdated = True

    def _check_for_moved_homes(self) -> None:
        """Find the homes again, since dsh's configuration can move its sessions folder."""
        if find_homes(self._settings.current.homes) != list(self._homes):
            self._apply_settings()

    # Watching

    def _folders_to_watch(self) -> list[Folder]:
        folders = [Folder(path) for path in config_folders()]
        for dsh_home, home in self._homes.items():
            if not home.remote:
                folders.append(Folder(dsh_home.root))
                folders.append(Folder(dsh_home.sessions, recursive=True))
                folders.append(Folder(dsh_home.shared, recursive=True))
        return folders

    def _watch_folders(self) -> None:
        self._watches_outdated = False
        folders = [] if self._watch_error else self._folders_to_watch()
        try:
            renewed = self._watcher.watch(folders)
        except OSError as error:
            self._fall_back_to_polling(error)
            renewed = True
        # Whatever changed before the watches were set has not been announced.
        self._reload_settings()
        for home in self._homes.values():
            home.mark_stale(all_logs=renewed)

    def _watch_engines(self) -> None:
        """Wake when an engine's process ends, since a killed engine changes no file."""
        pids: set[int] = set()
        for home in self._homes.values():
            if not home.polled:
                pids.update(engine.pid for engine in home.connection.engines)
        for pid in pids - self._engine_pids:
            call_on_exit(pid, self.refresh)
        self._engine_pids = pids

    def _handle_change(self, change: Change) -> None:
        """Pass a file event on to the homes, and note whether the watches need updating."""
        watch_dropped = self._watcher.drop_outdated(change)
        leads_to_watched_folder = change.is_folder and any(
            folder.path.is_relative_to(change.path) for folder in self._folders_to_watch()
        )
        if watch_dropped or leads_to_watched_folder:
            self._watches_outdated = True
        if any(may_move_sessions(dsh_home, change.path) for dsh_home in self._homes):
            self._check_for_moved_homes()

        for dsh_home, home in self._homes.items():
            home.handle_change(change.path)
            needs_own_watch = change.is_folder and change.path.is_relative_to(dsh_home.sessions)
            if needs_own_watch and not self._watch_error:
                try:
                    self._watcher.check_watch_limit(change.path)
                except OSError as error:
                    self._fall_back_to_polling(error)

    # Polling, for what watching misses

    def _polled_homes(self) -> list[HomeMonitor]:
        return [home for home in self._homes.values() if home.polled or self._watch_error]

    def _poll(self) -> bool:
        """Poll the homes that need it, if a poll is due. Return whether an update should follow."""
        homes = self._polled_homes()
        if not homes or time.monotonic() < self._next_poll_at:
            return False
        self._poll_count += 1
        self._next_poll_at = time.monotonic() + _POLL_SECONDS
        is_scan = self._poll_count % _POLLS_PER_SCAN == 0
        for home in homes:
            self._poll_home(home, is_scan=is_scan)
        if is_scan:
            self._check_for_moved_homes()
        return is_scan or any(home.stale for home in homes)

    def _poll_home(self, home: HomeMonitor, *, is_scan: bool) -> None:
        if home.remote or self._watch_error:
            home.mark_stale(all_logs=is_scan)
        elif is_scan:
            # Here file events work for everything but appends, which mostly go to the newest
            # logs. So we check those at every scan. With 250 logs, every third scan checks all.
            scan_count = self._poll_count // _POLLS_PER_SCAN
            scans_per_full_look = 1 + len(home.logs.stamps) // _LOGS_PER_SCAN
            home.mark_stale(all_logs=scan_count % scans_per_full_look == 0)
            home.look_for_appends(newest_count=_LOGS_PER_SCAN)
        else:
            home.look_for_appends()

    def _fall_back_to_polling(self, error: OSError) -> None:
        self._watch_error = error.strerror or str(error)
        self._watcher.watch([])

    def _polling_reason(self) -> str | None:
        if self._watch_error:
            return _(
                "Folders cannot be watched ({cause}), so they are checked every second. "
                "On Linux, raise fs.inotify.max_user_watches and max_user_instances, "
                "then restart Context Tray."
            ).format(cause=self._watch_error)
        for dsh_home, home in self._homes.items():
            if home.remote:
                message = _("{path} is on a network or WSL drive, so it is checked every second.")
                return message.format(path=dsh_home.sessions)
        return None

    # Commands

    def _send(self, view: SessionView, action: Action, fresh: bool, focus: str) -> None:
        """Send a command on another thread, since that may read a whole log."""
        home = self._homes.get(view.ref.home)
        if home is None or view.key in home.sending:
            return
        settings = self._settings.current
        window_no = view.status.window_no

        def send() -> None:
            try:
                receipt = client.request(
                    view.ref, settings, action, window_no, fresh=fresh, focus=focus
                )
            except Exception as error:  # every click gets a receipt
                command = new_command(action, view.status.session_id, window_no)
                receipt = receipt_for(command, "failed", explain(error))
            self._jobs.put(lambda: home.finish_sending(view.key, receipt))

        home.sending.add(view.key)
        Thread(target=send, daemon=True).start()

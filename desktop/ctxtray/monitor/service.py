"""The tray's working thread.

It sleeps until a file changes or something falls due, and then publishes a snapshot. Where the
system does not announce every change, it polls each second. A poll checks the followed logs, and
every tenth poll is a scan, which also checks the other logs.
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
from ctxtray.monitor.snapshot import SessionView, Snapshot, without_copies
from ctxtray.monitor.watcher import Change, Folder, Watcher, call_on_exit, config_folders
from ctxtray.paths import DshHome
from ctxtray.settings.file import LiveSettings

_POLL_SECONDS = 1.0
_POLLS_PER_SCAN = 10
_LOGS_PER_SCAN = 100
_FRAME_SECONDS = 1 / 60
_STOP_SECONDS = 2


class Monitor:
    """Follows the homes on a thread of its own, on which it calls `publish`.

    The public methods can be called from any thread. They only queue a job for that thread.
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
        self._must_rewatch = True
        self._watch_error: str | None = None
        self._poll_count = 0
        self._next_poll = 0.0

    def start(self) -> None:
        """Start the thread."""
        self._thread.start()

    def stop(self) -> None:
        """End the thread, and wait a moment for it to save what it has read."""
        self._running = False
        self._jobs.put(lambda: None)  # wakes it
        self._thread.join(timeout=_STOP_SECONDS)

    def pin(self, key: str | None) -> None:
        """Keep following this session even while it is idle. None ends that."""
        self._jobs.put(lambda: setattr(self, "_pinned", key))

    def follow_recent(self, count: int) -> None:
        """Also follow this many of each home's most recent sessions."""
        self._jobs.put(lambda: setattr(self, "_recent_count", count))

    def refresh(self) -> None:
        """Check what no file announces: a killed engine, a moved home, time passed in sleep."""
        self._jobs.put(lambda: setattr(self, "_must_rewatch", True))

    def request(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        """Send a command for the window that `view` shows. Later snapshots hold its receipt."""
        self._jobs.put(lambda: self._send(view, action, fresh, focus))

    # The thread's loop

    def _run(self) -> None:
        self._settings = LiveSettings()
        self._watcher = Watcher(lambda change: self._jobs.put(lambda: self._notice(change)))
        self._jobs.put(self._adopt_settings)
        pause = math.inf
        while self._running:
            try:
                self._wait(pause)
                snapshot, pause = self._update()
            except Exception as error:
                # The tray must say so, and not go on showing a reading that has stopped.
                log_crash(error)
                fault = explain(error) or type(error).__name__
                snapshot = Snapshot(settings=self._settings.current, fault=fault)
                pause = _POLL_SECONDS * _POLLS_PER_SCAN
                self._must_rewatch = True
            if snapshot != self._snapshot:
                self._snapshot = snapshot
                self._publish(snapshot)
                # A burst of appends must not queue snapshots faster than they are drawn.
                time.sleep(_FRAME_SECONDS)

        for home in self._homes.values():
            for followed in home.logs.followed.values():
                followed.save()
        self._watcher.close()

    def _wait(self, pause: float) -> None:
        """Return after the pause, a job, or a poll that leaves something to read."""
        end = time.monotonic() + pause
        while True:
            wake_at = min(end, self._next_poll) if self._polled_homes() else end
            did_jobs = self._do_jobs(until=wake_at)
            found_change = self._poll()
            if did_jobs or found_change or time.monotonic() >= end:
                return

    def _do_jobs(self, until: float) -> bool:
        """Wait for a job, and then do all that are queued. Return False if none came."""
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
        """Catch up, and return the snapshot and the seconds until more falls due."""
        self._reload_settings()
        # Watching thousands of folders takes a while, so the first reading comes before it.
        has_published = self._snapshot != Snapshot()
        if self._must_rewatch and has_published:
            self._watch_folders()

        now = self._clock()
        settings = self._settings.current
        due: list[int] = []
        sessions: list[SessionView] = []
        for home in self._homes.values():
            home.logs.follow_recent(self._recent_count)
            due += home.update(now, self._pinned)
            sessions += home.session_views(settings, now)
            if home.logs.unread:
                due.append(now)
        if self._must_rewatch:
            due.append(now)
        self._watch_engines()

        snapshot = Snapshot(
            settings=settings,
            settings_error=self._settings.error,
            homes=tuple(home.view() for home in self._homes.values()),
            sessions=without_copies(sessions),
            polling_reason=self._why_polling(),
        )
        pause = max(0, min(due) - now) / 1000 if due else math.inf
        return snapshot, pause

    # Which homes there are

    def _reload_settings(self) -> None:
        changed = self._settings.refresh()
        if changed:
            self._adopt_settings()

    def _adopt_settings(self) -> None:
        """Switch to the settings' language and homes, keeping what is known of those that stay."""
        set_language(self._settings.current.language)
        homes = {}
        for home in find_homes(self._settings.current.homes):
            if home in self._homes:
                homes[home] = self._homes[home]
            else:
                homes[home] = HomeMonitor(home)
                homes[home].mark_stale(all_logs=True)
        self._homes = homes
        self._must_rewatch = True

    def _follow_session_roots(self) -> None:
        if find_homes(self._settings.current.homes) != list(self._homes):
            self._adopt_settings()

    # Watching

    def _folders_to_watch(self) -> list[Folder]:
        folders = [Folder(path) for path in config_folders()]
        for home, monitor in self._homes.items():
            if not monitor.remote:
                folders.append(Folder(home.root))
                folders.append(Folder(home.sessions, recursive=True))
                folders.append(Folder(home.shared, recursive=True))
        return folders

    def _watch_folders(self) -> None:
        self._must_rewatch = False
        folders = [] if self._watch_error else self._folders_to_watch()
        try:
            renewed = self._watcher.watch(folders)
        except OSError as error:
            self._poll_instead(error)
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
                pids.update(engine.pid for engine in home.link.engines)
        for pid in pids - self._engine_pids:
            call_on_exit(pid, self.refresh)
        self._engine_pids = pids

    def _notice(self, change: Change) -> None:
        """Pass a change on to the homes, and keep the watches in step with the folders."""
        watch_dropped = self._watcher.drop_outdated(change)
        leads_to_watched_folder = change.is_folder and any(
            folder.path.is_relative_to(change.path) for folder in self._folders_to_watch()
        )
        if watch_dropped or leads_to_watched_folder:
            self._must_rewatch = True
        if any(may_move_sessions(home, change.path) for home in self._homes):
            self._follow_session_roots()

        for home, monitor in self._homes.items():
            monitor.notice(change.path)
            needs_own_watch = change.is_folder and change.path.is_relative_to(home.sessions)
            if needs_own_watch and not self._watch_error:
                try:
                    self._watcher.check_room(change.path)
                except OSError as error:
                    self._poll_instead(error)

    # Polling, for what watching misses

    def _polled_homes(self) -> list[HomeMonitor]:
        return [home for home in self._homes.values() if home.polled or self._watch_error]

    def _poll(self) -> bool:
        """Poll if that is due, and return whether it left something to read."""
        homes = self._polled_homes()
        if not homes or time.monotonic() < self._next_poll:
            return False
        self._poll_count += 1
        self._next_poll = time.monotonic() + _POLL_SECONDS
        is_scan = self._poll_count % _POLLS_PER_SCAN == 0
        for home in homes:
            self._poll_home(home, is_scan)
        if is_scan:
            self._follow_session_roots()
        return is_scan or any(home.stale for home in homes)

    def _poll_home(self, home: HomeMonitor, is_scan: bool) -> None:
        if home.remote or self._watch_error:
            home.mark_stale(all_logs=is_scan)
        elif is_scan:
            # Only appends go unannounced. So the more logs there are, the more rarely we look at
            # all of them.
            scan_count = self._poll_count // _POLLS_PER_SCAN
            scans_per_full_look = 1 + len(home.logs.stamps) // _LOGS_PER_SCAN
            home.mark_stale(all_logs=scan_count % scans_per_full_look == 0)
            home.look_for_appends(newest=_LOGS_PER_SCAN)
        else:
            home.look_for_appends()

    def _poll_instead(self, error: OSError) -> None:
        self._watch_error = error.strerror or str(error)
        self._watcher.watch([])

    def _why_polling(self) -> str | None:
        if self._watch_error:
            return _(
                "Folders cannot be watched ({cause}), so they are checked every second. "
                "On Linux, raise fs.inotify.max_user_watches and max_user_instances, "
                "then restart Context Tray."
            ).format(cause=self._watch_error)
        for home, monitor in self._homes.items():
            if monitor.remote:
                message = _("{path} is on a network or WSL drive, so it is checked every second.")
                return message.format(path=home.root)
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

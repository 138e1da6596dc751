"""The tray's working thread. It sleeps until a file changes or something falls due, then publishes a snapshot."""

import math
import time
from collections.abc import Callable
from pathlib import Path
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
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.monitor.watcher import Change, Watcher, call_on_exit, config_folders
from ctxtray.paths import DshHome
from ctxtray.settings.file import LiveSettings

_POLL_SECONDS = 1.0
_POLLS_PER_SCAN = 10
_LOGS_PER_SCAN = 100
_FRAME_SECONDS = 1 / 60


class Monitor:
    """Follows the homes. Its public methods return at once, from any thread. `publish` is called on its own."""

    def __init__(
        self, publish: Callable[[Snapshot], None], clock: Callable[[], int] = now_ms
    ) -> None:
        self._publish, self._clock = publish, clock
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._thread = Thread(target=self._run, name="monitor", daemon=True)
        self._running = True
        self._homes: dict[DshHome, HomeMonitor] = {}
        self._pinned: str | None = None
        self._snapshot = Snapshot()
        self._engine_pids: set[int] = set()
        self._rewatch = True
        self._watch_error: str | None = None
        self._polls, self._next_poll = 0, 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._running = False
        self._jobs.put(lambda: None)
        self._thread.join(timeout=2)

    def pin(self, key: str | None) -> None:
        self._jobs.put(lambda: setattr(self, "_pinned", key))

    def refresh(self) -> None:
        """Check what no file announces: a killed engine, a moved home, the time that passed in sleep."""
        self._jobs.put(lambda: setattr(self, "_rewatch", True))

    def request(
        self, view: SessionView, action: Action, *, fresh: bool = False, focus: str = ""
    ) -> None:
        """Act on the window that `view` shows. The wait and the receipt appear in later snapshots."""
        self._jobs.put(lambda: self._send(view, action, fresh, focus))

    def _run(self) -> None:
        self._settings = LiveSettings()
        self._watcher = Watcher(lambda change: self._jobs.put(lambda: self._notice(change)))
        self._jobs.put(self._adopt_settings)
        pause = math.inf
        while self._running:
            try:
                self._wait(pause)
                snapshot, pause = self._update()
            except (
                Exception
            ) as error:  # the tray must say so, and not go on showing a reading that has stopped
                log_crash(error)
                snapshot = Snapshot(
                    settings=self._settings.current, fault=explain(error) or type(error).__name__
                )
                pause = _POLL_SECONDS * _POLLS_PER_SCAN
                self._rewatch = True
            if snapshot != self._snapshot:
                self._snapshot = snapshot
                self._publish(snapshot)
                time.sleep(
                    _FRAME_SECONDS
                )  # or a burst of appends would queue snapshots faster than they are drawn
        for home in self._homes.values():
            for followed in home.logs.followed.values():
                followed.save()
        self._watcher.close()

    def _wait(self, pause: float) -> None:
        """Return after the pause, a job, or a poll that leaves something to read."""
        end = time.monotonic() + pause
        while True:
            worked = self._do_jobs(min(end, self._next_poll) if self._polled() else end)
            if self._poll() or worked or time.monotonic() >= end:
                return

    def _do_jobs(self, until: float) -> bool:
        """Wait for a job, then do all that are queued. False if none came."""
        try:
            job = self._jobs.get(
                timeout=None if until == math.inf else max(0, until - time.monotonic())
            )
        except Empty:
            return False
        job()
        for _job in range(self._jobs.qsize()):
            self._jobs.get_nowait()()
        return True

    def _update(self) -> tuple[Snapshot, float]:
        """The snapshot, and how long nothing more will be due."""
        if self._settings.refresh():
            self._adopt_settings()
        homes, settings = self._homes.values(), self._settings.current
        # Watching thousands of folders takes a while, so the first reading comes before it.
        if self._rewatch and self._snapshot != Snapshot():
            self._watch()
        now = self._clock()
        pauses = [
            max(0, due - now) / 1000 for home in homes for due in home.update(now, self._pinned)
        ]
        pauses += [0] if self._rewatch or any(home.logs.behind for home in homes) else []
        self._watch_engines()
        snapshot = Snapshot(
            settings=settings,
            settings_error=self._settings.error,
            homes=tuple(home.view() for home in homes),
            sessions=tuple(view for home in homes for view in home.sessions(settings, now)),
            polling=self._why_polling(),
        )
        return snapshot, min(pauses, default=math.inf)

    def _polled(self) -> list[HomeMonitor]:
        return [home for home in self._homes.values() if home.polled or self._watch_error]

    def _poll(self) -> bool:
        """Poll, if that is due. Returns whether it left something to read."""
        polled = self._polled()
        if not polled or time.monotonic() < self._next_poll:
            return False
        self._polls, self._next_poll = self._polls + 1, time.monotonic() + _POLL_SECONDS
        thorough = self._polls % _POLLS_PER_SCAN == 0
        for home in polled:
            self._poll_home(home, thorough)
        if thorough:
            self._follow_session_roots()
        return thorough or any(home.stale for home in polled)

    def _poll_home(self, home: HomeMonitor, thorough: bool) -> None:
        if home.remote or self._watch_error:
            home.mark_stale(all_logs=thorough)
        elif thorough:
            # Only appends go unannounced, so the more logs there are, the more rarely all of them are looked at.
            rounds = 1 + home.logs.count // _LOGS_PER_SCAN
            home.mark_stale(all_logs=self._polls // _POLLS_PER_SCAN % rounds == 0)
            home.look_for_appends(newest=_LOGS_PER_SCAN)
        else:
            home.look_for_appends()

    def _adopt_settings(self) -> None:
        set_language(self._settings.current.language)
        known, wanted = self._homes, find_homes(self._settings.current.homes)
        self._homes = {home: known.get(home) or HomeMonitor(home) for home in wanted}
        for home in self._homes.keys() - known.keys():
            self._homes[home].mark_stale(all_logs=True)
        self._rewatch = True

    def _follow_session_roots(self) -> None:
        if find_homes(self._settings.current.homes) != list(self._homes):
            self._adopt_settings()

    def _folders(self) -> dict[Path, bool]:
        folders = dict.fromkeys(config_folders(), False)
        for home in self._homes.values():
            folders |= {} if home.remote else home.folders
        return folders

    def _watch(self) -> None:
        self._rewatch = False
        try:
            renewed = self._watcher.watch({} if self._watch_error else self._folders())
        except OSError as error:
            self._poll_instead(error)
            renewed = True
        if self._settings.refresh():
            self._adopt_settings()
        for home in self._homes.values():
            home.mark_stale(all_logs=renewed)

    def _watch_engines(self) -> None:
        """A killed engine changes no file. Where its end cannot be awaited, the home is polled anyway."""
        pids = {pid for home in self._homes.values() if not home.polled for pid in home.engine_pids}
        for pid in pids - self._engine_pids:
            call_on_exit(pid, self.refresh)
        self._engine_pids = pids

    def _poll_instead(self, error: OSError) -> None:
        self._watch_error = error.strerror or str(error)
        self._watcher.watch({})

    def _why_polling(self) -> str | None:
        if self._watch_error:
            return _(
                "Folders cannot be watched ({cause}), so they are checked every second. "
                "On Linux, raise fs.inotify.max_user_watches and max_user_instances, then restart Context Tray."
            ).format(cause=self._watch_error)
        if remote := [home for home in self._homes.values() if home.remote]:
            message = _("{path} is on a network or WSL drive, so it is checked every second.")
            return message.format(path=remote[0].home.root)
        return None

    def _notice(self, change: Change) -> None:
        awaited = change.is_folder and any(
            folder.is_relative_to(change.path) for folder in self._folders()
        )
        self._rewatch |= self._watcher.outdated_by(change) or awaited
        if any(may_move_sessions(home, change.path) for home in self._homes):
            self._follow_session_roots()
        for home in self._homes.values():
            home.notice(change.path)
            if (
                change.is_folder
                and change.path.is_relative_to(home.home.sessions)
                and not self._watch_error
            ):
                try:
                    self._watcher.check_room(change.path)
                except OSError as error:
                    self._poll_instead(error)

    def _send(self, view: SessionView, action: Action, fresh: bool, focus: str) -> None:
        home, settings, status = self._homes.get(view.ref.home), self._settings.current, view.status
        if home is None or view.key in home.sending:
            return

        def send() -> None:
            try:
                receipt = client.request(
                    view.ref, settings, action, status.window_no, fresh=fresh, focus=focus
                )
            except Exception as error:  # every click gets a receipt
                receipt = receipt_for(
                    new_command(action, status.session_id, status.window_no),
                    "failed",
                    explain(error),
                )
            self._jobs.put(lambda: home.answered(view.key, receipt))

        home.sending.add(view.key)
        Thread(target=send, daemon=True).start()

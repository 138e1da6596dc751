"""Watching folders for a window, with each change reported on the UI thread."""

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from PySide6.QtCore import QObject, QTimer

from ctxtray.monitor.watcher import Change, Folder, Watcher
from ctxtray.ui.common.background import on_ui_thread

_POLL_MS = 2000


class Changes(QObject):
    """Calls `changed` once for a burst of changes, `delay_ms` after the first."""

    def __init__(self, parent: QObject, changed: Callable[[], object], delay_ms: int) -> None:
        super().__init__(parent)
        self.ignores: Callable[[Change], bool] = lambda _change: False
        """Says which changes do not matter. It is called on another thread."""
        self._delay_ms = delay_ms
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(changed)
        self._schedule_from_thread = on_ui_thread(self, self._schedule)
        jobs: SimpleQueue[Change | list[Folder] | None] = SimpleQueue()
        self._jobs = jobs
        self.destroyed.connect(lambda: jobs.put(None))
        # Watching thousands of folders takes too long for the UI thread.
        Thread(target=self._run, name="changes", daemon=True).start()

    def watch(
        self, folders: Iterable[Path], *, recursive: bool = False, polled: bool = False
    ) -> None:
        """Watch just these folders, which need not exist.

        Call this after each reading. With `polled`, it also schedules the next one.
        """
        self._jobs.put([Folder(path, recursive) for path in folders])
        if polled:
            self._schedule(_POLL_MS)

    def _run(self) -> None:
        """Take changes and new sets of folders from the queue, until None arrives."""
        folders: list[Folder] = []
        with closing(Watcher(self._jobs.put)) as watcher:
            for job in iter(self._jobs.get, None):
                if not isinstance(job, Change):
                    folders = job
                elif not self.ignores(job):
                    watcher.drop_outdated(job)
                    self._schedule_from_thread(self._delay_ms)
                try:
                    newly_watched = watcher.watch(folders)
                except OSError:
                    self._schedule_from_thread(_POLL_MS)
                    continue
                if newly_watched:  # they may have changed between the reading and now
                    self._schedule_from_thread(self._delay_ms)

    def _schedule(self, delay_ms: int) -> None:
        if not self._timer.isActive() or self._timer.remainingTime() > delay_ms:
            self._timer.start(delay_ms)

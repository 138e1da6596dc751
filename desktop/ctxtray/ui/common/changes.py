"""Lets a window watch folders, and be told of changes on the UI thread."""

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
    """Calls `changed` when something changes in the watched folders.

    A burst of changes gives a single call, `delay_ms` after the first of them.
    """

    def __init__(self, parent: QObject, changed: Callable[[], object], delay_ms: int) -> None:
        super().__init__(parent)
        self.ignores: Callable[[Change], bool] = lambda _change: False
        """The owner can set this to filter out changes. It is called on another thread."""
        self._delay_ms = delay_ms
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(changed)
        self._schedule_from_thread = on_ui_thread(self, self._schedule)
        queue: SimpleQueue[Change | list[Folder] | None] = SimpleQueue()
        self._queue = queue
        self.destroyed.connect(lambda: queue.put(None))
        # Watching thousands of folders takes too long for the UI thread.
        Thread(target=self._run, name="changes", daemon=True).start()

    def watch(
        self, folders: Iterable[Path], *, recursive: bool = False, polled: bool = False
    ) -> None:
        """Replace the set of watched folders. They need not exist.

        Call this each time after reading the folders. Pass `polled` if file events may be missing
        there, and `changed` will be called again in two seconds in any case.
        """
        self._queue.put([Folder(path, recursive) for path in folders])
        if polled:
            self._schedule(_POLL_MS)

    def _run(self) -> None:
        """Take changes and new sets of folders from the queue, until None arrives."""
        folders: list[Folder] = []
        with closing(Watcher(self._queue.put)) as watcher:
            for message in iter(self._queue.get, None):
                if not isinstance(message, Change):
                    folders = message
                elif not self.ignores(message):
                    # A watched folder may itself have been replaced, and then needs a new watch.
                    watcher.drop_outdated(message)
                    self._schedule_from_thread(self._delay_ms)
                try:
                    newly_watched = watcher.watch(folders)
                except OSError:  # poll instead, until the folders can be watched
                    self._schedule_from_thread(_POLL_MS)
                    continue
                if newly_watched:  # they may have changed before the watch was set
                    self._schedule_from_thread(self._delay_ms)

    def _schedule(self, delay_ms: int) -> None:
        """Call `changed` after this delay, unless it is already due sooner."""
        if not self._timer.isActive() or self._timer.remainingTime() > delay_ms:
            self._timer.start(delay_ms)

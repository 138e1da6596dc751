"""The panel's figures that are too slow to compute for every snapshot.

They are the size that a rollover would leave, the usage of the shown session, and today's usage.
"""

from functools import partial

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.usage import recent_usage, usage_with_subagents
from ctxtray.clock import midnight
from ctxtray.live.preview_size import tokens_after_rollover
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.refresher import Refresher

_SESSION_PAUSE_MS = 1000
_TODAY_PAUSE_MS = 5000
_WORKER_IDLE_SECONDS = 60  # a panel that is an ordinary window may stay open all day


class PanelFigures(QObject):
    """Computes the figures in a worker process, so that the tray stays responsive and small.

    `changed` is emitted whenever a figure arrives. Deleting this object ends the process.
    """

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        worker = Worker(self, _WORKER_IDLE_SECONDS)
        self.today = Refresher[UsageTotal](self, worker, _TODAY_PAUSE_MS)
        self._usage = Refresher[UsageTotal](self, worker, _SESSION_PAUSE_MS)
        self._size = Refresher[int | None](self, worker, _SESSION_PAUSE_MS)
        for refresher in (self.today, self._usage, self._size):
            refresher.changed.connect(self.changed)

    def tokens_after_rollover(self, view: SessionView) -> int | None:
        """Return the size that a rollover would leave, or None if that is not known."""
        is_this_window = self._size.subject == (view.ref, view.status.window_no)
        return self._size.result if is_this_window else None

    def usage(self, view: SessionView) -> UsageTotal | None:
        """Return what this session and its subagents have used, or None until that is known."""
        return self._usage.result if self._usage.subject == view.ref else None

    def update(self, view: SessionView, snapshot: Snapshot, now: int) -> None:
        """Recompute each figure whose inputs have changed."""
        settings = snapshot.settings
        homes = [home_view.home for home_view in snapshot.homes]
        usages = [session.status.usage for session in snapshot.sessions]
        since = midnight(now)
        self.today.request(
            inputs=(homes, settings, since, usages),
            job=partial(recent_usage, homes, settings, since),
        )
        self._usage.request(
            inputs=(homes, view.ref, settings, usages),
            job=partial(usage_with_subagents, homes, view.ref, settings),
            subject=view.ref,
        )
        self._size.request(
            inputs=(view.ref, view.status, view.notes, settings),
            job=partial(tokens_after_rollover, view.ref, settings),
            subject=(view.ref, view.status.window_no),
        )

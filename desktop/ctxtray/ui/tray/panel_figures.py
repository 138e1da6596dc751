"""The panel's figures that no snapshot has: what a rollover would leave, and today's usage."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.usage import recent_usage
from ctxtray.clock import midnight
from ctxtray.live.preview import Preview, preview_again
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.refresher import Refresher

_PREVIEW_REST_MS = 1000
_TODAY_REST_MS = 5000
_WORKER_IDLE_SECONDS = 60  # a panel that is an ordinary window may stay open all day


class PanelFigures(QObject):
    """Works the figures out in a worker process, so that the tray neither stalls nor grows.

    Deleting this object ends the process.
    """

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        worker = Worker(self, _WORKER_IDLE_SECONDS)
        self.today = Refresher[UsageTotal](self, worker, _TODAY_REST_MS)
        self._preview = Refresher[Preview](self, worker, _PREVIEW_REST_MS)
        self.today.changed.connect(self.changed)
        self._preview.changed.connect(self.changed)

    def preview(self, view: SessionView) -> Preview | None:
        """Return the preview of this session's live window, or None until there is one."""
        found = self._preview.result
        status = view.status
        if found and found.session_id == status.session_id and found.window_no == status.window_no:
            return found
        return None

    def update(self, view: SessionView, snapshot: Snapshot, now: int) -> None:
        """Work each figure out again, if what it depends on has changed."""
        settings = snapshot.settings
        homes = [each.home for each in snapshot.homes]
        since = midnight(now)
        usages = [each.status.usage for each in snapshot.sessions]
        add_up = partial(recent_usage, homes, settings, since)
        self.today.request((homes, settings, since, usages), add_up)
        # The sizes need no private terms, and the keyring might ask for a password.
        measure = partial(preview_again, view.ref, settings, private_terms=False)
        self._preview.request((view.status, view.notes, settings), measure)

"""The panel's figures that no snapshot has: what a rollover would leave, and the usage."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.usage import recent_usage, usage_with_subagents
from ctxtray.clock import midnight
from ctxtray.live.preview import Preview, preview_again
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.paths import DshHome
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.settings import Settings
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.refresher import Refresher

_SESSION_REST_MS = 1000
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
        self._preview = Refresher[Preview](self, worker, _SESSION_REST_MS)
        self._usage = Refresher[tuple[SessionRef, UsageTotal]](self, worker, _SESSION_REST_MS)
        self._usage.changed.connect(self.changed)
        self.today.changed.connect(self.changed)
        self._preview.changed.connect(self.changed)

    def preview(self, view: SessionView) -> Preview | None:
        """Return the preview of this session's live window, or None until there is one."""
        found = self._preview.result
        status = view.status
        if found and found.session_id == status.session_id and found.window_no == status.window_no:
            return found
        return None

    def usage(self, view: SessionView) -> UsageTotal | None:
        """Return what this session and its subagents have used, or None until that is known."""
        if self._usage.result is None:
            return None
        ref, total = self._usage.result
        return total if ref == view.ref else None

    def update(self, view: SessionView, snapshot: Snapshot, now: int) -> None:
        """Work each figure out again, if what it depends on has changed."""
        settings = snapshot.settings
        homes = [each.home for each in snapshot.homes]
        since = midnight(now)
        usages = [each.status.usage for each in snapshot.sessions]
        add_up = partial(recent_usage, homes, settings, since)
        self.today.request((homes, settings, since, usages), add_up)
        add_up_session = partial(_session_usage, homes, view.ref, settings)
        self._usage.request((homes, view.ref, settings, usages), add_up_session)
        # The sizes need no private terms, and the keyring might ask for a password.
        measure = partial(preview_again, view.ref, settings, private_terms=False)
        self._preview.request((view.status, view.notes, settings), measure)


def _session_usage(
    homes: list[DshHome], ref: SessionRef, settings: Settings
) -> tuple[SessionRef, UsageTotal]:
    return ref, usage_with_subagents(homes, ref, settings)

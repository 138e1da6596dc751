"""Sending a command for the open session, and following it to its receipt."""

from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.catalog import SessionRef
from ctxtray.commands import client
from ctxtray.commands.inbox import Action, Receipt
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.changes import Changes
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.viewer_backend.overview import Overview

_RECEIPT_MS = 100


class CommandSender(QObject):
    """Follows the last command that it sent, for as long as that session stays open."""

    answered = Signal(object)
    """A Receipt: one that is `queued` is followed by the final one."""
    failed = Signal(str)

    def __init__(self, parent: QObject, session: OpenSession) -> None:
        super().__init__(parent)
        self._session = session
        self._awaited: tuple[SessionRef, Receipt] | None = None
        self._outbox = Changes(self, self._look, _RECEIPT_MS)

    def send(self, overview: Overview, action: Action, **options: Any) -> None:
        """`overview` is what the person was looking at. The options are those of `client.request`."""
        ref, settings = overview.ref, self._session.settings
        job = partial(client.request, ref, settings, action, overview.status.window_no, **options)
        self._session.worker.ask(self, job, partial(self._heard, ref), self.failed.emit)

    def _heard(self, ref: SessionRef, receipt: Receipt) -> None:
        shown = self._session.overview
        still_open = shown is not None and shown.ref == ref
        self._awaited = (ref, receipt) if still_open and receipt.status == "queued" else None
        self._outbox.watch([ref.home.outbox] if self._awaited else [])
        if still_open:
            self.answered.emit(receipt)

    def _look(self) -> None:
        if self._awaited:
            ref, queued = self._awaited
            run_in_background(
                self, partial(client.wait, ref.home, queued, 0), partial(self._heard, ref)
            )

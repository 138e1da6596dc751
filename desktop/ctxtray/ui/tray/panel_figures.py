"""The panel's figures that are not in the snapshot: what a rollover would leave, and what the day has used."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from ctxtray.archive.usage import recent_usage
from ctxtray.clock import midnight
from ctxtray.i18n import _
from ctxtray.live.preview import Preview, preview_again
from ctxtray.monitor.snapshot import SessionView, Snapshot
from ctxtray.rules.usage.totals import UsageTotal
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording import usage as usage_words
from ctxtray.ui.common.formats import short_count
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.tray.refresher import Refresher

_PREVIEW_REST_MS, _TODAY_REST_MS = 1000, 5000
_WORKER_IDLE_SECONDS = 60  # a panel that is an ordinary window may stay open all day


class PanelFigures(QObject):
    """Works them out in a process of its own, so that the tray neither stalls nor grows. Delete it to end that."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        worker = Worker(self, _WORKER_IDLE_SECONDS)
        self._today = Refresher[UsageTotal](self, worker, _TODAY_REST_MS)
        self._preview = Refresher[Preview](self, worker, _PREVIEW_REST_MS)
        self._today.changed.connect(self.changed)
        self._preview.changed.connect(self.changed)

    @property
    def today(self) -> UsageTotal | None:
        return self._today.result

    def preview(self, view: SessionView) -> Preview | None:
        """None until there is one for this session's live window."""
        found, status = self._preview.result, view.status
        return (
            found
            if found
            and (found.session_id, found.window_no) == (status.session_id, status.window_no)
            else None
        )

    def update(self, view: SessionView, snapshot: Snapshot, now: int) -> None:
        settings = snapshot.settings
        day = ([each.home for each in snapshot.homes], settings, midnight(now))
        self._today.request(
            (day, [each.status.usage for each in snapshot.sessions]), partial(recent_usage, *day)
        )
        # The sizes need no private terms, and the keyring might ask for a password.
        sizes = partial(preview_again, view.ref, settings, private_terms=False)
        self._preview.request((view.status, view.notes, settings), sizes)


def usage_line(view: SessionView, today: UsageTotal | None) -> str:
    return _("This session {session} · today {today}").format(
        session=_amount(view.status.usage), today=_amount(today)
    )


def usage_details(view: SessionView, today: UsageTotal | None) -> str:
    """For the line's tooltip."""
    omissions = usage_words.omissions(today or view.status.usage)
    return "\n".join(
        [usage_words.usage_sentence(view.status.usage), *omissions, usage_words.estimate_note()]
    )


def _amount(total: UsageTotal | None) -> str:
    """The cost, or the tokens where no model has a price."""
    if total is None or total.tokens is None:
        return words.UNKNOWN
    if total.cost is None:
        return _("{count} tokens").format(count=short_count(total.tokens))
    return usage_words.cost(total)

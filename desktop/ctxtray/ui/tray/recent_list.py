"""The panel's list of the most recent sessions, for when none is active."""

import time
from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QWidget

from ctxtray.i18n import _
from ctxtray.monitor.snapshot import SessionView
from ctxtray.ui.common.formats import when
from ctxtray.ui.common.layout import column, row
from ctxtray.ui.common.widgets import ElidedLabel, Label, button
from ctxtray.ui.tray.wording import join_with_dots, name_of, project_of

RECENT_COUNT = 5
"""How many recent sessions the panel shows, including the one that it shows in full."""


class _RecentRow(QWidget):
    """One session, with a button that opens it in the archive and one that continues it."""

    def __init__(self, owner: "RecentList") -> None:
        super().__init__()
        self._view: SessionView | None = None
        self._name = ElidedLabel()
        self._location = ElidedLabel(role="caption", tone="muted")
        self._open = button(_("Open"), lambda: owner.viewer_requested.emit(self._view), "quiet")
        self._continue = button(_("Continue"), lambda: owner.request_continue(self._view))
        text = column(self._name, self._location, gap=0)
        self.setLayout(row(text, self._open, self._continue, gap=4))

    def present(self, view: SessionView) -> None:
        self._view = view
        name = name_of(view)
        self._name.setText(name)
        self._location.setText(join_with_dots(when(view.status.updated_at), project_of(view)))
        self._open.setAccessibleName(_("Open {session} in the archive").format(session=name))
        self._continue.setAccessibleName(
            _("Continue {session} in a new session").format(session=name)
        )


class RecentList(QWidget):
    """A row for each recent session but the one that the panel shows, the latest first."""

    viewer_requested = Signal(object)
    continue_requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._ignore_clicks_until = 0.0
        self._rows = [_RecentRow(self) for _each in range(RECENT_COUNT - 1)]
        self.setLayout(column(Label(_("Recent sessions"), "heading"), *self._rows, gap=6))

    def request_continue(self, view: SessionView | None) -> None:
        """Emit `continue_requested`, unless this is the second click of a double click.

        The first click reorders the list, so the second would continue a different session.
        """
        if time.monotonic() >= self._ignore_clicks_until:
            self._ignore_clicks_until = time.monotonic() + QApplication.doubleClickInterval() / 1000
            self.continue_requested.emit(view)

    def present(self, sessions: Sequence[SessionView], shown: SessionView | None) -> None:
        """List the latest of these sessions, apart from the one that is `shown` in full."""
        shown_key = shown.key if shown else None
        views = [view for view in sessions if view.can_continue and view.key != shown_key]
        views.sort(key=lambda view: view.status.updated_at, reverse=True)
        for number, each in enumerate(self._rows):
            each.setVisible(number < len(views))
            if number < len(views):
                each.present(views[number])
        self.setVisible(bool(views))

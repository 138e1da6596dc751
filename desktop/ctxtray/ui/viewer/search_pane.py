"""Searching as the person types: the scope and filters, the progress, and the hits."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import get_args

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QListView, QProgressBar, QSizePolicy, QWidget

from ctxtray.archive.catalog import ref_of
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.runner import Search, Update
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _, ngettext
from ctxtray.logs.discovery import LogFile, find_logs
from ctxtray.logs.events import Role
from ctxtray.paths import DshHome
from ctxtray.rules.wording.status import role_name
from ctxtray.text import one_line
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.layout import column, padded, row, say, wrappable
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import Label, button, restyle
from ctxtray.ui.viewer.hits import Hits
from ctxtray.ui.viewer.search_field import SearchField
from ctxtray.ui.viewer.session import NavigationTarget, OpenSession
from ctxtray.ui.viewer.widgets import CaptionDelegate, named
from ctxtray.viewer_backend.overview import Overview

MOST_HITS = 5000

_MOST_RANKED = 50
_TYPING_MS = 180


class _Run:
    """One search, on a thread. It lists the logs there too, and may be cancelled before it has begun."""

    def __init__(self, query: Query, homes: list[DshHome], log: LogFile | None) -> None:
        self._logs = [log] if log else []
        self._homes = [] if log else homes
        self.search = Search(self._logs, query, limit=_MOST_RANKED if query.ranked else MOST_HITS)

    def perform(self, send: Callable[[Update], None]) -> None:
        self._logs += [log for home in self._homes for log in find_logs(home.sessions)]
        shown = 0.0
        with closing(self.search):
            for update in self.search.run():
                if update.sessions or update.progress > shown + 0.01:
                    shown = update.progress
                    send(update)
            for share in self.search.index():
                send(Update(share, []))


class SearchPane(QWidget):
    """The search's controls and hits. When exact search finds nothing, it shows ranked hits and says so."""

    changed = Signal()
    """The query, or its hits."""
    entered = Signal()
    """The person wants to read the current hit."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self.field, self.hits, self.list = (
            SearchField(),
            Hits(self),
            named(QListView(), _("Search hits")),
        )
        self.homes: list[DshHome] = []
        self.query: Query | None = None
        self._session = session
        self._run: _Run | None = None
        self._searched: object = None
        self._enter_on_hit = False
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self.scope = _choice(
            _("Where to search"),
            {_("All sessions"): "all", _("This session"): "session", _("This window"): "window"},
        )
        self.scope.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.role = _choice(
            _("Role"), {_("Any role"): None} | {role_name(role): role for role in get_args(Role)}
        )
        self.tool = _choice(_("Tool"), {_("Any tool"): None})
        self.status = Label(role="caption", tone="muted", wrap=True)
        self.stop = button(_("Stop"), self.cancel, "quiet")
        self.progress = named(QProgressBar(textVisible=False), _("Search progress"))
        self.progress.setObjectName("progress")
        self.list.setObjectName("plain")
        self.list.setUniformItemSizes(True)
        self.list.setModel(self.hits)
        CaptionDelegate(self.list)
        self.status.setMinimumHeight(self.stop.sizeHint().height())
        state = padded(row(self.status, self.stop), 4, 0, 0, 0)
        state.setStretch(0, 1)
        head = padded(column(row(self.role, self.tool), state, gap=4), GRID, GRID, GRID, 0)
        self.setLayout(column(head, self.progress, self.list, gap=0))

        self._typing.timeout.connect(self._start)
        self.field.changed.connect(self._edited)
        self.field.stepped.connect(self.step)
        self.field.entered.connect(self._enter)
        for choice in (self.scope, self.role, self.tool):
            choice.currentIndexChanged.connect(self._start)
        self.list.selectionModel().currentRowChanged.connect(self._open_current)
        self.list.clicked.connect(self._enter)
        self.list.activated.connect(self._enter)
        session.arrived.connect(self._session_changed)

    @property
    def active(self) -> bool:
        return bool(self.field.edit.text())

    @property
    def running(self) -> bool:
        return self._run is not None or self._typing.isActive()

    def step(self, direction: int) -> None:
        if count := len(self.hits.hits):
            at = self.list.currentIndex().row()
            self.list.setCurrentIndex(
                self.hits.index((max(at, 0 if direction < 0 else -1) + direction) % count)
            )

    def cancel(self) -> None:
        """Keep the hits so far."""
        self._typing.stop()
        if self._run:
            self._end()
            self._say(_("Stopped. {hits}").format(hits=self._tally()))

    def _edited(self) -> None:
        self._enter_on_hit = False
        self._end()
        if self.active:
            self._typing.start()
            self.changed.emit()
        else:
            self._start()

    def _enter(self) -> None:
        self._enter_on_hit = self._typing.isActive() or (self.running and not self.hits.hits)
        if self.hits.hits and not self._enter_on_hit:
            if self.list.currentIndex().isValid():
                self._open_current()
            else:
                self.step(1)
            self.entered.emit()

    def _target(self) -> tuple[LogFile | None, int | None]:
        overview, scope = self._session.overview, self.scope.currentData()
        if overview is None or scope == "all":
            return None, None
        return overview.ref.log, overview.window_no if scope == "window" else None

    def _start(self) -> None:
        self._typing.stop()
        self._end()
        self.hits.clear()
        self.query, self._searched = None, self._target()
        restyle(self.field, "invalid", False)
        self._count()
        if self.active:
            try:
                self._launch(*self._target())
            except CtxtrayError as error:
                self._fail(str(error))
        self.changed.emit()

    def _launch(self, log: LogFile | None, window_no: int | None, *, ranked: bool = False) -> None:
        roles, tools = (
            frozenset(filter(None, [choice.currentData()])) for choice in (self.role, self.tool)
        )
        filters = Filters(roles, tools, window_no)
        titles = log is None and filters == Filters()
        self.query = Query(
            self.field.edit.text(), self.field.regex.isChecked(), filters, ranked, titles
        )
        self.hits.name_sessions = log is None
        run = self._run = _Run(self.query, self.homes, log)
        self.stop.show()
        self._say(_("Searching…"))
        send = on_ui_thread(self, partial(self._update, run))
        run_in_background(
            self,
            partial(run.perform, send),
            lambda _none: self._finish(run),
            partial(self._finish, run),
        )

    def _update(self, run: _Run, update: Update) -> None:
        if run is self._run:
            self.progress.setValue(round(100 * update.progress))
            if update.sessions:
                self.hits.add(update.sessions)
                hits = (hit for found in update.sessions for hit in found.hits)
                self._offer_tools(sorted({hit.label for hit in hits if hit.role == "tool"}))
                self._count()
                self._say(_("Searching… {hits}").format(hits=self._tally()))
                self.changed.emit()
                if self._enter_on_hit:
                    self._enter()

    def _finish(self, run: _Run, cause: str | None = None) -> None:
        if run is self._run:
            self._end()
            if cause:
                self._fail(cause)
            elif self.query and not (self.hits.hits or self.query.regex or self.query.ranked):
                self.hits.clear()
                self._launch(*self._target(), ranked=True)
            else:
                self._say(self._tally())

    def _end(self) -> None:
        if self._run:
            self._run.search.close()
        self._run = None
        self.stop.hide()
        self.progress.reset()

    def _fail(self, cause: str) -> None:
        restyle(self.field, "invalid", True)
        self._say(wrappable(cause), "danger")

    def _say(self, text: str, tone: Tone = "muted") -> None:
        say(self.status, text, tone)
        self.field.edit.setAccessibleDescription(text)

    def _tally(self) -> str:
        count, sessions = len(self.hits.hits), self.hits.sessions
        if count and self.query and self.query.ranked:
            text = ngettext(
                "No exact hit. {count} message ranked by these words.",
                "No exact hit. {count} messages ranked by these words, best first.",
                count,
            )
        elif count >= MOST_HITS:
            text = _("The first {count:,} hits. Type more to narrow the search.")
        else:
            text = ngettext("{count:,} hit.", "{count:,} hits.", count) if count else _("No hits.")
        damaged = len({found.log for found in sessions if found.health != "ok"})
        warning = ngettext(
            "{count} log could be read only in part.",
            "{count} logs could be read only in part.",
            damaged,
        )
        return (
            f"{text.format(count=count)} {warning.format(count=damaged) if damaged else ''}".strip()
        )

    def _count(self) -> None:
        at, count = self.list.currentIndex().row() + 1, len(self.hits.hits)
        self.field.count.setText(f"{at:,} / {count:,} " if at else f"{count:,} " if count else "")

    def _open_current(self) -> None:
        self._count()
        if (at := self.list.currentIndex().row()) >= 0:
            found, hit = self.hits.hits[at]
            if ref := ref_of(self.homes, found.log):
                self._session.go(NavigationTarget(ref, seq=hit.seq if hit else None, hit=hit))

    def _session_changed(self, overview: Overview, target: NavigationTarget | None) -> None:
        self._offer_tools(overview.tools)
        if self.query and target and not target.hit and self._searched != self._target():
            self._start()

    def _offer_tools(self, names: Iterable[str]) -> None:
        with QSignalBlocker(self.tool):
            for name in names:
                if name and self.tool.findData(name) < 0:
                    self.tool.addItem(one_line(name, 40), name)


def _choice(name: str, options: dict[str, str | None]) -> QComboBox:
    box = named(QComboBox(), name)
    for text, value in options.items():
        box.addItem(text, value)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box

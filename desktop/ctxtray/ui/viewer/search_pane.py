"""Searching as the person types: the scope and filters, the progress, and the hits."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, get_args

from PySide6.QtCore import QObject, QSignalBlocker, QStringListModel, Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QListView, QProgressBar, QSizePolicy, QWidget

from ctxtray.archive.catalog import SessionRef, ref_of
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.archive.search.query import Filters, Query
from ctxtray.archive.search.runner import Search, Update
from ctxtray.errors import CtxtrayError
from ctxtray.i18n import _, ngettext
from ctxtray.logs.discovery import LogFile, find_logs
from ctxtray.logs.events import Role
from ctxtray.paths import DshHome
from ctxtray.rules.wording.status import role_name
from ctxtray.text import inert, one_line
from ctxtray.ui.common.background import on_ui_thread, run_in_background
from ctxtray.ui.common.formats import day
from ctxtray.ui.common.layout import column, padded, row, set_text_or_hide, wrappable
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import Label, button, restyle
from ctxtray.ui.viewer.search_field import SearchField
from ctxtray.ui.viewer.session import NavigationTarget, OpenSession
from ctxtray.ui.viewer.widgets import CAPTION_ROLE, Caption, CaptionDelegate, Index, named
from ctxtray.viewer_backend.overview import Overview

_MOST_HITS = 5000
_MOST_RANKED = 50
_TYPING_MS = 180
_PROGRESS_STEP = 0.01
_LONGEST_PIECE = 200  # characters of a match, and of what stands on either side of it
_SPACE = re.compile(r"\s+")
_HIT_ROLES = (CAPTION_ROLE, Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)


class Hits(QStringListModel):
    """The hits of a search, as a model.

    It is a string list only so that Qt can lay out thousands of rows without calling Python.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.hits: list[tuple[SessionHits, Hit | None]] = []
        """Each row's session and hit. The hit is None where the session's title matched."""
        self.sessions: list[SessionHits] = []
        self.name_sessions = False

    def clear(self) -> None:
        self.hits = []
        self.sessions = []
        self.setStringList([])

    def add(self, sessions: list[SessionHits]) -> None:
        """Append a row for each hit of these sessions."""
        known = len(self.hits)
        self.sessions += sessions
        for found in sessions:
            if found.title_match:
                self.hits.append((found, None))
            self.hits += [(found, hit) for hit in found.hits]
        self.insertRows(known, len(self.hits) - known)

    def matches_in(self, ref: SessionRef) -> dict[int, Match]:
        """Return the matches in one session, by their row in its log."""
        return {
            hit.row: hit.match
            for found in self.sessions
            if found.log == ref.log
            for hit in found.hits
        }

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in _HIT_ROLES or not 0 <= index.row() < len(self.hits):
            return None
        found, hit = self.hits[index.row()]
        if hit is None:
            who = _("Title")
            caption = Caption("", _("Session title"), day(found.updated_at), "search")
        else:
            is_named_tool = hit.role == "tool" and hit.label
            who = one_line(hit.label, 40) if is_named_tool else role_name(hit.role)
            if self.name_sessions:
                where = one_line(found.title or found.session_id)
            else:
                where = f"{who} · seq {hit.seq}"
            caption = Caption("", where, f"#{hit.window_no} · {day(hit.time)}", hit.role)
        match = hit.match if hit else found.title_match
        if match:
            pieces = (_SPACE.sub(" ", piece[:_LONGEST_PIECE]) for piece in match.pieces)
            before, marked, after = map(inert, pieces)
            caption.title = before + marked + after
            caption.match = len(before), len(before + marked)
        return caption if role == CAPTION_ROLE else f"{who}: {caption}"


def _run_search(
    search: Search, logs: list[LogFile], homes: list[DshHome], send: Callable[[Update], None]
) -> None:
    """Run a search on this thread, and then build the indexes that it missed.

    `logs` is the list that the search was made with. The logs of `homes` are added to it here,
    since listing them is too slow for the UI thread.
    """
    for home in homes:
        logs.extend(find_logs(home.sessions))
    sent_progress = 0.0
    with closing(search):
        for update in search.run():
            if update.sessions or update.progress > sent_progress + _PROGRESS_STEP:
                sent_progress = update.progress
                send(update)
        for progress in search.index():
            send(Update(progress, []))


class SearchPane(QWidget):
    """The search's controls and hits. If exact search finds nothing, it ranks instead."""

    changed = Signal()
    """The query has changed, or its hits have."""
    entered = Signal()
    """The person wants to read the current hit."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self.homes: list[DshHome] = []
        self.query: Query | None = None
        self._session = session
        self._search: Search | None = None
        self._searched_scope: tuple[LogFile | None, int | None] | None = None
        self._enter_on_hit = False
        """Whether the person pressed Enter before the first hit had come."""
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)

        self.field = SearchField()
        scopes = {
            _("All sessions"): "all",
            _("This session"): "session",
            _("This window"): "window",
        }
        self.scope = _choice(_("Where to search"), scopes)
        self.scope.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        roles = {role_name(role): role for role in get_args(Role)}
        self.role = _choice(_("Role"), {_("Any role"): None, **roles})
        self.tool = _choice(_("Tool"), {_("Any tool"): None})
        self.stop = button(_("Stop"), self.cancel, "quiet")
        self.status = Label(role="caption", tone="muted", wrap=True)
        self.status.setMinimumHeight(self.stop.sizeHint().height())
        self.progress = named(QProgressBar(textVisible=False), _("Search progress"))
        self.progress.setObjectName("progress")
        self.hits = Hits(self)
        self.list = named(QListView(), _("Search hits"))
        self.list.setObjectName("plain")
        self.list.setUniformItemSizes(True)
        self.list.setModel(self.hits)
        CaptionDelegate(self.list)

        state = padded(row(self.status, self.stop), 4, 0, 0, 0)
        state.setStretchFactor(self.status, 1)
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
        """Whether the field holds a query."""
        return bool(self.field.edit.text())

    @property
    def running(self) -> bool:
        """Whether a search is under way, or will start when the typing rests."""
        return self._search is not None or self._typing.isActive()

    def step(self, direction: int) -> None:
        """Go to the next or the previous hit, and wrap round at the ends."""
        count = len(self.hits.hits)
        if not count:
            return
        current = self.list.currentIndex()
        if current.isValid():
            number = (current.row() + direction) % count
        else:
            number = 0 if direction > 0 else count - 1
        self.list.setCurrentIndex(self.hits.index(number))

    def cancel(self) -> None:
        """Stop searching, and keep the hits so far."""
        self._typing.stop()
        if self._search:
            self._close_search()
            self._show_message(_("Stopped. {hits}").format(hits=self._tally()))

    def _edited(self) -> None:
        self._enter_on_hit = False
        self._close_search()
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

    def _scope(self) -> tuple[LogFile | None, int | None]:
        """Return the log and the window to search, with None for all."""
        overview = self._session.overview
        scope = self.scope.currentData()
        if overview is None or scope == "all":
            return None, None
        return overview.ref.log, overview.window_no if scope == "window" else None

    def _start(self) -> None:
        self._typing.stop()
        self._close_search()
        self.hits.clear()
        self.query = None
        self._searched_scope = self._scope()
        restyle(self.field, "invalid", False)
        self._show_count()
        if self.active:
            try:
                self._launch(ranked=False)
            except CtxtrayError as error:
                self._fail(str(error))
        self.changed.emit()

    def _launch(self, *, ranked: bool) -> None:
        log, window_no = self._scope()
        role = self.role.currentData()
        tool = self.tool.currentData()
        filters = Filters(
            frozenset([role] if role else []), frozenset([tool] if tool else []), window_no
        )
        titles = log is None and filters == Filters()
        text = self.field.edit.text()
        regex = self.field.regex.isChecked()
        self.query = Query(text, regex, filters, ranked, titles)
        self.hits.name_sessions = log is None

        logs = [log] if log else []
        homes = [] if log else self.homes
        search = Search(logs, self.query, limit=_MOST_RANKED if ranked else _MOST_HITS)
        self._search = search
        self.stop.show()
        self._show_message(_("Searching…"))
        send = on_ui_thread(self, partial(self._update, search))
        finish = partial(self._finish, search)
        job = partial(_run_search, search, logs, homes, send)
        run_in_background(self, job, done=finish, failed=finish)

    def _update(self, search: Search, update: Update) -> None:
        if search is not self._search:
            return
        self.progress.setValue(round(100 * update.progress))
        if not update.sessions:
            return
        self.hits.add(update.sessions)
        hits = (hit for found in update.sessions for hit in found.hits)
        self._offer_tools(sorted({hit.label for hit in hits if hit.role == "tool"}))
        self._show_count()
        self._show_message(_("Searching… {hits}").format(hits=self._tally()))
        self.changed.emit()
        if self._enter_on_hit:
            self._enter()

    def _finish(self, search: Search, failure: str | None) -> None:
        if search is not self._search:
            return
        self._close_search()
        was_exact = self.query is not None and not self.query.regex and not self.query.ranked
        if failure:
            self._fail(failure)
        elif was_exact and not self.hits.hits:
            self.hits.clear()
            self._launch(ranked=True)
        else:
            self._show_message(self._tally())

    def _close_search(self) -> None:
        if self._search:
            self._search.close()
        self._search = None
        self.stop.hide()
        self.progress.reset()

    def _fail(self, cause: str) -> None:
        restyle(self.field, "invalid", True)
        self._show_message(wrappable(cause), "danger")

    def _show_message(self, text: str, tone: Tone = "muted") -> None:
        set_text_or_hide(self.status, text, tone)
        self.field.edit.setAccessibleDescription(text)

    def _tally(self) -> str:
        """Return a sentence on the number of hits, and one on any damaged logs."""
        count = len(self.hits.hits)
        if not count:
            text = _("No hits.")
        elif self.query and self.query.ranked:
            text = ngettext(
                "No exact hit. {count} message ranked by these words.",
                "No exact hit. {count} messages ranked by these words, best first.",
                count,
            )
        elif count >= _MOST_HITS:
            text = _("The first {count:,} hits. Type more to narrow the search.")
        else:
            text = ngettext("{count:,} hit.", "{count:,} hits.", count)
        text = text.format(count=count)
        damaged = len({found.log for found in self.hits.sessions if found.health != "ok"})
        if damaged:
            warning = ngettext(
                "{count} log could be read only in part.",
                "{count} logs could be read only in part.",
                damaged,
            )
            text += " " + warning.format(count=damaged)
        return text

    def _show_count(self) -> None:
        current = self.list.currentIndex()
        count = len(self.hits.hits)
        if current.isValid():
            self.field.count.setText(f"{current.row() + 1:,} / {count:,} ")
        else:
            self.field.count.setText(f"{count:,} " if count else "")

    def _open_current(self) -> None:
        self._show_count()
        current = self.list.currentIndex()
        if not current.isValid():
            return
        found, hit = self.hits.hits[current.row()]
        ref = ref_of(self.homes, found.log)
        if ref:
            self._session.go(NavigationTarget(ref, seq=hit.seq if hit else None, hit=hit))

    def _session_changed(self, overview: Overview, target: NavigationTarget | None) -> None:
        self._offer_tools(overview.tools)
        if self.query and target and not target.hit and self._searched_scope != self._scope():
            self._start()

    def _offer_tools(self, names: Iterable[str]) -> None:
        with QSignalBlocker(self.tool):
            for name in names:
                if name and self.tool.findData(name) < 0:
                    self.tool.addItem(one_line(name, 40), name)


def _choice(name: str, options: Mapping[str, str | None]) -> QComboBox:
    box = named(QComboBox(), name)
    for text, value in options.items():
        box.addItem(text, value)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box

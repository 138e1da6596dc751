"""The sidebar's search results, which update as the user types.

Each change to the query cancels the running search and starts another on a background thread. Hits
are listed as they arrive. If an exact search finds nothing, a second search ranks messages by the
query's words.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, get_args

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
from ctxtray.ui.viewer.widgets import (
    CAPTION_ROLE,
    Caption,
    CaptionDelegate,
    Index,
    with_accessible_name,
)
from ctxtray.viewer_backend.overview import Overview

_MAX_EXACT_HITS = 5000
_MAX_RANKED_HITS = 50
_TYPING_MS = 180  # a search starts once typing has paused for this long
_PROGRESS_STEP = 0.01  # smaller advances of the progress bar are not sent to the UI thread
_LONGEST_PIECE = 200  # characters of a match, and of the text on either side of it
_SPACE = re.compile(r"\s+")
_HIT_ROLES = (CAPTION_ROLE, Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)


class _Scope(NamedTuple):
    """Where to search. None means all logs, or all windows."""

    log: LogFile | None = None
    window_no: int | None = None


class Hits(QStringListModel):
    """The list model of a search's hits.

    It derives from QStringListModel, although the strings stay empty, so that Qt can count and lay
    out thousands of rows without calling into Python.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.hits: list[tuple[SessionHits, Hit | None]] = []
        """Each row's session and hit. The hit is None where the session's title matched."""
        self.sessions: list[SessionHits] = []
        self.name_sessions = False
        """Whether each row names its session, as it must when several are searched."""

    def clear(self) -> None:
        self.hits = []
        self.sessions = []
        self.setStringList([])

    def add(self, sessions: list[SessionHits]) -> None:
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
        who, caption = self._describe(*self.hits[index.row()])
        return caption if role == CAPTION_ROLE else f"{who}: {caption}"

    def _describe(self, found: SessionHits, hit: Hit | None) -> tuple[str, Caption]:
        """Return who wrote a row's text, and a caption that shows the match and where it is."""
        if hit is None:
            who = _("Title")
            caption = Caption("", _("Session title"), aside=day(found.updated_at), icon="search")
        else:
            is_named_tool = hit.role == "tool" and hit.label
            who = one_line(hit.label, 40) if is_named_tool else role_name(hit.role)
            session_name = found.title or found.session_id
            where = one_line(session_name) if self.name_sessions else f"{who} · seq {hit.seq}"
            caption = Caption("", where, aside=f"#{hit.window_no} · {day(hit.time)}", icon=hit.role)
        match = hit.match if hit else found.title_match
        if match:
            pieces = (_SPACE.sub(" ", piece[:_LONGEST_PIECE]) for piece in match.pieces)
            before, marked, after = map(inert, pieces)  # spells out control characters
            caption.title = before + marked + after
            caption.match = len(before), len(before + marked)
        return who, caption


def _run_search(
    search: Search, logs: list[LogFile], homes: list[DshHome], send: Callable[[Update], None]
) -> None:
    """Run a search on this thread, and then index the logs that it had to read without an index.

    `search` holds the very same `logs` list, so adding the logs of `homes` to it widens the search.
    That is done here because listing them is too slow for the UI thread.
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
    """Runs searches, and shows their filters, progress and hits.

    It also creates `field` and `scope`, which the window puts in its toolbar.
    """

    changed = Signal()
    """The query has changed, or its hits have."""
    entered = Signal()
    """Emitted when the user presses Enter on a hit, or clicks it."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self.homes: list[DshHome] = []
        self.query: Query | None = None
        self._session = session
        self._search: Search | None = None
        self._searched_scope: _Scope | None = None
        self._enter_is_pending = False
        """Whether the user pressed Enter before the first hit arrived."""
        self._typing_timer = QTimer(self, singleShot=True, interval=_TYPING_MS)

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
        self.progress = with_accessible_name(QProgressBar(textVisible=False), _("Search progress"))
        self.progress.setObjectName("progress")
        self.hits = Hits(self)
        self.list = with_accessible_name(QListView(), _("Search hits"))
        self.list.setObjectName("plain")
        self.list.setUniformItemSizes(True)
        self.list.setModel(self.hits)
        CaptionDelegate(self.list)

        state = padded(row(self.status, self.stop, wide=self.status), left=4)
        head = padded(column(row(self.role, self.tool), state, gap=4), GRID, GRID, GRID, 0)
        self.setLayout(column(head, self.progress, self.list, gap=0))

        self._typing_timer.timeout.connect(self._start)
        self.field.changed.connect(self._edited)
        self.field.stepped.connect(self.step)
        self.field.entered.connect(self._enter)
        for choice in (self.scope, self.role, self.tool):
            choice.currentIndexChanged.connect(self._start)
        self.list.selectionModel().currentRowChanged.connect(self._open_current)
        self.list.clicked.connect(self._enter)
        self.list.activated.connect(self._enter)
        session.loaded.connect(self._session_changed)

    @property
    def active(self) -> bool:
        """Whether the field holds a query."""
        return bool(self.field.edit.text())

    @property
    def running(self) -> bool:
        """Whether a search is running, or is about to start when typing pauses."""
        return self._search is not None or self._typing_timer.isActive()

    def step(self, direction: int) -> None:
        """Go to the next (1) or the previous (-1) hit, wrapping around at the ends."""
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
        self._typing_timer.stop()
        if self._search:
            self._close_search()
            self._show_message(_("Stopped. {hits}").format(hits=self._hits_summary()))

    def _edited(self) -> None:
        """Search again once typing pauses. If the field is now empty, clear the hits at once."""
        self._enter_is_pending = False
        self._close_search()
        if self.active:
            self._typing_timer.start()
            self.changed.emit()
        else:
            self._start()

    def _enter(self) -> None:
        """Open the current hit. If there is none yet, open the first one when it arrives."""
        hits_are_stale = self._typing_timer.isActive()  # they belong to the previous query
        self._enter_is_pending = hits_are_stale or (self.running and not self.hits.hits)
        if self._enter_is_pending or not self.hits.hits:
            return
        if self.list.currentIndex().isValid():
            self._open_current()
        else:
            self.step(1)
        self.entered.emit()

    def _scope(self) -> _Scope:
        """Return the log and the context window that the user has chosen to search."""
        overview = self._session.overview
        scope = self.scope.currentData()
        if overview is None or scope == "all":
            return _Scope()
        if scope == "session":
            return _Scope(overview.ref.log)
        return _Scope(overview.ref.log, overview.window_no)

    def _start(self) -> None:
        """Discard the current hits, and search for what the field now holds."""
        self._typing_timer.stop()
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
        """Start a search in the background: for the text itself, or if `ranked` for its words."""
        log, window_no = self._scope()
        role = self.role.currentData()
        tool = self.tool.currentData()
        roles = frozenset([role] if role else [])
        tools = frozenset([tool] if tool else [])
        filters = Filters(roles, tools, window_no)
        include_titles = log is None and filters == Filters()
        text = self.field.edit.text()
        regex = self.field.regex.isChecked()
        self.query = Query(text, regex, filters, ranked, include_titles)
        self.hits.name_sessions = log is None

        logs = [log] if log else []
        homes = [] if log else self.homes
        limit = _MAX_RANKED_HITS if ranked else _MAX_EXACT_HITS
        search = Search(logs, self.query, limit=limit)
        self._search = search
        self.stop.show()
        self._show_message(_("Searching…"))
        send = on_ui_thread(self, partial(self._update, search))
        finish = partial(self._finish, search)
        job = partial(_run_search, search, logs, homes, send)
        run_in_background(self, job, done=finish, failed=finish)

    def _update(self, search: Search, update: Update) -> None:
        """Show the progress and the new hits of a search, unless it has been replaced."""
        if search is not self._search:
            return
        self.progress.setValue(round(100 * update.progress))
        if not update.sessions:
            return
        self.hits.add(update.sessions)
        hits = (hit for found in update.sessions for hit in found.hits)
        self._offer_tools(sorted({hit.label for hit in hits if hit.role == "tool"}))
        self._show_count()
        self._show_message(_("Searching… {hits}").format(hits=self._hits_summary()))
        self.changed.emit()
        if self._enter_is_pending:
            self._enter()

    def _finish(self, search: Search, failure: str | None) -> None:
        """Show how a search ended, or follow a fruitless exact search with a ranked one.

        `failure` is an error message, or None on success.
        """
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
            self._show_message(self._hits_summary())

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

    def _hits_summary(self) -> str:
        """Return the status text: the number of hits, and a warning about any damaged logs."""
        count = len(self.hits.hits)
        if not count:
            text = _("No hits.")
        elif self.query and self.query.ranked:
            text = ngettext(
                "No exact hit. {count} message ranked by these words.",
                "No exact hit. {count} messages ranked by these words, best first.",
                count,
            )
        elif count >= _MAX_EXACT_HITS:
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
        """Search again if the search is limited to a session or window that the user has left."""
        self._offer_tools(overview.tools)
        # A reload has no target, and opening a hit must not replace the list that it came from.
        has_navigated = target is not None and target.hit is None
        if self.query and has_navigated and self._searched_scope != self._scope():
            self._start()

    def _offer_tools(self, names: Iterable[str]) -> None:
        """Add tools to the filter's choices, without setting off a new search."""
        with QSignalBlocker(self.tool):
            for name in names:
                if name and self.tool.findData(name) < 0:
                    self.tool.addItem(one_line(name, 40), name)


def _choice(name: str, options: Mapping[str, str | None]) -> QComboBox:
    """Return a combo box. `options` maps each entry's text to its value."""
    box = with_accessible_name(QComboBox(), name)
    for text, value in options.items():
        box.addItem(text, value)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return box

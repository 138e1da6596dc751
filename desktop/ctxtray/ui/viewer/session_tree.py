"""Projects, their sessions, and each session's subagents and forks. Only what is unfolded is built or read."""

from collections import defaultdict
from functools import partial
from pathlib import PureWindowsPath

from PySide6.QtCore import QItemSelectionModel, QRect, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from ctxtray.archive.catalog import SessionRef
from ctxtray.i18n import _, ngettext
from ctxtray.paths import DshHome
from ctxtray.rules.wording import status as words
from ctxtray.text import one_line
from ctxtray.ui.common import theme
from ctxtray.ui.common.changes import Changes
from ctxtray.ui.common.formats import when
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.widgets import CAPTION_ROLE, Caption, CaptionDelegate, Index
from ctxtray.viewer_backend.listing import (
    Listed,
    Listing,
    SessionSummary,
    list_sessions,
    report_summaries,
)

Node = str | SessionRef
"""A project's folder, or a session."""

_FIRST_PROJECTS, _FIRST_SESSIONS, _MORE = 30, 8, 40
_OPEN_PROJECTS = 3
_IDLE_SECONDS = 1
_RELIST_MS = 500


class _TreeLine(QTreeWidgetItem):
    """A line of the tree."""

    def __init__(self, node: Node | None, *, more: bool = False) -> None:
        """With `more`, it stands for the node's children that are not listed yet."""
        super().__init__()
        self.node, self.more = node, more

    def show(self, caption: Caption, tip: str = "") -> None:
        self.setText(0, str(caption))
        self.setData(0, CAPTION_ROLE, caption)
        self.setToolTip(0, tooltip_text(tip))


class SessionTree(QTreeWidget):
    """Lists the sessions by project, latest first, and says which one the person chooses."""

    chosen = Signal(object)
    entered_session = Signal(object)
    """By a click or by Enter, and not in passing."""
    listed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Sessions"))
        self.setHeaderHidden(True)
        self.setIndentation(ICON)
        self.setExpandsOnDoubleClick(False)
        CaptionDelegate(self)
        self.worker = Worker(self, _IDLE_SECONDS)
        self.homes: list[DshHome] = []
        self.sessions: dict[SessionRef, Listed] = {}
        self._summaries: dict[SessionRef, SessionSummary] = {}
        self._asked: dict[SessionRef, int] = {}
        self._children: dict[Node | None, list[Node]] = {}
        self._parents: dict[Node, Node | None] = {}
        self._counts: dict[Node | None, int] = {}
        self._unfolded: set[Node | None] = set()
        self._items: dict[Node, _TreeLine] = {}
        self._open: SessionRef | None = None
        self._changes = Changes(self, self._list, _RELIST_MS)
        self.itemExpanded.connect(self._fill)
        self.itemCollapsed.connect(lambda item: self._unfolded.discard(item.node))
        self.itemClicked.connect(self._activate)
        self.currentItemChanged.connect(self._moved)

    def set_homes(self, homes: list[DshHome]) -> None:
        if homes != self.homes:
            self.homes = homes
            self._list()

    def mark(self, summary: SessionSummary) -> None:
        """Show which session is open."""
        self._describe(summary)
        if summary.ref != self._open:
            self._open = summary.ref
            if self.sessions and self._open not in self.sessions:
                self._list()
            self._unfold_to_open()
            self._build()
            self._scroll_to_open()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if (
            event.size().height() != event.oldSize().height()
        ):  # as when the list of windows appears below
            self._scroll_to_open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(
            item := self.currentItem(), _TreeLine
        ):
            self._activate(item)
        else:
            super().keyPressEvent(event)

    def drawBranches(self, painter: QPainter, rect: QRect, index: Index) -> None:
        painter.fillRect(rect, theme.colors().window)  # over the style's own selection
        item = self.itemFromIndex(index)
        if isinstance(item, _TreeLine) and not item.more and item.node in self._children:
            middle = rect.top() + self.fontMetrics().height() / 2 + 7
            draw_icon(
                painter,
                "down" if item.isExpanded() else "right",
                theme.colors().muted,
                rect.right() - 9,
                middle,
            )

    def _list(self) -> None:
        self.worker.ask(self, partial(list_sessions, self.homes), self._arrived)

    def _arrived(self, listing: Listing) -> None:
        settled = listing.settled
        self._changes.ignores = lambda change: (
            not change.is_folder and str(change.path.parent) in settled
        )
        self._changes.watch([home.sessions for home in self.homes], recursive=True)
        sessions = {session.ref: session for session in listing.sessions}
        if sessions != self.sessions:
            first, self.sessions = self._open not in self.sessions, sessions
            known = set(self._parents)
            self._arrange()
            self._unfolded |= set(self._children.get(None, [])[:_OPEN_PROJECTS]) - known
            if first:
                self._unfold_to_open()
            self._build()
            if first:
                self._scroll_to_open()
        self.listed.emit(listing)

    def _arrange(self) -> None:
        by_id = {(ref.home, session.session_id): ref for ref, session in self.sessions.items()}
        children: dict[Node | None, list[Node]] = defaultdict(list)
        self._parents = {}
        for ref, session in self.sessions.items():
            parent: Node | None = by_id.get((ref.home, session.parent or ""))
            if parent is None or ref in self._ancestry(parent):
                parent = session.project
                if parent not in children:
                    children[None].append(parent)
                    self._parents[parent] = None
            children[parent].append(ref)
            self._parents[ref] = parent
        self._children = dict(children)

    def _ancestry(self, node: Node | None) -> list[Node]:
        line = []
        while node is not None:
            line.append(node)
            node = self._parents.get(node)
        return line

    def _scroll_to_open(self) -> None:
        if self._open and (item := self._items.get(self._open)):
            self.scrollToItem(item)

    def _unfold_to_open(self) -> None:
        self._unfolded |= set(self._ancestry(self._open))

    def _build(self) -> None:
        position, current = self.verticalScrollBar().value(), self.currentItem()
        cursor = current.node if isinstance(current, _TreeLine) and self.hasFocus() else None
        self.blockSignals(True)
        self.clear()
        self._items = {}
        self._add_children(self.invisibleRootItem(), None)
        if (self._open and (item := self._items.get(self._open))) or (
            cursor and (item := self._items.get(cursor))
        ):
            self.setCurrentItem(item)
        self.blockSignals(False)
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(position)

    def _fill(self, item: _TreeLine) -> None:
        self._unfolded.add(item.node)
        if not item.childCount():
            self._add_children(item, item.node)

    def _add_children(self, parent: QTreeWidgetItem, node: Node | None) -> None:
        """Add the newest few, and the one on the way to the open session."""
        children, way = self._children.get(node, []), self._ancestry(self._open)
        count = self._counts.setdefault(node, _FIRST_PROJECTS if node is None else _FIRST_SESSIONS)
        shown = children[:count] + [child for child in children[count:] if child in way]
        for child in shown:
            item = self._items[child] = _TreeLine(child)
            self._caption(item, child)
            parent.addChild(item)
            if child in self._children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                if child in self._unfolded:
                    self._add_children(item, child)
                    item.setExpanded(True)
        if len(shown) < len(children):
            parent.addChild(more := _TreeLine(node, more=True))
            more.show(
                Caption(
                    _("Show more ({count:,})").format(count=len(children) - len(shown)), quiet=True
                )
            )
        times = {
            child: self.sessions[child].updated_at
            for child in shown
            if isinstance(child, SessionRef)
        }
        if unread := [ref for ref, time in times.items() if self._asked.get(ref) != time]:
            self._asked |= times
            self.worker.ask(self, partial(report_summaries, unread), progress=self._describe)

    def _describe(self, summary: SessionSummary) -> None:
        self._summaries[summary.ref] = summary
        if item := self._items.get(summary.ref):
            self._caption(item, summary.ref)

    def _caption(self, item: _TreeLine, node: Node) -> None:
        if isinstance(node, str):
            name = one_line(PureWindowsPath(node).name or node) or _(
                "No project"
            )  # this kind knows both separators
            item.show(Caption(name, aside=f"{len(self._children[node]):,}"), one_line(node, 400))
            item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsSelectable)
            return
        session, summary = self.sessions[node], self._summaries.get(node)
        icon, kind = (
            ("subagent", _("subagent"))
            if session.subagent
            else ("fork", _("fork"))
            if session.parent
            else ("", "")
        )
        facts = [
            kind,
            when(summary.updated_at if summary and summary.updated_at else session.updated_at),
        ]
        alert = summary is not None and summary.health != "ok"
        if summary and alert:
            facts.append(words.health(summary.health))
        elif summary and summary.windows > 1:
            facts.append(
                ngettext("{count} window", "{count} windows", summary.windows).format(
                    count=summary.windows
                )
            )
        title = one_line(summary.name if summary else session.session_id)
        caption = Caption(
            title, " · ".join(filter(None, facts)), icon="break" if alert else icon, alert=alert
        )
        item.show(caption, f"{title}\n{one_line(session.session_id)}")

    def _moved(self, item: _TreeLine | None) -> None:
        if item and not item.more and isinstance(item.node, SessionRef) and item.node != self._open:
            self._open = item.node
            self.chosen.emit(item.node)

    def _activate(self, item: _TreeLine) -> None:
        if item.more:
            first_new = self._children[item.node][self._counts[item.node]]
            self._counts[item.node] += _MORE
            QTimer.singleShot(
                0, self, partial(self._continue_at, first_new)
            )  # Qt still holds the clicked item
        elif isinstance(item.node, SessionRef):
            item.setExpanded(True)
            self.entered_session.emit(item.node)
        else:
            item.setExpanded(not item.isExpanded())

    def _continue_at(self, node: Node) -> None:
        self._build()
        if item := self._items.get(node):
            with QSignalBlocker(self):
                self.setCurrentItem(item, 0, QItemSelectionModel.SelectionFlag.NoUpdate)

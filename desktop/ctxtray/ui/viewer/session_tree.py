"""The sidebar's tree of projects, their sessions, and each session's subagents and forks.

A home can hold thousands of sessions, so the tree is filled in two steps. A quick listing, which
reads only the two ends of each log, gives its structure. Titles and window counts need the whole
log, and are requested only for the sessions that have an item. Items are created when their parent
is expanded. The "open" session is the one that the viewer shows.
"""

from collections import defaultdict
from functools import partial
from pathlib import PureWindowsPath

from PySide6.QtCore import QItemSelectionModel, QRect, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from ctxtray.archive.catalog import SessionRef
from ctxtray.i18n import _, ngettext
from ctxtray.monitor.watcher import Change
from ctxtray.paths import DshHome
from ctxtray.rules.wording import status as words
from ctxtray.text import one_line
from ctxtray.ui.common import theme
from ctxtray.ui.common.background import run_in_background
from ctxtray.ui.common.changes import Changes
from ctxtray.ui.common.formats import when
from ctxtray.ui.common.glyphs import ICON, draw_icon
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.widgets import CAPTION_ROLE, Caption, CaptionDelegate, Index
from ctxtray.viewer_backend.listing import (
    ListedSession,
    Listing,
    SessionSummary,
    changed_summaries,
    list_sessions,
    report_summaries,
)

Node = str | SessionRef
"""A project's folder, or a session. None is used for the tree's root."""

# How many items are shown at first, and how many each click on "Show more" adds.
_FIRST_PROJECTS = 30
_FIRST_SESSIONS = 8
_SHOW_MORE_STEP = 40

_EXPANDED_PROJECTS = 3  # the most recent projects start out expanded
_IDLE_SECONDS = 1  # the worker process ends after this long without a job
_RELIST_MS = 500


class _TreeItem(QTreeWidgetItem):
    """An item of the tree. If `more` is true, it is the "Show more" item below `node`."""

    def __init__(self, node: Node | None, *, more: bool = False) -> None:
        super().__init__()
        self.node = node
        self.more = more

    def show(self, caption: Caption, tip: str = "") -> None:
        self.setText(0, str(caption))
        self.setData(0, CAPTION_ROLE, caption)
        self.setToolTip(0, tooltip_text(tip))


class SessionTree(QTreeWidget):
    """Lists the sessions by project, latest first, and emits `chosen` when one is selected."""

    chosen = Signal(object)
    entered_session = Signal(object)
    """Emitted for a click or Enter on a session. The arrow keys emit only `chosen`."""
    listed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(_("Sessions"))
        self.setHeaderHidden(True)
        self.setIndentation(ICON)
        self.setExpandsOnDoubleClick(False)
        CaptionDelegate(self)  # installs itself, and draws the rows
        self.worker = Worker(self, _IDLE_SECONDS)
        self.homes: list[DshHome] = []
        self.sessions: dict[SessionRef, ListedSession] = {}
        self._summaries: dict[SessionRef, SessionSummary] = {}
        self._asked_as_of: dict[SessionRef, int] = {}
        """For each session whose summary we have asked for, its `updated_at` at that time."""
        self._children: dict[Node | None, list[Node]] = {}
        self._parents: dict[Node, Node | None] = {}
        self._shown_counts: dict[Node | None, int] = {}
        """How many of each node's children get an item. "Show more" raises it."""
        self._expanded: set[Node | None] = set()
        self._items: dict[Node | None, _TreeItem] = {}
        self._open_ref: SessionRef | None = None
        self._home_changes = Changes(self, self._request_listing, _RELIST_MS)
        self._log_appends = Changes(self, self._refresh_summaries, _RELIST_MS)
        self.itemExpanded.connect(self._on_expanded)
        self.itemCollapsed.connect(lambda item: self._expanded.discard(item.node))
        self.itemClicked.connect(self._activate)
        self.currentItemChanged.connect(self._on_current_changed)

    def set_homes(self, homes: list[DshHome]) -> None:
        if homes != self.homes:
            self.homes = homes
            self._request_listing()

    def select_open(self, summary: SessionSummary) -> None:
        """Select the session that is open, and update its caption from `summary`."""
        self._show_summary(summary)
        if summary.ref != self._open_ref:
            self._open_ref = summary.ref
            if self.sessions and self._open_ref not in self.sessions:
                self._request_listing()
            self._expanded.update(self._ancestry(self._open_ref))
            self._rebuild_items()
            self._scroll_to_open()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        # The tree shrinks when the list of context windows appears below it.
        if event.size().height() != event.oldSize().height():
            self._scroll_to_open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self.currentItem()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(item, _TreeItem):
            self._activate(item)
        else:
            super().keyPressEvent(event)

    def drawBranches(self, painter: QPainter, rect: QRect, index: Index) -> None:
        painter.fillRect(rect, theme.colors().window)  # hides the style's selection colour
        item = self.itemFromIndex(index)
        if isinstance(item, _TreeItem) and not item.more and item.node in self._children:
            middle = rect.top() + self.fontMetrics().height() / 2 + 7
            icon = "down" if item.isExpanded() else "right"
            draw_icon(painter, icon, theme.colors().muted, rect.right() - 9, middle)

    def _request_listing(self) -> None:
        self.worker.ask(self, partial(list_sessions, self.homes), self._on_listed)

    def _on_listed(self, listing: Listing) -> None:
        """Rebuild the tree from a new listing, and watch the homes for further changes."""

        def is_append_to_listed_log(change: Change) -> bool:
            return not change.is_folder and str(change.path.parent) in listing.listed_folders

        self._home_changes.ignores = is_append_to_listed_log
        self._home_changes.watch([home.sessions for home in self.homes], recursive=True)
        sessions = {session.ref: session for session in listing.sessions}
        if sessions != self.sessions:
            open_was_unlisted = self._open_ref not in self.sessions
            known_nodes = set(self._parents)
            self.sessions = sessions
            self._build_hierarchy()
            latest_projects = self._children.get(None, [])[:_EXPANDED_PROJECTS]
            self._expanded |= set(latest_projects) - known_nodes
            if open_was_unlisted:
                self._expanded.update(self._ancestry(self._open_ref))
            self._rebuild_items()
            if open_was_unlisted:
                self._scroll_to_open()
        self.listed.emit(listing)

    def _build_hierarchy(self) -> None:
        """Compute `_parents` and `_children` from the listed sessions."""
        by_id = {(ref.home, session.session_id): ref for ref, session in self.sessions.items()}
        children: dict[Node | None, list[Node]] = defaultdict(list)
        self._parents = {}
        for ref, session in self.sessions.items():
            parent: Node | None = by_id.get((ref.home, session.parent or ""))
            # Damaged headers can name each other as parents.
            if parent is None or ref in self._ancestry(parent):
                parent = session.project
                if parent not in children:
                    children[None].append(parent)
                    self._parents[parent] = None
            children[parent].append(ref)
            self._parents[ref] = parent
        self._children = dict(children)

    def _ancestry(self, node: Node | None) -> list[Node]:
        """Return a node, its parent, and so on up to its project."""
        nodes = []
        while node is not None:
            nodes.append(node)
            node = self._parents.get(node)
        return nodes

    def _scroll_to_open(self) -> None:
        if self._open_ref in self._items:
            self.scrollToItem(self._items[self._open_ref])

    def _rebuild_items(self) -> None:
        """Recreate all items, keeping the scroll position. The open session becomes current."""
        position = self.verticalScrollBar().value()
        current = self.currentItem()
        focused = current.node if isinstance(current, _TreeItem) and self.hasFocus() else None
        with QSignalBlocker(self):
            self.clear()
            self._items = {}
            self._add_children(self.invisibleRootItem(), None)
            if self._open_ref in self._items:
                self.setCurrentItem(self._items[self._open_ref])
            elif focused in self._items:
                self.setCurrentItem(self._items[focused])
        self._watch_shown()
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(position)

    def _on_expanded(self, item: _TreeItem) -> None:
        """Create the children of an item that has just been expanded."""
        self._expanded.add(item.node)
        if not item.childCount():
            self._add_children(item, item.node)
            self._watch_shown()

    def _watch_shown(self) -> None:
        self._log_appends.watch(ref.log.folder for ref in self._shown_others())

    def _shown_others(self) -> list[SessionRef]:
        """Return the sessions that have an item, except the open one, which reports itself."""
        return [ref for ref in self._items if isinstance(ref, SessionRef) and ref != self._open_ref]

    def _refresh_summaries(self) -> None:
        """Update the captions of sessions that have grown.

        Only the new events are read, so a thread is enough and the worker process is not started.
        """
        known = [self._summaries[ref] for ref in self._shown_others() if ref in self._summaries]
        run_in_background(self, partial(changed_summaries, known), self._show_summaries)

    def _show_summaries(self, summaries: list[SessionSummary]) -> None:
        for summary in summaries:
            self._show_summary(summary)

    def _add_children(self, parent: QTreeWidgetItem, node: Node | None) -> None:
        """Add items for the first few children of `node`, and for the path to the open session."""
        children = self._children.get(node, [])
        way_to_open = self._ancestry(self._open_ref)
        count = self._shown_counts.setdefault(
            node, _FIRST_PROJECTS if node is None else _FIRST_SESSIONS
        )
        shown = children[:count] + [child for child in children[count:] if child in way_to_open]
        for child in shown:
            item = _TreeItem(child)
            self._items[child] = item
            if isinstance(child, SessionRef):
                self._caption_session(item, child)
            else:
                self._caption_project(item, child)
            parent.addChild(item)
            if child in self._children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                if child in self._expanded:
                    self._add_children(item, child)
                    item.setExpanded(True)

        if len(shown) < len(children):
            text = _("Show more ({count:,})").format(count=len(children) - len(shown))
            more = _TreeItem(node, more=True)
            more.show(Caption(text, quiet=True))
            parent.addChild(more)
        self._request_summaries([child for child in shown if isinstance(child, SessionRef)])

    def _request_summaries(self, refs: list[SessionRef]) -> None:
        """Ask the worker for the summaries of those sessions that are new or have changed."""
        unread = [
            ref for ref in refs if self._asked_as_of.get(ref) != self.sessions[ref].updated_at
        ]
        if unread:
            self._asked_as_of.update({ref: self.sessions[ref].updated_at for ref in unread})
            self.worker.ask(self, partial(report_summaries, unread), progress=self._show_summary)

    def _show_summary(self, summary: SessionSummary) -> None:
        self._summaries[summary.ref] = summary
        if summary.ref in self._items:
            self._caption_session(self._items[summary.ref], summary.ref)

    def _caption_project(self, item: _TreeItem, folder: str) -> None:
        name = one_line(PureWindowsPath(folder).name or folder)  # splits at both / and \
        count = f"{len(self._children[folder]):,}"
        item.show(Caption(name or _("No project"), aside=count), one_line(folder, 400))
        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsSelectable)

    def _caption_session(self, item: _TreeItem, ref: SessionRef) -> None:
        session = self.sessions[ref]
        summary = self._summaries.get(ref)
        caption = Caption(one_line(summary.name if summary else session.session_id))
        facts = []
        if session.subagent:
            caption.icon = "subagent"
            facts.append(_("subagent"))
        elif session.parent:
            caption.icon = "fork"
            facts.append(_("fork"))
        updated_at = summary.updated_at if summary else 0
        facts.append(when(updated_at or session.updated_at))
        if summary and summary.health != "ok":
            caption.icon = "break"
            caption.alert = True
            facts.append(words.health(summary.health))
        elif summary and summary.windows > 1:
            windows = ngettext("{count} window", "{count} windows", summary.windows)
            facts.append(windows.format(count=summary.windows))
        caption.detail = " · ".join(facts)
        item.show(caption, f"{caption.title}\n{one_line(session.session_id)}")

    def _on_current_changed(self, item: _TreeItem | None) -> None:
        if item is None or item.more:
            return
        if isinstance(item.node, SessionRef) and item.node != self._open_ref:
            self._open_ref = item.node
            self._watch_shown()
            self.chosen.emit(item.node)

    def _activate(self, item: _TreeItem) -> None:
        """Handle a click or Enter on an item."""
        if item.more:
            first_new = self._children[item.node][self._shown_counts[item.node]]
            self._shown_counts[item.node] += _SHOW_MORE_STEP
            # Rebuilding deletes the clicked item, which Qt still holds.
            QTimer.singleShot(0, self, partial(self._show_more_from, first_new))
        elif isinstance(item.node, SessionRef):
            item.setExpanded(True)
            self.entered_session.emit(item.node)
        else:
            item.setExpanded(not item.isExpanded())

    def _show_more_from(self, node: Node) -> None:
        """Rebuild the tree after "Show more", and move the focus to the first new item."""
        self._rebuild_items()
        item = self._items.get(node)
        if item:
            with QSignalBlocker(self):
                self.setCurrentItem(item, 0, QItemSelectionModel.SelectionFlag.NoUpdate)

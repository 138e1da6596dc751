"""A tree of projects, their sessions, and each session's subagents and forks.

Only what is unfolded is built, and only the logs of those sessions are read.
"""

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
from ctxtray.ui.common.background import run_in_background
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
    changed_summaries,
    list_sessions,
    report_summaries,
)

Node = str | SessionRef
"""A project's folder, or a session. Where None stands for a node, it is the tree's root."""

_FIRST_PROJECTS = 30
_FIRST_SESSIONS = 8
_SHOW_MORE_STEP = 40
_OPEN_PROJECTS = 3
_IDLE_SECONDS = 1
_RELIST_MS = 500


class _TreeLine(QTreeWidgetItem):
    """A line of the tree. With `more`, it stands for the node's children that are not listed."""

    def __init__(self, node: Node | None, *, more: bool = False) -> None:
        super().__init__()
        self.node = node
        self.more = more

    def show(self, caption: Caption, tip: str = "") -> None:
        self.setText(0, str(caption))
        self.setData(0, CAPTION_ROLE, caption)
        self.setToolTip(0, tooltip_text(tip))


class SessionTree(QTreeWidget):
    """Lists the sessions by project, latest first, and says which one the person chooses."""

    chosen = Signal(object)
    entered_session = Signal(object)
    """A session was chosen by a click or by Enter, and not in passing."""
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
        self._asked_as_of: dict[SessionRef, int] = {}
        """For each session whose summary we have asked for, its `updated_at` at that time."""
        self._children: dict[Node | None, list[Node]] = {}
        self._parents: dict[Node, Node | None] = {}
        self._listed_counts: dict[Node | None, int] = {}
        """How many of each node's children are listed."""
        self._unfolded: set[Node | None] = set()
        self._items: dict[Node | None, _TreeLine] = {}
        self._open_ref: SessionRef | None = None
        self._changes = Changes(self, self._list, _RELIST_MS)
        self._appends = Changes(self, self._catch_up, _RELIST_MS)
        self.itemExpanded.connect(self._fill)
        self.itemCollapsed.connect(lambda item: self._unfolded.discard(item.node))
        self.itemClicked.connect(self._activate)
        self.currentItemChanged.connect(self._moved)

    def set_homes(self, homes: list[DshHome]) -> None:
        """List the sessions of these homes."""
        if homes != self.homes:
            self.homes = homes
            self._list()

    def mark(self, summary: SessionSummary) -> None:
        """Show which session is open."""
        self._describe(summary)
        if summary.ref != self._open_ref:
            self._open_ref = summary.ref
            if self.sessions and self._open_ref not in self.sessions:
                self._list()
            self._unfolded.update(self._ancestry(self._open_ref))
            self._build()
            self._scroll_to_open()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        # The list of windows, when it appears below, can cover the open session.
        if event.size().height() != event.oldSize().height():
            self._scroll_to_open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        item = self.currentItem()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(item, _TreeLine):
            self._activate(item)
        else:
            super().keyPressEvent(event)

    def drawBranches(self, painter: QPainter, rect: QRect, index: Index) -> None:
        painter.fillRect(rect, theme.colors().window)  # over the style's own selection
        item = self.itemFromIndex(index)
        if isinstance(item, _TreeLine) and not item.more and item.node in self._children:
            middle = rect.top() + self.fontMetrics().height() / 2 + 7
            icon = "down" if item.isExpanded() else "right"
            draw_icon(painter, icon, theme.colors().muted, rect.right() - 9, middle)

    def _list(self) -> None:
        self.worker.ask(self, partial(list_sessions, self.homes), self._arrived)

    def _arrived(self, listing: Listing) -> None:
        # Appends to a log that is already listed do not change the listing.
        settled = listing.settled
        self._changes.ignores = lambda change: (
            not change.is_folder and str(change.path.parent) in settled
        )
        self._changes.watch([home.sessions for home in self.homes], recursive=True)
        sessions = {session.ref: session for session in listing.sessions}
        if sessions != self.sessions:
            open_is_new = self._open_ref not in self.sessions
            known_nodes = set(self._parents)
            self.sessions = sessions
            self._arrange()
            latest_projects = self._children.get(None, [])[:_OPEN_PROJECTS]
            self._unfolded |= set(latest_projects) - known_nodes
            if open_is_new:
                self._unfolded.update(self._ancestry(self._open_ref))
            self._build()
            if open_is_new:
                self._scroll_to_open()
        self.listed.emit(listing)

    def _arrange(self) -> None:
        """Work out each node's parent and children."""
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
        line = []
        while node is not None:
            line.append(node)
            node = self._parents.get(node)
        return line

    def _scroll_to_open(self) -> None:
        if self._open_ref in self._items:
            self.scrollToItem(self._items[self._open_ref])

    def _build(self) -> None:
        """Make all lines anew, keeping the scroll position and the keyboard's place."""
        position = self.verticalScrollBar().value()
        current = self.currentItem()
        focused = current.node if isinstance(current, _TreeLine) and self.hasFocus() else None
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

    def _fill(self, item: _TreeLine) -> None:
        self._unfolded.add(item.node)
        if not item.childCount():
            self._add_children(item, item.node)
            self._watch_shown()

    def _watch_shown(self) -> None:
        """Watch the logs that have a line. The open one is left out, since `mark` updates it."""
        self._appends.watch(ref.log.folder for ref in self._shown_others())

    def _shown_others(self) -> list[SessionRef]:
        return [ref for ref in self._items if isinstance(ref, SessionRef) and ref != self._open_ref]

    def _catch_up(self) -> None:
        """Read what the shown logs have gained, which is too little to start the worker for."""
        known = [self._summaries[ref] for ref in self._shown_others() if ref in self._summaries]

        def describe(summaries: list[SessionSummary]) -> None:
            for summary in summaries:
                self._describe(summary)

        run_in_background(self, partial(changed_summaries, known), describe)

    def _add_children(self, parent: QTreeWidgetItem, node: Node | None) -> None:
        """Add the newest few children, and the one on the way to the open session."""
        children = self._children.get(node, [])
        way_to_open = self._ancestry(self._open_ref)
        count = self._listed_counts.setdefault(
            node, _FIRST_PROJECTS if node is None else _FIRST_SESSIONS
        )
        shown = children[:count] + [child for child in children[count:] if child in way_to_open]
        for child in shown:
            item = _TreeLine(child)
            self._items[child] = item
            if isinstance(child, SessionRef):
                self._caption_session(item, child)
            else:
                self._caption_project(item, child)
            parent.addChild(item)
            if child in self._children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
                if child in self._unfolded:
                    self._add_children(item, child)
                    item.setExpanded(True)

        if len(shown) < len(children):
            text = _("Show more ({count:,})").format(count=len(children) - len(shown))
            more = _TreeLine(node, more=True)
            more.show(Caption(text, quiet=True))
            parent.addChild(more)

        refs = [child for child in shown if isinstance(child, SessionRef)]
        unread = [
            ref for ref in refs if self._asked_as_of.get(ref) != self.sessions[ref].updated_at
        ]
        if unread:
            self._asked_as_of.update({ref: self.sessions[ref].updated_at for ref in unread})
            self.worker.ask(self, partial(report_summaries, unread), progress=self._describe)

    def _describe(self, summary: SessionSummary) -> None:
        self._summaries[summary.ref] = summary
        if summary.ref in self._items:
            self._caption_session(self._items[summary.ref], summary.ref)

    def _caption_project(self, item: _TreeLine, folder: str) -> None:
        name = one_line(PureWindowsPath(folder).name or folder)  # it knows both separators
        count = f"{len(self._children[folder]):,}"
        item.show(Caption(name or _("No project"), aside=count), one_line(folder, 400))
        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsSelectable)

    def _caption_session(self, item: _TreeLine, ref: SessionRef) -> None:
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
        facts.append(
            when(summary.updated_at if summary and summary.updated_at else session.updated_at)
        )
        if summary and summary.health != "ok":
            caption.icon = "break"
            caption.alert = True
            facts.append(words.health(summary.health))
        elif summary and summary.windows > 1:
            windows = ngettext("{count} window", "{count} windows", summary.windows)
            facts.append(windows.format(count=summary.windows))
        caption.detail = " · ".join(facts)
        item.show(caption, f"{caption.title}\n{one_line(session.session_id)}")

    def _moved(self, item: _TreeLine | None) -> None:
        if (
            item
            and not item.more
            and isinstance(item.node, SessionRef)
            and item.node != self._open_ref
        ):
            self._open_ref = item.node
            self._watch_shown()
            self.chosen.emit(item.node)

    def _activate(self, item: _TreeLine) -> None:
        if item.more:
            first_new = self._children[item.node][self._listed_counts[item.node]]
            self._listed_counts[item.node] += _SHOW_MORE_STEP
            # Rebuilding deletes the clicked item, which Qt still holds.
            QTimer.singleShot(0, self, partial(self._continue_at, first_new))
        elif isinstance(item.node, SessionRef):
            item.setExpanded(True)
            self.entered_session.emit(item.node)
        else:
            item.setExpanded(not item.isExpanded())

    def _continue_at(self, node: Node) -> None:
        self._build()
        item = self._items.get(node)
        if item:
            with QSignalBlocker(self):
                self.setCurrentItem(item, 0, QItemSelectionModel.SelectionFlag.NoUpdate)

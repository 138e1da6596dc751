"""The viewer's main window.

It has a toolbar with the search field, a sidebar, and the page of the open session. The sidebar
lists the sessions and their context windows, or the hits while a search is active. The Usage button
replaces the sidebar and the page with the usage report.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QMargins, QSize, Qt
from PySide6.QtGui import QCloseEvent, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QBoxLayout, QPushButton, QSplitter, QStackedWidget, QWidget

from ctxtray.commands.inbox import Receipt
from ctxtray.connection.homes import find_homes
from ctxtray.errors import CtxtrayError
from ctxtray.files import explain
from ctxtray.i18n import _
from ctxtray.paths import DshHome
from ctxtray.settings import Settings
from ctxtray.text import one_line
from ctxtray.ui.common.application import translate_qt
from ctxtray.ui.common.browser import open_in_dsh
from ctxtray.ui.common.formats import key_names
from ctxtray.ui.common.layout import STRETCH, column, padded, row, widget_with_layout
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import IconButton, Label, button, rule, tooltip_text
from ctxtray.ui.viewer.export_dialog import ExportDialog
from ctxtray.ui.viewer.page import DIAGNOSIS_TAB, NOTES_TAB, TRANSCRIPT_TAB, Page
from ctxtray.ui.viewer.search_pane import SearchPane
from ctxtray.ui.viewer.seq_dialogs import GoToDialog
from ctxtray.ui.viewer.session import CommandSender, NavigationTarget, OpenSession
from ctxtray.ui.viewer.session_tree import SessionTree
from ctxtray.ui.viewer.usage.page import UsagePage
from ctxtray.ui.viewer.widgets import Snackbar
from ctxtray.ui.viewer.window_list import WindowList
from ctxtray.viewer_backend.listing import Listing, SessionSummary
from ctxtray.viewer_backend.overview import Overview

# A window that is narrower than this shows either the sidebar or the session, but not both.
_NARROW_WIDTH = 96 * GRID


class ViewerWindow(QWidget):
    """Creates the viewer's widgets, connects their signals, and defines the keyboard shortcuts."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        translate_qt()
        self.setWindowTitle(_("Archive"))
        self._narrow = False
        self.session = OpenSession(self, settings)
        self.tree = SessionTree()
        self.windows = WindowList()
        """The list of the open session's context windows."""
        self.search = SearchPane(self.session)
        self.page = Page(self.session)
        self.usage = UsagePage()
        self._sender = CommandSender(self, self.session)
        self._lay_out()
        self.snackbar = Snackbar(self)
        self._connect()
        self._add_keys()
        self.apply_settings(settings)
        self.search.field.setFocus()
        # Qt knows the size of the real frame only once the window is shown.
        guessed_frame = QMargins(GRID, 6 * GRID, GRID, GRID)
        area = self.screen().availableSize().shrunkBy(guessed_frame)
        self.resize(QSize(148 * GRID, 104 * GRID).boundedTo(area))

    def show_session(self, home: DshHome, session_id: str) -> None:
        """Open the session with this id, and scroll to its latest message."""
        self._set_homes([*self.tree.homes, home])
        self.session.find(home, session_id)
        self.usage_button.setChecked(False)

    def show_usage(self) -> None:
        self.usage_button.setChecked(True)

    def apply_settings(self, settings: Settings) -> None:
        """Use new settings from now on, and reload the list of sessions and the open session."""
        self.session.settings = settings
        self._set_homes(find_homes(settings.homes))
        self.session.refresh()

    def rebuilt(self) -> "ViewerWindow":
        """Close this window and return a new one in the same state, after a change of language."""
        fresh = ViewerWindow(self.session.settings)
        shown = self.session.overview
        fresh.restoreGeometry(self.saveGeometry())
        if shown:
            fresh.session.go(NavigationTarget(shown.ref, shown.window_no))
        fresh.usage_button.setChecked(self.usage_button.isChecked())
        fresh.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        fresh.show()
        self.close()
        return fresh

    def resizeEvent(self, event: QResizeEvent) -> None:
        narrow = self.width() < _NARROW_WIDTH
        if narrow != self._narrow:
            self._narrow = narrow
            self._show_sidebar(not narrow)
            self._fit_toolbar()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.search.cancel()

    def _make_toolbar(self) -> QBoxLayout:
        self._sidebar_button = IconButton("sidebar", _("Sidebar"), "Ctrl+B")
        self._open_button = IconButton("open", _("Open in dsh"), "Ctrl+O")
        self._seq_button = IconButton("seq", _("Go to seq"), "Ctrl+G")
        self.continue_button = button(_("Continue"), self._continue)
        self.continue_button.setAccessibleName(_("Continue in a new session"))
        tip = _("Continue in a new session") + "  " + key_names("Ctrl+N")
        self.continue_button.setToolTip(tooltip_text(tip))
        self.export = button(_("Export…"), self._export)
        self.usage_button = QPushButton(_("Usage"))
        self.usage_button.setCheckable(True)
        self.usage_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        tip = _("What all sessions used and cost") + "  " + key_names("Ctrl+4")
        self.usage_button.setToolTip(tooltip_text(tip))
        self.search.field.setMaximumWidth(72 * GRID)
        icons = (self._seq_button, self._open_button)
        actions = (*icons, self.continue_button, self.export, self.usage_button)
        search = (self.search.field, self.search.scope)
        parts = (self._sidebar_button, *search, STRETCH, *actions)
        return row(*parts, margin=GRID, wide=self.search.field)

    def _lay_out(self) -> None:
        toolbar = self._make_toolbar()

        tree_pane = widget_with_layout(padded(column(self.tree), 0, GRID, 0, 0))
        heading = padded(row(Label(_("Windows"), "heading")), 2 * GRID, 12, GRID, 4)
        self._context_windows_pane = widget_with_layout(column(heading, self.windows, gap=0))
        self._context_windows_pane.hide()
        self._session_lists = _split(Qt.Orientation.Vertical, tree_pane, self._context_windows_pane)
        self._session_lists.setSizes([500, 280])
        self.sidebar = QStackedWidget()
        self.sidebar.setMinimumWidth(26 * GRID)
        self.sidebar.addWidget(self._session_lists)
        self.sidebar.addWidget(self.search)

        body = _split(Qt.Orientation.Horizontal, self.sidebar, self.page)
        body.setStretchFactor(1, 1)
        body.setSizes([38 * GRID, 110 * GRID])
        self._views = QStackedWidget()
        self._views.addWidget(body)
        self._views.addWidget(self.usage)

        layout = column(toolbar, rule(), self._views, gap=0)
        layout.setStretchFactor(self._views, 1)
        self.setLayout(layout)
        self.setMinimumSize(52 * GRID, 52 * GRID)
        self._enable_actions()

    def _connect(self) -> None:
        self.session.loaded.connect(self._on_loaded)
        self.session.opening.connect(self._enable_actions)
        self.session.failed.connect(self._enable_actions)

        self.tree.chosen.connect(self.session.open)
        self.tree.listed.connect(self._on_listed)
        self.tree.listed.connect(self.usage.logs_changed)
        self.tree.entered_session.connect(self._leave_sidebar)
        self.windows.chosen.connect(self.session.open_window)
        self.windows.clicked.connect(self._leave_sidebar)
        self.windows.activated.connect(self._focus_transcript)

        self.search.changed.connect(self._on_search_changed)
        self.search.entered.connect(self._focus_transcript)
        self.search.field.edit.textEdited.connect(self._show_hits)
        self._sidebar_button.clicked.connect(self._toggle_sidebar)
        self._open_button.clicked.connect(self._open_in_dsh)
        self._seq_button.clicked.connect(self._go_to_seq)
        self.usage_button.toggled.connect(self._switch_view)

        self.usage.session_chosen.connect(self.session.open)
        self.usage.session_chosen.connect(self._focus_transcript)
        self.page.diagnosis.settings_saved.connect(self.apply_settings)
        self._sender.answered.connect(self._on_continued)
        self._sender.failed.connect(self.snackbar.show_message)
        self.page.transcript.notified.connect(self.snackbar.show_message)
        self.page.notes.view.notified.connect(self.snackbar.show_message)

    def _add_keys(self) -> None:
        keys: dict[str, Callable[[], object]] = {
            "Ctrl+F": self._focus_search,
            "F3": partial(self.search.step, 1),
            "Shift+F3": partial(self.search.step, -1),
            "Alt+R": self.search.field.regex.toggle,
            "Esc": self._escape,
            "Ctrl+G": self._go_to_seq,
            "Ctrl+O": self._open_in_dsh,
            "Ctrl+E": self._export,
            "Ctrl+N": self._continue,
            "Ctrl+B": self._toggle_sidebar,
            "Alt+Left": partial(self.page.step_window, -1),
            "Alt+Right": partial(self.page.step_window, 1),
            "Ctrl+T": self.page.conversation_only.toggle,
            "Ctrl+L": self.session.open_live,
            "Ctrl+0": self._focus_sidebar,
            "Ctrl+1": self._focus_transcript,
            "Ctrl+2": partial(self._show_tab, NOTES_TAB, self.page.notes),
            "Ctrl+3": partial(self._show_tab, DIAGNOSIS_TAB, self.page.diagnosis),
            "Ctrl+4": self.show_usage,
            "Ctrl+W": self.close,
        }
        for key, action in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(action)

    def _set_homes(self, homes: list[DshHome]) -> None:
        self.search.homes = list(dict.fromkeys(homes))
        self.tree.set_homes(self.search.homes)
        self.usage.set_sources(self.search.homes, self.session.settings)

    def _on_listed(self, listing: Listing) -> None:
        """Open the latest session if none has been requested yet. Subagents are a last resort."""
        if self.session.asked_for:
            return
        if listing.sessions:
            top_level = (session for session in listing.sessions if not session.subagent)
            self.session.open(next(top_level, listing.sessions[0]).ref)
        else:
            hint = listing.fault or _("Start one in dsh, and it appears here.")
            self.page.show_message(_("No sessions yet"), hint)

    def _on_loaded(self, overview: Overview) -> None:
        """Update the title, the sidebar and the buttons for a session that has been loaded."""
        status = overview.status
        # In a window title, Qt takes [*] for a placeholder unless it is doubled.
        name = one_line(status.name, 80).replace("[*]", "[*][*]")
        self.setWindowTitle(f"{name} – {_('Archive')}")
        summary = SessionSummary(
            overview.ref, status.name, status.updated_at, status.window_no, status.health
        )
        self.tree.select_open(summary)
        self.windows.show_windows(overview.windows, overview.window_no)
        self._context_windows_pane.show()
        self._enable_actions()
        self._on_search_changed()

    def _enable_actions(self) -> None:
        overview = self.session.overview
        shows_session = overview is not None and not self.usage_button.isChecked()
        for control in (self.export, self._open_button, self._seq_button, self.windows):
            control.setEnabled(shows_session)
        can_continue = overview is not None and overview.can_continue
        self.continue_button.setEnabled(shows_session and can_continue)

    def _on_search_changed(self) -> None:
        """Show the search's hits in the sidebar, and highlight its matches in the transcript."""
        self.sidebar.setCurrentWidget(self.search if self.search.active else self._session_lists)
        ref = self.session.ref
        matches = self.search.hits.matches_in(ref) if ref else {}
        self.page.transcript.canvas.highlight(self.search.query, matches)
        self._fit_toolbar()

    def _fit_toolbar(self) -> None:
        """Hide the buttons for which a narrow toolbar has no room. Their shortcuts still work."""
        on_usage = self.usage_button.isChecked()
        for control in (self._seq_button, self.export):
            control.setHidden(self._narrow and (self.search.active or on_usage))
        for control in (self._open_button, self.continue_button):
            control.setHidden(self._narrow)
        self.usage_button.setHidden(self._narrow and not on_usage)

    def _switch_view(self, to_usage: bool) -> None:
        self._views.setCurrentIndex(to_usage)
        self._sidebar_button.setEnabled(not to_usage)
        self._fit_toolbar()
        self._enable_actions()
        if to_usage:
            self.usage.setFocus()
        else:
            self.page.transcript.setFocus()

    def _show_sidebar(self, shown: bool) -> None:
        self.sidebar.setVisible(shown)
        self.page.setVisible(not (shown and self._narrow))

    def _show_hits(self) -> None:
        self.usage_button.setChecked(False)
        self._show_sidebar(True)
        self.search.field.edit.setFocus()

    def _toggle_sidebar(self) -> None:
        self._show_sidebar(self.sidebar.isHidden())

    def _leave_sidebar(self) -> None:
        """Switch to the transcript after a choice in the sidebar, if both do not fit."""
        if self._narrow:
            self._focus_transcript()

    def _show_tab(self, number: int, focused: QWidget) -> None:
        self.usage_button.setChecked(False)
        if self._narrow:
            self._show_sidebar(False)
        self.page.tabs.setCurrentIndex(number)
        focused.setFocus()

    def _focus_transcript(self) -> None:
        self._show_tab(TRANSCRIPT_TAB, self.page.transcript)

    def _focus_sidebar(self) -> None:
        self.usage_button.setChecked(False)
        self._show_sidebar(True)
        if self.search.active:
            self.search.list.setFocus()
        else:
            self.tree.setFocus()

    def _focus_search(self) -> None:
        self.usage_button.setChecked(False)
        self.search.field.edit.setFocus()
        self.search.field.edit.selectAll()

    def _escape(self) -> None:
        """Handle Esc: leave the usage report, or stop a running search, or clear the query."""
        if self.usage_button.isChecked():
            self.usage_button.setChecked(False)
        elif self.search.running:
            self.search.cancel()
        else:
            self.search.field.edit.clear()

    def _export(self) -> None:
        overview = self.session.overview
        if overview:
            dialog = ExportDialog(
                self, overview, conversation=self.page.conversation_only.isChecked()
            )
            dialog.exported.connect(self.snackbar.show_message)
            dialog.open()

    def _continue(self) -> None:
        """Ask dsh to continue the open session in a new one."""
        if self.session.overview and self.continue_button.isEnabled():
            self._sender.send(self.session.overview, "continue")

    def _on_continued(self, receipt: Receipt) -> None:
        self.snackbar.show_message(receipt.message)
        self.session.refresh()  # the page now has a link to the new session

    def _open_in_dsh(self) -> None:
        overview = self.session.overview
        if overview:
            try:
                open_in_dsh(overview.ref, self.session.settings)
            except (CtxtrayError, OSError) as error:
                self.snackbar.show_message(explain(error))

    def _go_to_seq(self) -> None:
        overview = self.session.overview
        if overview:
            seq = self.page.transcript_tab.current_seq() or 0
            dialog = GoToDialog(self, self.session, overview, seq)
            dialog.accepted.connect(self._focus_transcript)
            dialog.open()


def _split(orientation: Qt.Orientation, first: QWidget, second: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, handleWidth=1, childrenCollapsible=False)
    splitter.addWidget(first)
    splitter.addWidget(second)
    return splitter

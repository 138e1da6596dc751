"""The right side of the viewer, which shows the open session.

A header gives the session's title and how full its context is. Below it are the Transcript, Notes
and Diagnosis tabs, and buttons that step through the session's context windows.
"""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.headings import ending
from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.text import one_line
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
    wrappable,
)
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label, rule
from ctxtray.ui.viewer.diagnosis_tab import DiagnosisTab
from ctxtray.ui.viewer.lineage_bar import LineageBar
from ctxtray.ui.viewer.notes_tab import NotesTab
from ctxtray.ui.viewer.session import NavigationTarget, OpenSession
from ctxtray.ui.viewer.transcript_tab import TranscriptTab
from ctxtray.ui.viewer.widgets import EmptyState, loading_message
from ctxtray.viewer_backend.overview import Overview

TRANSCRIPT_TAB = 0
NOTES_TAB = 1
DIAGNOSIS_TAB = 2

_LOADING_NOTE_MS = 200  # a loading message appears only if loading takes longer than this
_NARROW_WIDTH = 72 * GRID
_WIDE_WIDTH = 100 * GRID
_BAND_TONES: dict[str | None, Tone] = {"remind": "accent", "handoff": "danger"}


class Page(QStackedWidget):
    """Shows the open session, or a message while it is loading or cannot be opened."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self.setObjectName("page")
        self._session = session
        self._ref: SessionRef | None = None
        self.transcript_tab = TranscriptTab(session)
        self.notes = NotesTab(session)
        self.diagnosis = DiagnosisTab(session)
        self.lineage = LineageBar(session)
        self.empty_state = EmptyState()
        self.transcript = self.transcript_tab.view
        self.conversation_only = self.transcript_tab.conversation_only
        """The "Conversation only" checkbox, which is shown beside the tabs."""
        self._lay_out()

        self._loading_timer = QTimer(self, singleShot=True, interval=_LOADING_NOTE_MS)
        self._loading_timer.timeout.connect(lambda: self.show_message(*loading_message()))
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self.tabs.currentChanged.connect(
            lambda tab: self.conversation_only.setVisible(tab == TRANSCRIPT_TAB)
        )
        self.conversation_only.toggled.connect(lambda: self.tabs.setCurrentIndex(TRANSCRIPT_TAB))
        self._earlier.clicked.connect(lambda: self.step_window(-1))
        self._later.clicked.connect(lambda: self.step_window(1))
        session.opening.connect(self._loading_timer.start)
        session.loaded.connect(self._show)
        session.failed.connect(
            lambda cause: self.show_message(_("This session cannot be opened"), cause)
        )

    def _lay_out(self) -> None:
        """Build the header, the row of tabs and the stack of their contents."""
        self.title = ElidedLabel(role="title")
        self._about = ElidedLabel(role="caption", tone="muted")
        self._gauge = Label(role="heading")
        self._usage = Label(role="caption", tone="muted")
        self.fault = Label(tone="danger", wrap=True)
        for label in (self._gauge, self._usage):
            label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        names = row(self.title, self._gauge, gap=2 * GRID, wide=self.title)
        facts = row(self._about, self._usage, gap=2 * GRID, wide=self._about)
        lines = column(names, facts, self.fault, self.lineage, gap=4)
        head = padded(lines, 3 * GRID, 2 * GRID, 3 * GRID, 4)

        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName(_("Views"))
        self._stack = QStackedWidget()
        for name, tab in (
            (_("Transcript"), self.transcript_tab),
            (_("Notes"), self.notes),
            (_("Diagnosis"), self.diagnosis),
        ):
            self.tabs.addTab(name)
            self._stack.addWidget(tab)
        self._window_label = Label(role="caption", tone="muted")
        self._window_label.setIndent(12)
        self._earlier = IconButton("left", _("Previous window"), "Alt+Left")
        self._later = IconButton("right", _("Next window"), "Alt+Right")
        controls = self.conversation_only, self._window_label, self._earlier, self._later
        tab_row = padded(row(self.tabs, STRETCH, *controls, gap=4), 12, 0, 2 * GRID, 0)

        self._session_page = widget_with_layout(column(head, tab_row, rule(), self._stack, gap=0))
        self.addWidget(self.empty_state)
        self.addWidget(self._session_page)

    def show_message(self, title: str, detail: str = "") -> None:
        self._loading_timer.stop()
        self.empty_state.show_message(title, detail)
        self.setCurrentWidget(self.empty_state)

    def step_window(self, direction: int) -> None:
        """Open the next (1) or the previous (-1) context window, if there is one."""
        shown = self._session.overview
        if shown and 1 <= shown.window_no + direction <= len(shown.windows):
            self._session.open_window(shown.window_no + direction)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Hide or shorten the lesser labels as the page narrows."""
        self._usage.setVisible(self.width() > _NARROW_WIDTH)
        self._window_label.setVisible(self.width() > _WIDE_WIDTH)
        self.transcript_tab.set_narrow(self.width() < _NARROW_WIDTH)

    def _show(self, overview: Overview, target: NavigationTarget | None) -> None:
        """Show a loaded session. `target` is where the user asked to go, or None for a reload."""
        same_session = self._ref == overview.ref
        self._ref = overview.ref
        self._loading_timer.stop()
        self._update_header(overview)
        self.lineage.show_overview(overview)
        self.notes.show_overview(overview)
        self.diagnosis.show_overview(overview)
        # Going to a place shows the transcript, but merely opening another session keeps the tab.
        if target and (same_session or target.hit):
            self.tabs.setCurrentIndex(TRANSCRIPT_TAB)
        self.setCurrentWidget(self._session_page)
        self.transcript_tab.show_overview(overview, target)

    def _update_header(self, overview: Overview) -> None:
        status = overview.status
        self.title.setText(one_line(status.name))
        facts = (status.cwd, status.model, status.session_id)
        self._about.setText(" · ".join(one_line(fact) for fact in facts if fact))
        gauge = words.band(status.band)
        if status.gauge_pct is not None:
            gauge = f"{words.gauge(status)} · {gauge}"
        set_text_or_hide(self._gauge, gauge, _BAND_TONES.get(status.band, "muted"))
        self._usage.setText(words.usage(status) if status.remaining_tokens is not None else "")
        set_text_or_hide(self.fault, wrappable(status.note) if status.health != "ok" else "")

        number = overview.window_no
        count = len(overview.windows)
        number_text = _("Window #{number} of {count}").format(number=number, count=count)
        self._window_label.setText(f"{number_text} · {ending(overview.windows[number - 1])} ")
        self._earlier.setEnabled(number > 1)
        self._later.setEnabled(number < count)

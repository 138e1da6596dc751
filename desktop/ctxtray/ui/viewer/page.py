"""The open session: its heading, and the tabs for the transcript, the notes and the diagnosis."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.headings import ending
from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.text import one_line
from ctxtray.ui.common.layout import column, holding, padded, row, say, wrappable
from ctxtray.ui.common.theme import GRID, Tone
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label, rule
from ctxtray.ui.viewer.diagnosis_tab import DiagnosisTab
from ctxtray.ui.viewer.notes_tab import NotesTab
from ctxtray.ui.viewer.session import NavigationTarget, OpenSession
from ctxtray.ui.viewer.transcript_tab import TranscriptTab
from ctxtray.ui.viewer.widgets import Blank, named
from ctxtray.viewer_backend.overview import Overview

_PATIENCE_MS = 200


class Page(QStackedWidget):
    """Shows the open session, or says why none is shown."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self.setObjectName("page")
        self._session = session
        self._ref: SessionRef | None = None
        self.reading, self.notes, self.diagnosis = (
            TranscriptTab(session),
            NotesTab(session),
            DiagnosisTab(session),
        )
        self.blank, self.transcript, self.conversation = (
            Blank(),
            self.reading.view,
            self.reading.switch,
        )
        self.title, self._about = (
            ElidedLabel(role="title"),
            ElidedLabel(role="caption", tone="muted"),
        )
        self._gauge, self._usage = Label(role="heading"), Label(role="caption", tone="muted")
        self.fault, self._window = (
            Label(tone="danger", wrap=True),
            Label(role="caption", tone="muted"),
        )
        self._earlier = IconButton("left", _("Previous window"), "Alt+Left")
        self._later = IconButton("right", _("Next window"), "Alt+Right")
        self.tabs, self._stack = (
            named(QTabBar(expanding=False, usesScrollButtons=False), _("Views")),
            QStackedWidget(),
        )
        for name, tab in (
            (_("Transcript"), self.reading),
            (_("Notes"), self.notes),
            (_("Diagnosis"), self.diagnosis),
        ):
            self.tabs.addTab(name)
            self._stack.addWidget(tab)
        for label in (self._gauge, self._usage):
            label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        names, facts = (
            row(self.title, self._gauge, gap=2 * GRID),
            row(self._about, self._usage, gap=2 * GRID),
        )
        for line in (names, facts):
            line.setStretch(0, 1)
        head = padded(column(names, facts, self.fault, gap=4), 3 * GRID, 2 * GRID, 3 * GRID, 4)
        controls = self.conversation, self._window, self._earlier, self._later
        self._window.setIndent(12)
        strip = padded(row(self.tabs, None, *controls, gap=4), 12, 0, 2 * GRID, 0)
        self.addWidget(self.blank)
        self.addWidget(holding(column(head, strip, rule(), self._stack, gap=0)))

        self._slow = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._slow.timeout.connect(
            lambda: self.say(
                _("Reading the log…"), _("A long session takes a moment the first time.")
            )
        )
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self._earlier.clicked.connect(lambda: self.step_window(-1))
        self._later.clicked.connect(lambda: self.step_window(1))
        self.tabs.currentChanged.connect(lambda tab: self.conversation.setVisible(tab == 0))
        self.conversation.toggled.connect(lambda: self.tabs.setCurrentIndex(0))
        session.opening.connect(self._slow.start)
        session.arrived.connect(self._show)
        session.failed.connect(lambda cause: self.say(_("This session cannot be opened"), cause))

    def say(self, title: str, detail: str = "") -> None:
        """Show these words in place of a session."""
        self._slow.stop()
        self.blank.say(title, detail)
        self.setCurrentWidget(self.blank)

    def step_window(self, direction: int) -> None:
        if (shown := self._session.overview) and 1 <= shown.window_no + direction <= len(
            shown.windows
        ):
            self._session.open_window(shown.window_no + direction)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._usage.setVisible(self.width() > 72 * GRID)
        self._window.setVisible(self.width() > 100 * GRID)
        self.conversation.set_narrow(self.width() < 72 * GRID)

    def _show(self, overview: Overview, target: NavigationTarget | None) -> None:
        same_session, self._ref = self._ref == overview.ref, overview.ref
        self._slow.stop()
        self._describe(overview)
        for part in (self.notes, self.diagnosis):
            part.show_overview(overview)
        if target and (same_session or target.hit):
            self.tabs.setCurrentIndex(0)
        self.setCurrentIndex(1)
        self.reading.show_overview(overview, target)

    def _describe(self, overview: Overview) -> None:
        status, number, count = overview.status, overview.window_no, len(overview.windows)
        self.title.setText(one_line(status.name))
        self._about.setText(
            " · ".join(
                one_line(fact) for fact in (status.cwd, status.model, status.session_id) if fact
            )
        )
        gauge = [] if status.gauge_pct is None else [words.percent(status.gauge_pct)]
        tone: Tone = (
            "danger"
            if status.band == "handoff"
            else "accent"
            if status.band == "remind"
            else "muted"
        )
        say(self._gauge, " · ".join([*gauge, words.band(status.band)]), tone)
        self._usage.setText(words.usage(status) if status.remaining_tokens is not None else "")
        say(self.fault, wrappable(status.note) if status.health != "ok" else "")
        place = _("Window #{number} of {count}").format(number=number, count=count)
        self._window.setText(f"{place} · {ending(overview.windows[number - 1])} ")
        self._earlier.setEnabled(number > 1)
        self._later.setEnabled(number < count)

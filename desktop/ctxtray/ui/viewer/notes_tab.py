"""The Notes tab, which lists the keeps and the Markdown notes that the agent writes for itself."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.notes.notebook import Note
from ctxtray.ui.common.layout import column, padded, row, set_text_or_hide
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button
from ctxtray.ui.viewer.keep_dialog import keep_command, open_keep_dialog
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.ui.viewer.transcript.navigator import CardCommand
from ctxtray.ui.viewer.transcript.view import Transcript
from ctxtray.ui.viewer.widgets import EmptyState
from ctxtray.viewer_backend.models import Card, NumberedKeep, Source
from ctxtray.viewer_backend.overview import Overview


class NotesTab(QWidget):
    """Shows the keeps and the notes as cards, and says whether the notes are up to date."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self.view = Transcript(session.worker, _("Notes"))
        self.freshness = Label(wrap=True)
        self.empty_state = EmptyState()
        self.view.commands += [
            CardCommand(
                _("Edit or remove…"),
                keys="E",
                icon="edit",
                applies=lambda card: card.category == "keep",
                run=self._edit_keep,
            ),
            keep_command(self.view, session),
        ]
        self.view.link_followed.connect(self._edit_keep)
        self.add = button(_("Add a keep…"), lambda: open_keep_dialog(self.view, session))
        self.edit = button(_("Open in editor"), self._open_in_editor)
        self.empty_state.show_message(
            _("No keeps or notes"),
            _(
                "Both outlive a rollover. Keep a standing instruction, "
                "or ask the agent to write notes with ctx_notes."
            ),
        )
        header = row(self.freshness, self.edit, self.add, wide=self.freshness)
        padded(header, left=3 * GRID, top=12, right=3 * GRID)
        layout = column(header, self.view, self.empty_state, gap=0)
        layout.setStretchFactor(self.empty_state, 1)
        self.setLayout(layout)

    def show_overview(self, overview: Overview) -> None:
        """Show the keeps and notes. The scroll position is kept unless they have changed."""
        sources: list[Source] = [
            NumberedKeep(number, keep) for number, keep in enumerate(overview.keeps, 1)
        ]
        sources += overview.notes
        self.view.setVisible(bool(sources))
        self.empty_state.setVisible(not sources)
        self.setFocusProxy(self.view if sources else self.add)
        self.edit.setVisible(bool(overview.notes))
        if not overview.notes:
            self.freshness.clear()
        elif overview.freshness == "stale":
            text = _("Stale: the work went on after these notes were written.")
            set_text_or_hide(self.freshness, text, "accent")
        else:
            text = _("Fresh: no work has been done since these notes were written.")
            set_text_or_hide(self.freshness, text, "good")
        if overview.ref != self.view.loader.ref or sources != self.view.sources:
            self.view.show_sources(overview.ref, sources)

    def _current(self) -> Source | None:
        """Return the keep or the note whose card is selected."""
        current = self.view.navigator.current
        return self.view.sources[current.source] if current else None

    def _edit_keep(self, _clicked: Card | NumberedKeep) -> None:
        current = self._current()
        if isinstance(current, NumberedKeep):
            open_keep_dialog(self.view, self._session, current.keep.text, old=current.keep)

    def _open_in_editor(self) -> None:
        """Open the selected note, or else the newest, in the system's default editor."""
        note = self._current()
        if not isinstance(note, Note):
            note = next(source for source in self.view.sources if isinstance(source, Note))
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(note.path)):
            message = _("No program is set to open Markdown files. The note is {path}")
            self.view.notified.emit(message.format(path=note.path))

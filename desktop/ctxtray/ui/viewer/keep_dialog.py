"""The dialog for adding, editing and removing a keep."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QDialog, QPlainTextEdit

from ctxtray.i18n import _
from ctxtray.rules.carry.keeps import Keep
from ctxtray.text import well_formed
from ctxtray.ui.common.layout import STRETCH, column, row, set_text_or_hide, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import Label, button
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.ui.viewer.transcript.navigator import CardCommand
from ctxtray.ui.viewer.transcript.view import Transcript
from ctxtray.ui.viewer.widgets import with_accessible_name
from ctxtray.viewer_backend.actions import delete_keep, save_keep

_LONGEST_EDITED = 300_000  # in characters; Qt's editor is too slow with longer texts


def keep_command(view: Transcript, session: OpenSession) -> CardCommand:
    """Return the menu command that makes a keep from the selection, or else from the whole card."""
    offer = partial(open_keep_dialog, view, session)
    return CardCommand(
        _("Keep…"),
        keys="P",
        icon="pin",
        applies=lambda card: card.sections and card.category != "keep",
        run=lambda _card: view.fetch_text(offer),
    )


def open_keep_dialog(
    view: Transcript, session: OpenSession, text: str = "", *, old: Keep | None = None
) -> None:
    """Open the dialog with `text` in its editor. `old` is the keep to edit, or None to add one."""
    if len(text) > _LONGEST_EDITED:
        view.notified.emit(_("This text is too long for a keep. Select the part that matters."))
    else:
        KeepDialog(view, session, well_formed(text), old).open()


class KeepDialog(QDialog):
    """Edits one keep. If saving fails, the dialog stays open and shows why."""

    def __init__(self, view: Transcript, session: OpenSession, text: str, old: Keep | None) -> None:
        super().__init__(view)
        title = _("Edit the keep") if old else _("Add a keep")
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._view = view
        self._session = session
        self._ref = view.loader.ref
        self._old = old
        self.editor = with_accessible_name(QPlainTextEdit(text), title)
        self.project = QCheckBox(_("For every session that begins in this session's folder"))
        self.project.setChecked(old is not None and old.scope == "project")
        self.message = Label(tone="danger", wrap=True)
        self.editor.setTabChangesFocus(True)
        self.editor.setPlaceholderText(_("For example: never push to main."))
        self._given_text = text
        self._first_shown_text = self.editor.toPlainText()
        self.save = button(_("Save") if old else _("Keep"), self._save, "primary")
        self.remove = button(_("Remove"), lambda: self._run(delete_keep, old))
        about = _(
            "The model gets a keep in every request from now on, word for word and not masked."
        )
        heading = column(Label(title, "title"), Label(about, tone="muted", wrap=True), gap=4)
        buttons = row(self.remove, STRETCH, button(_("Cancel"), self.reject), self.save)
        parts = (heading, self.editor, self.project, self.message, buttons)
        self.setLayout(column(*parts, gap=2 * GRID, margin=3 * GRID))
        self.remove.setVisible(old is not None)
        self.message.hide()
        self.save.setDefault(True)
        self.resize(68 * GRID, 44 * GRID)
        QShortcut(QKeySequence("Ctrl+Return"), self).activated.connect(self.save.click)

    def _save(self) -> None:
        text = self.editor.toPlainText()
        if text == self._first_shown_text:
            text = self._given_text  # unedited; Qt's editor would turn no-break spaces into spaces
        new = Keep(text, "project" if self.project.isChecked() else "session")
        self._run(save_keep, self._old, new)

    def _run(self, change: Callable[..., str], *keeps: Keep | None) -> None:
        """Run `save_keep` or `delete_keep` in the worker, and close the dialog if it succeeds."""
        self.save.setEnabled(False)
        job = partial(change, self._ref, self._session.settings, *keeps)
        self._session.worker.ask(self, job, self._changed, self._refused)

    def _changed(self, message: str) -> None:
        self._view.notified.emit(message)
        self._session.refresh()
        self.accept()

    def _refused(self, cause: str) -> None:
        self.save.setEnabled(True)
        set_text_or_hide(self.message, wrappable(cause))

"""The dialog that exports a session, or one of its context windows, to Markdown or JSONL."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import finalize

from PySide6.QtCore import QStandardPaths, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QProgressBar,
    QWidget,
)

from ctxtray.archive.export import SUFFIXES, file_name
from ctxtray.files import new_draft_name, remove
from ctxtray.i18n import _
from ctxtray.text import one_line
from ctxtray.ui.common.layout import STRETCH, column, row, set_text_or_hide, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.widgets import with_accessible_name
from ctxtray.viewer_backend.actions import ExportChoices, save_export
from ctxtray.viewer_backend.overview import Overview


class ExportDialog(QDialog):
    """Asks what to export and where, and then writes the file.

    The dialog has its own worker process, so that closing it cancels the export.
    """

    exported = Signal(str)

    def __init__(self, parent: QWidget, overview: Overview, *, conversation: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Export"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(64 * GRID)
        self._overview = overview
        self._worker = Worker(self)
        self._may_replace: str | None = None
        """The path whose file the user has agreed to replace."""

        self.scope = with_accessible_name(QComboBox(), _("What"))
        self.scope.addItem(
            _("Window #{number}").format(number=overview.window_no), overview.window_no
        )
        self.scope.addItem(_("The whole session"), None)
        self.kind = with_accessible_name(QComboBox(), _("Format"))
        self.kind.addItem("Markdown", "markdown")
        self.kind.addItem("JSONL", "jsonl")
        self.masked = QCheckBox(_("Mask personal data, keys and private terms"))
        self._last_suggested = self._suggested_name()
        suggested_path = _documents() / self._last_suggested
        self.path = with_accessible_name(QLineEdit(str(suggested_path)), _("File"))
        self.conversation_only = QCheckBox(_("Conversation only"))
        self.conversation_only.setChecked(conversation)
        form = QFormLayout(verticalSpacing=GRID, horizontalSpacing=2 * GRID)
        form.addRow(_("What"), self.scope)
        form.addRow(_("Format"), self.kind)
        form.addRow(_("File"), row(self.path, button(_("Browse…"), self._browse)))
        form.addRow("", self.masked)
        form.addRow("", self.conversation_only)

        name = ElidedLabel(one_line(overview.status.name), tone="muted")
        heading = column(Label(_("Export"), "title"), name, gap=4)
        self.message = Label(tone="danger", wrap=True)
        self.progress = with_accessible_name(QProgressBar(textVisible=False), _("Export progress"))
        self.save = button(_("Export"), self._export, "primary")
        buttons = row(STRETCH, button(_("Cancel"), self.reject), self.save)
        parts = heading, form, self.message, self.progress, STRETCH, buttons
        self.setLayout(column(*parts, gap=2 * GRID, margin=3 * GRID))
        self.save.setDefault(True)

        self.scope.currentIndexChanged.connect(self._update_file_name)
        self.kind.currentIndexChanged.connect(self._update_file_name)
        self.kind.currentIndexChanged.connect(self._change_suffix)
        self.masked.toggled.connect(self._update_file_name)
        self.path.textChanged.connect(lambda: self._reset(""))
        self._reset("")

    def _suggested_name(self) -> str:
        status = self._overview.status
        kind = self.kind.currentData()
        window_no = self.scope.currentData()
        masked = self.masked.isChecked()
        return file_name(status.name, status.session_id, kind, window_no, masked=masked)

    def _update_file_name(self) -> None:
        """Update the file name to match the options, unless the user has typed their own."""
        path = Path(self.path.text())
        name = self._suggested_name()
        if path.name == self._last_suggested:
            self.path.setText(str(path.with_name(name)))
        self._last_suggested = name

    def _change_suffix(self) -> None:
        suffix = SUFFIXES[self.kind.currentData()]
        self.path.setText(re.sub(r"\.(md|jsonl)$", suffix, self.path.text()))

    def _browse(self) -> None:
        chosen, _filter = QFileDialog.getSaveFileName(self, _("Export"), self.path.text())
        if chosen:
            self.path.setText(chosen)
            self._may_replace = chosen  # the file dialog has already asked about replacing it

    def _export(self) -> None:
        """Check the path and start the export. Replacing a file takes a second click."""
        text = self.path.text()
        # Unlike the methods of Path, those of os.path do not raise on a malformed name.
        path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111
        if not path.is_absolute():
            self._reset(_("Give the file's full path, or choose it with Browse."))
            return
        if os.path.isfile(path) and self._may_replace != text:  # noqa: PTH113
            message = _("{path} already exists. Choose another name, or replace it.")
            self._reset(message.format(path=path))
            self._may_replace = text
            self.save.setText(_("Replace"))
            return
        self._start_export(path)

    def _start_export(self, path: Path) -> None:
        set_text_or_hide(self.message, "")
        self.save.setEnabled(False)
        self.progress.setValue(0)
        self.progress.show()
        choices = ExportChoices(
            kind=self.kind.currentData(),
            window_no=self.scope.currentData(),
            masked=self.masked.isChecked(),
            conversation=self.conversation_only.isChecked(),
        )
        draft_name = new_draft_name()
        # Unlike the `destroyed` signal, a finalizer also runs when the program exits.
        abandon = finalize(self, _abandon, self._worker, path, draft_name)
        self.destroyed.connect(lambda: abandon())
        self._worker.ask(
            self,
            partial(save_export, self._overview.ref, choices, path, draft_name),
            done=lambda _none: self._saved(path),
            failed=self._failed,
            progress=lambda share: self.progress.setValue(round(100 * share)),
        )

    def _saved(self, path: Path) -> None:
        self.exported.emit(_("Exported to {path}").format(path=path))
        self.accept()

    def _failed(self, cause: str) -> None:
        self.save.setEnabled(True)
        self.progress.hide()
        self._reset(_("Nothing was exported. {cause}").format(cause=cause))

    def _reset(self, message: str) -> None:
        """Reset the Export button, and show an error message. An empty message hides it."""
        self._may_replace = None
        self.save.setText(_("Export"))
        self.progress.setHidden(self.save.isEnabled())  # the button is disabled during an export
        set_text_or_hide(self.message, wrappable(message))


def _documents() -> Path:
    """Return the user's Documents folder, or their home folder if there is none."""
    folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(folder) if folder and Path(folder).is_dir() else Path.home()


def _abandon(worker: Worker, path: Path, draft_name: str) -> None:
    """Kill the export's worker, and delete the temporary file that it may have left."""
    worker.stop()
    with suppress(OSError, ValueError):
        remove(path.resolve().with_name(draft_name))

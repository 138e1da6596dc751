"""Exporting a window or a session."""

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

from ctxtray.files import new_draft_name, remove
from ctxtray.i18n import _
from ctxtray.text import one_line
from ctxtray.ui.common.layout import column, row, say, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.widgets import named
from ctxtray.viewer_backend.overview import ExportChoices, Overview, save_export

_SUFFIXES = {"markdown": ".md", "jsonl": ".jsonl"}


class ExportDialog(QDialog):
    """Asks what to export and where, and writes the file in a worker of its own."""

    exported = Signal(str)

    def __init__(self, parent: QWidget, overview: Overview, *, conversation: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Export"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._overview, self._worker = overview, Worker(self)
        self._may_replace: str | None = None
        self.scope, self.kind = QComboBox(), QComboBox()
        self.scope.addItem(
            _("Window #{number}").format(number=overview.window_no), overview.window_no
        )
        self.scope.addItem(_("The whole session"), None)
        self.kind.addItem("Markdown", "markdown")
        self.kind.addItem("JSONL", "jsonl")
        self.masked = QCheckBox(_("Mask personal data, keys and private terms"))
        self.conversation = QCheckBox(_("Conversation only"))
        self.conversation.setChecked(conversation)
        self.path = named(QLineEdit(self._suggestion()), _("File"))
        self.message, self.save = (
            Label(tone="danger", wrap=True),
            button(_("Export"), self._export, "primary"),
        )
        self.progress = named(QProgressBar(textVisible=False), _("Export progress"))
        browse, cancel = button(_("Browse…"), self._browse), button(_("Cancel"), self.reject)
        form = QFormLayout(verticalSpacing=GRID, horizontalSpacing=2 * GRID)
        for name, field in ((_("What"), self.scope), (_("Format"), self.kind)):
            form.addRow(name, field)
            field.setAccessibleName(name)
            field.currentIndexChanged.connect(self._rename)
        form.addRow(_("File"), row(self.path, browse))
        form.addRow("", self.masked)
        form.addRow("", self.conversation)
        heading = column(
            Label(_("Export"), "title"),
            ElidedLabel(one_line(overview.status.name), tone="muted"),
            gap=4,
        )
        buttons = row(None, cancel, self.save)
        self.setLayout(
            column(
                heading,
                form,
                self.message,
                self.progress,
                None,
                buttons,
                gap=2 * GRID,
                margin=3 * GRID,
            )
        )
        self.setMinimumWidth(64 * GRID)
        self.save.setDefault(True)
        self.path.textChanged.connect(lambda: self._ready(""))
        self._ready("")

    def _suggestion(self) -> str:
        """The name holds no title, which a masked export must not give away."""
        folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        name = re.sub(r"[^\w-]+", "-", self._overview.status.session_id)[:48]
        window = f"-window-{number}" if (number := self.scope.currentData()) else ""
        place = Path(folder) if folder and Path(folder).is_dir() else Path.home()
        return str(place / f"{name}{window}{_SUFFIXES[self.kind.currentData()]}")

    def _rename(self) -> None:
        text, suffix = self.path.text(), _SUFFIXES[self.kind.currentData()]
        self.path.setText(
            re.sub(r"\.(md|jsonl)$", suffix, text) if self.path.isModified() else self._suggestion()
        )
        self.path.setModified(self.path.text() != self._suggestion())

    def _browse(self) -> None:
        if chosen := QFileDialog.getSaveFileName(self, _("Export"), self.path.text())[0]:
            self.path.setText(chosen)
            self.path.setModified(True)
            self._may_replace = chosen  # that dialog has asked

    def _export(self) -> None:
        text = self.path.text()
        path = Path(os.path.expanduser(text.strip().strip('"')))  # noqa: PTH111 - never raises
        if not path.is_absolute():
            self._ready(_("Give the file's full path, or choose it with Browse."))
        elif os.path.isfile(path) and self._may_replace != text:  # noqa: PTH113 - never raises
            self._ready(
                _("{path} already exists. Choose another name, or replace it.").format(path=path)
            )
            self._may_replace = text
            self.save.setText(_("Replace"))
        else:
            say(self.message, "")
            self.save.setEnabled(False)
            self.progress.setValue(0)
            self.progress.show()
            ticks = self.masked.isChecked(), self.conversation.isChecked()
            choices = ExportChoices(self.kind.currentData(), self.scope.currentData(), *ticks)
            draft_name = new_draft_name()
            abandon = finalize(
                self, _abandon, self._worker, path, draft_name
            )  # also when the program exits
            self.destroyed.connect(lambda: abandon())
            job = partial(save_export, self._overview.ref, choices, path, draft_name)
            self._worker.ask(self, job, lambda _none: self._done(path), self._failed, self._advance)

    def _advance(self, share: float) -> None:
        self.progress.setValue(round(100 * share))

    def _done(self, path: Path) -> None:
        self.exported.emit(_("Exported to {path}").format(path=path))
        self.accept()

    def _failed(self, cause: str) -> None:
        self.save.setEnabled(True)
        self.progress.hide()
        self._ready(_("Nothing was exported. {cause}").format(cause=cause))

    def _ready(self, message: str) -> None:
        self._may_replace = None
        self.save.setText(_("Export"))
        self.progress.setHidden(self.save.isEnabled())
        say(self.message, wrappable(message))


def _abandon(worker: Worker, path: Path, draft_name: str) -> None:
    """A killed worker cannot remove its own draft."""
    worker.stop()
    with suppress(OSError, ValueError):
        remove(path.resolve().with_name(draft_name))

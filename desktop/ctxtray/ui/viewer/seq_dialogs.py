"""The "Go to seq" and "Raw event" dialogs."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QSpinBox, QWidget

from ctxtray.i18n import _
from ctxtray.ui.common.layout import column, row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button, rule
from ctxtray.ui.common.worker import Worker
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.ui.viewer.transcript.view import Transcript
from ctxtray.ui.viewer.widgets import with_accessible_name
from ctxtray.viewer_backend.cards import logged_line
from ctxtray.viewer_backend.models import RawEvent
from ctxtray.viewer_backend.overview import Overview


def _seq_field(overview: Overview, seq: int) -> QSpinBox:
    """Return a spin box for the session's range of seqs, with `seq` as its value."""
    last = min(max(0, overview.last_seq), 2**31 - 1)  # the most that a spin box holds
    field = with_accessible_name(QSpinBox(maximum=last, value=min(seq, last)), "seq")
    field.setMinimumWidth(14 * GRID)
    field.selectAll()
    return field


class GoToDialog(QDialog):
    """Asks for a seq, and scrolls the transcript to the nearest message."""

    def __init__(self, parent: QWidget, session: OpenSession, overview: Overview, seq: int) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Go to seq"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.seq = _seq_field(overview, seq)
        go = button(_("Go"), self.accept, "primary")
        raw = button(_("Show the raw event"), self._show_raw)
        go.setDefault(True)
        self._open_raw = partial(RawDialog, parent, session.worker, overview)
        self.accepted.connect(lambda: session.open_seq(self.seq.value()))
        text = _("From 0 to {last}. An event that is no message leads to the nearest message.")
        hint = Label(text.format(last=overview.last_seq), "caption", "muted", wrap=True)
        title = Label(_("Go to seq"), "title")
        self.setLayout(column(title, row(self.seq, go, raw), hint, gap=12, margin=3 * GRID))

    def _show_raw(self) -> None:
        self._open_raw(self.seq.value()).show()
        self.reject()


class RawDialog(QDialog):
    """Shows the JSON of the event with a chosen seq."""

    def __init__(self, parent: QWidget, worker: Worker, overview: Overview, seq: int) -> None:
        super().__init__(parent)
        self.setWindowTitle(_("Raw event"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.seq = _seq_field(overview, seq)
        self._ref = overview.ref
        self.view = Transcript(worker, _("Raw event"))
        message = ElidedLabel(tone="muted")
        self.view.notified.connect(message.setText)
        self.copy = button(_("Copy as logged"), self._copy)
        self.copy.setAutoDefault(False)
        header = row(Label("seq", "heading"), self.seq, message, self.copy, margin=12, wide=message)
        self.setLayout(column(header, rule(), self.view, gap=0))
        self.resize(96 * GRID, 80 * GRID)
        self.seq.valueChanged.connect(self._show)
        self._show(self.seq.value())

    def _show(self, seq: int) -> None:
        self.view.show_sources(self._ref, [RawEvent(seq)])

    def _copy(self) -> None:
        self.view.loader.ask(logged_line, self.seq.value(), done=self.view.put_on_clipboard)

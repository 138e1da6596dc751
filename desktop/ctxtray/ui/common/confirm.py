"""The question before a hand-off, which writes into the person's project."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from ctxtray.i18n import _
from ctxtray.rules.status import Status
from ctxtray.text import one_line
from ctxtray.ui.common.layout import column, row, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button


class HandOffDialog(QDialog):
    """Names the session and the folder, and is accepted if the person agrees."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self.setWindowTitle(_("Hand off"))
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        text = _(
            "The agent writes CHECKPOINT.md in {folder}, for a new session to resume from. "
            "If it cannot, a draft is made from the log. "
            "An existing file is kept under another name."
        ).format(folder=status.cwd or "?")
        confirm = button(_("Hand off"), self.accept, "primary")
        confirm.setDefault(True)
        question = Label(_("Hand off this session?"), "title")
        heading = column(question, ElidedLabel(one_line(status.name)), gap=4)
        explanation = Label(wrappable(text), tone="muted", wrap=True)
        buttons = row(None, button(_("Cancel"), self.reject), confirm)
        self.setLayout(column(heading, explanation, buttons, gap=2 * GRID, margin=3 * GRID))
        self.setFixedSize(52 * GRID, self.heightForWidth(52 * GRID))

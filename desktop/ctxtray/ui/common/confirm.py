"""The dialogs that ask for confirmation before a hand-off and before a clean start."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from ctxtray.i18n import _
from ctxtray.rules.status import Status
from ctxtray.text import one_line
from ctxtray.ui.common.layout import STRETCH, column, row, wrappable
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, Label, button


class _Question(QDialog):
    """A dialog that names a session and explains an action, with buttons to confirm or cancel."""

    def __init__(self, status: Status, action: str, question: str, text: str) -> None:
        super().__init__()
        self.setWindowTitle(action)
        self.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        confirm = button(action, self.accept, "primary")
        confirm.setDefault(True)
        heading = column(Label(question, "title"), ElidedLabel(one_line(status.name)), gap=4)
        explanation = Label(wrappable(text), tone="muted", wrap=True)
        buttons = row(STRETCH, button(_("Cancel"), self.reject), confirm)
        self.setLayout(column(heading, explanation, buttons, gap=2 * GRID, margin=3 * GRID))
        self.setFixedSize(52 * GRID, self.heightForWidth(52 * GRID))


class HandOffDialog(_Question):
    """Asks before a hand-off, which writes into the user's project."""

    def __init__(self, status: Status) -> None:
        text = _(
            "The agent writes CHECKPOINT.md in {folder}, for a new session to resume from. "
            "If it cannot, a draft is made from the log. "
            "An existing file is kept under another name."
        ).format(folder=status.cwd or "?")
        super().__init__(status, _("Hand off"), _("Hand off this session?"), text)


class StartCleanDialog(_Question):
    """Asks before a clean start, after which the agent no longer sees its earlier work."""

    def __init__(self, status: Status) -> None:
        text = _(
            "The agent gets a new window with as little as possible, for a change of topic. "
            "Keeps still hold, and the old window stays in the archive."
        )
        super().__init__(status, _("Start clean"), _("Start this session clean?"), text)

"""The sidebar's list of the open session's context windows, newest (the live one) first."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QListWidget

from ctxtray.archive.headings import ending
from ctxtray.archive.outline import Window
from ctxtray.i18n import _
from ctxtray.ui.common.formats import short_count, span
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.viewer.widgets import CAPTION_ROLE, Caption, CaptionDelegate

_ICONS = {"rollover": "anchor", "summary": "summary", None: "live"}


class WindowList(QListWidget):
    """Lists the context windows, and emits `chosen` when the user selects one."""

    chosen = Signal(int, bool)
    """A window's number, and whether it is the live one."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("plain")
        self.setAccessibleName(_("Windows"))
        self.setUniformItemSizes(True)
        CaptionDelegate(self)
        self._listed: dict[int, Window] = {}
        """The window that each row describes."""
        self.currentRowChanged.connect(self._choose)

    def show_windows(self, windows: list[Window], window_no: int) -> None:
        """List these windows and select number `window_no`. Unchanged rows are left alone."""
        with QSignalBlocker(self):
            if len(windows) != self.count():
                self.clear()
                self.addItems([""] * len(windows))
                self._listed = {}
            for row, window in enumerate(reversed(windows)):
                if self._listed.get(row) != window:
                    self._describe(row, window)
            if self.currentRow() != len(windows) - window_no:
                self.setCurrentRow(len(windows) - window_no)

    def _describe(self, row: int, window: Window) -> None:
        self._listed[row] = window
        caption = Caption(
            title=f"#{window.window_no}  {ending(window)}",
            detail=span(window.opened_at, window.ended_at),
            aside=_("{count} tokens").format(count=short_count(window.tokens)),
            icon=_ICONS[window.closed_by],
        )
        item = self.item(row)
        item.setText(str(caption))
        item.setData(CAPTION_ROLE, caption)
        item.setToolTip(tooltip_text(f"{caption.title}\n{caption.detail}"))

    def _choose(self, row: int) -> None:
        if row >= 0:
            self.chosen.emit(self.count() - row, row == 0)

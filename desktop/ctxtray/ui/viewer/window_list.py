"""The open session's windows, newest first."""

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
    """Lists the windows, and says which one the person chooses."""

    chosen = Signal(int, bool)
    """A window's number, and whether it is the live one."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("plain")
        self.setAccessibleName(_("Windows"))
        self.setUniformItemSizes(True)
        CaptionDelegate(self)
        self._windows: list[Window] = []
        self.currentRowChanged.connect(
            lambda at: self.chosen.emit(self.count() - at, at == 0) if at >= 0 else None
        )

    def show_windows(self, windows: list[Window], window_no: int) -> None:
        with QSignalBlocker(self):
            if len(windows) != len(self._windows):
                self.clear()
                self.addItems([""] * len(windows))
                self._windows = []
            for at, window in enumerate(windows):
                if self._windows[at : at + 1] != [window]:
                    item, caption = self.item(len(windows) - 1 - at), _caption(window)
                    item.setText(str(caption))
                    item.setData(CAPTION_ROLE, caption)
                    item.setToolTip(tooltip_text(f"{caption.title}\n{caption.detail}"))
            self._windows = windows
            if self.currentRow() != len(windows) - window_no:
                self.setCurrentRow(len(windows) - window_no)


def _caption(window: Window) -> Caption:
    title = f"#{window.window_no}  {ending(window)}"
    size = _("{count} tokens").format(count=short_count(window.tokens))
    return Caption(title, span(window.opened_at, window.ended_at), size, _ICONS[window.closed_by])

"""The links from the open session to the one that it continues, and to those that continue it."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from ctxtray.i18n import _
from ctxtray.text import one_line
from ctxtray.ui.common.layout import row
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import button, menu_text, tooltip_text
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.viewer_backend.overview import Overview, Relative

_MOST_LINKS = 3
_LINK_WIDTH = 36 * GRID


class LineageBar(QWidget):
    """A row of links, which is hidden while there are none."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self._relatives: list[Relative] = []
        self.links = [button("", partial(self._follow, n), "quiet") for n in range(_MOST_LINKS)]
        for link in self.links:
            link.setObjectName("link")
            link.setMinimumWidth(8 * GRID)  # so that a narrow window need not grow
        self.setLayout(row(*self.links, None))

    def show_overview(self, overview: Overview) -> None:
        """Show this session's links."""
        named = []
        if overview.earlier:
            named.append(("← " + _("Continues {session}"), overview.earlier))
        named += [("→ " + _("Continued in {session}"), each) for each in overview.later]
        self._relatives = [relative for _wording, relative in named]
        for number, link in enumerate(self.links):
            link.setVisible(number < len(named))
            if number < len(named):
                _describe(link, *named[number])
        self.setVisible(bool(named))

    def _follow(self, number: int) -> None:
        ref = self._relatives[number].ref
        if ref:
            self._session.open(ref)


def _describe(link: QPushButton, wording: str, relative: Relative) -> None:
    text = wording.format(session=one_line(relative.name))
    shown = link.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _LINK_WIDTH)
    link.setText(menu_text(shown))
    link.setAccessibleName(text)
    link.setEnabled(relative.ref is not None)
    link.setToolTip(tooltip_text(text if relative.ref else _("Its log has been deleted.")))

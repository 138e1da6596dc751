"""The links from the open session to the one that it continues, and to those that continue it."""

from functools import partial

from PySide6.QtWidgets import QPushButton, QWidget

from ctxtray.i18n import _
from ctxtray.text import one_line
from ctxtray.ui.common.layout import STRETCH, row
from ctxtray.ui.common.widgets import button, tooltip_text
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.viewer_backend.overview import Overview, Relative

_MOST_LINKS = 3


class LineageBar(QWidget):
    """A row of links, which is hidden while there are none."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self._relatives: list[Relative] = []
        self.links = [button("", partial(self._follow, n), "quiet") for n in range(_MOST_LINKS)]
        for link in self.links:
            link.setObjectName("link")
        self.setLayout(row(*self.links, STRETCH))

    def show_overview(self, overview: Overview) -> None:
        """Show this session's links."""
        named = []
        if overview.earlier:
            named.append(("← " + _("Earlier session"), overview.earlier))
        named += [(_("Later session") + " →", each) for each in overview.later]
        self._relatives = [relative for _text, relative in named]
        for number, link in enumerate(self.links):
            link.setVisible(number < len(named))
            if number < len(named):
                _describe(link, *named[number])
        self.setVisible(bool(named))

    def _follow(self, number: int) -> None:
        ref = self._relatives[number].ref
        if ref:
            self._session.open(ref)


def _describe(link: QPushButton, text: str, relative: Relative) -> None:
    about = one_line(relative.name) if relative.ref else _("Its log has been deleted.")
    link.setText(text)
    link.setToolTip(tooltip_text(about))
    link.setAccessibleDescription(about)
    link.setEnabled(relative.ref is not None)

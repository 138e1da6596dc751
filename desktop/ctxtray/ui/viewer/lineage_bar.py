"""The "Earlier session" and "Later session" links in the page's header.

A session can be continued in a new one. These links lead from either to the other.
"""

from functools import partial

from PySide6.QtWidgets import QWidget

from ctxtray.i18n import _
from ctxtray.text import one_line
from ctxtray.ui.common.layout import STRETCH, row
from ctxtray.ui.common.widgets import button, tooltip_text
from ctxtray.ui.viewer.session import OpenSession
from ctxtray.viewer_backend.overview import Overview, RelatedSession

_MOST_LINKS = 3


class LineageBar(QWidget):
    """A row of links, which is hidden while there are none."""

    def __init__(self, session: OpenSession) -> None:
        super().__init__()
        self._session = session
        self._relatives: list[RelatedSession] = []
        self.links = [button("", partial(self._follow, n), "quiet") for n in range(_MOST_LINKS)]
        for link in self.links:
            link.setObjectName("link")
        self.setLayout(row(*self.links, STRETCH))

    def show_overview(self, overview: Overview) -> None:
        earlier = [overview.earlier] if overview.earlier else []
        self._relatives = earlier + overview.later
        texts = ["← " + _("Earlier session")] * len(earlier)
        texts += [_("Later session") + " →"] * len(overview.later)
        for link, text, relative in zip(self.links, texts, self._relatives, strict=False):
            about = one_line(relative.name) if relative.ref else _("Its log has been deleted.")
            link.setText(text)
            link.setToolTip(tooltip_text(about))
            link.setAccessibleDescription(about)
            link.setEnabled(relative.ref is not None)
        for number, link in enumerate(self.links):
            link.setVisible(number < len(texts))
        self.setVisible(bool(texts))

    def _follow(self, number: int) -> None:
        ref = self._relatives[number].ref
        if ref:
            self._session.open(ref)

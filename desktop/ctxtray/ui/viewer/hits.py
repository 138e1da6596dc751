"""The hits of a search, as a list."""

import re
from typing import Any

from PySide6.QtCore import QObject, QStringListModel, Qt

from ctxtray.archive.catalog import SessionRef
from ctxtray.archive.search.hits import Hit, Match, SessionHits
from ctxtray.i18n import _
from ctxtray.rules.wording.status import role_name
from ctxtray.text import inert, one_line
from ctxtray.ui.common.formats import day
from ctxtray.ui.viewer.widgets import CAPTION_ROLE, Caption, Index

_SPACE = re.compile(r"\s+")
_WORDED = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)


class Hits(QStringListModel):
    """A string list only so that Qt can count and lay out thousands of rows without calling Python."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.hits: list[tuple[SessionHits, Hit | None]] = []
        """None stands for a session's title."""
        self.sessions: list[SessionHits] = []
        self.name_sessions = False

    def clear(self) -> None:
        self.hits, self.sessions = [], []
        self.setStringList([])

    def add(self, sessions: list[SessionHits]) -> None:
        known = len(self.hits)
        self.sessions += sessions
        for found in sessions:
            self.hits += [(found, None)] if found.title_match else []
            self.hits += [(found, hit) for hit in found.hits]
        self.insertRows(known, len(self.hits) - known)

    def matches_in(self, ref: SessionRef) -> dict[int, Match]:
        return {
            hit.row: hit.match
            for found in self.sessions
            if found.log == ref.log
            for hit in found.hits
        }

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if (role != CAPTION_ROLE and role not in _WORDED) or not 0 <= index.row() < len(self.hits):
            return None
        found, hit = self.hits[index.row()]
        if hit:
            who = (
                one_line(hit.label, 40) if hit.role == "tool" and hit.label else role_name(hit.role)
            )
            where = (
                one_line(found.title or found.session_id)
                if self.name_sessions
                else f"{who} · seq {hit.seq}"
            )
            caption = Caption("", where, f"#{hit.window_no} · {day(hit.time)}", hit.role)
        else:
            who, caption = (
                _("Title"),
                Caption("", _("Session title"), day(found.updated_at), "search"),
            )
        if match := hit.match if hit else found.title_match:
            before, marked, after = (inert(_SPACE.sub(" ", piece[:200])) for piece in match.pieces)
            caption.title, caption.match = (
                before + marked + after,
                (len(before), len(before + marked)),
            )
        return caption if role == CAPTION_ROLE else f"{who}: {caption}"

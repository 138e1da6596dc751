"""The panel's list of the other active sessions.

The most urgent come first. Subagents are listed under their parent session, and are hidden until
the user expands it.
"""

from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QWidget

from ctxtray.i18n import _, ngettext
from ctxtray.monitor.snapshot import SessionView, Snapshot, urgency
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label
from ctxtray.ui.common.layout import (
    STRETCH,
    column,
    padded,
    row,
    set_text_or_hide,
    widget_with_layout,
)
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label
from ctxtray.ui.tray.gauges import ActivityLabel, Ring, band_tone
from ctxtray.ui.tray.wording import join_with_dots, name_of, project_of

_INDENT = 28
_MOST_ROWS = 40
_ROWS_IN_SIGHT = 5.5  # the half row shows that there are more


class _RowData(NamedTuple):
    """What one row shows. `nested` is true for a subagent that is listed under its parent."""

    view: SessionView
    subagents: int = 0
    expanded: bool = False
    nested: bool = False


class SessionRow(QWidget):
    """A button that selects one session, with an arrow that expands its subagents."""

    chosen = Signal(str)
    toggled = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.key = ""
        self._button = QPushButton()
        self._expander = IconButton("right", "")
        self._button.setObjectName("session")
        self._button.setProperty("kind", "quiet")
        self._button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._ring = Ring(side=20, stroke=3)
        self._name = ElidedLabel()
        self._percent = Label()
        self._percent.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._percent.setMinimumWidth(self._percent.fontMetrics().horizontalAdvance("00%"))
        self._activity = ActivityLabel()
        self._location = ElidedLabel(role="caption", tone="muted")

        captions = row(self._activity, self._location, gap=0)
        text = column(STRETCH, self._name, captions, STRETCH, gap=0)
        self._button_layout = row(self._ring, text, self._expander, self._percent)
        self._button.setLayout(self._button_layout)
        self._button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        text_height = self._name.fontMetrics().height() + self._location.fontMetrics().height()
        self.setFixedHeight(text_height + GRID)
        self.setLayout(row(self._button))

        self._button.clicked.connect(lambda: self.chosen.emit(self.key))
        self._expander.clicked.connect(lambda: self.toggled.emit(self.key))

    def present(self, data: _RowData) -> None:
        """Fill the row. Rows are reused, so this replaces everything that it showed."""
        view = data.view
        status = view.status
        self.key = view.key
        name = name_of(view)
        if not status.top_level and not data.nested:
            name = _("Subagent: {session}").format(session=name)
        project = "" if data.nested else project_of(view)
        location = join_with_dots(project, _subagent_count_text(data.subagents))
        percent = words.gauge(status) if status.health == "ok" else words.health(status.health)
        indent = _INDENT if data.nested else 0

        padded(self._button_layout, left=GRID + indent, right=GRID)
        self._ring.present(view)
        self._name.setText(name)
        self._activity.present(status)
        self._location.setText(f" · {location}" if location else "")
        set_text_or_hide(self._percent, percent, band_tone(status))
        self._button.setAccessibleName(f"{name}, {percent}")
        self._button.setAccessibleDescription(join_with_dots(activity_label(status), location))

        self._expander.setVisible(data.subagents > 0)
        if data.expanded:
            label = _("Hide the subagents of {session}")
        else:
            label = _("Show the subagents of {session}")
        self._expander.describe("down" if data.expanded else "right", label.format(session=name))


class SessionList(QScrollArea):
    """Every active session but the one that the panel shows. Past five rows it scrolls."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName(_("Other sessions"))
        self.rows: list[SessionRow] = []
        self._snapshot = Snapshot()
        self._shown_key = ""
        """The key of the session that the panel shows in full."""
        self._expanded: set[str] = set()

        self._shown_expander = QPushButton()
        """The button that expands the subagents of the session that the panel shows in full."""
        self._shown_expander.setObjectName("fold")
        self._shown_expander.setProperty("kind", "quiet")
        self._shown_expander.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._shown_expander.clicked.connect(lambda: self._toggle(self._shown_key))

        self._column = column(gap=0)
        self._more_label = Label(role="caption", tone="muted")
        rest = padded(row(self._more_label), left=GRID)
        body = widget_with_layout(
            column(row(self._shown_expander, STRETCH), self._column, rest, STRETCH, gap=0)
        )
        self.setWidget(body)
        self.viewport().setAutoFillBackground(False)
        body.setAutoFillBackground(False)

    def present(self, snapshot: Snapshot, shown: SessionView | None) -> None:
        """List the snapshot's sessions, apart from the one that is `shown` in full."""
        self._snapshot = snapshot
        self._shown_key = shown.key if shown else ""
        self._update()

    def _toggle(self, key: str) -> None:
        self._expanded ^= {key}
        self._update()

    def _update(self) -> None:
        groups = self._group_by_parent()
        rows_data = self._rows_data(groups)
        self._fill_rows(rows_data)

        shown_subagents = len(groups.get(self._shown_key, []))
        arrow = "▾" if self._shown_key in self._expanded else "▸"
        self._shown_expander.setVisible(shown_subagents > 0)
        self._shown_expander.setText(f"{arrow} {_subagent_count_text(shown_subagents)}")
        self.setVisible(bool(rows_data or shown_subagents))
        expander_height = self._shown_expander.sizeHint().height() if shown_subagents else 0
        self._fit_height(expander_height, row_count=len(rows_data))

    def _fit_height(self, expander_height: int, row_count: int) -> None:
        if row_count == 0:
            self.setFixedHeight(expander_height)
            return
        row_height = self.rows[0].height()
        content_height = expander_height + row_count * row_height
        self.setFixedHeight(min(content_height, int(_ROWS_IN_SIGHT * row_height)))

    def _fill_rows(self, rows_data: list[_RowData]) -> None:
        """Fill the row widgets, creating more as needed and hiding the spare ones."""
        while len(self.rows) < min(len(rows_data), _MOST_ROWS):
            new_row = SessionRow()
            new_row.chosen.connect(self.chosen)
            new_row.toggled.connect(self._toggle)
            self.rows.append(new_row)
            self._column.addWidget(new_row)
        for number, each in enumerate(self.rows):
            each.setVisible(number < len(rows_data))
            if number < len(rows_data):
                each.present(rows_data[number])
        left_out = len(rows_data) - _MOST_ROWS
        more = _("and {count:,} more").format(count=left_out) if left_out > 0 else ""
        set_text_or_hide(self._more_label, more)

    def _group_by_parent(self) -> dict[str | None, list[SessionView]]:
        """Return the sessions to list, with subagents under the key of their topmost ancestor.

        The others are under None, as is a subagent whose ancestor is not in the panel.
        """
        sessions = self._snapshot.sessions
        views = [view for view in sessions if view.active and view.key != self._shown_key]
        current_order: dict[str, int] = {}
        if self.window().underMouse():  # rows must not change places under the pointer
            current_order = {each.key: number for number, each in enumerate(self.rows)}
        views.sort(key=lambda view: (current_order.get(view.key, _MOST_ROWS), urgency(view)))
        listed = {view.key for view in views} | {self._shown_key}
        groups: dict[str | None, list[SessionView]] = {}
        for view in views:
            parent = view.root_key if view.root_key in listed else None
            groups.setdefault(parent, []).append(view)
        return groups

    def _rows_data(self, groups: dict[str | None, list[SessionView]]) -> list[_RowData]:
        """Return a row for each session, followed by its subagents if it is expanded."""
        rows_data = []
        if self._shown_key in self._expanded:
            rows_data += [_RowData(each, nested=True) for each in groups.get(self._shown_key, [])]
        for view in groups.get(None, []):
            subagents = groups.get(view.key, [])
            expanded = view.key in self._expanded
            rows_data.append(_RowData(view, len(subagents), expanded))
            if expanded:
                rows_data += [_RowData(each, nested=True) for each in subagents]
        return rows_data


def _subagent_count_text(count: int) -> str:
    if not count:
        return ""
    return ngettext("{count} subagent", "{count} subagents", count).format(count=count)

"""The panel's list of the other sessions, most urgent first, with subagents folded away."""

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
from ctxtray.ui.tray.wording import dotted, name_of, project_of

_INDENT = 28
_MOST_ROWS = 40
_ROWS_IN_SIGHT = 5.5  # the half row shows that there are more


class _Line(NamedTuple):
    """What one row shows."""

    view: SessionView
    subagents: int = 0
    unfolded: bool = False
    nested: bool = False


class SessionRow(QWidget):
    """A button for one session, with one beside it that unfolds its subagents."""

    chosen = Signal(str)
    toggled = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.key = ""
        self._button = QPushButton()
        self._fold = IconButton("right", "")
        self._button.setObjectName("session")
        self._button.setProperty("kind", "quiet")
        self._button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._ring = Ring(20, 3)
        self._name = ElidedLabel()
        self._percent = Label()
        self._percent.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._percent.setMinimumWidth(self._percent.fontMetrics().horizontalAdvance("00%"))
        self._activity = ActivityLabel()
        self._place = ElidedLabel(role="caption", tone="muted")
        text = column(STRETCH, self._name, row(self._activity, self._place, gap=0), STRETCH, gap=0)
        self._inside = row(self._ring, text, self._fold, self._percent)
        self._button.setLayout(self._inside)
        self._button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        text_height = self._name.fontMetrics().height() + self._place.fontMetrics().height()
        self.setFixedHeight(text_height + GRID)
        self.setLayout(row(self._button))
        self._button.clicked.connect(lambda: self.chosen.emit(self.key))
        self._fold.clicked.connect(lambda: self.toggled.emit(self.key))

    def present(self, line: _Line) -> None:
        """Show this line in the row, in place of the one before."""
        view = line.view
        status = view.status
        self.key = view.key
        name = name_of(view)
        if not status.top_level and not line.nested:
            name = _("Subagent: {session}").format(session=name)
        project = "" if line.nested else project_of(view)
        place = dotted(project, _subagents(line.subagents))
        percent = words.gauge(status) if status.health == "ok" else words.health(status.health)
        indent = _INDENT if line.nested else 0

        self._inside.setContentsMargins(GRID + indent, 0, GRID, 0)
        self._ring.present(view)
        self._name.setText(name)
        self._activity.present(status)
        self._place.setText(f" · {place}" if place else "")
        set_text_or_hide(self._percent, percent, band_tone(status))
        self._button.setAccessibleName(f"{name}, {percent}")
        self._button.setAccessibleDescription(dotted(activity_label(status), place))
        self._fold.setVisible(line.subagents > 0)
        if line.unfolded:
            self._fold.describe("down", _("Hide the subagents of {session}").format(session=name))
        else:
            self._fold.describe("right", _("Show the subagents of {session}").format(session=name))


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
        self._shown = ""
        """The key of the session that the panel shows in full."""
        self._unfolded: set[str] = set()
        self._own_fold = QPushButton()
        """Unfolds the subagents of the session that the panel shows in full."""
        self._own_fold.setObjectName("fold")
        self._own_fold.setProperty("kind", "quiet")
        self._own_fold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._own_fold.clicked.connect(lambda: self._toggle(self._shown))
        self._column = column(gap=0)
        self._rest = Label(role="caption", tone="muted")
        rest = padded(row(self._rest), GRID, 0, 0, 0)
        body = widget_with_layout(
            column(row(self._own_fold, STRETCH), self._column, rest, STRETCH, gap=0)
        )
        self.setWidget(body)
        self.viewport().setAutoFillBackground(False)
        body.setAutoFillBackground(False)

    def present(self, snapshot: Snapshot, shown: SessionView | None) -> None:
        """List the snapshot's sessions, apart from the one that is `shown` in full."""
        self._snapshot = snapshot
        self._shown = shown.key if shown else ""
        self._update()

    def _toggle(self, key: str) -> None:
        self._unfolded ^= {key}
        self._update()

    def _update(self) -> None:
        families = self._families()
        lines = self._lines(families)
        self._fill_rows(lines)

        own_subagents = len(families.get(self._shown, []))
        arrow = "▾" if self._shown in self._unfolded else "▸"
        self._own_fold.setVisible(own_subagents > 0)
        self._own_fold.setText(f"{arrow} {_subagents(own_subagents)}")
        left_out = len(lines) - _MOST_ROWS
        set_text_or_hide(
            self._rest, _("and {count:,} more").format(count=left_out) if left_out > 0 else ""
        )
        self.setVisible(bool(lines or own_subagents))

        height = self._own_fold.sizeHint().height() if own_subagents else 0
        if lines:
            row_height = self.rows[0].height()
            height = min(height + len(lines) * row_height, int(_ROWS_IN_SIGHT * row_height))
        self.setFixedHeight(height)

    def _fill_rows(self, lines: list[_Line]) -> None:
        """Show each line in a row, adding rows as needed and hiding the spare ones."""
        while len(self.rows) < min(len(lines), _MOST_ROWS):
            new_row = SessionRow()
            new_row.chosen.connect(self.chosen)
            new_row.toggled.connect(self._toggle)
            self.rows.append(new_row)
            self._column.addWidget(new_row)
        for number, each in enumerate(self.rows):
            each.setVisible(number < len(lines))
            if number < len(lines):
                each.present(lines[number])

    def _families(self) -> dict[str | None, list[SessionView]]:
        """Return the sessions to list, in order, by the key of the one that they fold under."""
        sessions = self._snapshot.sessions
        views = [view for view in sessions if view.active and view.key != self._shown]
        held_places: dict[str, int] = {}
        if self.window().underMouse():  # rows must not change places under the pointer
            held_places = {each.key: number for number, each in enumerate(self.rows)}
        views.sort(key=lambda view: (held_places.get(view.key, _MOST_ROWS), urgency(view)))
        listed = {view.key for view in views} | {self._shown}
        families: dict[str | None, list[SessionView]] = {}
        for view in views:
            parent = view.root_key if view.root_key in listed else None
            families.setdefault(parent, []).append(view)
        return families

    def _lines(self, families: dict[str | None, list[SessionView]]) -> list[_Line]:
        """Return a line for each session, followed by its subagents if they are unfolded."""
        lines = []
        if self._shown in self._unfolded:
            lines += [_Line(each, nested=True) for each in families.get(self._shown, [])]
        for view in families.get(None, []):
            subagents = families.get(view.key, [])
            unfolded = view.key in self._unfolded
            lines.append(_Line(view, len(subagents), unfolded))
            if unfolded:
                lines += [_Line(each, nested=True) for each in subagents]
        return lines


def _subagents(count: int) -> str:
    if not count:
        return ""
    return ngettext("{count} subagent", "{count} subagents", count).format(count=count)

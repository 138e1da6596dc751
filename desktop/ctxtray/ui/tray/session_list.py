"""The panel's list of the other sessions. Those that need the person come first, and subagents fold away."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QWidget

from ctxtray.i18n import _, ngettext
from ctxtray.monitor.snapshot import SessionView, Snapshot, urgency
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording.activity import activity_label
from ctxtray.ui.common.layout import column, holding, padded, row, say
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import ElidedLabel, IconButton, Label
from ctxtray.ui.tray.gauges import ActivityLabel, Ring, band_tone
from ctxtray.ui.tray.wording import gauge_text, name_of, project_of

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
        self._button, self._fold = QPushButton(), IconButton("right", "")
        self._button.setObjectName("session")
        self._button.setProperty("kind", "quiet")
        self._button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._ring, self._name, self._percent = Ring(20, 3), ElidedLabel(), Label()
        self._percent.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._percent.setMinimumWidth(self._percent.fontMetrics().horizontalAdvance("00%"))
        self._activity, self._place = ActivityLabel(), ElidedLabel(role="caption", tone="muted")
        text = column(None, self._name, row(self._activity, self._place, gap=0), None, gap=0)
        self._inside = row(self._ring, text, self._fold, self._percent)
        self._button.setLayout(self._inside)
        self._button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setFixedHeight(
            self._name.fontMetrics().height() + self._place.fontMetrics().height() + 8
        )
        self.setLayout(row(self._button))
        self._button.clicked.connect(lambda: self.chosen.emit(self.key))
        self._fold.clicked.connect(lambda: self.toggled.emit(self.key))

    def present(self, line: _Line) -> None:
        view, status, self.key = line.view, line.view.status, line.view.key
        name = (
            name_of(view)
            if status.top_level or line.nested
            else _("Subagent: {session}").format(session=name_of(view))
        )
        place = ["" if line.nested else project_of(view), _subagents(line.subagents)]
        self._inside.setContentsMargins(GRID + (28 if line.nested else 0), 0, GRID, 0)
        self._ring.present(view)
        self._name.setText(name)
        self._activity.present(status)
        self._place.setText("".join(f" · {part}" for part in place if part))
        say(
            self._percent,
            gauge_text(view) if status.health == "ok" else words.health(status.health),
            band_tone(status),
        )
        self._button.setAccessibleName(f"{name}, {self._percent.text()}")
        self._button.setAccessibleDescription(activity_label(status) + self._place.text())
        self._fold.setVisible(line.subagents > 0)
        fold = (
            _("Hide the subagents of {session}")
            if line.unfolded
            else _("Show the subagents of {session}")
        )
        self._fold.describe("down" if line.unfolded else "right", fold.format(session=name))


class SessionList(QScrollArea):
    """Every active session but the one that the panel shows. Past five rows it scrolls."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName(_("Other sessions"))
        self.rows: list[SessionRow] = []
        self._snapshot, self._shown = Snapshot(), ""
        self._unfolded: set[str] = set()
        self._own_fold = QPushButton()
        self._own_fold.setObjectName("fold")
        self._own_fold.setProperty("kind", "quiet")
        self._own_fold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._own_fold.clicked.connect(lambda: self._toggle(self._shown))
        self._column, self._rest = column(gap=0), Label(role="caption", tone="muted")
        rest = padded(row(self._rest), GRID, 0, 0, 0)
        self.setWidget(
            body := holding(column(row(self._own_fold, None), self._column, rest, None, gap=0))
        )
        self.viewport().setAutoFillBackground(False)
        body.setAutoFillBackground(False)

    def present(self, snapshot: Snapshot, shown: SessionView | None) -> None:
        self._snapshot, self._shown = snapshot, shown.key if shown else ""
        self._update()

    def _toggle(self, key: str) -> None:
        self._unfolded ^= {key}
        self._update()

    def _update(self) -> None:
        families = self._families()
        lines = list(self._lines(families))
        while len(self.rows) < min(len(lines), _MOST_ROWS):
            self.rows.append(made := SessionRow())
            made.chosen.connect(self.chosen)
            made.toggled.connect(self._toggle)
            self._column.addWidget(made)
        for number, shown in enumerate(self.rows):
            shown.setVisible(number < len(lines))
            if number < len(lines):
                shown.present(lines[number])
        own, left_out = len(families.get(self._shown, ())), len(lines) - _MOST_ROWS
        self._own_fold.setVisible(own > 0)
        self._own_fold.setText(("▾ " if self._shown in self._unfolded else "▸ ") + _subagents(own))
        say(self._rest, _("and {count:,} more").format(count=left_out) if left_out > 0 else "")
        self.setVisible(bool(lines or own))
        row_height = self.rows[0].height() if self.rows else 0
        needed = len(lines) * row_height + (self._own_fold.sizeHint().height() if own else 0)
        self.setFixedHeight(min(needed, int(_ROWS_IN_SIGHT * row_height)) if lines else needed)

    def _families(self) -> dict[str | None, list[SessionView]]:
        """The sessions to list, in order, by the key of the one that they fold under."""
        views = [
            view for view in self._snapshot.sessions if view.active and view.key != self._shown
        ]
        # Rows must not change places under the pointer.
        held = (
            {shown.key: number for number, shown in enumerate(self.rows)}
            if self.window().underMouse()
            else {}
        )
        views.sort(key=lambda view: (held.get(view.key, _MOST_ROWS), urgency(view)))
        heads = {self._shown, *(view.key for view in views)}
        families: dict[str | None, list[SessionView]] = {}
        for view in views:
            families.setdefault(view.root_key if view.root_key in heads else None, []).append(view)
        return families

    def _lines(self, families: dict[str | None, list[SessionView]]) -> Iterator[_Line]:
        def nested(key: str) -> Iterator[_Line]:
            return map(
                partial(_Line, nested=True), families.get(key, ()) if key in self._unfolded else ()
            )

        yield from nested(self._shown)
        for view in families.get(None, ()):
            yield _Line(view, len(families.get(view.key, ())), view.key in self._unfolded)
            yield from nested(view.key)


def _subagents(count: int) -> str:
    return (
        ngettext("{count} subagent", "{count} subagents", count).format(count=count)
        if count
        else ""
    )

"""The rows of one grouping, as a table that sorts by any column."""

from operator import attrgetter
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTreeView

from ctxtray.archive.usage import Grouping, UsageRow
from ctxtray.i18n import _
from ctxtray.rules.wording import status as words
from ctxtray.rules.wording import usage as usage_words
from ctxtray.text import one_line
from ctxtray.ui.common.theme import GRID
from ctxtray.ui.common.widgets import tooltip_text
from ctxtray.ui.viewer.widgets import Index

_FIELDS = (
    "name",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cache_hit_rate",
    "cost",
)
_DROPPED_WHEN_NARROW = (3, 2, 5, 4, 1)
_LEAST_NAME_WIDTH = 24 * GRID
_ROOT = QModelIndex()


class _UsageModel(QAbstractTableModel):
    """Usage rows as the cells of `ctxtray usage`."""

    def __init__(self, table: QTreeView) -> None:
        super().__init__(table)
        self.by: Grouping = "project"
        self.rows: list[UsageRow] = []
        self.arrows: dict[int, str] = {}
        """For the sorted column. Qt's own arrow would cover a heading that is aligned right."""

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(_FIELDS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            headings = [usage_words.groupings()[self.by], *usage_words.figure_headings()]
            return self.arrows.get(section, "") + headings[section]
        return _alignment(section) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, column = self.rows[index.row()], index.column()
        if role == Qt.ItemDataRole.DisplayRole:
            return (
                usage_words.figures(row)[column - 1]
                if column
                else one_line(row.name) or words.UNKNOWN
            )
        if role == Qt.ItemDataRole.ToolTipRole:
            names = dict.fromkeys(one_line(name, 400) for name in (row.name, row.key))
            return tooltip_text("\n".join(usage_words.omissions(row) if column else names))
        return _alignment(column) if role == Qt.ItemDataRole.TextAlignmentRole else None


class UsageTable(QTreeView):
    """Lists usage by project, session, model or day. The keys 1 to 7 sort by that column."""

    session_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self.setObjectName("usage")
        self.setAccessibleName(_("Usage table"))
        self._model = _UsageModel(self)
        self.setModel(self._model)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(8 * GRID)
        self._widths = [0] * len(_FIELDS)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionsClickable(True)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.sortIndicatorChanged.connect(lambda: self._fill(self._model.rows))
        self.activated.connect(self._choose)

    def show_rows(self, by: Grouping, rows: list[UsageRow]) -> None:
        """Newer figures for the same grouping keep the order, the current row and the place."""
        is_new = by != self._model.by or not self._model.rows
        self._model.by = by
        self._fill(rows)
        if is_new:
            self.header().setSortIndicator(
                0 if by == "day" else len(_FIELDS) - 1, Qt.SortOrder.DescendingOrder
            )
            self.setTextElideMode(
                Qt.TextElideMode.ElideLeft if by == "project" else Qt.TextElideMode.ElideRight
            )
            self.scrollToTop()
        self._measure()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        column, header = event.key() - Qt.Key.Key_1, self.header()
        if 0 <= column < len(_FIELDS):
            turned = column == header.sortIndicatorSection() and self._descends()
            header.setSortIndicator(
                column, Qt.SortOrder.AscendingOrder if turned else Qt.SortOrder.DescendingOrder
            )
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._drop_columns()

    def _descends(self) -> bool:
        return self.header().sortIndicatorOrder() == Qt.SortOrder.DescendingOrder

    def _fill(self, rows: list[UsageRow]) -> None:
        model, current, place = self._model, self.currentIndex(), self.verticalScrollBar().value()
        key = model.rows[current.row()].key if current.isValid() else None
        column = self.header().sortIndicatorSection()
        value = attrgetter(_FIELDS[column])
        known = sorted(
            (row for row in rows if value(row) is not None), key=value, reverse=self._descends()
        )
        model.beginResetModel()
        model.rows = known + [row for row in rows if value(row) is None]
        model.arrows = {column: "↓ " if self._descends() else "↑ "}
        model.endResetModel()
        if (
            at := next((at for at, row in enumerate(model.rows) if row.key == key), None)
        ) is not None:
            self.setCurrentIndex(model.index(at, 0))
        self.verticalScrollBar().setValue(place)

    def _measure(self) -> None:
        """By the longest text of each column, since Qt's own way looks only at the rows on screen."""
        cells = zip(
            usage_words.figure_headings(), *map(usage_words.figures, self._model.rows), strict=True
        )
        advance = self.fontMetrics().horizontalAdvance
        self._widths = [
            0,
            *(
                max(advance(f"↓ {texts[0]}"), advance(max(texts, key=len))) + 4 * GRID
                for texts in cells
            ),
        ]
        self._drop_columns()

    def _drop_columns(self) -> None:
        excess = _LEAST_NAME_WIDTH + sum(self._widths) - self.viewport().width()
        for column in _DROPPED_WHEN_NARROW:
            self.setColumnHidden(column, excess > 0)
            excess -= self._widths[column]
        for column, width in enumerate(self._widths[1:], 1):
            self.setColumnWidth(column, width)

    def _choose(self, index: Index) -> None:
        if self._model.by == "session":
            self.session_chosen.emit(self._model.rows[index.row()].key)


def _alignment(column: int) -> Qt.AlignmentFlag:
    return (
        Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
    ) | Qt.AlignmentFlag.AlignVCenter

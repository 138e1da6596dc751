"""The Usage page's sortable table. It has the same columns as `ctxtray usage`."""

from math import inf
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QSortFilterProxyModel, Qt, Signal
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

# The attribute of `UsageRow` that each column shows.
_FIELDS = (
    "name",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cache_hit_rate",
    "cost",
)
_NAME_COLUMN = _FIELDS.index("name")
_COST_COLUMN = _FIELDS.index("cost")
# Columns are hidden in this order until the rest fit.
_DROPPED_WHEN_NARROW = (
    "cache_write_tokens",
    "cache_read_tokens",
    "cache_hit_rate",
    "output_tokens",
    "input_tokens",
)
_KEY_ROLE = Qt.ItemDataRole.UserRole
_SORT_ROLE = Qt.ItemDataRole.UserRole + 1
_LEAST_NAME_WIDTH = 24 * GRID
_ROOT = QModelIndex()


class _UsageModel(QAbstractTableModel):
    """The table model. Column 0 is a row's name, and the others are its figures."""

    def __init__(self, table: QTreeView) -> None:
        super().__init__(table)
        self.by: Grouping = "project"
        self.rows: list[UsageRow] = []
        self.sorted_column = _NAME_COLUMN
        self.descending = True

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(_FIELDS)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(section)
        if role == Qt.ItemDataRole.DisplayRole:
            headings = [usage_words.groupings()[self.by], *usage_words.figure_headings()]
            if section != self.sorted_column:
                return headings[section]
            # Qt's own sort indicator would be drawn on top of a right-aligned heading.
            arrow = "↓" if self.descending else "↑"
            return f"{arrow} {headings[section]}"
        return None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        column = index.column()
        if role == _KEY_ROLE:
            return row.key
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(column)
        if column == _NAME_COLUMN:
            if role == _SORT_ROLE:
                return row.name
            if role == Qt.ItemDataRole.DisplayRole:
                return one_line(row.name) or words.UNKNOWN
            if role == Qt.ItemDataRole.ToolTipRole:
                names = dict.fromkeys(one_line(name, 400) for name in (row.name, row.key))
                return tooltip_text("\n".join(names))
        elif role == _SORT_ROLE:
            figure = getattr(row, _FIELDS[column])
            if figure is None:  # an unknown figure comes last in either order
                return -inf if self.descending else inf
            return float(figure)
        elif role == Qt.ItemDataRole.DisplayRole:
            return usage_words.figures(row)[column - 1]
        elif role == Qt.ItemDataRole.ToolTipRole:
            return tooltip_text("\n".join(usage_words.omissions(row)))
        return None


class UsageTable(QTreeView):
    """Lists usage by project, session, model or day. The keys 1 to 7 sort by that column."""

    session_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True, allColumnsShowFocus=True)
        self.setObjectName("usage")
        self.setAccessibleName(_("Usage table"))
        self._model = _UsageModel(self)
        self._sorted = QSortFilterProxyModel(self)
        self._sorted.setSourceModel(self._model)
        self._sorted.setSortRole(_SORT_ROLE)
        self.setModel(self._sorted)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(8 * GRID)
        self._widths = [0] * len(_FIELDS)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionsClickable(True)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        header.sortIndicatorChanged.connect(self._sort)
        self._sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.activated.connect(self._choose)

    def show_rows(self, by: Grouping, rows: list[UsageRow]) -> None:
        """Show these rows. Under the same grouping, the order and the scroll position are kept."""
        is_new = by != self._model.by or not self._model.rows
        current_key = self.currentIndex().data(_KEY_ROLE)
        position = self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.by = by
        self._model.rows = rows
        self._model.endResetModel()
        for number, row in enumerate(rows):
            if row.key == current_key:
                self.setCurrentIndex(self._sorted.mapFromSource(self._model.index(number, 0)))
        self.verticalScrollBar().setValue(position)
        if is_new:
            column = _NAME_COLUMN if by == "day" else _COST_COLUMN
            self.header().setSortIndicator(column, Qt.SortOrder.DescendingOrder)
            elide = Qt.TextElideMode.ElideLeft if by == "project" else Qt.TextElideMode.ElideRight
            self.setTextElideMode(elide)
            self.scrollToTop()
        self._measure_columns()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        column = event.key() - Qt.Key.Key_1
        if not 0 <= column < len(_FIELDS):
            super().keyPressEvent(event)
        elif column == self._model.sorted_column and self._model.descending:
            self.header().setSortIndicator(column, Qt.SortOrder.AscendingOrder)
        else:
            self.header().setSortIndicator(column, Qt.SortOrder.DescendingOrder)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._drop_columns()

    def _sort(self, column: int, order: Qt.SortOrder) -> None:
        self._model.sorted_column = column
        self._model.descending = order == Qt.SortOrder.DescendingOrder
        self._model.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(_FIELDS) - 1)
        self._sorted.sort(column, order)

    def _measure_columns(self) -> None:
        """Size each column by its longest text. Qt would measure only the visible rows."""
        text_width = self.fontMetrics().horizontalAdvance
        figures = [usage_words.figures(row) for row in self._model.rows]
        for number, heading in enumerate(usage_words.figure_headings()):
            longest = max((cells[number] for cells in figures), key=len, default="")
            widest = max(text_width(f"↓ {heading}"), text_width(longest))
            self._widths[number + 1] = widest + 4 * GRID  # column 0 is the name
        self._drop_columns()

    def _drop_columns(self) -> None:
        """Hide the columns that do not fit, and set the widths of the rest."""
        excess = _LEAST_NAME_WIDTH + sum(self._widths) - self.viewport().width()
        for field in _DROPPED_WHEN_NARROW:
            column = _FIELDS.index(field)
            self.setColumnHidden(column, excess > 0)
            excess -= self._widths[column]
        for column, width in enumerate(self._widths[1:], 1):
            self.setColumnWidth(column, width)

    def _choose(self, index: Index) -> None:
        if self._model.by == "session":
            self.session_chosen.emit(index.data(_KEY_ROLE))


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignLeft if column == _NAME_COLUMN else Qt.AlignmentFlag.AlignRight
    return side | Qt.AlignmentFlag.AlignVCenter

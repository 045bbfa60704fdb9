"""The one table widget: sortable, copyable, exportable, with its numbers always on screen."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QAction, QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QTableView,
)

from viewer.model.table import EMPTY_TABLE, Column, Order, Table, Unit
from viewer.ui import widgets

Index = QModelIndex | QPersistentModelIndex

_Role = Qt.ItemDataRole
_WIDEST = {
    Unit.COUNT: "9,999,999",
    Unit.BYTES_PER_SECOND: "99.9 GB/s",
    Unit.FLOPS: "999.9 GFLOP",
    Unit.FLOPS_PER_SECOND: "999.9 GFLOP/s",
    Unit.SHARE: "100%",
}


class TickBoxes(NamedTuple):
    """A tick box in each row."""

    is_ticked: Callable[[int], bool]
    flip: Callable[[int], object]


class _Model(QAbstractTableModel):
    """Rows are asked for when they come into view, so there can be any number."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table = EMPTY_TABLE
        self.order: Order = ()
        self.ticks: TickBoxes | None = None
        self.sorted_by, self.sign = -1, ""

    @property
    def columns(self) -> Sequence[Column]:
        return self.table.shown_columns

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.order)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.columns)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        is_text = self.columns[column].is_text
        side = Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
        return side | Qt.AlignmentFlag.AlignVCenter

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return self._alignment(index.column())
        if role == _Role.CheckStateRole and self.ticks and index.column() == 0:
            is_ticked = self.ticks.is_ticked(int(self.order[index.row()]))
            return Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
        if role == _Role.DecorationRole and self.table.colours and index.column() == 0:
            return QColor(self.table.colours[int(self.order[index.row()])])
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            value = self.table.value(self.columns[index.column()].key, int(self.order[index.row()]))
            if role == _Role.DisplayRole:
                return self.columns[index.column()].show(value)
            if self.columns[index.column()].key == "short_name":
                value = self.table.value("name", int(self.order[index.row()]))
            return widgets.tooltip(value) if isinstance(value, str) else None
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if self.ticks else flags

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:
        if self.ticks and role == _Role.CheckStateRole:
            self.ticks.flip(int(self.order[index.row()]))
        return False  # the table is shown anew, once the choice has been applied

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        if role == _Role.TextAlignmentRole:
            return self._alignment(section)
        if role == _Role.InitialSortOrderRole and not self.columns[section].is_text:
            return Qt.SortOrder.DescendingOrder.value
        sign = self.sign if section == self.sorted_by else ""
        return sign + self.columns[section].title if role == _Role.DisplayRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            self.beginResetModel()
            step, self.sign = (-1, "↓ ") if order == Qt.SortOrder.DescendingOrder else (1, "↑ ")
            self.order, self.sorted_by = self.table.order_by(self.columns[column])[::step], column
            self.endResetModel()


class TableView(QTableView):
    chosen = Signal(int)  # the row's number before any sorting
    copy_requested = Signal(Table)  # as it is sorted
    export_requested = Signal(Table)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setIconSize(QSize(11, 11))
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(60)
        self.pressed.connect(self._choose)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, action in (("Copy Table", self.copy), ("Export Table as CSV…", self.export)):
            entry = QAction(text, self)
            entry.triggered.connect(action)
            self.addAction(entry)

    def show_table(self, table: Table, ticks: TickBoxes | None = None) -> None:
        model, header = self._model, self.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.DescendingOrder)
        model.beginResetModel()
        model.table, model.order, model.sorted_by = table, range(table.row_count), -1
        model.ticks = ticks
        model.endResetModel()
        self.setSortingEnabled(all(map(table.can_sort, table.shown_columns)))
        header.setSortIndicatorShown(False)  # it would cover a right-aligned title
        sample = list(table.shown_rows(30))
        for number, column in enumerate(table.shown_columns):
            if column.is_text and number == 0:
                header.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)
                continue
            texts = ["↓ " + column.title, _WIDEST.get(column.unit, "999.9 MiB")]
            if column.is_text:
                texts += [row[number][:36] for row in sample]
            header.setSectionResizeMode(number, QHeaderView.ResizeMode.Interactive)
            header.resizeSection(number, max(map(self.fontMetrics().horizontalAdvance, texts)) + 22)

    def clear(self) -> None:
        self.show_table(EMPTY_TABLE)

    def event_of(self, row: int) -> int:
        return self._model.table.events[row]

    @property
    def count(self) -> int:
        return len(self._model.order)

    def choose(self, row: int) -> None:
        self.setCurrentIndex(self._model.index(row, 0))
        self._choose(self.currentIndex())

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(int(self._model.order[index.row()]))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
            return
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        if self.currentIndex().row() != before or event.key() in (
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
        ):
            self._choose(self.currentIndex())

    def contents(self) -> Table:
        """As it is sorted."""
        return self._model.table.in_order(self._model.order)

    def copy(self) -> None:
        self.copy_requested.emit(self.contents())

    def export(self) -> None:
        self.export_requested.emit(self.contents())

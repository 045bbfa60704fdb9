"""The one table widget: sortable, copyable, exportable, with its numbers always on screen."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QFileDialog,
    QHeaderView,
    QTableView,
)

from viewer.analysis.summary import Column, Table
from viewer.base.arrays import Array
from viewer.base.errors import TracemendError
from viewer.reports.csv_table import as_csv
from viewer.ui import widgets
from viewer.writing import output

Index = QModelIndex | QPersistentModelIndex
Row = Sequence[object]
Order = Sequence[int] | Array

_Role = Qt.ItemDataRole
_WIDEST = {"count": "9,999,999", "bytes/s": "99.9 GB/s"}


class _Model(QAbstractTableModel):
    """Rows are asked for when they come into view, so there can be any number."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.order: Order = ()
        self.source: Callable[[int], Row] = lambda _: ()
        self.sorted_by, self.sign = -1, ""
        self.sorter: Callable[[int], Order] | None = None

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.order)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.columns)

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        is_text = self.columns[column].unit == "text"
        side = Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight
        return side | Qt.AlignmentFlag.AlignVCenter

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.TextAlignmentRole:
            return self._alignment(index.column())
        if role in (_Role.DisplayRole, _Role.ToolTipRole):
            value = self.source(int(self.order[index.row()]))[index.column()]
            if role == _Role.DisplayRole:
                return self.columns[index.column()].show(value)
            return widgets.tooltip(value) if isinstance(value, str) else None
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        if role == _Role.TextAlignmentRole:
            return self._alignment(section)
        if role == _Role.InitialSortOrderRole and self.columns[section].unit != "text":
            return Qt.SortOrder.DescendingOrder.value
        sign = self.sign if section == self.sorted_by else ""
        return sign + self.columns[section].title if role == _Role.DisplayRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if self.sorter and 0 <= column < len(self.columns):
            self.beginResetModel()
            step, self.sign = (-1, "↓ ") if order == Qt.SortOrder.DescendingOrder else (1, "↑ ")
            self.order, self.sorted_by = self.sorter(column)[::step], column
            self.endResetModel()


class TableView(QTableView):
    chosen = Signal(int)  # the row's number before any sorting

    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self._leads: Sequence[int] = ()
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setWordWrap(False)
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

    def show_rows(
        self,
        columns: Sequence[Column],
        count: int,
        source: Callable[[int], Row],
        sorter: Callable[[int], Order] | None = None,
    ) -> None:
        model, header = self._model, self.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.DescendingOrder)
        model.beginResetModel()
        model.columns, model.order, model.source, model.sorter = (
            columns,
            range(count),
            source,
            sorter,
        )
        model.sorted_by = -1
        model.endResetModel()
        self.setSortingEnabled(sorter is not None)
        header.setSortIndicatorShown(False)  # it would cover a right-aligned title
        for index, column in enumerate(columns):
            stretches = column.unit == "text" and index == 0
            modes = QHeaderView.ResizeMode
            header.setSectionResizeMode(index, modes.Stretch if stretches else modes.Interactive)
            texts = ["↓ " + column.title, _WIDEST.get(column.unit, "999.9 MiB")]
            if column.unit == "text":
                texts += [column.show(source(row)[index])[:36] for row in range(min(count, 30))]
            if not stretches:
                header.resizeSection(
                    index, max(map(self.fontMetrics().horizontalAdvance, texts)) + 18
                )

    def show_table(self, table: Table) -> None:
        def sorter(column: int) -> list[int]:
            values: list[Any] = [row[column] for row in table.rows]
            if table.columns[column].unit == "text":
                values = [table.columns[column].show(value).lower() for value in values]
            return sorted(
                range(len(values)), key=lambda row: (values[row] is not None, values[row])
            )

        self._leads = table.events
        self.show_rows(table.columns, len(table.rows), table.rows.__getitem__, sorter)

    def clear(self) -> None:
        self.show_rows((), 0, lambda _: ())

    def event_of(self, row: int) -> int:
        return self._leads[row]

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

    def _as_text(self, delimiter: str) -> str:
        model = self._model
        return as_csv(model.columns, (model.source(int(row)) for row in model.order), delimiter)

    def copy(self) -> None:
        QApplication.clipboard().setText(self._as_text("\t"))

    def export(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Export Table", "table.csv", "CSV (*.csv)")
        try:
            if name:  # the mark tells Excel that this is UTF-8
                output.write(Path(name), [self._as_text(",").encode("utf-8-sig")])
        except TracemendError as error:
            widgets.complain(self, str(error))

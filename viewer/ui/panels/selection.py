"""The Selection panel: totals of an area, or of the device work under the selected slice."""

from collections import Counter

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from viewer.analysis import totals
from viewer.analysis.summary import totals_table
from viewer.analysis.totals import Total
from viewer.base import formatting
from viewer.model.categories import ROLE_NAMES
from viewer.model.kernel_names import short_name
from viewer.ui import widgets
from viewer.ui.session import Area, Session
from viewer.ui.widgets.table_view import TableView
from viewer.view.trace_view import Sheet, Spot

_Rows = list[tuple[Sheet, Total]]


class SelectionPanel(QWidget):
    area_added_up = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._rows: _Rows = []
        self._following = False
        self.caption = widgets.label(shrinks=True)
        self.table = TableView("Selection")
        self.setLayout(widgets.column(widgets.row(self.caption, margin=7), self.table))
        self.table.chosen.connect(self._go_to)
        session.area_changed.connect(self._area_changed)
        session.selection_changed.connect(self._slice_changed)

    def _go_to(self, row: int) -> None:
        self._following = True  # the table must stay while its rows are being visited
        self._session.go_to(Spot(self._rows[row][0], self._rows[row][1].event))
        self._following = False

    def _area_changed(self) -> None:
        tasks, area = self._session.tasks, self._session.area
        if area is None:
            tasks.drop("selection")
            self._show("Drag across the timeline to add up an area, or click an op", [])
            return
        title = f"{formatting.duration(area.end - area.start)} selected"
        tasks.start("selection", lambda _: _of_area(area), lambda rows: self._show(title, rows))
        self.area_added_up.emit()

    def _slice_changed(self) -> None:
        spot = self._session.selection
        if self._following or self._session.area or not spot:
            return
        sheet, event = spot
        if len(work := sheet.scene.causes.work_under(event)):
            title = f"Device work under {formatting.printable(sheet.trace.name_of(event), 50)}"
            self._session.tasks.start(
                "selection",
                lambda _: totals.by_name(
                    sheet.trace, work, sheet.trace.dur[work], sheet.trace.dur[work]
                ),
                lambda rows: self._show(title, [(sheet, row) for row in rows]),
            )

    def _show(self, title: str, rows: _Rows) -> None:
        self._rows = rows
        by_kind: Counter[int] = Counter()  # never one sum: annotations lie over the same time
        for _, row in rows:
            by_kind[row.role] += row.own
        sums = (
            f"{ROLE_NAMES[role]} {formatting.duration(time)}"
            for role, time in sorted(by_kind.items())
        )
        self.caption.setText(
            f"{title}.  Self time by kind: {', '.join(sums)}" if rows else f"{title}."
        )
        named = [
            row._replace(name=f"{s.name}: {short_name(row.name)}") if s.name else row
            for s, row in rows
        ]
        self.table.show_table(totals_table(named))


def _of_area(area: Area) -> _Rows:
    rows: _Rows = []
    for sheet in dict.fromkeys(sheet for sheet, _ in area.stacks):
        stacks = (sheet.scene.lanes.stacks[index] for owner, index in area.stacks if owner is sheet)
        inside = [s.between(area.start - sheet.offset, area.end - sheet.offset) for s in stacks]
        rows += [(sheet, total) for total in totals.of_rows(sheet.trace, inside)]
    return sorted(rows, key=lambda pair: -pair[1].total)

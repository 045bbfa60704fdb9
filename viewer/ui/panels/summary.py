"""The Summary panel of a trace: device time, top kernels, top ops and idle gaps."""

import re

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QTabBar

from viewer.analysis.device_names import by_device
from viewer.analysis.index import TraceIndex
from viewer.analysis.scope import Scope
from viewer.analysis.steps import markers_of
from viewer.analysis.summary import Summary, summarize
from viewer.base.workers import Workers
from viewer.ui import widgets
from viewer.ui.panels.device_bars import DeviceBars
from viewer.ui.panels.panel import Panel
from viewer.ui.run_loader import RunLoader
from viewer.ui.session import Session
from viewer.ui.tasks import TaskKey
from viewer.ui.widgets.field import Field
from viewer.ui.widgets.step_chooser import StepChooser
from viewer.ui.widgets.table_view import TableView
from viewer.view.selection import Place
from viewer.view.trace_view import EventRef

_TABLES = {
    "kernels": "Top kernels",
    "ops": "Top ops",
    "idle_gaps": "Idle gaps",
    "devices": "Devices",
}


class SummaryPanel(Panel):
    title = "Summary"

    def __init__(self, session: Session, loader: RunLoader) -> None:
        super().__init__(session)
        self._loader = loader
        self._index: TraceIndex | None = None  # what the panel describes, or is being computed for
        self._summary: Summary | None = None
        self.scope = StepChooser()
        self.pattern = Field("Also count as communication (regex)", 260)
        self.pattern.setMinimumWidth(260)
        self.pattern.setToolTip(
            "NCCL's and other known collectives count already. Press Enter to apply."
        )
        self.which = QTabBar(drawBase=False, expanding=False)
        for title in _TABLES.values():
            self.which.addTab(title)
        self.bars, self.table = DeviceBars(), TableView("Summary")
        self.caveats = widgets.label(wrap=True)
        self.caveats.setMargin(6)
        scrolling = QScrollArea(widgetResizable=True)
        scrolling.setFrameShape(QFrame.Shape.NoFrame)
        scrolling.setWidget(self.bars)
        scrolling.setMinimumWidth(270)
        left = widgets.column(
            widgets.row(self.scope, widgets.STRETCH, margin=3), self.caveats, scrolling
        )
        top = widgets.row(self.which, widgets.STRETCH, self.pattern, margin=2)
        right = widgets.column(top, self.table)
        self.setLayout(
            widgets.column(
                widgets.splitter((widgets.holding(left), 2), (widgets.holding(right), 7))
            )
        )

        for box in (self.scope.marker, self.scope.first, self.scope.last):
            box.activated.connect(self._compute)
        self.pattern.entered.connect(self._pattern_entered)
        session.opened.connect(lambda: self.pattern.setText(session.run.communication))
        self.which.currentChanged.connect(self._show_table)
        self.table.chosen.connect(self._go_to)
        self.bars.chosen.connect(self._go_to_device)
        session.current_changed.connect(self._view_changed)

    def applies(self) -> bool:
        return not (self._session.current and self._session.current.trace.memory)

    def showEvent(self, _: QShowEvent) -> None:
        self._view_changed()

    def _view_changed(self) -> None:
        view = self._session.current
        index = view.document.index if view else None
        if index is self._index:
            return
        self._index = None
        self._session.tasks.drop(TaskKey.SUMMARY)
        self._show(None)
        if self.isVisible() and index and not index.trace.memory:  # only when looked at
            self._index = index
            self.scope.offer(None, [])
            self._compute(offering=True)

    def _pattern_entered(self) -> None:
        try:
            re.compile(self.pattern.text())
        except re.error as error:
            self._session.tasks.complain(f"That is no regular expression: {error}.")
        else:
            self._loader.count_as_communication(self.pattern.text())
            self._compute()

    def _compute(self, *_: object, offering: bool = False) -> None:
        index, steps, pattern = self._index, self.scope.steps(), self._session.run.communication
        if index is None:
            return

        def work(_: Workers) -> tuple[Summary, list[str]]:
            return summarize(Scope(index, steps, pattern)), markers_of(
                index.trace
            ) if offering else []

        def done(result: tuple[Summary, list[str]]) -> None:
            summary, markers = result
            if offering:
                self.scope.offer(index.trace, markers)
            self._show(summary)

        self._session.tasks.start(TaskKey.SUMMARY, work, done)

    def _show(self, summary: Summary | None) -> None:
        self._summary = summary
        self.bars.show_devices(summary.devices if summary else [])
        self.bars.setVisible(bool(summary and summary.devices))
        self.caveats.setText("\n".join(summary.caveats if summary else ()))
        self.caveats.setVisible(bool(self.caveats.text()))
        if summary and not summary.tables[self._table_name()].row_count:
            names = (name for name in _TABLES if summary.tables[name].row_count)
            self.which.setCurrentIndex(list(_TABLES).index(next(names, self._table_name())))
        self._show_table()

    def _show_table(self) -> None:
        if self._summary:
            self.table.show_table(self._summary.tables[self._table_name()])
        else:
            self.table.clear()

    def _table_name(self) -> str:
        return list(_TABLES)[self.which.currentIndex()]

    def _go_to(self, row: int) -> None:
        session, view = self._session, self._session.current
        if not view or not self._summary:
            return
        if self._table_name() == "devices":
            self._go_to_device(row)
        elif self._table_name() == "idle_gaps":
            gap = self._summary.gaps[row]
            start = gap.start + view.offset
            session.select(EventRef(view, gap.event))
            session.point_out(Place(start, start + gap.length, EventRef(view, gap.resumed)))
        else:
            session.go_to(EventRef(view, self.table.event_of(row)))

    def _go_to_device(self, row: int) -> None:
        view, index = self._session.current, self._index
        if view and index and self._summary:
            trace = index.trace
            work = dict(by_device(trace, index.work))[self._summary.devices[row].name]
            start, end = int(trace.ts[work].min()), int(trace.end(work).max())
            first = EventRef(view, int(work[0]))
            self._session.reveal(Place(start + view.offset, end + view.offset, first))

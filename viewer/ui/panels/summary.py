"""The Summary panel of a trace: device time, top kernels, top ops and idle gaps."""

import re

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QScrollArea, QTabBar, QWidget

from viewer.analysis.device_time import by_device, work_of
from viewer.analysis.steps import StepRange, markers_of, steps_of
from viewer.analysis.summary import TraceSummary, summarize
from viewer.base import formatting
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.model.trace import Trace
from viewer.ui import settings, widgets
from viewer.ui.panels.device_bars import DeviceBars
from viewer.ui.panels.search import Field
from viewer.ui.session import Session
from viewer.ui.widgets.table_view import TableView
from viewer.view.trace_view import EventRef

_TABLES = {"Top kernels": 1, "Top ops": 2, "Idle gaps": 3, "Devices": 0}


class StepChooser(QWidget):
    """All of a trace, or a range of its steps."""

    def __init__(self) -> None:
        super().__init__()
        self._trace: Trace | None = None
        self.marker, self.first, self.last = QComboBox(), QComboBox(), QComboBox()
        self._to = widgets.label("to")
        for box, name in (
            (self.marker, "Steps"),
            (self.first, "First step"),
            (self.last, "Last step"),
        ):
            box.setAccessibleName(name)
            box.setSizeAdjustPolicy(
                QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
            )
            box.setMinimumContentsLength(13 if box is self.marker else 2)
        self.setLayout(widgets.row(self.marker, self.first, self._to, self.last, gap=4))
        self.marker.currentIndexChanged.connect(self._list_steps)

    def offer(self, trace: Trace | None, markers: list[str]) -> None:
        self._trace = trace
        with QSignalBlocker(self.marker):
            self.marker.clear()
            self.marker.addItem("Whole trace")
            for marker in markers:
                self.marker.addItem(formatting.printable(marker, 40), marker)
        self._list_steps()

    def _list_steps(self) -> None:
        marker = self.marker.currentData()
        steps = steps_of(self._trace, marker) if self._trace is not None and marker else []
        numbers = [str(number) for number in sorted({step.number for step in steps})]
        for box in (self.first, self.last):
            with QSignalBlocker(box):
                box.clear()
                box.addItems(numbers)
        self.last.setCurrentIndex(len(numbers) - 1)
        for part in (self.first, self._to, self.last):
            part.setVisible(bool(numbers))

    def steps(self) -> StepRange | None:
        if not self.first.count():
            return None
        first, last = sorted(int(box.currentText()) for box in (self.first, self.last))
        return StepRange(first, last, self.marker.currentData())


class SummaryPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._trace: Trace | None = None  # what the panel describes, or is being computed for
        self._summary: TraceSummary | None = None
        self.scope = StepChooser()
        self.pattern = Field("Also count as communication (regex)", 260)
        self.pattern.setMinimumWidth(260)
        self.pattern.setToolTip(
            "NCCL, RCCL, HCCL and XCCL kernels count already. Press Enter to apply."
        )
        self.pattern.setText(str(settings.stored("communication", "")))
        self.which = QTabBar(drawBase=False, expanding=False)
        for title in _TABLES:
            self.which.addTab(title)
        self.bars, self.table = DeviceBars(), TableView("Summary")
        scrolling = QScrollArea(widgetResizable=True)
        scrolling.setFrameShape(QFrame.Shape.NoFrame)
        scrolling.setWidget(self.bars)
        scrolling.setMinimumWidth(270)
        left = widgets.column(widgets.row(self.scope, widgets.STRETCH, margin=3), scrolling)
        top = widgets.row(self.which, widgets.STRETCH, self.pattern, margin=2)
        right = widgets.column(top, self.table)
        self.setLayout(
            widgets.column(
                widgets.splitter((widgets.holding(left), 2), (widgets.holding(right), 7))
            )
        )

        for box in (self.scope.marker, self.scope.first, self.scope.last):
            box.activated.connect(self._compute)
        self.pattern.entered.connect(self._compute)
        self.which.currentChanged.connect(self._show_table)
        self.table.chosen.connect(self._go_to)
        self.bars.chosen.connect(self._go_to_device)
        session.current_changed.connect(self._view_changed)

    def showEvent(self, _: QShowEvent) -> None:
        self._view_changed()

    def _view_changed(self) -> None:
        view = self._session.current
        trace = view.document.checked.repaired if view else None
        if trace is self._trace:
            return
        self._trace = None
        self._session.tasks.drop("summary")
        self._show(None)
        if self.isVisible() and trace is not None and not trace.memory:  # only when looked at
            self._trace = trace
            self.scope.offer(None, [])
            self._compute(offering=True)

    def _compute(self, *_: object, offering: bool = False) -> None:
        trace, steps, pattern = self._trace, self.scope.steps(), self.pattern.text()
        if trace is None:
            return

        def work(_: Workers) -> tuple[object, list[str]]:
            try:
                return summarize(trace, steps, pattern), markers_of(trace) if offering else []
            except re.error as error:
                raise TracemendError(f"That is no regular expression: {error}.") from None

        def done(result: tuple[object, list[str]]) -> None:
            settings.store("communication", pattern)
            if offering:
                self.scope.offer(trace, result[1])
            assert isinstance(result[0], TraceSummary)
            self._show(result[0])

        self._session.tasks.start("summary", work, done)

    def _show(self, summary: TraceSummary | None) -> None:
        self._summary = summary
        self.bars.show_devices(summary.devices if summary else [])
        self.bars.setVisible(bool(summary))
        self._show_table()

    def _show_table(self) -> None:
        if self._summary:
            self.table.show_table(self._summary.tables()[_TABLES[self._title()]])
        else:
            self.table.clear()

    def _title(self) -> str:
        return self.which.tabText(self.which.currentIndex())

    def _go_to(self, row: int) -> None:
        session, view = self._session, self._session.current
        if not view or not self._summary:
            return
        if self._title() == "Devices":
            self._go_to_device(row)
            return
        ref = EventRef(view, self.table.event_of(row))
        if self._title() == "Idle gaps":
            gap = self._summary.gaps[row]
            session.select(ref)
            session.pointed_out.emit(
                gap.start + view.offset,
                gap.start + gap.length + view.offset,
                EventRef(view, gap.resumed),
            )
        else:
            session.go_to(ref)

    def _go_to_device(self, row: int) -> None:
        view, trace = self._session.current, self._trace
        if view and trace is not None and self._summary:
            work = dict(by_device(trace, work_of(trace)))[self._summary.devices[row].name]
            start, end = int(trace.ts[work].min()), int(trace.end(work).max())
            self._session.revealed.emit(
                start + view.offset, end + view.offset, EventRef(view, int(work[0]))
            )

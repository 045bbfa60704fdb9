"""Drop-down lists for choosing steps."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QWidget

from viewer.analysis.steps import StepRange, steps_of
from viewer.base import formatting
from viewer.model.trace import Trace
from viewer.ui import widgets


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
            if trace is not None and steps_of(trace)[0].event >= 0:
                self.marker.addItem("Steps")
            for marker in markers:
                self.marker.addItem(formatting.printable(marker, 40), marker)
        self._list_steps()

    def _list_steps(self) -> None:
        steps = []
        if self._trace is not None and self.marker.currentIndex() > 0:
            steps = steps_of(self._trace, self.marker.currentData())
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

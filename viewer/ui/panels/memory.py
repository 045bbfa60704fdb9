"""The Memory panel of a snapshot: what is alive at the peak, or at a chosen moment."""

from PySide6.QtWidgets import QComboBox

from viewer.analysis.memory_use import alive_at
from viewer.base import formatting
from viewer.model.memory import DeviceMemory
from viewer.ui import widgets
from viewer.ui.panels.panel import Panel
from viewer.ui.session import Session
from viewer.ui.widgets.table_view import TableView
from viewer.view.trace_view import EventRef, TraceView


class MemoryPanel(Panel):
    title = "Memory"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._devices: list[DeviceMemory] = []
        self.device = QComboBox()
        self.device.setAccessibleName("Device")
        self.caption = widgets.label(shrinks=True)
        self.peak = widgets.button("Back to the Peak", self._show_peak)
        self.table = TableView("Allocations")
        top = widgets.row(self.device, self.caption, self.peak, margin=5)
        top.setStretch(1, 1)
        self.setLayout(widgets.column(top, self.table))
        self.device.activated.connect(self._show_peak)
        self.table.chosen.connect(self._select)
        session.current_changed.connect(self._view_changed)

    def applies(self) -> bool:
        return bool(self._session.current and self._session.current.trace.memory)

    def _view_changed(self) -> None:
        memory = self._session.current and self._session.current.trace.memory
        self._devices = [device for device in memory.devices if device.active] if memory else []
        self.device.clear()
        self.device.addItems([device.name for device in self._devices])
        self.device.setVisible(len(self._devices) > 1)
        self.caption.setText("No device allocated anything.")
        self.table.clear()
        self._show_peak()

    def _show_peak(self) -> None:
        if self._devices and self._session.current:
            device = self._devices[self.device.currentIndex()]
            self.show_moment(self._session.current, device, int(device.allocated.argmax()))

    def show_moment(self, view: TraceView, device: DeviceMemory, step: int) -> None:
        self._session.make_current(view)
        self.device.setCurrentText(device.name)
        at_peak, time = step == device.allocated.argmax(), int(device.times[step])
        self._session.choose_moment(None if at_peak else time + view.offset)
        self.peak.setVisible(not at_peak)
        when = formatting.duration(time - view.scene.start)
        allocated, reserved = (
            formatting.size(curve[step]) for curve in (device.allocated, device.reserved)
        )
        state = f"{allocated} allocated, {reserved} reserved."
        if at_peak:
            self.caption.setText(
                f"Alive at the peak, {when}: {state} Click the bands for another moment."
            )
        else:
            self.caption.setText(f"Alive at {when}: {state}")
        self.table.show_table(alive_at(view.trace, device, step))

    def _select(self, row: int) -> None:
        if view := self._session.current:
            self._session.go_to(EventRef(view, self.table.event_of(row)))

"""For each device, a bar of where its time went."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from viewer.analysis.device_time import DeviceTime
from viewer.base import formatting
from viewer.ui.theme import theme

_COMPUTE, _COMMUNICATION, _COPIES = "#4F92DB", "#E8A23C", "#58B89C"


def _parts(device: DeviceTime) -> list[tuple[str, int, str]]:
    """They add up to the span."""
    parts = [
        ("Compute", device.compute_ns - device.overlap_ns, _COMPUTE),
        ("Overlap", device.overlap_ns, _COMPUTE),
        ("Communication", device.communication_ns - device.overlap_ns, _COMMUNICATION),
        ("Copies", device.copy_ns, _COPIES),
        ("Idle", device.idle_ns, theme().line),
    ]
    if device.unrecorded_ns:
        parts.append(("Not recorded", device.unrecorded_ns, theme().warning))
    return parts


class DeviceBars(QWidget):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._devices: Sequence[DeviceTime] = []
        self.setAccessibleName("Device time")

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 3

    @property
    def _pitch(self) -> int:
        return (2 + max(map(len, map(_parts, self._devices)), default=0)) * self._line + 14

    def show_devices(self, devices: Sequence[DeviceTime]) -> None:
        self._devices = devices
        self.setMinimumHeight(self._pitch * len(devices))
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (index := int(event.position().y() // self._pitch)) < len(self._devices):
            self.chosen.emit(index)

    def paintEvent(self, _: QPaintEvent) -> None:
        colours, line, width = theme(), self._line, self.width() - 20
        left, right = (
            Qt.AlignmentFlag.AlignVCenter,
            Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight,
        )
        with QPainter(self) as painter:

            def write(
                x: float, y: float, room: float, text: str, side: Qt.AlignmentFlag, ink: str
            ) -> None:
                painter.setPen(QColor(ink))
                painter.drawText(QRectF(x, y, room, line), side, text)

            def fill(box: QRectF, name: str, colour: str) -> None:
                painter.fillRect(box, QColor(colour))
                if name == "Overlap":
                    painter.fillRect(
                        box, QBrush(QColor(_COMMUNICATION), Qt.BrushStyle.Dense4Pattern)
                    )

            painter.fillRect(self.rect(), QColor(colours.base))
            for index, device in enumerate(self._devices):
                top, x = index * self._pitch + 4, 10.0
                write(10, top, width, formatting.printable(device.name, 30), left, colours.text)
                write(
                    10,
                    top,
                    width,
                    f"over {formatting.duration(device.span_ns)}",
                    right,
                    colours.faint,
                )
                for number, (name, time, colour) in enumerate(_parts(device)):
                    share, y = time / max(device.span_ns, 1), top + (number + 2) * line + 5
                    fill(QRectF(x, top + line + 1, share * width, line), name, colour)
                    x += share * width
                    fill(QRectF(10, y + line / 2 - 5, 10, 10), name, colour)
                    ink = colours.text if time else colours.faint
                    write(26, y, width, name, left, ink)
                    write(10, y, width - 54, formatting.duration(time), right, ink)
                    write(10, y, width, f"{share:.1%}", right, colours.faint)

"""Peaks of a memory snapshot, and who holds the memory."""

from viewer.base.arrays import group_by
from viewer.model.categories import Role
from viewer.model.memory import DeviceMemory
from viewer.model.table import Column, Table, Unit
from viewer.model.trace import Trace

_DEVICE_COLUMNS = (
    Column("name", "Device"),
    Column("peak_allocated_bytes", "Peak allocated", Unit.BYTES),
    Column("peak_reserved_bytes", "Peak reserved", Unit.BYTES),
    Column("out_of_memory_events", "Out of memory", Unit.COUNT),
    Column("annotations", "Annotations", Unit.COUNT),
)
_ALIVE_COLUMNS = (
    Column("name", "Line of code"),
    Column("count", "Allocations", Unit.COUNT),
    Column("size_bytes", "Size", Unit.BYTES),
    Column("largest_bytes", "Largest", Unit.BYTES),
)


def device_table(trace: Trace) -> Table:
    assert trace.memory
    tracks = trace.track[trace.is_slice() & (trace.role == Role.ANNOTATION)].tolist()
    annotated = [trace.tracks[track].pid for track in tracks]
    rows = (
        (
            device.name,
            int(device.allocated.max()),
            int(device.reserved.max()),
            len(device.out_of_memory),
            annotated.count(device.index),
        )
        for device in trace.memory.devices
        if device.active
    )
    return Table.of_rows("Devices", _DEVICE_COLUMNS, rows)


def alive_at(trace: Trace, device: DeviceMemory, step: int, title: str = "Alive") -> Table:
    """The allocations at one step of the curves, by the user's line of code, largest first."""
    assert trace.memory
    size = trace.memory.size
    alive = device.allocations[(device.born <= step) & (device.freed > step)]
    lines = sorted(group_by(trace.name[alive], alive), key=lambda line: -size[line[1]].sum())
    rows = (
        (trace.strings[name], len(events), int(size[events].sum()), int(size[events].max()))
        for name, events in lines
    )
    largest = [int(events[size[events].argmax()]) for _, events in lines]
    return Table.of_rows(title, _ALIVE_COLUMNS, rows, largest)

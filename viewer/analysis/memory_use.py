"""Peaks of a memory snapshot, and who holds the memory."""

from typing import NamedTuple

from viewer.base.arrays import group_by
from viewer.model.categories import Role
from viewer.model.memory import DeviceMemory
from viewer.model.trace import Trace


class DeviceUse(NamedTuple):
    name: str
    peak_allocated_bytes: int
    peak_reserved_bytes: int
    out_of_memory_events: int
    annotations: int


class Holder(NamedTuple):
    line: str
    allocations: int
    size: int
    largest: int
    event: int  # the largest


def device_uses(trace: Trace) -> list[DeviceUse]:
    assert trace.memory
    tracks = trace.track[trace.is_slice() & (trace.role == Role.ANNOTATION)].tolist()
    annotated = [trace.tracks[track].pid for track in tracks]
    return [
        DeviceUse(
            device.name,
            int(device.allocated.max()),
            int(device.reserved.max()),
            len(device.out_of_memory),
            annotated.count(device.index),
        )
        for device in trace.memory.devices
        if device.active
    ]


def alive_at(trace: Trace, device: DeviceMemory, step: int) -> list[Holder]:
    """The allocations at one step of the curves, by the user's line of code, largest first."""
    assert trace.memory
    alive = device.allocations[(device.born <= step) & (device.freed > step)]
    holders = []
    for name, events in group_by(trace.name[alive], alive):
        sizes = trace.memory.size[events]
        largest = int(sizes.max()), int(events[sizes.argmax()])
        holders.append(Holder(trace.strings[name], len(events), int(sizes.sum()), *largest))
    return sorted(holders, key=lambda holder: -holder.size)

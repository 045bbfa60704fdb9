"""The summary of a trace or snapshot, which the window, the command and the report all show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viewer.analysis import totals
from viewer.analysis.device_time import DeviceTime, device_times, work_of
from viewer.analysis.gaps import Gap, longest_gaps
from viewer.analysis.memory_use import DeviceUse, Holder, alive_at, device_uses
from viewer.analysis.steps import StepRange, intervals_of, launched_during
from viewer.analysis.totals import Total
from viewer.base import formatting
from viewer.base.errors import TracemendError
from viewer.model.categories import ROLE_NAMES, Role
from viewer.model.kernel_names import short_name
from viewer.model.trace import Trace


class Column(NamedTuple):
    title: str
    unit: str = "text"  # or "count", "ns", "bytes"

    def show(self, value: object) -> str:
        if value is None:
            return ""
        if not isinstance(value, int | float):
            return formatting.printable(short_name(str(value)), 300)
        if self.unit == "ns":
            return formatting.duration(value)
        if self.unit == "bytes/s":
            return f"{value / 1e9:.3g} GB/s"
        return formatting.size(value) if self.unit == "bytes" else f"{value:,}"


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[Column, ...]
    rows: list[tuple[object, ...]]
    events: list[int]  # where each row leads, or -1


def times(*titles: str) -> tuple[Column, ...]:
    return tuple(Column(title, "ns") for title in titles)


@dataclass(frozen=True)
class TraceSummary:
    scope: str
    origin: int
    devices: list[DeviceTime]
    kernels: list[Total]
    ops: list[Total]
    gaps: list[Gap]

    def tables(self) -> list[Table]:
        name, calls = Column("Name"), Column("Calls", "count")
        return [
            Table(
                "Devices",
                (
                    Column("Device"),
                    Column("Events", "count"),
                    *times("Span", "Idle", "Compute", "Communication", "Overlap", "Copies"),
                ),
                [tuple(device) for device in self.devices],
                [-1] * len(self.devices),
            ),
            Table(
                "Top kernels",
                (name, calls, *times("Total", "Mean", "Slowest")),
                [(k.name, k.calls, k.total, k.mean, k.longest) for k in self.kernels],
                [kernel.event for kernel in self.kernels],
            ),
            Table(
                "Top ops",
                (name, calls, *times("Device time", "Directly", "Most in one call")),
                [(op.name, op.calls, op.total, op.self_time, op.longest) for op in self.ops],
                [op.event for op in self.ops],
            ),
            Table(
                "Idle gaps",
                (Column("The CPU was in"), Column("Device"), *times("At", "Idle for")),
                [(g.host, g.device, g.start - self.origin, g.length) for g in self.gaps],
                [gap.event for gap in self.gaps],
            ),
        ]


@dataclass(frozen=True)
class SnapshotSummary:
    devices: list[DeviceUse]
    at_peak: list[list[Holder]]
    scope: str = "whole snapshot"

    def tables(self) -> list[Table]:
        devices = Table(
            "Devices",
            (
                Column("Device"),
                Column("Peak allocated", "bytes"),
                Column("Peak reserved", "bytes"),
                Column("Out of memory", "count"),
                Column("Annotations", "count"),
            ),
            [tuple(device) for device in self.devices],
            [-1] * len(self.devices),
        )
        return [devices] + [
            holder_table(f"Alive at the peak of {device.name}", holders)
            for device, holders in zip(self.devices, self.at_peak, strict=True)
        ]


def holder_table(title: str, holders: list[Holder]) -> Table:
    sizes = Column("Size", "bytes"), Column("Largest", "bytes")
    columns = Column("Line of code"), Column("Allocations", "count"), *sizes
    return Table(title, columns, [h[:4] for h in holders], [h.event for h in holders])


def totals_table(rows: list[Total]) -> Table:
    head = Column("Name"), Column("Kind"), Column("Count", "count")
    return Table(
        "Selection",
        (*head, *times("Total", "Self", "Mean", "Max")),
        [
            (r.name, ROLE_NAMES[r.role], r.calls, r.total, r.self_time, r.mean, r.longest)
            for r in rows
        ],
        [row.event for row in rows],
    )


def summarize(
    trace: Trace, steps: StepRange | None = None, communication: str = ""
) -> TraceSummary | SnapshotSummary:
    if trace.memory:
        if steps:
            raise TracemendError("A snapshot is summarised whole; --steps is for traces.")
        active = [device for device in trace.memory.devices if device.active]
        peaks = [alive_at(trace, device, int(device.allocated.argmax())) for device in active]
        return SnapshotSummary(device_uses(trace), peaks)
    work = work_of(trace)
    if steps:
        work = work[launched_during(trace, work, intervals_of(trace, steps))]
    kernels = work[trace.role[work] == Role.KERNEL]
    lengths = np.maximum(trace.dur[kernels], 0)
    return TraceSummary(
        str(steps or "whole trace"),
        trace.extent()[0],
        device_times(trace, work, communication),
        totals.by_name(trace, kernels, lengths, lengths),
        totals.ops_by_device_time(trace, work),
        longest_gaps(trace, work),
    )

"""The summary of a trace or snapshot, which the window, the command and the report all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from viewer.analysis import totals
from viewer.analysis.device_time import DeviceTime, device_times
from viewer.analysis.gaps import Gap, longest_gaps
from viewer.analysis.index import TraceIndex
from viewer.analysis.memory_use import alive_at, device_table
from viewer.analysis.steps import StepRange, intervals_of, launched_during
from viewer.analysis.totals import Total
from viewer.base.errors import TracemendError
from viewer.model.categories import ROLE_NAMES, Role
from viewer.model.table import Column, Table, Unit, time_columns

_NAME, _CALLS = Column("name", "Name"), Column("count", "Calls", Unit.COUNT)


@dataclass(frozen=True)
class Summary:
    """Tables by name, "devices" first. A trace's also has what the window draws from."""

    kind: Literal["trace", "snapshot"]
    scope: str
    tables: Mapping[str, Table]
    devices: Sequence[DeviceTime] = ()
    gaps: Sequence[Gap] = ()


def summarize(
    index: TraceIndex,
    steps: StepRange | None = None,
    communication: str = "",
    origin: int | None = None,
) -> Summary:
    """Times count from `origin`, which is by default the start of the trace."""
    trace = index.trace
    if trace.memory:
        if steps:
            raise TracemendError("A snapshot is summarised whole; --steps is for traces.")
        tables = {"devices": device_table(trace)}
        for device in trace.memory.devices:
            if device.active:
                title = f"Alive at the peak of {device.name}"
                tables[device.name] = alive_at(trace, device, int(device.allocated.argmax()), title)
        return Summary("snapshot", "whole snapshot", tables)
    work = index.work
    if steps:
        work = work[launched_during(trace, index.links, work, intervals_of(trace, steps))]
    devices, gaps = device_times(trace, work, communication), longest_gaps(index, work)
    tables = {
        "devices": _device_table(devices),
        "kernels": _kernel_table(totals.of_work(trace, work[trace.role[work] == Role.KERNEL])),
        "ops": _op_table(totals.ops_by_device_time(index, work)),
        "idle_gaps": _gap_table(gaps, trace.extent()[0] if origin is None else origin),
    }
    return Summary("trace", str(steps or "whole trace"), tables, devices, gaps)


def _device_table(devices: list[DeviceTime]) -> Table:
    times = time_columns(
        span_ns="Span",
        idle_ns="Idle",
        compute_ns="Compute",
        communication_ns="Communication",
        overlap_ns="Overlap",
        copy_ns="Copies",
    )
    columns = Column("name", "Device"), Column("events", "Events", Unit.COUNT), *times
    return Table.of_rows("Devices", columns, devices)


def _kernel_table(kernels: list[Total]) -> Table:
    columns = _NAME, _CALLS, *time_columns(total_ns="Total", mean_ns="Mean", max_ns="Slowest")
    rows = ((k.name, k.calls, k.total, k.mean, k.longest) for k in kernels)
    return Table.of_rows("Top kernels", columns, rows, [kernel.event for kernel in kernels])


def _op_table(ops: list[Total]) -> Table:
    times = time_columns(device_ns="Device time", direct_ns="Directly", max_ns="Most in one call")
    rows = ((op.name, op.calls, op.total, op.self_time, op.longest) for op in ops)
    return Table.of_rows("Top ops", (_NAME, _CALLS, *times), rows, [op.event for op in ops])


def _gap_table(gaps: list[Gap], origin: int) -> Table:
    where = Column("host", "The CPU was in"), Column("device", "Device")
    columns = *where, *time_columns(at_ns="At", idle_ns="Idle for")
    rows = ((gap.host, gap.device, gap.start - origin, gap.length) for gap in gaps)
    return Table.of_rows("Idle gaps", columns, rows, [gap.event for gap in gaps])


def selection_table(found: list[Total]) -> Table:
    times = time_columns(total_ns="Total", self_ns="Self", mean_ns="Mean", max_ns="Max")
    columns = _NAME, Column("kind", "Kind"), Column("count", "Count", Unit.COUNT), *times
    rows = (
        (t.name, ROLE_NAMES[t.role], t.calls, t.total, t.self_time, t.mean, t.longest)
        for t in found
    )
    return Table.of_rows("Selection", columns, rows, [total.event for total in found])

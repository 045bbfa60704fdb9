"""The summary of a trace or snapshot, which the window, the command and the report all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from viewer.analysis.caveats import caveats
from viewer.analysis.device_time import DeviceTime, device_times
from viewer.analysis.gaps import Gap, longest_gaps
from viewer.analysis.memory_use import alive_at, device_table
from viewer.analysis.scope import Scope
from viewer.analysis.totals import Total
from viewer.analysis.work_tables import kernel_table, op_table
from viewer.base.errors import TracemendError
from viewer.model.categories import ROLE_NAMES
from viewer.model.table import Column, Table, Unit, time_columns


@dataclass(frozen=True)
class Summary:
    """Tables by name, "devices" first. A trace's also has what the window draws from."""

    kind: Literal["trace", "snapshot"]
    scope: str
    tables: Mapping[str, Table]
    devices: Sequence[DeviceTime] = ()
    gaps: Sequence[Gap] = ()
    caveats: Sequence[str] = ()


def summarize(scope: Scope, origin: int | None = None) -> Summary:
    """Times count from `origin`, which is by default the start of the trace."""
    trace = scope.trace
    if trace.memory:
        if scope.intervals is not None:
            raise TracemendError("A snapshot is summarised whole; --steps is for traces.")
        tables = {"devices": device_table(trace)}
        for device in trace.memory.devices:
            if device.active:
                title = f"Alive at the peak of {device.name}"
                tables[device.name] = alive_at(trace, device, int(device.allocated.argmax()), title)
        return Summary("snapshot", "whole snapshot", tables)
    devices, gaps = device_times(scope), longest_gaps(scope)
    ops = op_table(scope)
    with_work = sum(time > 0 for time in ops.data["device_ns"])
    tables = {
        "devices": _device_table(devices),
        "kernels": kernel_table(scope),
        "ops": ops.head(with_work) if with_work else ops,
        "idle_gaps": _gap_table(gaps, trace.extent()[0] if origin is None else origin),
    }
    return Summary("trace", scope.title, tables, devices, gaps, caveats(scope))


def _device_table(devices: list[DeviceTime]) -> Table:
    times = time_columns(
        span_ns="Span",
        idle_ns="Idle",
        compute_ns="Compute",
        communication_ns="Communication",
        overlap_ns="Overlap",
        copy_ns="Copies",
    )
    is_partial = any(device.unrecorded_ns for device in devices)
    unrecorded = Column("unrecorded_ns", "Not recorded", Unit.NANOSECONDS, is_shown=is_partial)
    columns = Column("name", "Device"), Column("events", "Events", Unit.COUNT), *times, unrecorded
    return Table.of_rows("Devices", columns, devices)


def _gap_table(gaps: list[Gap], origin: int) -> Table:
    where = Column("host", "The CPU was in"), Column("device", "Device")
    columns = *where, *time_columns(at_ns="At", idle_ns="Idle for")
    rows = ((gap.host, gap.device, gap.start - origin, gap.length) for gap in gaps)
    return Table.of_rows("Idle gaps", columns, rows, [gap.event for gap in gaps])


def selection_table(found: list[Total]) -> Table:
    times = time_columns(total_ns="Total", self_ns="Self", mean_ns="Mean", max_ns="Max")
    columns = (
        Column("name", "Name"),
        Column("kind", "Kind"),
        Column("count", "Count", Unit.COUNT),
        *times,
    )
    rows = (
        (t.name, ROLE_NAMES[t.role], t.calls, t.total, t.self_time, t.mean, t.longest)
        for t in found
    )
    return Table.of_rows("Selection", columns, rows, [total.event for total in found])

"""Where a device's time goes: compute, communication, copies and idleness."""

import re
from typing import NamedTuple

import numpy as np

from viewer.analysis.scope import Scope
from viewer.base.arrays import EventIds, Mask, covered, covered_within
from viewer.model import producers
from viewer.model.categories import Role
from viewer.model.kernel_names import is_collective
from viewer.model.trace import Trace


class DeviceTime(NamedTuple):
    """How one device spent its span. docs/commands.md defines the figures."""

    name: str
    events: int
    span_ns: int
    idle_ns: int
    compute_ns: int
    communication_ns: int
    overlap_ns: int
    copy_ns: int  # with no kernel running
    unrecorded_ns: int  # with no work in the trace, though some was launched


def communicates(trace: Trace, work: EventIds, also: str = "") -> Mask:
    """Which are collective kernels. `also` is a regular expression for further ones."""
    found = trace.named(
        lambda name: is_collective(name) or (also and re.search(also, name, re.I)), work
    )
    filed = [text.endswith(producers.COMMUNICATION_CATEGORY) for text in trace.strings]
    found |= np.array(filed)[trace.category[work]]
    found &= trace.role[work] == Role.KERNEL
    return found


def device_times(scope: Scope) -> list[DeviceTime]:
    trace, result = scope.trace, []
    for device in scope.devices:
        starts, ends = trace.ts[device.work], trace.end(device.work)
        is_kernel = trace.role[device.work] == Role.KERNEL
        collective = communicates(trace, device.work, scope.communication)
        busy = int((device.busy[1] - device.busy[0]).sum())
        kernels, compute, communication = (
            covered(starts[some], ends[some])
            for some in (is_kernel, is_kernel & ~collective, collective)
        )
        unrecorded = int(covered_within(device.unrecorded, *device.gaps).sum())
        result.append(
            DeviceTime(
                name=device.name,
                events=len(device.work),
                span_ns=device.length,
                idle_ns=device.length - busy - unrecorded,
                compute_ns=compute,
                communication_ns=communication,
                overlap_ns=compute + communication - kernels,
                copy_ns=busy - kernels,
                unrecorded_ns=unrecorded,
            )
        )
    return result

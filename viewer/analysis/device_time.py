"""Where a device's time goes: compute, communication, copies and idleness."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array, EventIds, Mask, covered, group_by
from viewer.model.categories import Role, is_work
from viewer.model.trace import Id, Trace

COMMUNICATION = r"\b(?:nccl|rccl|msccl|hccl|hcom_|xccl|oneccl)"


class DeviceTime(NamedTuple):
    name: str
    events: int
    span_ns: int
    idle_ns: int
    compute_ns: int
    communication_ns: int
    overlap_ns: int
    copy_ns: int  # with no kernel running


def work_of(trace: Trace) -> EventIds:
    return trace.valid_indexes(trace.is_slice() & is_work(trace.role))


def device_name(trace: Trace, pid: Id) -> str:
    process = trace.processes[pid]
    vendor = "MTIA" if any(text.startswith("mtia_") for text in trace.strings[:500]) else "GPU"
    name = process.device or (f"{vendor} {pid}" if isinstance(pid, int) else str(pid))
    return f"{process.rank} · {name}" if process.rank else name


def by_device(trace: Trace, work: EventIds) -> Iterator[tuple[str, Array]]:
    found = [some for _, some in group_by(trace.process_of_track[trace.track[work]], work)]
    named = [(device_name(trace, trace.track_of(some[0]).pid), some) for some in found]
    yield from sorted(named, key=lambda pair: (len(pair[0]), pair[0]))


def communicates(trace: Trace, work: EventIds, also: str = "") -> Mask:
    """Which are collective kernels. `also` is a regular expression for further ones."""
    patterns = [re.compile(pattern, re.I) for pattern in (COMMUNICATION, also) if pattern]
    named = np.zeros(len(trace.strings), bool)
    for index in np.unique(trace.name[work]).tolist():
        named[index] = any(pattern.search(trace.strings[index]) for pattern in patterns)
    filed = np.array([text.endswith("collective_comm") for text in trace.strings])
    found: Array = named[trace.name[work]] | filed[trace.category[work]]
    found &= trace.role[work] == Role.KERNEL
    return found


def device_times(trace: Trace, work: EventIds, also: str = "") -> list[DeviceTime]:
    result = []
    for name, events in by_device(trace, work):
        starts, ends = trace.ts[events], trace.end(events)
        is_kernel, collective = trace.role[events] == Role.KERNEL, communicates(trace, events, also)
        busy, kernels, compute, communication = (
            covered(starts[some], ends[some])
            for some in (slice(None), is_kernel, is_kernel & ~collective, collective)
        )
        span = int(ends.max() - starts.min())
        times = span, span - busy, compute, communication, compute + communication - kernels
        result.append(DeviceTime(name, len(events), *times, busy - kernels))
    return result

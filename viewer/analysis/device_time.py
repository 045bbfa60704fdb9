"""Where a device's time goes: compute, communication, copies and idleness."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array, EventIds, Mask, covered, group_by
from viewer.model import producers
from viewer.model.categories import Role
from viewer.model.trace import Id, Trace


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


def device_name(trace: Trace, pid: Id) -> str:
    process = trace.processes[pid]
    name = process.device or (f"{trace.device_kind} {pid}" if isinstance(pid, int) else str(pid))
    return f"{process.rank} · {name}" if process.rank else name


def by_device(trace: Trace, work: EventIds) -> Iterator[tuple[str, Array]]:
    found = [some for _, some in group_by(trace.process_of_track[trace.track[work]], work)]
    named = [(device_name(trace, trace.track_of(some[0]).pid), some) for some in found]
    yield from sorted(named, key=lambda pair: (len(pair[0]), pair[0]))


def communicates(trace: Trace, work: EventIds, also: str = "") -> Mask:
    """Which are collective kernels. `also` is a regular expression for further ones."""
    patterns = [re.compile(pattern, re.I) for pattern in (producers.COMMUNICATION, also) if pattern]
    named = np.zeros(len(trace.strings), bool)
    for index in np.unique(trace.name[work]).tolist():
        named[index] = any(pattern.search(trace.strings[index]) for pattern in patterns)
    filed = np.array([text.endswith(producers.COMMUNICATION_CATEGORY) for text in trace.strings])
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
        result.append(
            DeviceTime(
                name=name,
                events=len(events),
                span_ns=span,
                idle_ns=span - busy,
                compute_ns=compute,
                communication_ns=communication,
                overlap_ns=compute + communication - kernels,
                copy_ns=busy - kernels,
            )
        )
    return result

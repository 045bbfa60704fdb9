"""The longest times that a device sat idle, and what the host was doing meanwhile."""

from typing import NamedTuple

import numpy as np

from viewer.analysis.device_time import by_device
from viewer.analysis.frames import is_own_code
from viewer.base import formatting
from viewer.base.arrays import Array, EventIds, union
from viewer.model.categories import Role, is_host
from viewer.model.kernel_names import short_name
from viewer.model.links import links_of
from viewer.model.trace import Trace


class Gap(NamedTuple):
    device: str
    start: int
    length: int
    resumed: int  # the work that ends it
    host: str
    event: int  # the host slice that explains it best, or else `resumed`


def longest_gaps(trace: Trace, work: EventIds, count: int = 10) -> list[Gap]:
    found: list[tuple[int, int, str, Array]] = []
    for device, events in by_device(trace, work):
        starts, ends = union(trace.ts[events], trace.end(events))
        lengths = starts[1:] - ends[:-1]
        for at in np.argsort(-lengths)[:count].tolist():
            found.append((int(lengths[at]), int(ends[at]), device, events))
    found = sorted(found, key=lambda gap: -gap[0])[:count]
    if not found:
        return []
    on_host = trace.is_slice() & (is_host(trace.role) | (trace.role == Role.UNKNOWN))
    ends = trace.ts + trace.dur
    gaps = []
    for length, start, device, events in found:
        host = np.flatnonzero(on_host & (trace.ts < start + length) & (ends > start))
        resumed = int(events[(trace.ts[events] == start + length).argmax()])
        gaps.append(
            Gap(
                device,
                start,
                length,
                resumed,
                *_explain(trace, host, start, start + length, resumed),
            )
        )
    return gaps


def _explain(trace: Trace, host: EventIds, start: int, end: int, resumed: int) -> tuple[str, int]:
    launch = int(links_of(trace).launch_of[resumed])
    if launch >= 0 and trace.ts[launch] + trace.dur[launch] < start:
        return "next work already queued: the device was waiting for something else", resumed
    shared = np.minimum(trace.end(host), end) - np.maximum(trace.ts[host], start)
    mostly = host[2 * shared >= end - start]
    if launch >= 0:
        thread = trace.home_of_track[trace.track[mostly]]
        here = thread == trace.home_of_track[trace.track[launch]]
        mostly = mostly[here] if here.any() else mostly
    innermost: dict[int, int] = {}
    for event in mostly[np.argsort(-trace.dur[mostly], kind="stable")].tolist():
        if trace.role[event] != Role.PYTHON or is_own_code(trace.name_of(event)):
            innermost[int(trace.role[event])] = event
    path = sorted(innermost.values(), key=lambda event: -trace.dur[event])
    words = [formatting.printable(short_name(trace.name_of(event)), 60) for event in path]
    if not innermost.keys() & {Role.OP, Role.LAUNCH, Role.UNKNOWN}:
        ops = int((trace.role[host] == Role.OP).sum())
        words.append(formatting.counted(ops, "short op") if ops else "no op running")
    return " › ".join(words), path[-1] if path else resumed

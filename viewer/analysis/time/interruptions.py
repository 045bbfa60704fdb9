"""What keeps the host from launching for long: known interruptions, and other stalls."""

from typing import NamedTuple

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.scope import Scope
from viewer.base.arrays import EventIds, among, group_by, no_events, numbered
from viewer.base.intervals import Intervals, covered_within, difference, joined, union
from viewer.model.categories import Role
from viewer.model.producers.calls import ALLOCATOR_CALL, FREE_CALL, KERNEL_LAUNCH
from viewer.model.producers.labels import COMPILING, GARBAGE_COLLECTION, PROFILER_OVERHEAD
from viewer.model.trace import Trace

# In ns. A launch takes some 5 µs, and Python gets from one to the next in well under a millisecond.
LONG_LAUNCH = 500_000
LONG_PAUSE = 3_000_000
# Libraries call `cudaFree(0)` to start up. Really freeing takes about a millisecond.
LONG_FIRST_FREE = 10_000_000
_LONG_FOR_ANY_FREE = 100_000_000


class Interruptions(NamedTuple):
    """The slices whose names say why the host is held up in them."""

    profiler: EventIds
    compiling: EventIds  # also the loading of kernels, and libraries starting up
    allocating: EventIds
    collecting: EventIds

    def time(self, trace: Trace) -> Intervals:
        return trace.time_of(np.concatenate(self))


def interruptions_of(index: TraceIndex) -> Interruptions:
    trace = index.trace
    overhead = trace.slices_named(PROFILER_OVERHEAD.match)
    allocating = trace.slices_named(ALLOCATOR_CALL.match)
    allocating = allocating[trace.role[allocating] == Role.LAUNCH]
    starting_up = _starting_up(index, allocating)
    return Interruptions(
        profiler=overhead[trace.role[overhead] == Role.PROFILER],
        compiling=np.r_[trace.slices_named(COMPILING.match), starting_up],
        allocating=allocating[~among(allocating, starting_up)],
        collecting=trace.slices_named(GARBAGE_COLLECTION.match),
    )


def _starting_up(index: TraceIndex, calls: EventIds) -> EventIds:
    """Return the long frees in the first step, with which libraries initialise CUDA."""
    trace = index.trace
    frees = calls[trace.named(FREE_CALL.match, calls)]
    frees = frees[np.argsort(trace.ts[frees], kind="stable")]
    min_ns = np.full(len(frees), _LONG_FOR_ANY_FREE)
    min_ns[numbered(trace.thread_of(frees))[0]] = LONG_FIRST_FREE
    found: EventIds = frees[(trace.dur[frees] > min_ns) & (trace.ts[frees] < index.steps[0].end)]
    return found


def first_calls(index: TraceIndex, interruptions: Interruptions) -> EventIds:
    """Find what a program pays for once: compiling, loading kernels, and getting its memory."""
    trace, allocating = index.trace, interruptions.allocating
    is_free = trace.named(lambda name: "Free" in name or "Release" in name, allocating)
    work, launches = index.links.launched_work(trace)
    order = np.argsort(trace.ts[launches], kind="stable")
    firsts = launches[order][numbered(trace.name[work[order]])[0]]
    is_loading = (trace.dur[firsts] > LONG_LAUNCH) & trace.named(KERNEL_LAUNCH.fullmatch, firsts)
    # Memory that is also given back is churn, and not the start.
    allocating = no_events() if 2 * is_free.sum() >= (~is_free).sum() else allocating
    return np.concatenate([interruptions.compiling, allocating, firsts[is_loading]])


class Stalls(NamedTuple):
    """When the CPU spends a long time in one launch or between two, for no known reason."""

    time: Intervals
    launches: EventIds  # all of the processes that launch onto the device, stalled or not


def stalls_of(scope: Scope, interruptions: Interruptions) -> Stalls:
    index, trace, whole = scope.index, scope.trace, scope.whole
    is_launch = trace.named(KERNEL_LAUNCH.fullmatch) & (trace.role == Role.LAUNCH)
    is_launch[index.links.launched_work(trace)[1]] = True
    launches = trace.valid_indexes(is_launch & trace.is_slice())
    ours = index.links.launch_of[whole.main_breakdown.work]
    if (ours >= 0).any():
        processes = np.bincount(trace.process_of(ours[ours >= 0]), minlength=len(trace.tracks))
        launches = launches[processes[trace.process_of(launches)] > 0]

    first, last = whole.step_bounds.extent
    found = []
    for process, calls in group_by(trace.process_of(launches), launches):
        waits = np.r_[index.blocking_calls, index.loading]
        waiting = trace.time_of(waits[trace.process_of(waits) == process])
        excused = joined(waiting, interruptions.time(trace))
        begun, returned = trace.time_of(calls)
        pauses = np.r_[min(first, begun[0]), returned], np.r_[begun, max(last, returned[-1])]
        in_calls = trace.ts[calls], trace.end(calls)
        for (starts, ends), min_ns in ((in_calls, LONG_LAUNCH), (pauses, LONG_PAUSE)):
            is_long = ends - starts > min_ns
            starts, ends = starts[is_long], ends[is_long]
            is_long = ends - starts - covered_within(excused, starts, ends) > min_ns
            found.append(difference(union(starts[is_long], ends[is_long]), excused))
    return Stalls(joined(*found), launches)

"""Where the host waits: in blocking calls, for a full launch queue, for collectives and data."""

from collections.abc import Iterator

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.index.waits import ALL_STREAMS
from viewer.analysis.replay.device_side import DeviceSide
from viewer.analysis.replay.graph import Certainty, Edges, Kind, edges_of
from viewer.analysis.replay.host_side import HostSide
from viewer.base.arrays import Array, EventIds, Mask, among, group_by, lookup
from viewer.model.categories import Role
from viewer.model.producers.calls import (
    DEVICE_SYNCHRONIZE,
    EVENT_SYNCHRONIZE,
    FREE_CALL,
    PAGEABLE_COPY,
    SYNCHRONIZE,
)

CALLS_OWN_COST = 5_000  # ns; what a call that waits would take if it had nothing to wait for
QUEUE_DEPTH = 1024  # launches that can be pending before the next one blocks
# Large arguments fill the queue with fewer launches. A slow one behind this many was blocked.
_DEEP_QUEUE = 256
# Work that a thread has waited for needs no second edge, unless a change removes the first wait.
# Only this many of the busiest streams get one, or edges would grow with calls times streams.
_STREAMS_AWAITED_AGAIN = 16


class HostWaits:
    """Makes the edges from GPU work to the calls that wait for it, and records that waiting."""

    def __init__(
        self, index: TraceIndex, host: HostSide, device: DeviceSide, calls: EventIds, nodes: Array
    ) -> None:
        """Keep the parts of the graph. `nodes` are the start nodes of `calls`."""
        self._index, self._trace, self._host, self._device = index, index.trace, host, device
        self._calls, self._nodes = calls, nodes

    def _end_nodes(self, calls: EventIds) -> Array:
        return lookup(self._calls, self._nodes + 1, calls)

    def _note(self, calls: EventIds, own_cost: int) -> None:
        trace = self._trace
        self._host.waits(self._host.chains_of(calls), trace.ts[calls] + own_cost, trace.end(calls))

    def synchronizes(self) -> Iterator[Edges]:
        trace, device = self._trace, self._device
        calls = self._index.blocking_calls
        calls = calls[among(calls, self._calls) & ~among(calls, device.launch)]
        for waiting, awaited, certainty in self._awaited(calls):
            waiting, awaited = waiting[awaited >= 0], awaited[awaited >= 0]
            binds = device.ends[awaited] > trace.ts[waiting]
            self._note(waiting[binds], CALLS_OWN_COST)
            # Freeing only begins once the device is idle, so the rest of that call is its cost.
            rest = (trace.end(waiting) - device.ends[awaited]) * binds
            rest *= ~trace.named(SYNCHRONIZE.search, waiting)
            nodes = device.end_nodes(awaited), self._end_nodes(waiting)
            yield edges_of(Kind.SYNC, *nodes, rest, certainty, waiting)

    def _awaited(self, calls: EventIds) -> Iterator[tuple[EventIds, Array, Certainty]]:
        """Yield groups of calls, the work that each call waits for, and how certain that is."""
        trace, device = self._trace, self._device
        on_cpu = (wait for wait in self._index.waits if wait.waiting_stream is None)
        known = [(w.call, w.stream, w.launched_by) for w in on_cpu if w.stream != ALL_STREAMS]
        waiting, streams, launched_by = np.array(known, np.int64).reshape(-1, 3).T
        for stream, some in group_by(streams, np.arange(len(known))):
            some = some[among(waiting[some], calls)]
            awaited = device.latest(stream, launched_by[some], trace.end(waiting[some]))
            yield waiting[some], awaited, Certainty.PROVEN
        calls = calls[~among(calls, waiting)]

        is_for_all = trace.named(DEVICE_SYNCHRONIZE.search, calls)
        is_for_all |= trace.named(FREE_CALL.match, calls)
        for process, some in group_by(trace.process_of(calls[is_for_all]), calls[is_for_all]):
            yield from self._on_every_stream(process, some)
        calls = calls[~is_for_all]

        processes, starts, ends = trace.process_of(calls), trace.ts[calls], trace.end(calls)
        last = device.ended_last(processes, ends)
        binds = (last >= 0) & (np.append(device.ends, 0)[last] > starts)
        yield calls[binds], last[binds], Certainty.LIKELY
        yield calls[~binds], last[~binds], Certainty.POSSIBLE
        # A wait that did not block leaves no trace. Assume it was for the stream last used.
        latest = device.launched_last(processes, starts)
        is_done = (latest >= 0) & (np.append(device.ends, 0)[latest] <= ends)
        is_done &= ~trace.named(EVENT_SYNCHRONIZE.search, calls)
        yield calls[is_done], latest[is_done], Certainty.LIKELY

    def _on_every_stream(
        self, process: int, calls: EventIds
    ) -> Iterator[tuple[EventIds, Array, Certainty]]:
        """Pair calls that wait for a whole device with the last work on each of its streams."""
        trace, device = self._trace, self._device
        calls = calls[np.argsort(trace.thread_of(calls), kind="stable")]
        is_first = np.diff(trace.thread_of(calls), prepend=-1) != 0
        starts, ends = trace.ts[calls], trace.end(calls)
        for rank, stream in enumerate(device.streams_of(process)):
            awaited = device.latest(stream, starts, ends)
            is_new = is_first | (np.diff(awaited, prepend=-1) != 0)
            needed = is_new | (rank < _STREAMS_AWAITED_AGAIN)
            yield calls[needed], awaited[needed], Certainty.PROVEN

    def blocking_copies(self) -> Iterator[Edges]:
        """Yield the edges for copies of pageable memory, whose calls block until they are done."""
        trace, device = self._trace, self._device
        copies = np.flatnonzero((trace.role[device.work] == Role.COPY) & (device.launch >= 0))
        calls = device.launch[copies]
        blocks = among(calls, self._index.blocking_calls)
        blocks |= trace.named(PAGEABLE_COPY.search, device.work[copies])
        starts = device.starts[copies]
        blocks &= (trace.ts[calls] <= starts) & (starts < trace.end(calls))
        copies, calls = copies[blocks], calls[blocks]
        returns = trace.end(calls)
        # Until the copy can begin, the call is either at work or waits for the stream.
        queued = np.maximum(trace.ts[calls] + CALLS_OWN_COST, device.free_since[copies])
        chains = self._host.chains_of(calls)
        self._host.waits(chains, trace.ts[calls] + CALLS_OWN_COST, np.minimum(queued, returns))
        self._host.waits(chains, device.starts[copies], returns)
        is_done = device.ends[copies] <= returns
        sources = device.start_nodes[copies] + is_done
        rest = returns - np.where(is_done, device.ends[copies], device.starts[copies])
        yield edges_of(Kind.SYNC, sources, self._end_nodes(calls), rest, events=calls)

    def full_queue(self, is_on_device: Mask) -> Iterator[Edges]:
        """Yield the edges by which a launch blocks until the launch queue has room."""
        trace, device = self._trace, self._device
        for _, row in group_by(device.process[is_on_device], device.indexes[is_on_device]):
            row = row[np.lexsort((device.starts[row], device.launched[row]))]
            launch = device.launch[row]
            row = row[np.r_[launch[1:] != launch[:-1], True] | (launch < 0)]  # one for each graph
            in_order_of_ends = row[np.argsort(device.ends[row], kind="stable")]
            launched = np.flatnonzero(device.launch[row] >= 0)
            calls = device.launch[row[launched]]
            done = device.ends[in_order_of_ends].searchsorted(trace.end(calls), "right")
            is_deep = (launched - done >= _DEEP_QUEUE) & (done > 0)
            own_cost = _launch_cost(trace.dur[calls], is_deep)
            is_blocked = is_deep & (trace.dur[calls] > 1.5 * own_cost)
            is_blocked &= device.ends[in_order_of_ends[done - 1]] > trace.ts[calls]
            is_blocked &= ~among(calls, self._index.blocking_calls)
            self._note(calls[is_blocked], own_cost)
            deepest = int((launched - done).max(initial=0)) + 1
            depth = deepest if is_blocked.any() else max(deepest, QUEUE_DEPTH)
            ahead = np.where(is_blocked, done - 1, launched - depth)
            sources = device.end_nodes(np.append(in_order_of_ends, -1)[ahead.clip(min=-1)])
            yield edges_of(Kind.FULL_QUEUE, sources, self._end_nodes(calls), events=calls)


def _launch_cost(durations: Array, is_deep: Mask) -> int:
    """Estimate the time of a launch that does not block, from short queues or the fastest calls."""
    if 10 * (~is_deep).sum() >= len(durations) > 0:
        return int(np.median(durations[~is_deep]))
    if not len(durations):
        return 0
    # The first decile. np.quantile would import np.ma, which takes 10 ms.
    return int(np.interp(0.1 * (len(durations) - 1), np.arange(len(durations)), np.sort(durations)))

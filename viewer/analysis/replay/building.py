"""Builds the dependency graph of a scope's steps."""

from collections.abc import Iterator

import numpy as np

from viewer.analysis.index.communication import communicates, host_communication
from viewer.analysis.replay.device_side import DeviceSide, usual_delay
from viewer.analysis.replay.graph import (
    DEVICE_JITTER,
    HOST_JITTER,
    Certainty,
    Edges,
    Graph,
    Kind,
    edges_of,
    last_edges,
)
from viewer.analysis.replay.host_side import HostSide
from viewer.analysis.replay.host_waits import HostWaits
from viewer.analysis.replay.longest_paths import ORIGIN
from viewer.analysis.scope import Scope
from viewer.analysis.steps.finding import bounds_of, is_activity
from viewer.base.arrays import (
    Array,
    EventIds,
    Mask,
    Times,
    among,
    distinct,
    group_by,
    lookup,
    no_events,
)
from viewer.base.intervals import NEVER, covered_within, length_of
from viewer.model.categories import Role, is_work
from viewer.model.producers.calls import STREAM_WAIT
from viewer.model.producers.labels import COLLECTIVE_OP, TENSOR_OP, is_loader_with_workers
from viewer.model.trace import MAX_TIME

STARVING_SHARE = 0.1  # of the steps; waits for a loader's workers that take this much set the pace
_MAX_HANDOVER_NS = 200_000  # ns; the most that it takes to get a batch that a worker has ready


def dependencies_of(scope: Scope) -> Graph:
    """The graph over the scope's steps and all between them."""
    return _Builder(scope).graph()


class _Builder:
    """Numbers the nodes: the origin, then the work's, the host's, and the steps' ends."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._index, self._trace = scope, scope.index, scope.trace
        self._times = times = scope.step_bounds
        self._window = min(times.extent[0], *(step.start for step in times.steps)), times.extent[1]
        self.device = self._device_side()
        self._is_on_device = is_work(self._trace.role[self.device.work])
        self.host = HostSide(self._index, 1 + 2 * len(self.device.work))

        blocking = self._inside(self._index.blocking_calls)
        calls = distinct(self.device.launch[self.device.launch >= 0], blocking)
        self._calls = calls[np.argsort(self._trace.ts[calls], kind="stable")]
        self._call_nodes = self.host.add_slices(self._calls)
        self._main_chains = self._busiest_chains()
        self._loaders = self._inside(self._index.loading)
        self._loader_nodes = self.host.add_slices(self._loaders)
        self._woken = self._collectives_awaited()
        self._step_nodes = self._step_boundaries()
        self.host.close()

    def _inside(self, events: EventIds) -> EventIds:
        starts = self._trace.ts[events]
        found: EventIds = events[(starts >= self._window[0]) & (starts <= self._window[1])]
        return found

    def _device_side(self) -> DeviceSide:
        """The work that is launched in the window, or was launched before and runs in it."""
        trace, (start, end), work = self._trace, self._window, self._index.work
        launch = self._index.links.launch_of[work]
        began = trace.ts[np.where(launch >= 0, launch, work)]
        is_kept = (began <= end) & ((began >= start) | (trace.end(work) > start))
        work, launch = work[is_kept], np.where(began >= start, launch, -1)[is_kept]
        # A collective on the host runs on a thread of its own, for the op that began before it.
        on_host = self._inside(host_communication(trace))
        ops = self._inside(trace.slices_named(COLLECTIVE_OP.match)) if len(on_host) else no_events()
        ops = ops[np.argsort(trace.ts[ops], kind="stable")]
        asking = np.append(ops, -1)[trace.ts[ops].searchsorted(trace.ts[on_host], "right") - 1]
        return DeviceSide(self._index, np.r_[work, on_host], np.r_[launch, asking], first_node=1)

    def _busiest_chains(self) -> dict[int, int]:
        """For each process the chain that makes the most calls, or else runs the most slices."""
        trace, found = self._trace, dict[int, int]()
        others = no_events()
        launching = set(trace.process_of(self._calls).tolist())
        if {step.process for step in self._times.steps} - launching:
            is_other = trace.is_host_slice() & (trace.role != Role.PYTHON)
            others = self._inside(trace.valid_indexes(is_other))
        for events in (others, self._calls):
            for process, chains in group_by(trace.process_of(events), self.host.chains_of(events)):
                found[process] = int(np.bincount(chains).argmax())
            if len(events):  # for a trace that is one step
                found[-1] = int(np.bincount(self.host.chains_of(events)).argmax())
        return found

    def _main_chain_of(self, processes: Array) -> Array:
        return np.array([self._main_chains.get(p, -1) for p in processes.tolist()], np.int64)

    def _collectives_awaited(self) -> tuple[Array, Array]:
        """Return the CPU collectives that the main thread waits for, and its waking nodes."""
        trace, device = self._trace, self.device
        indexes = device.indexes[~self._is_on_device]
        if not len(indexes):
            return indexes, indexes
        chains = self._main_chain_of(trace.process_of(device.work[indexes]))
        ends = device.ends[indexes]
        ops = self._inside(trace.slices_named(lambda name: name.startswith(TENSOR_OP)))
        paused_since = device.starts[indexes].copy()
        for chain, some in group_by(chains, np.arange(len(indexes))):
            begun, ended = trace.time_of(ops[self.host.chains_of(ops) == chain])
            last_op_end = np.r_[-MAX_TIME, ended][begun.searchsorted(ends[some])]
            paused_since[some] = np.maximum(paused_since[some], last_op_end)
        waited = (ends - paused_since > HOST_JITTER) & (chains >= 0)
        self.host.waits(chains[waited], paused_since[waited], ends[waited])
        awaited = indexes[waited]
        return awaited, self.host.add(chains[waited], ends[waited], device.work[awaited])

    def _step_boundaries(self) -> tuple[Array, Array]:
        """The nodes at which the host begins and ends each step."""
        trace, times = self._trace, self._times
        starts, ends = bounds_of(times.steps)
        if not times.steps[0].source:  # the GPU may finish long after the CPU
            doing = trace.valid_indexes(is_activity(trace) & trace.is_slice())
            launches = self.device.launch[self.device.launch >= 0]
            ends[0] = trace.end(np.r_[doing, launches]).max(initial=starts[0])
        chains = self._main_chain_of(np.array([step.process for step in times.steps]))
        ends = np.minimum(ends, times.ends)
        return self.host.add(chains, np.minimum(starts, ends)), self.host.add(chains, ends)

    def graph(self) -> Graph:
        device, host, times = self.device, self.host, self._times
        step_ends = 1 + 2 * len(device.work) + host.count + np.arange(len(times.steps))
        work_times = np.column_stack([device.starts, device.ends]).ravel()
        node_times = np.r_[0, work_times, host.times, times.ends]
        node_times[ORIGIN] = node_times[1:].min()
        # At one moment work ends, then the host moves on, then work starts, and then a step ends.
        end_turns = 1 + 2 * (device.ends == device.starts)
        work_turns = np.column_stack([np.full(len(device.work), 3), end_turns])
        turns = np.r_[0, work_turns.ravel(), np.full(host.count, 2), np.full(len(step_ends), 4)]
        position_of = np.empty(len(node_times), np.int64)
        position_of[np.lexsort((turns.astype(np.uint8), node_times))] = np.arange(len(node_times))

        edges = Edges.joined(*self._edges(step_ends))
        is_forward = position_of[edges.source] < position_of[edges.target]
        edges = edges if is_forward.all() else edges.take(np.flatnonzero(is_forward))
        edges = Edges.joined(edges, _anchors(edges, node_times))
        edges = edges.take(np.argsort(position_of[edges.target], kind="stable"))
        elsewhere = np.full(1 + 2 * len(device.work), -1), np.full(len(step_ends), -1)
        jitter = np.where(self._is_on_device, DEVICE_JITTER, MAX_TIME).repeat(2)
        jitter = np.r_[0, jitter, np.full(host.count + len(step_ends), HOST_JITTER)]
        delays = _fit(edges, node_times, jitter)
        loading = group_by(host.chains_of(self._loaders), self._loaders)
        return Graph(
            times=node_times,
            events=np.r_[-1, device.work.repeat(2), host.events, elsewhere[1]],
            chains=np.r_[elsewhere[0], host.chains, elsewhere[1]],
            delays=delays,
            edges=edges,
            work=device.work,
            start_nodes=device.start_nodes,
            step_starts=self._step_starts(step_ends),
            step_ends=step_ends,
            waiting=host.waiting,
            loading={chain: self._trace.time_of(labels) for chain, labels in loading},
        )

    def _edges(self, step_ends: Array) -> Iterator[Edges]:
        trace, device = self._trace, self.device
        returns = np.where(device.launch >= 0, trace.end(device.launch), -MAX_TIME)
        yield from device.in_order(returns)
        yield from self._between_streams(returns)
        waits = HostWaits(self._index, self.host, device, self._calls, self._call_nodes)
        yield from waits.synchronizes()
        yield from waits.blocking_copies()
        yield from waits.full_queue(self._is_on_device)
        yield from self._on_host_collectives()
        yield self._workers_pace()
        # These come last, since they leave out the waiting that the others have noted.
        yield from self._launches(returns)
        yield from self.host.edges(self._main_chains)
        yield from self._into_steps(step_ends)

    def _launches(self, returns: Times) -> Iterator[Edges]:
        """Yield the edges from launch calls to their work, which may start during the call."""
        trace, device, host = self._trace, self.device, self.host
        after = np.flatnonzero((device.launch >= 0) & (device.starts >= returns))
        found_idle = after[device.previous_end[after] <= returns[after]]
        latency = usual_delay(device.starts[found_idle] - returns[found_idle])
        ends = lookup(self._calls, self._call_nodes + 1, device.launch[after])
        yield edges_of(Kind.LAUNCH, ends, device.start_nodes[after], latency)

        during = np.flatnonzero((device.launch >= 0) & (device.starts < returns))
        chains, waiting = host.chains_of(device.launch[during]), host.waiting
        nodes = host.latest(chains, device.starts[during])
        during, chains, nodes = (column[nodes >= 0] for column in (during, chains, nodes))
        since, starts = host.time_of(nodes), device.starts[during]
        costs = starts - since
        for chain, some in group_by(chains, np.arange(len(during))):
            costs[some] -= covered_within(waiting.get(chain, NEVER), since[some], starts[some])
        # Work that merely follows its stream says nothing of when the call let it go.
        is_prompt = starts - device.free_since[during] <= device.delay
        is_prompt &= trace.ts[device.launch[during]] <= starts
        costs = np.where(is_prompt, costs.clip(max=latency), costs)
        yield edges_of(Kind.HOST, nodes, device.start_nodes[during], costs)

    def _between_streams(self, returns: Times) -> Iterator[Edges]:
        trace, device, on_device = self._trace, self.device, self._is_on_device
        recorded = [wait for wait in self._index.waits if wait.waiting_stream is not None]
        yield from device.recorded_waits(recorded, trace.ts[[wait.call for wait in recorded]])
        yield device.late_starts(returns)
        if recorded:
            return
        is_collective = communicates(self._index, device.work, self._scope.query.communication)
        yield from device.waits_for_compute(is_collective)
        waiting = self._first_after_a_wait() & on_device & ~is_collective
        yield from device.waits_for_others(waiting, Certainty.LIKELY)
        yield from device.waits_for_others(on_device & ~waiting, Certainty.POSSIBLE)

    def _first_after_a_wait(self) -> Mask:
        """Which work is the first launched after its thread told a stream to wait for an event."""
        trace = self._trace
        told = self._inside(trace.slices_named(STREAM_WAIT.search))
        if len(told):  # inside a collective's op, it is the collective that waits
            told = told[self._index.call_tree.above(told, trace.named(COLLECTIVE_OP.match)) < 0]
        launches = self._calls[among(self._calls, self.device.launch)]
        chains, first = self.host.chains_of(launches), [no_events()]
        for chain, calls in group_by(self.host.chains_of(told), told):
            row = launches[chains == chain]
            first.append(np.append(row, -2)[trace.ts[row].searchsorted(trace.ts[calls])])
        return among(self.device.launch, np.concatenate(first))

    def _on_host_collectives(self) -> Iterator[Edges]:
        """Yield the edges by which a thread waits for its CPU collectives within the step."""
        device, (indexes, nodes) = self.device, self._woken
        awaited = device.work[indexes]
        yield edges_of(Kind.COLLECTIVE_WAIT, device.end_nodes(indexes), nodes, events=awaited)
        indexes = device.indexes[~self._is_on_device]
        ends = np.append(self._step_nodes[1], -1)[self._times.place_of(device.work[indexes])]
        yield edges_of(Kind.COLLECTIVE_WAIT, device.end_nodes(indexes), ends, 0, Certainty.LIKELY)

    def _workers_pace(self) -> Edges:
        """Return edges that keep each batch from arriving earlier than it was recorded.

        They are proven if the loader's workers were behind, and otherwise only possible.
        """
        trace = self._trace
        has_workers = trace.named(is_loader_with_workers, self._loaders)
        labels, nodes = self._loaders[has_workers], self._loader_nodes[has_workers] + 1
        waited = length_of(trace.time_of(labels))
        starves = waited >= STARVING_SHARE * (self._window[1] - self._window[0]) > 0
        if starves:
            own_cost = min(int(trace.dur[labels].min()), _MAX_HANDOVER_NS)
            chains = self.host.chains_of(labels)
            self.host.waits(chains, trace.ts[labels] + own_cost, trace.end(labels))
        certainty = Certainty.PROVEN if starves else Certainty.POSSIBLE
        return edges_of(Kind.LOADER, ORIGIN, nodes, MAX_TIME, certainty, labels)

    def _into_steps(self, step_ends: Array) -> Iterator[Edges]:
        """Yield the edges into each step's end, from the CPU, each stream and the step before."""
        device, times = self.device, self._times
        yield edges_of(Kind.STEP, self._step_nodes[1], step_ends)
        steps = np.where(self._is_on_device, times.place_of(device.work), -1)
        # Of work that runs in order, the last has the others behind it.
        is_last = (steps != np.roll(steps, -1)) | ~np.roll(device.has_previous, -1)
        is_last |= device.ends > np.roll(device.starts, -1)
        last = np.flatnonzero(is_last & (steps >= 0))
        yield edges_of(Kind.STEP, device.end_nodes(last), step_ends[steps[last]])
        for row in times.by_process().values():
            yield edges_of(Kind.STEP, step_ends[row[:-1]], step_ends[row[1:]])

    def _step_starts(self, step_ends: Array) -> Array:
        """The node at each step's own start: the end before, the host's start, or some work's."""
        device, times = self.device, self._times
        nodes = self._step_nodes[0].copy()
        is_elsewhere = self.host.time_of(nodes) != times.starts
        work_nodes = np.r_[device.start_nodes + 1, device.start_nodes]
        at_work = lookup(np.r_[device.ends, device.starts], work_nodes, times.starts)
        nodes = np.where(is_elsewhere & (at_work >= 0), at_work, nodes)
        for row in times.by_process().values():
            follows = times.starts[row[1:]] == times.ends[row[:-1]]
            nodes[row[1:][follows]] = step_ends[row[:-1][follows]]
        return nodes


def _anchors(edges: Edges, times: Times) -> Edges:
    """Return edges from the origin to the nodes that have no proven predecessor."""
    has_cause = np.zeros(len(times), bool)
    has_cause[edges.target[edges.certainty == Certainty.PROVEN]] = has_cause[ORIGIN] = True
    is_guessed = np.zeros(len(times), bool)
    is_guessed[edges.target[edges.certainty == Certainty.LIKELY]] = True
    nodes = np.flatnonzero(~has_cause)
    return edges_of(Kind.ANCHOR, ORIGIN, nodes, np.where(is_guessed[nodes], 0, MAX_TIME))


def _fit(edges: Edges, times: Times, jitter: Times) -> Times:
    """Fit the weights to the recorded times, and return each node's unexplained delay."""
    distances = times[edges.target] - times[edges.source]
    edges.weight[:] = np.minimum(edges.weight, distances)
    is_from_origin = edges.source == ORIGIN
    edges.usual[is_from_origin] = edges.weight[is_from_origin]
    spare = distances - edges.weight
    binding = last_edges(edges, -spare, edges.certainty <= Certainty.LIKELY, len(times))
    left_over = np.where(binding >= 0, spare[binding], 0)
    is_jitter = (left_over <= jitter) & (binding >= 0)
    edges.weight[binding[is_jitter]] += left_over[is_jitter]
    # A thread wakes when it is scheduled, so what it takes is a cost, and no jitter around one.
    is_cost = is_jitter & (jitter == MAX_TIME)
    edges.usual[binding[is_cost]] = edges.weight[binding[is_cost]]
    delays: Times = np.where(is_jitter, 0, left_over)
    # An edge that is only possible must not make a node later than it was.
    edges.weight[:] = np.minimum(edges.weight, distances - delays[edges.target])
    return delays

"""The CPU's nodes: one chain for each thread, which includes its autograd threads."""

from collections import defaultdict

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.replay.graph import HOST_JITTER, Certainty, Edges, Kind, edges_of
from viewer.base.arrays import Array, EventIds, Times, group_by, no_events
from viewer.base.intervals import NEVER, Intervals, covered_within, joined, union


class HostSide:
    """Collects the CPU's start and end times. After `close`, they are nodes in chains."""

    def __init__(self, index: TraceIndex, first_node: int) -> None:
        self._trace, self._first_node = index.trace, first_node
        self._autograd = index.autograd
        self._added: list[tuple[Array, Times, EventIds]] = []
        self._waits: defaultdict[int, list[Intervals]] = defaultdict(list)
        self.count = 0

    def chains_of(self, events: EventIds) -> Array:
        """Return each CPU slice's chain. Autograd threads are in the chain that called backward."""
        threads = self._trace.thread_of(events)
        chain_of = np.arange(len(self._trace.tracks))
        for thread in np.flatnonzero(np.bincount(threads)).tolist():
            chain_of[thread] = self._autograd.threads_with(thread)[0]
        chains: Array = chain_of[threads]
        return chains

    def add(self, chains: Array, times: Times, events: EventIds | None = None) -> Array:
        """Add boundaries and return their nodes. Boundaries at the same time keep this order."""
        self._added.append((chains, times, np.full(len(times), -1) if events is None else events))
        self.count += len(times)
        return self._first_node + np.arange(self.count - len(times), self.count)

    def add_slices(self, events: EventIds) -> Array:
        """Add each event's start and end, and return the start nodes. Each end is the next node."""
        times = np.column_stack([self._trace.ts[events], self._trace.end(events)]).ravel()
        return self.add(self.chains_of(events).repeat(2), times, events.repeat(2))[::2]

    def close(self) -> None:
        self.chains, self.times, self.events = (
            np.concatenate([no_events(), *(added[column] for added in self._added)])
            for column in range(3)
        )
        in_time = np.argsort(self.times, kind="stable")
        self._in_order = dict(group_by(self.chains[in_time], in_time))

    def latest(self, chains: Array, times: Times) -> Array:
        """The last node of each chain at or before each time, or -1."""
        found = np.full(len(times), -1)
        for chain, indexes in group_by(chains, np.arange(len(times))):
            if (row := self._in_order.get(chain)) is not None:
                at = self.times[row].searchsorted(times[indexes], "right") - 1
                found[indexes] = np.where(at >= 0, row[at] + self._first_node, -1)
        return found

    def time_of(self, nodes: Array) -> Times:
        times: Times = self.times[nodes - self._first_node]
        return times

    def waits(self, chains: Array, starts: Times, ends: Times) -> None:
        """Record intervals in which chains only wait, so that they do not count as CPU cost."""
        for chain, indexes in group_by(chains, np.arange(len(starts))):
            self._waits[chain].append(union(starts[indexes], np.maximum(starts, ends)[indexes]))

    @property
    def waiting(self) -> dict[int, Intervals]:
        return {chain: joined(*waits) for chain, waits in self._waits.items()}

    def edges(self, main_chains: dict[int, int]) -> list[Edges]:
        """Return the edges along each chain. `main_chains` maps a process to its main launcher."""
        found, waiting = [], self.waiting
        for chain, row in self._in_order.items():
            nodes, times = row + self._first_node, self.times[row]
            waited = covered_within(waiting.get(chain, NEVER), times[:-1], times[1:])
            costs = np.diff(times) - waited
            main = main_chains.get(int(self._trace.process_of_track[chain]), chain)
            if main != chain:
                # A helper thread's long pauses are likely waits for the main one, not its own pace.
                paused = np.flatnonzero(np.r_[True, costs > HOST_JITTER])
                cues = self.latest(np.full(len(paused), main), times[paused] - 1)
                paused, cues = paused[cues >= 0], cues[cues >= 0]
                lags = times[paused] - self.time_of(cues)
                found.append(edges_of(Kind.HOST, cues, nodes[paused], lags, Certainty.LIKELY))
                later = paused[paused > 0]
                before, pauses = nodes[later - 1], costs[later - 1]
                found.append(edges_of(Kind.HOST, before, nodes[later], pauses, Certainty.POSSIBLE))
                costs[later - 1] = 0
            found.append(edges_of(Kind.HOST, nodes[:-1], nodes[1:], costs))
        return found

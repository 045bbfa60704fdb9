"""The dependency graph: each start and end is a node, and happens once all before it allow.

A cost is the weight of an edge, and a wait is only an edge. So a change scales weights or removes
edges, and the waiting follows by itself.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from viewer.analysis.replay.longest_paths import ORIGIN, Levels, edge_by_edge
from viewer.base.arrays import Array, Codes, EventIds, Mask, Times
from viewer.base.intervals import Intervals

# In ns. This much beyond an edge's usual weight is jitter; more is a delay of unknown cause.
DEVICE_JITTER, HOST_JITTER = 25_000, 100_000


class Kind(IntEnum):
    """What an edge stands for. If two edges arrive together, the one listed first here wins."""

    RUN = 0  # from the start of work to its end, or to where something follows on part of it
    STREAM_ORDER = 1
    STREAM_WAIT = 2
    LAUNCH = 3
    HOST = 4  # a thread's own time from one boundary to the next
    SYNC = 5  # a call returns once the work that it waits for has ended
    FULL_QUEUE = 6
    COLLECTIVE_WAIT = 7  # a thread waits for a collective that runs on the host
    LOADER = 8  # the workers deliver a batch at their own pace
    MEETING = 9  # a collective's transfer begins once every rank has arrived
    STEP = 10
    ANCHOR = 11


class Certainty(IntEnum):
    PROVEN = 0  # by the trace's records, or by how the runtime works
    LIKELY = 1  # inferred from the times, or from what programs usually do
    POSSIBLE = 2  # the recording does not rule it out


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges as columns."""

    source: Array
    target: Array
    kind: Codes
    certainty: Codes
    weight: Times  # never more than the recorded distance
    usual: Times  # the weight that the model alone would give it
    event: EventIds  # the work that a RUN edge is of, or the call that waits; else -1

    def __len__(self) -> int:
        return len(self.source)

    def take(self, indexes: Array) -> "Edges":
        return Edges(*(column.take(indexes) for column in vars(self).values()))

    @classmethod
    def joined(cls, *parts: "Edges") -> "Edges":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes as columns, and the edges in topological order."""

    times: Times  # as recorded
    events: EventIds  # whose start or end each node is, or -1
    chains: Array  # for a node on the host its first thread; else -1
    delays: Times  # how long after all of its edges each node came, for no known reason
    edges: Edges
    work: EventIds  # with the collectives that run on the host
    start_nodes: Array  # of each piece of that work; its end is the next node
    step_starts: Array  # the nodes of each step's own time
    step_ends: Array
    waiting: dict[int, Intervals]  # when each chain waits rather than works
    loading: dict[int, Intervals]

    def replayed(self, weights: Times, present: Mask) -> Times:
        """Return each node's time, using these weights and only the `present` edges."""
        distances = self._levels.distances(weights, present)
        if distances is None:
            columns = self.edges.source[present], self.edges.target[present], weights[present]
            distances = edge_by_edge(len(self.times), *columns)
        times: Times = distances + self.times[ORIGIN]
        return times

    @cached_property
    def _levels(self) -> Levels:
        return Levels(len(self.times), self.edges.source, self.edges.target, self.believed)

    @cached_property
    def believed(self) -> Mask:
        """The edges of the best guess."""
        mask: Mask = self.edges.certainty <= Certainty.LIKELY
        return mask

    def last_edges(self, arrivals: Times, present: Mask) -> Array:
        """For each node the edge that arrives last, or -1."""
        return last_edges(self.edges, arrivals, present, len(self.times))


def last_edges(edges: Edges, arrivals: Times, present: Mask, node_count: int) -> Array:
    latest = np.full(node_count, np.iinfo(np.int64).min)
    np.maximum.at(latest, edges.target[present], arrivals[present])
    indexes = np.flatnonzero(present & (arrivals == latest[edges.target]))
    indexes = indexes[np.argsort(~edges.kind[indexes], kind="stable")]
    found = np.full(node_count, -1)
    found[edges.target[indexes]] = indexes  # of several, numpy keeps the last
    return found


def edges_of(
    kind: Kind,
    sources: Array | int,
    targets: Array,
    weights: Array | int = 0,
    certainty: Certainty | Array = Certainty.PROVEN,
    events: Array | int = -1,
) -> Edges:
    """Edges of one kind. Those with a source or target of -1 are left out."""
    is_kept = (targets >= 0) & (sources >= 0)
    count = np.count_nonzero(is_kept)

    def column(values: Array | int, dtype: type) -> Array:
        kept = values[is_kept] if isinstance(values, np.ndarray) else values
        return np.full(count, kept, dtype)

    return Edges(
        source=column(sources, np.intp),
        target=column(targets, np.intp),
        kind=column(kind, np.uint8),
        certainty=column(certainty, np.uint8),
        weight=column(weights, np.int64),
        usual=column(weights, np.int64),
        event=column(events, np.int32),
    )

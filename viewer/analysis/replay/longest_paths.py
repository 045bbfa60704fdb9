"""The longest path to each node of a graph, which is the node's time in a replay.

Most edges lead from one node to the next, along a thread or a stream, and a running maximum
solves such a chain in one numpy call. So the nodes are sorted into levels, where a level depends
on itself only along chains, and are solved a level at a time.
"""

from itertools import pairwise

import numpy as np

from viewer.base.arrays import Array, Mask, Times
from viewer.model.trace import MAX_TIME

ORIGIN = 0  # the node from which everything with no other cause keeps its recorded distance
_EDGES_PER_LEVEL = 25  # a level takes about as long as this many edges do in a Python loop


def edge_by_edge(node_count: int, sources: Array, targets: Array, weights: Array) -> Times:
    """Return each node's distance from the origin. The edges are in topological order."""
    distances = [-MAX_TIME] * node_count
    distances[ORIGIN] = 0
    edges = zip(sources.data, targets.data, weights.data, strict=True)
    for source, target, weight in edges:
        distance = distances[source] + weight
        if distance > distances[target]:
            distances[target] = distance
    return np.array(distances, np.int64)


class Levels:
    """Some edges of a graph, arranged once to be solved with many different weights."""

    def __init__(self, node_count: int, sources: Array, targets: Array, included: Mask) -> None:
        edges = np.flatnonzero(included)
        sources, targets = sources[edges], targets[edges]
        is_jump = targets != sources + 1
        level = edge_by_edge(node_count, sources, targets, is_jump.astype(np.int8))
        self._included = included
        by_level = np.argsort(level, kind="stable")
        self._position = np.empty(node_count, np.int64)  # of each node, sorted by level
        self._position[by_level] = np.arange(node_count)
        is_link = level[sources] == level[targets]
        sources, targets = self._position[sources], self._position[targets]
        self._links, self._link_targets = edges[is_link], targets[is_link]
        jumps = np.flatnonzero(~is_link)
        jumps = jumps[np.argsort(targets[jumps], kind="stable")]
        self._jumps, self._sources, self._targets = edges[jumps], sources[jumps], targets[jumps]
        self._firsts = np.r_[0, np.flatnonzero(np.diff(level[by_level])) + 1]  # of each level
        node_bounds: Array = np.r_[self._firsts, node_count]
        self._sizes = np.diff(node_bounds)
        self._is_usable = level.min() >= 0 and len(node_bounds) * _EDGES_PER_LEVEL <= len(edges)
        jump_bounds: Array = np.searchsorted(self._targets, node_bounds)
        # For each level its nodes, and the jumps into it.
        self._levels = list(zip(_slices(node_bounds), _slices(jump_bounds), strict=True))

    def distances(self, weights: Times, present: Mask) -> Times | None:
        """Return what `edge_by_edge` would, or None where that is the faster or the only way."""
        if not self._is_usable or (present & ~self._included).any():
            return None
        # An absent edge, like the step from one chain to the next, outweighs any two paths.
        barrier = min(4 * int(np.abs(weights).sum(dtype=np.float64, where=present) + 1), MAX_TIME)
        weights = np.where(present, weights, -barrier)
        steps = np.full(len(self._position), -barrier)
        np.maximum.at(steps, self._link_targets, weights[self._links])
        barriers = np.add.reduceat(steps == -barrier, self._firsts, dtype=np.int64)
        if (int(barriers.max()) + 2) * barrier > MAX_TIME:
            return None
        # A node's distance is the sum of the steps along its level, plus a lead that only jumps
        # raise. The running sum may wrap around, but its differences are exact.
        along = steps.cumsum()
        along -= (along[self._firsts] - steps[self._firsts]).repeat(self._sizes)
        sources, targets = self._sources, self._targets
        raises = along[sources] + weights[self._jumps] - along[targets]
        leads = -barrier - along
        leads[self._position[ORIGIN]] += barrier
        for nodes, jumps in self._levels:
            np.maximum.at(leads, targets[jumps], leads[sources[jumps]] + raises[jumps])
            np.maximum.accumulate(leads[nodes], out=leads[nodes])
        distances = leads + along
        are_all_reached = distances.min() > -barrier // 2
        return distances[self._position] if are_all_reached else None


def _slices(bounds: Array) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

"""The longest path to each node of a graph, which is the node's time in a replay.

Most edges lead from one node to the next, along a thread or a stream, and a running maximum
solves such a chain in one numpy call. So the nodes are sorted into levels, where a level depends
on itself only along chains, and are solved a level at a time.
"""

from itertools import pairwise

import numpy as np

from viewer.base.arrays import Array, Mask, Times, stable_order
from viewer.model.trace import MAX_TIME

ORIGIN = 0  # the node from which everything with no other cause keeps its recorded distance
_EDGES_PER_LEVEL = 15  # a level takes about as long as this many edges do in a Python loop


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


def _levels_of(node_count: int, sources: Array, targets: Array) -> Array:
    """Count the jumps on the way to each node, where a jump is any edge but one to the next."""
    is_jump = targets != sources + 1
    # A node that only follows the one before it has that one's level, and needs no visit.
    is_visited = np.ones(node_count, bool)
    is_visited[targets[~is_jump]] = False
    is_visited[targets[is_jump]] = True
    visit, edges = is_visited.cumsum() - 1, np.flatnonzero(is_visited[targets])
    columns = visit[sources[edges]], visit[targets[edges]], is_jump[edges].view(np.int8)
    levels: Array = edge_by_edge(int(visit[-1]) + 1, *columns)[visit]
    return levels


class Levels:
    """Some edges of a graph, arranged once to be solved with many different weights.

    A node's distance is the sum of the links along its level, plus a lead. Only the jumps from
    earlier levels can raise the lead, so a level's leads are a running maximum over its jumps.
    """

    def __init__(self, node_count: int, sources: Array, targets: Array, included: Mask) -> None:
        self._included, edges = included, np.flatnonzero(included)
        sources, targets = sources[edges], targets[edges]
        level = _levels_of(node_count, sources, targets)
        by_level, level_count = stable_order(level), int(level.max()) + 1
        self._is_usable = level.min() >= 0 and level_count * _EDGES_PER_LEVEL <= len(edges)
        if not self._is_usable:
            return
        self._position = np.empty(node_count, np.int64)  # of each node, sorted by level
        self._position[by_level] = np.arange(node_count)
        self._sizes = np.bincount(level)
        self._firsts = self._sizes.cumsum() - self._sizes
        is_link = level[sources] == level[targets]
        sources, targets = self._position[sources], self._position[targets]
        self._links, self._link_targets = edges[is_link], targets[is_link]
        jumps = np.flatnonzero(~is_link)
        jumps = jumps[stable_order(targets[jumps])]
        self._jumps, self._sources, self._targets = edges[jumps], sources[jumps], targets[jumps]
        # Each node has the lead of the last jump up to it. Jumps count from 1; 0 is the origin.
        self._last_jump = np.bincount(self._targets, minlength=node_count).cumsum()
        bounds = self._last_jump[self._firsts + self._sizes - 1].tolist()
        before = self._last_jump[self._sources]
        self._levels = [(before[a:b], slice(a + 1, b + 1)) for a, b in pairwise(bounds)]

    def distances(self, weights: Times, present: Mask) -> Times | None:
        """Return what `edge_by_edge` would, or None where that is the faster or the only way."""
        if not self._is_usable or (present & ~self._included).any():
            return None
        # An absent edge, like the step from one chain to the next, outweighs any two paths.
        weights = weights * present
        barrier = 4 * int(np.abs(weights).sum(dtype=np.float64) + 1)
        if (int(self._sizes.max()) + 2) * barrier > MAX_TIME:
            return None
        weights[~present] = -barrier
        along = np.full(len(self._position), -barrier)
        np.maximum.at(along, self._link_targets, weights[self._links])
        along[self._firsts] = 0
        along[self._firsts[1:]] = -np.add.reduceat(along, self._firsts)[:-1]  # each level from 0
        along = along.cumsum()
        leads = np.zeros(len(self._jumps) + 1, np.int64)
        leads[1:] = along[self._sources] + weights[self._jumps] - along[self._targets]
        for before, jumps in self._levels:
            np.maximum.accumulate(leads[before] + leads[jumps], out=leads[jumps])
        distances = along + leads[self._last_jump]
        are_all_reached = distances.min() > -barrier // 2
        return distances[self._position] if are_all_reached else None

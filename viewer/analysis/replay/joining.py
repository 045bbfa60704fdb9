"""Joins the graphs of a job's ranks where their collectives meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from viewer.analysis.replay.graph import Edges, Graph, Kind, edges_of
from viewer.analysis.replay.longest_paths import ORIGIN
from viewer.analysis.replay.rank_model import RankModel
from viewer.base.arrays import Array, EventIds, Mask, group_by, lookup, no_events


class Meetings(NamedTuple):
    """Each rank's part in each matched collective."""

    match: Array
    rank: Array  # an index into the ranks
    event: EventIds


NO_MEETINGS = Meetings(no_events(), no_events(), no_events())


@dataclass(frozen=True, eq=False)
class JoinedGraph:
    """One graph on one clock, and where each rank's nodes and edges lie in it."""

    graph: Graph
    first_nodes: list[int]
    edges_of_rank: list[Array]  # in the order that the rank's own graph has them
    is_unmatched_transfer: Mask


def joined_graph(
    models: Sequence[RankModel], offsets: Sequence[int], meetings: Meetings | None
) -> JoinedGraph:
    """Join the ranks' graphs. A collective ends one transfer time after the last rank begins it."""
    graphs, meetings = [model.graph for model in models], meetings or NO_MEETINGS
    first_nodes = np.cumsum([1, *(len(graph.times) for graph in graphs)])
    first_edges = np.cumsum([0, *(len(graph.edges) for graph in graphs)])
    aligned = (graph.times + offset for graph, offset in zip(graphs, offsets, strict=True))
    times = np.concatenate([[0], *aligned])
    origins = first_nodes[:-1] + ORIGIN
    times[ORIGIN] = times[origins].min()
    edges = Edges.joined(*(graph.edges for graph in graphs))
    for nodes in (edges.source, edges.target):
        nodes += first_nodes[:-1].repeat(np.diff(first_edges))
    is_transfer = np.concatenate([model.is_transfer for model in models])

    runs = np.full(len(meetings.match), -1)  # the edge from the start of each part to its end
    for rank, rows in group_by(meetings.rank, np.arange(len(runs))):
        model = models[rank]
        reaches_end = model.graph.events[model.graph.edges.target] == model.events
        whole = np.flatnonzero(model.is_transfer & reaches_end)
        runs[rows] = lookup(model.events[whole], whole + first_edges[rank], meetings.event[rows])
    _, match = np.unique(meetings.match[runs >= 0], return_inverse=True)
    runs = runs[runs >= 0]
    starts, ends = edges.source[runs], edges.target[runs]
    met = np.full(match.max(initial=-1) + 1, times[ORIGIN])
    np.maximum.at(met, match, times[starts])
    meeting_nodes, times = len(times) + match, np.r_[times, met]
    # A part that was over before the last rank came, as a buffered send is, did not wait for it.
    waits = times[ends] > met[match]
    edges.source[runs[waits]] = meeting_nodes[waits]
    edges.weight[runs[waits]] = edges.usual[runs[waits]] = (times[ends] - met[match])[waits]
    is_transfer[runs] = False

    anchors = edges_of(Kind.ANCHOR, ORIGIN, origins, times[origins] - times[ORIGIN])
    edges = Edges.joined(edges, anchors, edges_of(Kind.MEETING, starts, meeting_nodes))
    # A stable sort keeps each rank's order within a moment. A meeting comes after its starts.
    order = np.lexsort((edges.source != ORIGIN, times[edges.target]))
    position_of = np.argsort(order, kind="stable")
    added = len(edges) - len(is_transfer)
    graph = replace(
        graphs[0],
        times=times,
        delays=np.concatenate([[0], *(graph.delays for graph in graphs), np.zeros_like(met)]),
        edges=edges.take(order),
    )
    return JoinedGraph(
        graph=graph,
        first_nodes=first_nodes[:-1].tolist(),
        edges_of_rank=np.split(position_of, first_edges[1:])[:-1],
        is_unmatched_transfer=np.r_[is_transfer, np.zeros(added, bool)][order],
    )

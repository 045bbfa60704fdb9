"""One replayed step as a picture: what the CPU and the GPU do in each slice of its time."""

from typing import NamedTuple

import numpy as np

from viewer.analysis.replay.replaying import Replay, Replayed
from viewer.base.arrays import Array
from viewer.base.intervals import NEVER, covered_until, difference, joined, union
from viewer.model.parts import Part

SLICES = 500  # of the picture's width
# Each lane's parts. Where two run at once, the one listed first counts.
_LANES = {"CPU": (Part.INPUT, Part.HOST), "GPU": (Part.COMPUTE, Part.COMMUNICATION, Part.COPY)}


class StepLanes(NamedTuple):
    """For each lane and part, the share of each slice that it fills."""

    length: int
    shares: dict[str, dict[Part, Array]]


def step_length(replay: Replay, replayed: Replayed) -> int:
    start, end = _bounds(replay, replayed)
    return end - start


def _bounds(replay: Replay, replayed: Replayed) -> tuple[int, int]:
    """Return the replayed start and end of the recording's median step, on its slowest rank."""
    starts, ends = replay.step_nodes(replay.recorded.rank)
    recorded = replay.graph.times
    median = np.argsort(recorded[ends] - recorded[starts])[len(ends) // 2]
    return int(replayed.times[starts[median]]), int(replayed.times[ends[median]])


def step_lanes(replay: Replay, replayed: Replayed, width_ns: int) -> StepLanes:
    start, end = _bounds(replay, replayed)
    rank = replay.recorded.rank
    model, edge_ids = replay.models[rank], replay.joined.edges_of_rank[rank]
    ends = replayed.times[replay.graph.edges.target[edge_ids]]
    # Draw work from its start to its end, since a collective's kernel also runs while it waits.
    first_node = replay.joined.first_nodes[rank]
    starts = replayed.times[model.graph.edges.source + first_node]
    ends = np.where(model.is_run, ends, starts + replayed.weights[edge_ids])
    on_a_thread = model.is_host & (model.graph.chains[model.graph.edges.target] >= 0)
    is_drawn = (model.is_run | on_a_thread) & replayed.present[edge_ids]
    moments = np.linspace(start, start + max(width_ns, SLICES), SLICES + 1).astype(np.int64)
    shares: dict[str, dict[Part, Array]] = {}
    for lane, parts in _LANES.items():
        taken = NEVER
        for part in parts:
            some = is_drawn & (model.parts == list(Part).index(part))
            time = difference(union(starts[some], ends[some]), taken)
            taken = joined(taken, time)
            filled = np.diff(covered_until(time, moments.clip(max=end))) / np.diff(moments)
            if filled.any():
                shares.setdefault(lane, {})[part] = filled
    return StepLanes(end - start, shares)

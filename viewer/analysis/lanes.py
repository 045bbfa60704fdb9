"""Events sorted into lanes where none overlap, so that any moment is a binary search away."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array, Codes, EventIds, Times, group_by
from viewer.model import nesting
from viewer.model.categories import ROLE_COUNT, Phase, Role
from viewer.model.trace import Trace


class Band(IntEnum):
    """The parts of a thread or stream that get a lane group of their own, from top to bottom."""

    ANNOTATIONS = 0
    PYTHON = 1
    MAIN = 2
    SYNC = 3
    ASYNC = 4
    INSTANTS = 5
    NONE = 6


class Lane(NamedTuple):
    """Events in time order, of which none overlap."""

    events: EventIds
    starts: Times
    ends: Times

    def between(self, start: int, end: int) -> slice:
        """The events that touch this time."""
        return slice(
            int(self.ends.searchsorted(start)), int(self.starts.searchsorted(end, "right"))
        )


@dataclass(frozen=True, eq=False)
class LaneGroup:
    """The lanes of one band of one track, outermost first, end to end in shared arrays."""

    track: int
    band: Band
    all: Lane
    edges: Times

    def __len__(self) -> int:
        return len(self.edges) - 1

    def lane(self, depth: int) -> Lane:
        first, stop = self.edges[depth : depth + 2].tolist()
        events, starts, ends = self.all
        return Lane(events[first:stop], starts[first:stop], ends[first:stop])

    def between(self, start: int, end: int) -> Array:
        events: EventIds = self.all.events[(self.all.ends >= start) & (self.all.starts <= end)]
        return events


class Lanes:
    """Every drawn event's lane group, and its depth in that group."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.lane_groups: list[LaneGroup] = []
        self.lane_group_of = np.full(len(trace), -1, np.int32)
        self.depth_of = np.zeros(len(trace), np.int32)
        bands = _bands(trace)
        events = np.flatnonzero(bands != Band.NONE).astype(np.int32)
        # Our bands keep apart what a repair moves to further rows for the sake of other viewers.
        keys = trace.home_of_track[trace.track[events]] * len(Band) + bands[events]
        for key, row in group_by(keys, events):
            self._add(
                key // len(Band),
                Band(key % len(Band)),
                nesting.outer_first(row, trace.ts, trace.dur),
            )

    def _add(self, track: int, band: Band, row: EventIds) -> None:
        trace = self.trace
        depths = nesting.lanes(trace.ts[row], trace.end(row))
        self.lane_group_of[row], self.depth_of[row] = len(self.lane_groups), depths
        row = np.concatenate([lane for _, lane in group_by(depths, row)])
        edges = np.r_[0, np.cumsum(np.bincount(depths))]
        self.lane_groups.append(
            LaneGroup(track, band, Lane(row, trace.ts[row], trace.end(row)), edges)
        )

    def neighbour(self, event: int, direction: int) -> int | None:
        """The next or previous event of the same lane."""
        if self.lane_group_of[event] < 0:
            return None
        lane = self.lane_groups[self.lane_group_of[event]].lane(int(self.depth_of[event]))
        time = int(self.trace.ts[event])
        near = lane.between(time, time)
        at = near.start + int((lane.events[near] == event).argmax()) + direction
        return int(lane.events[at]) if 0 <= at < len(lane.events) else None


def _bands(trace: Trace) -> Codes:
    table = np.full((Phase.COUNT, ROLE_COUNT), Band.NONE, np.uint8)  # by phase and role
    slices = table[: Phase.BEGIN + 1]
    slices[:] = Band.MAIN
    slices[:, [Role.ANNOTATION, Role.DEVICE_ANNOTATION]] = Band.ANNOTATIONS
    slices[:, Role.PYTHON], slices[:, Role.SYNC] = Band.PYTHON, Band.SYNC
    table[Phase.ASYNC_BEGIN] = Band.ASYNC
    table[[Phase.INSTANT, Phase.ASYNC_INSTANT]] = Band.INSTANTS
    table[:, [Role.MEMORY, Role.ALLOCATION]] = Band.NONE  # these have rows of another kind
    if trace.memory:
        table[:, Role.OUT_OF_MEMORY] = Band.NONE
    return table.ravel().take(trace.phase * np.uint16(ROLE_COUNT) + trace.role)

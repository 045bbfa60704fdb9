"""Nesting and crossing of one row's slices, which are half-open and in `outer_first` order."""

import functools
import heapq
import random

import numpy as np

from viewer.base.arrays import Array, EventIds, Mask, Times, group_by, in_order, stable_order

_BLOCK = 1 << 14
_MAX_NESTING_ROWS = 8


def outer_first(events: EventIds, ts: Times, dur: Times) -> EventIds:
    """Sort events by start, the longer first among equals, so a parent precedes its children."""
    if len(events) < 2:
        return events
    events = events[np.argsort(ts[events], kind="stable")]
    starts = ts[events]
    ties = np.flatnonzero(starts[1:] == starts[:-1])
    if (dur[events[ties]] < dur[events[ties + 1]]).any():
        tied = np.zeros(len(events), bool)
        tied[ties] = tied[ties + 1] = True
        some = events[tied]
        events[tied] = some[np.lexsort((-dur[some], starts[tied]))]
    return events


def depths(starts: Times, ends: Times) -> Array:
    """Count the slices open around each slice. No slices may cross."""
    lasting = ends > starts
    opened: Array = np.cumsum(lasting) - lasting
    result: Array = opened - np.searchsorted(in_order(ends[lasting]), starts, "right")
    return result


def crossing(starts: Times, ends: Times, counted: Mask | None = None) -> Mask:
    """Mark the slices that cross another (of those `counted`). None may have length zero."""
    result = np.zeros(len(starts), bool)
    if not (ends[:-1] > starts[1:]).any():
        return result
    # Blocks fit the cache. Each takes along the slices still open from those before it.
    still_open = np.empty(0, np.int64)
    first = 0
    while first < len(starts):
        stop = min(first + max(_BLOCK, len(still_open)), len(starts))
        block = np.concatenate([still_open, np.arange(first, stop)])
        found = _crossing(starts[block], ends[block], None if counted is None else counted[block])
        result[block[found]] = True
        still_open, first = block[ends[block] > starts[stop - 1]], stop
    return result


def _crossing(starts: Times, ends: Times, counted: Mask | None) -> Mask:
    """Mark the slices with a different set of open slices before their start and after their end.

    Running sums of random weights compare those sets for all slices at once.
    """
    count = len(starts)
    weights = _weights(max(count - 1, _BLOCK).bit_length())[:count]
    if counted is not None:
        weights = weights * counted
    # At one moment ends come before starts, and the inner slice's end first.
    order = np.argsort(np.concatenate([ends[::-1], starts]), kind="stable")
    open_after = np.empty(2 * count, np.uint64)
    open_after[order] = np.concatenate([-weights[::-1], weights])[order].cumsum()
    differs: Mask = open_after[count:] - weights != open_after[count - 1 :: -1]
    return differs


@functools.lru_cache(maxsize=1)
def _weights(bits: int) -> Array:
    return np.frombuffer(random.Random(0).randbytes(8 << bits), np.uint64)


def later_of_crossing(starts: Times, ends: Times) -> Mask:
    """Mark the slices to remove so that the rest nest, keeping the earlier of two that cross."""
    leaving = np.zeros(len(starts), bool)
    suspects = np.flatnonzero(ends > starts)
    suspects = suspects[crossing(starts[suspects], ends[suspects])]
    open_ends: list[int] = []
    for index, start, end in np.c_[suspects, starts[suspects], ends[suspects]].tolist():
        leaving[index] = not _try_to_nest(open_ends, start, end)
    return leaving


def _try_to_nest(open_ends: list[int], start: int, end: int) -> bool:
    while open_ends and open_ends[-1] <= start:
        open_ends.pop()
    if open_ends and open_ends[-1] < end:
        return False
    open_ends.append(end)
    return True


def spread(starts: Times, ends: Times) -> Array:
    """Assign each slice a row number, so that none cross within a row."""
    stacks: list[list[int]] = [[] for _ in range(_MAX_NESTING_ROWS)]
    busy_until: list[tuple[int, int]] = []  # extra rows take one slice at a time
    rows = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        row = next((r for r, stack in enumerate(stacks) if _try_to_nest(stack, start, end)), None)
        if row is None:
            free = busy_until and busy_until[0][0] <= start
            row = heapq.heappop(busy_until)[1] if free else len(stacks) + len(busy_until)
            heapq.heappush(busy_until, (end, row))
        rows.append(row)
    return np.array(rows, np.int64)


def lanes(starts: Times, ends: Times) -> Array:
    """Assign each slice a lane by its depth, with crossing slices in extra lanes below."""
    if not (ends[:-1] > starts[1:]).any():
        return np.zeros(len(starts), np.int64)
    leaving = later_of_crossing(starts, ends)
    if not leaving.any():
        return depths(starts, ends)
    rows = np.zeros(len(starts), np.int64)
    rows[leaving] = 1 + spread(starts[leaving], ends[leaving])
    result, used = np.zeros(len(starts), np.int64), 0
    for _, row in group_by(rows, np.arange(len(starts))):
        result[row] = used + (depths(starts[row], ends[row]) if len(row) > 1 else 0)
        used = int(result[row].max()) + 1
    return result


def packed(starts: Times, ends: Times) -> Array:
    """Assign each slice a lane, using as few lanes as keep them from overlapping."""
    busy_until: list[tuple[int, int]] = []
    free: list[int] = []
    result = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        while busy_until and busy_until[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy_until)[1])
        result.append(heapq.heappop(free) if free else len(busy_until))
        heapq.heappush(busy_until, (end, result[-1]))
    return np.array(result, np.int64)


def ends_that_nest(starts: Times, ends: Times, doubtful: Mask) -> Times:
    """Return the ends, shortened until no slices cross.

    The later of two is cut if it is shorter, `doubtful` or mostly inside the other.
    """
    suspects = np.flatnonzero(ends > starts)
    suspects = suspects[crossing(starts[suspects], ends[suspects])]
    begin, end = starts[suspects].tolist(), ends[suspects].tolist()
    still_open: list[int] = []
    for new, gives_way in enumerate(doubtful[suspects].tolist()):
        while still_open and end[old := still_open[-1]] < end[new]:
            is_shorter = end[new] - begin[new] < end[old] - begin[old]
            is_mostly_inside = end[new] - end[old] < end[old] - begin[new]
            if end[old] > begin[new] and (gives_way or is_shorter or is_mostly_inside):
                end[new] = end[old]
            else:
                end[old] = min(end[old], begin[new])
                still_open.pop()
        still_open.append(new)
    result = ends.copy()
    result[suspects] = end
    return result


def nested_parents(starts: Times, ends: Times) -> Array:
    """Return each slice's parent, or -1. No slices may cross."""
    depth = depths(starts, ends)
    by_depth = stable_order(depth)
    # A first child follows its parent. Any other slice shares that of the last one at its depth.
    is_first_child = np.diff(depth, prepend=0) > 0
    eldest = np.maximum.accumulate(np.arange(len(depth)) * is_first_child[by_depth])
    result = np.empty(len(depth), np.int64)
    result[by_depth] = by_depth[eldest] - 1
    return result


def parents(starts: Times, ends: Times) -> Array:
    """Return each slice's parent, or -1. The later of two crossing slices has none."""
    staying = np.flatnonzero(~later_of_crossing(starts, ends))
    result = np.full(len(starts), -1, np.int64)
    result[staying] = np.append(staying, -1)[nested_parents(starts[staying], ends[staying])]
    return result


def innermost(starts: Times, ends: Times, times: Times, parent: Array | None = None) -> Array:
    """The innermost slice that is open at each time, or -1. `parent` saves finding the parents."""
    found = np.searchsorted(starts, times, "right") - 1
    pending = np.arange(len(times))
    while True:
        pending = pending[found[pending] >= 0]
        at, time = found[pending], times[pending]
        pending = pending[(ends[at] <= time) & (starts[at] < time)]
        if not len(pending):
            return found
        if parent is None:
            parent = parents(starts, ends)
        found[pending] = parent[found[pending]]

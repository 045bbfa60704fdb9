"""Arithmetic on time intervals."""

import numpy as np

from viewer.base.arrays import Array, Mask, Times, in_order, no_events

Intervals = tuple[Times, Times]  # the starts and ends of sorted, disjoint intervals

NEVER: Intervals = no_events(), no_events()
_LIMIT = np.iinfo(np.int64).max


def between(start: int, end: int) -> Intervals:
    return np.array([start], np.int64), np.array([end], np.int64)


def length_of(intervals: Intervals) -> int:
    return int((intervals[1] - intervals[0]).sum())


def joined(*sets: Intervals) -> Intervals:
    return union(*map(np.concatenate, zip(NEVER, *sets, strict=True)))


def intersection(first: Intervals, second: Intervals) -> Intervals:
    """Return the shared time, in pieces that each lie within one interval of both."""
    if len(first[0]) > len(second[0]):  # the pieces are the same, and the fewer do the searching
        first, second = second, first
    begin = second[1].searchsorted(first[0], "right")
    counts = (second[0].searchsorted(first[1]) - begin).clip(min=0)
    own = np.repeat(np.arange(len(counts)), counts)
    other = np.arange(len(own)) + np.repeat(begin - (np.cumsum(counts) - counts), counts)
    starts = np.maximum(first[0][own], second[0][other])
    ends = np.minimum(first[1][own], second[1][other])
    return starts[ends > starts], ends[ends > starts]


def difference(first: Intervals, second: Intervals) -> Intervals:
    return intersection(first, (np.r_[-_LIMIT, second[1]], np.r_[second[0], _LIMIT]))


def union(starts: Times, ends: Times) -> Intervals:
    """The sorted, disjoint intervals that cover the same time."""
    if not len(starts):
        return NEVER
    starts, ends = in_order(starts), in_order(ends)
    apart = starts[1:] > ends[:-1]
    return starts[np.r_[True, apart]], ends[np.r_[apart, True]]


def covered(starts: Times, ends: Times) -> int:
    """Return the length of the intervals' union."""
    return length_of(union(starts, ends))


def covered_until(intervals: Intervals, times: Times) -> Times:
    """Return how much of the intervals lies before each time."""
    starts, ends = intervals
    if not len(starts):
        return np.zeros(len(times), np.int64)
    before = np.r_[0, np.cumsum(ends - starts)]
    whole = ends.searchsorted(times, "right")
    begun = times - starts[whole.clip(max=len(starts) - 1)]
    result: Times = before[whole] + np.where(whole < len(starts), begun.clip(min=0), 0)
    return result


def covered_within(intervals: Intervals, starts: Times, ends: Times) -> Times:
    """Return how much of each span from `starts` to `ends` the intervals cover."""
    return covered_until(intervals, ends) - covered_until(intervals, starts)


def overlapping(starts: Times, ends: Times, intervals: Intervals) -> Mask:
    """Mark the spans that overlap the intervals. A span of no length counts if it is inside one."""
    first = np.searchsorted(intervals[1], starts, "right")
    found: Array = first < np.searchsorted(intervals[0], np.maximum(ends, starts + 1))
    return found

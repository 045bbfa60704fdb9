"""One tree of calls, from annotations and Python frames down to device work, across threads."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from viewer.analysis.index.autograd_threads import AutogradThreads
from viewer.base.arrays import Array, EventIds, Mask, Times, group_by, lookup, no_events
from viewer.model import nesting
from viewer.model.categories import Role, has_role, is_work
from viewer.model.links import Links
from viewer.model.trace import Trace


class _WorkRanges(NamedTuple):
    """All launched work in depth-first order, so that the work under a slice lies together."""

    work: EventIds
    holders: EventIds  # the slices with any work under them, ascending
    first: Array  # for each of those, where its work begins
    length: Array


class CallTree:
    """Each event's parent.

    - A host slice's is the innermost slice around it on its thread, of whatever kind.
    - Device work's is its launch call.
    - An op of an autograd thread hangs under what the thread that called backward was in.
    """

    def __init__(self, trace: Trace, links: Links, autograd: AutogradThreads) -> None:
        self._trace, self._links = trace, links
        self.parent = links.launch_of.copy()  # -1 for a root, and for what is not in the tree
        slices = trace.valid_indexes(trace.is_host_slice())
        threads = {
            thread: nesting.outer_first(row, trace.ts, trace.dur)
            for thread, row in group_by(trace.thread_of(slices), slices)
        }
        self._cut_frames: dict[int, int] = {}  # the ends that make them nest
        self._crosses = np.zeros(len(trace), bool)  # the few slices that may have to be cut
        for row in threads.values():
            if len(row) > 1:
                self._nest(row)
        self.is_backward = autograd.is_backward
        for worker, caller in autograd.caller_of.items():
            self._adopt(threads[worker], threads[caller])

    def _nest(self, row: EventIds) -> None:
        trace = self._trace
        is_call = trace.role[row] == Role.LAUNCH
        scopes, calls = row[~is_call], row[is_call]
        starts, recorded_ends = trace.ts[scopes], trace.end(scopes)
        lasting = np.flatnonzero(recorded_ends > starts)
        crossing = lasting[nesting.crossing(starts[lasting], recorded_ends[lasting])]
        self._crosses[scopes[crossing]] = True
        ends = recorded_ends.copy()
        ends[crossing] = self._ends_that_nest(scopes[crossing])
        frames = crossing[trace.role[scopes[crossing]] == Role.PYTHON]
        cut = frames[ends[frames] < recorded_ends[frames]]
        self._cut_frames.update(zip(scopes[cut].tolist(), ends[cut].tolist(), strict=True))
        above = nesting.nested_parents(starts, ends)
        self.parent[scopes] = events_at(scopes, above)
        # A runtime call goes by its start: with whole microseconds it can outlast its op.
        around = nesting.innermost(starts, ends, trace.ts[calls], above)
        outer_call = nesting.parents(trace.ts[calls], trace.end(calls))
        self.parent[calls] = np.where(outer_call >= 0, calls[outer_call], events_at(scopes, around))

    def _ends_that_nest(self, row: EventIds) -> Times:
        starts, ends = self._trace.ts[row], self._trace.end(row)
        # No frame can outlast its caller. One that seems to has lost its return.
        frames = np.flatnonzero(self._trace.role[row] == Role.PYTHON)
        unfinished = np.zeros(len(row), bool)
        unfinished[frames] = nesting.later_of_crossing(starts[frames], ends[frames])
        return nesting.ends_that_nest(starts, ends, unfinished)

    def _adopt(self, worker: EventIds, caller: EventIds) -> None:
        trace, above = self._trace, self.parent[worker]
        # A frame around a whole backward op is one that never returned.
        in_stale_frame = self.is_backward[worker] & (trace.role[above] == Role.PYTHON)
        in_stale_frame &= self.parent[above] < 0
        roots = worker[(above < 0) | in_stale_frame]
        waiting = caller[has_role(trace.role[caller], Role.ANNOTATION, Role.PYTHON)]
        starts, ends, crossing = trace.ts[waiting], trace.end(waiting), self._crosses[waiting]
        ends[crossing] = self._ends_that_nest(waiting[crossing])
        around = nesting.innermost(
            starts, ends, trace.ts[roots], nesting.nested_parents(starts, ends)
        )
        self.parent[roots] = events_at(waiting, around)

    def ends(self) -> Times:
        """Return all events' ends. A frame that outlasts the label around it ends with the label.

        The rest of its time is in the tree already, under whatever follows that label.
        """
        ends: Times = self._trace.ts + self._trace.dur.clip(min=0)
        ends[list(self._cut_frames)] = list(self._cut_frames.values())
        return ends

    def ancestors(self, event: int) -> list[int]:
        """Return an event's callers, innermost first."""
        found = []
        while (event := int(self.parent[event])) >= 0:
            found.append(event)
        return found

    @cached_property
    def levels(self) -> list[EventIds]:
        """The events at each depth below the roots."""
        depth = (self.parent >= 0).astype(np.int32)
        events = climbing = np.flatnonzero(depth).astype(np.int32)
        reach = self.parent.copy()
        while len(climbing):  # each round doubles how far up an event has counted
            above = reach[climbing]
            depth[climbing] += depth[above]
            reach[climbing] = reach[above]
            climbing = climbing[reach[climbing] >= 0]
        return [level for _, level in group_by(depth[events], events)]

    def nearest(self, wanted: Mask) -> EventIds:
        """For each event the nearest wanted one at or above it, or -1."""
        found = np.where(wanted, np.arange(len(wanted), dtype=np.int32), np.int32(-1))
        for level in self.levels:
            level = level[~wanted[level]]
            found[level] = found[self.parent[level]]
        return found

    def above(self, events: EventIds, wanted: Mask) -> EventIds:
        """Return the nearest wanted event at or above each of `events`, or -1."""
        found = events.copy()
        climbing = np.flatnonzero(~wanted[events])
        reached = found[climbing]
        while len(climbing):
            found[climbing] = reached = self.parent.take(reached)
            goes_on = np.flatnonzero((reached >= 0) & ~wanted.take(reached))
            climbing, reached = climbing.take(goes_on), reached.take(goes_on)
        return found

    def outermost(self, wanted: Mask) -> EventIds:
        """For each event the farthest wanted one at or above it, or -1."""
        found = np.where(wanted, np.arange(len(wanted), dtype=np.int32), np.int32(-1))
        for level in self.levels:
            above = found[self.parent[level]]
            found[level] = np.where(above >= 0, above, found[level])
        return found

    def totals(self, events: EventIds, values: Array) -> Array:
        """For each event, the sum of the values of those `events` that are at or under it."""
        total = np.zeros(len(self.parent), values.dtype)
        total[events] = values
        for level in reversed(self.levels):
            level = level[total[level] != 0]
            np.add.at(total, self.parent[level], total[level])
        return total

    @cached_property
    def work_ranges(self) -> _WorkRanges:
        work, _ = self._links.launched_work(self._trace)
        count = self.totals(work, np.ones(len(work), np.int32))
        first = np.zeros(len(count), np.int32)
        roots = np.flatnonzero((count > 0) & (self.parent < 0))
        first[roots] = np.cumsum(count[roots]) - count[roots]
        for level in self.levels:
            level = level[count[level] > 0]
            level = level[np.argsort(self.parent[level], kind="stable")]
            parents, before = self.parent[level], np.cumsum(count[level]) - count[level]
            is_eldest = np.diff(parents, prepend=-1) != 0
            first[level] = first[parents] + before - np.maximum.accumulate(before * is_eldest)
        ordered = np.empty(len(work), np.int32)
        ordered[first[work]] = work
        holders = np.flatnonzero((count > 0) & ~is_work(self._trace.role)).astype(np.int32)
        return _WorkRanges(ordered, holders, first[holders], count[holders])

    def work_under(self, event: int) -> EventIds:
        """The device work that was launched under a slice, in no particular order."""
        work, holders, first, length = self.work_ranges
        at = int(holders.searchsorted(np.int32(event)))
        if at == len(holders) or holders[at] != event:
            return no_events()
        return work[first[at] : first[at] + length[at]]

    @cached_property
    def _forward_links(self) -> tuple[EventIds, EventIds]:
        """The ops of the backward pass, and the forward op of each."""
        links, role = self._links, self._trace.role
        forward, backward = links.slice_of[links.arrows.start], links.slice_of[links.arrows.end]
        between_ops = (forward >= 0) & (backward >= 0) & (forward != backward)
        between_ops &= (role[forward] == Role.OP) & (role[backward] == Role.OP)
        forward, backward = forward[between_ops], backward[between_ops]
        # The arrow ends on the backward function. The engine's op around it does work too.
        wrapper = self.parent[backward]
        wrapped = (wrapper >= 0) & self.is_backward[wrapper]
        return np.r_[backward, wrapper[wrapped]], np.r_[forward, forward[wrapped]]

    def forward_of(self, ops: EventIds) -> EventIds:
        """For each op of the backward pass its forward op; -1 for any other event."""
        return lookup(*self._forward_links, ops)


def events_at(row: EventIds, indexes: Array) -> EventIds:
    """Return `row[indexes]`, with -1 where the index is -1."""
    return np.append(row, -1)[indexes]

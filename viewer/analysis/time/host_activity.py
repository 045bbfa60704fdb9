"""What the CPU was doing in given intervals. Gaps, diagnoses and the critical path use this."""

import copy
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from viewer.analysis.index.call_tree import events_at
from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.steps.finding import StepSource
from viewer.analysis.thresholds import MAX_CULPRITS, NEARLY_ALL
from viewer.base.arrays import EventIds, Mask, Times, among, group_by, in_order, no_events, sums
from viewer.base.intervals import (
    Intervals,
    covered_within,
    difference,
    intersection,
    length_of,
    overlapping,
)
from viewer.model import nesting
from viewer.model.categories import Role, has_role
from viewer.model.producers.kernel_names import short_name
from viewer.model.producers.labels import BACKWARD_OP, COMPILED_REGION
from viewer.model.producers.own_code import is_own_frame

BACKWARD = "backward"
_FOLDERS_OF_FRAME = re.compile(r"^[^()]*[/\\](?=[^/\\]*\.py\(\d+\): )")
_Group = tuple[str, EventIds]


class Place(NamedTuple):
    """The calls of one name, and how much of the intervals in question they cover."""

    name: str
    time: int
    event: int  # the call that holds the most
    finer: Sequence["Place"] = ()  # those below it
    events: EventIds = no_events()  # all calls that hold any


class HostActivity:
    """The annotations, functions, ops and calls of some threads."""

    def __init__(self, index: TraceIndex, threads: Sequence[int]) -> None:
        self._index, self._trace, self._tree = index, index.trace, index.call_tree
        is_wanted = np.zeros(len(self._trace.tracks), bool)
        is_wanted[list(threads)] = True
        self._is_ours: Mask = is_wanted[self._trace.thread_of_track][self._trace.track]
        self._is_ours &= self._trace.is_host_slice()
        self._is_ours[self._trace.excluded] = False
        self._threads = list(threads)

    @classmethod
    def behind(cls, index: TraceIndex, events: EventIds) -> Self:
        """The activity of the threads of these calls, and of those that take turns with them."""
        threads = np.flatnonzero(np.bincount(index.trace.thread_of(events))).tolist()
        together = (other for thread in threads for other in index.autograd.threads_with(thread))
        return cls(index, list(dict.fromkeys(together)))

    @cached_property
    def _is_step(self) -> Mask:
        """Which events are step labels that span their whole step, and so locate nothing in it."""
        mask = np.zeros(len(self._trace), bool)
        stated = (step for step in self._index.steps if step.source is not StepSource.ANNOTATION)
        mask[[step.event for step in stated if step.event >= 0]] = True
        return mask

    @cached_property
    def _is_scope(self) -> Mask:
        """The annotations, and the user's functions."""
        trace = self._trace
        is_function = trace.named(is_own_frame) & (trace.role == Role.PYTHON)
        is_scope: Mask = self._is_ours & (is_function | (trace.role == Role.ANNOTATION))
        return is_scope

    @cached_property
    def _is_outermost_op(self) -> Mask:
        """Which events are outermost ops, or runtime calls outside any op."""
        is_op = has_role(self._trace.role, Role.OP, Role.LAUNCH, Role.UNKNOWN) & ~self._is_step
        is_outermost: Mask = self._is_ours & is_op & ~np.append(is_op, False)[self._tree.parent]
        return is_outermost

    def in_ops(self) -> Intervals:
        """When any op or call runs."""
        return self._trace.time_of(np.flatnonzero(self._is_outermost_op))

    def innermost_at(self, start: int, end: int) -> tuple[Times, EventIds]:
        """Return the times at which the activity changes, and the event that runs from each.

        That event is the outermost op, or else the first thread's innermost scope, or else -1.
        """
        trace = self._trace
        in_time = (trace.ts < end) & (trace.ts + trace.dur > start)
        ops = np.flatnonzero((self._is_outermost_op & in_time) & (trace.dur > 0))
        scopes = np.flatnonzero((self._is_scope | (self._is_step & self._is_ours)) & in_time)
        scopes = scopes[trace.thread_of(scopes) == self._threads[0]]
        slices = np.r_[scopes, ops]
        edges = in_order(np.r_[start, trace.ts[slices], trace.end(slices)])
        op = self._innermost(ops, edges)
        return edges, np.where(op >= 0, op, self._innermost(scopes, edges))

    def _innermost(self, slices: EventIds, times: Times) -> EventIds:
        trace = self._trace
        slices = nesting.outer_first(slices[trace.dur[slices] > 0], trace.ts, trace.dur)
        starts = trace.ts[slices]
        ends = nesting.ends_that_nest(starts, trace.end(slices), np.zeros(len(slices), bool))
        lasting = ends > starts
        return events_at(slices[lasting], nesting.innermost(starts[lasting], ends[lasting], times))

    def places(self, intervals: Intervals) -> list[Place]:
        """The largest places in which some time falls. They do not overlap; finer ones nest.

        A function or label around nearly all of it, such as the loop, gives way to those inside.
        """
        shown = (self._is_scope & ~self._is_step) | self._is_outermost_op
        calls = _Calls(self._index, shown, intervals)
        level, total = calls.roots, length_of(intervals)
        while groups := calls.by_name(level, merges_backward=True):
            widest = groups[0][1]
            inside = calls.children(widest)
            scopes = inside[self._is_scope[inside] | self._tree.is_backward[inside]]
            if calls.time_in(widest) < NEARLY_ALL * total or 2 * calls.time_in(scopes) < total:
                break
            level = inside
        return self._without_overlap(calls, groups, intervals, nests=True)

    def _without_overlap(
        self, calls: "_Calls", groups: list[_Group], intervals: Intervals, nests: bool
    ) -> list[Place]:
        """Make a place of each group. Time on two threads at once goes to the larger place."""
        found = []
        for name, events in groups[:MAX_CULPRITS]:
            when = self._trace.time_of(events)
            mine, intervals = intersection(intervals, when), difference(intervals, when)
            finer = []
            if nests:
                inside = events if name == BACKWARD and self._tree.is_backward[events[0]] else None
                below = calls.by_name(calls.children(events) if inside is None else inside, False)
                finer = self._without_overlap(calls, below, mine, nests=False)
            if length_of(mine):
                found.append(Place(name, length_of(mine), calls.largest(events), finer, events))
        return sorted(found, key=lambda place: -place.time)

    def chain_over(self, intervals: Intervals) -> list[EventIds]:
        """Return the nested calls that each cover most of `intervals`, outermost first."""
        calls = _Calls(self._index, self._is_ours & ~self._is_step, intervals)
        chain, level = [], calls.roots
        while groups := calls.by_name(level, merges_backward=False):
            if 2 * calls.time_in(groups[0][1]) < length_of(intervals):
                break
            chain.append(groups[0][1])
            level = calls.children(chain[-1])
        return [events[np.argsort(-calls.time_of(events), kind="stable")] for events in chain]

    def ops_between(self, start: int, end: int) -> int:
        """How many ops begin in some time."""
        return int(self._op_starts.searchsorted(end) - self._op_starts.searchsorted(start))

    @cached_property
    def _op_starts(self) -> Times:
        return in_order(self._trace.ts[self._is_ours & (self._trace.role == Role.OP)])

    def within(self, intervals: Intervals) -> "HostActivity":
        """Return a copy with only the slices that overlap `intervals`, which is faster to query."""
        narrowed = copy.copy(self)
        events = np.flatnonzero(self._is_ours)
        trace = self._trace
        narrowed._is_ours = np.zeros(len(trace), bool)
        narrowed._is_ours[events] = overlapping(trace.ts[events], trace.end(events), intervals)
        return narrowed


def place_name(name: str) -> str:
    """A call's name as a reader knows it: short, and without the hash of a compiled graph."""
    if COMPILED_REGION.match(name) and name.startswith("#"):
        return "a compiled graph"
    return _FOLDERS_OF_FRAME.sub("", short_name(name.rpartition("evaluate_function: ")[2]))


class _Calls:
    """The CPU slices that overlap some intervals, as a tree."""

    def __init__(self, index: TraceIndex, shown: Mask, intervals: Intervals) -> None:
        self._trace, self._tree = trace, tree = index.trace, index.call_tree
        self._step_names = {int(trace.name[s.event]) for s in index.steps if s.event >= 0}
        events = np.flatnonzero(shown)
        time = covered_within(intervals, trace.ts[events], trace.end(events))
        self._events, self._time = events[time > 0], time[time > 0]
        holds = np.zeros(len(trace), bool)
        holds[self._events] = True
        self._parent = tree.parent[self._events]
        climbs = self._parent >= 0
        self._parent[climbs] = tree.above(self._parent[climbs], holds)
        self.roots = self._events[self._parent < 0]

    def time_of(self, events: EventIds) -> Times:
        return self._time[self._events.searchsorted(events)]

    def time_in(self, events: EventIds) -> int:
        return int(self.time_of(events).sum())

    def largest(self, events: EventIds) -> int:
        return int(events[self.time_of(events).argmax()])

    def children(self, events: EventIds) -> EventIds:
        return self._events[among(self._parent, events)]

    def by_name(self, events: EventIds, merges_backward: bool) -> list[_Group]:
        """The events grouped by the name that a reader sees, largest first."""
        trace, numbers = self._trace, dict[str, int]()
        number_of = np.zeros(len(trace.strings), np.int64)
        for name in np.flatnonzero(np.bincount(trace.name[events])).tolist():
            is_merged = merges_backward and trace.strings[name].startswith(BACKWARD_OP)
            shown = BACKWARD if is_merged else place_name(trace.strings[name])
            if name in self._step_names and len(self._step_names) > 1:
                shown = re.sub(r"\d+", "N", shown)
            number_of[name] = numbers.setdefault(shown, len(numbers))
        keys, names = number_of[trace.name[events]], list(numbers)
        totals = sums(keys, self.time_of(events), len(names))
        groups = sorted(group_by(keys, events), key=lambda group: -totals[group[0]])
        return [(names[key], members) for key, members in groups]

"""The part of a trace that a question is about, and each device's span in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewer.analysis.device_names import by_device
from viewer.analysis.index import TraceIndex
from viewer.analysis.steps import (
    Step,
    StepRange,
    chosen_steps,
    intervals_of,
    launch_times,
    launched_during,
)
from viewer.base.arrays import EventIds, Intervals, Mask, overlapping, union


@dataclass(frozen=True)
class DeviceSpan:
    """One device's chosen work, and the gaps in it that count."""

    name: str
    work: EventIds
    busy: Intervals
    gaps: Intervals
    unrecorded: Intervals  # when it may have done work that is not in the trace

    @property
    def length(self) -> int:
        return sum(int((ends - starts).sum()) for starts, ends in (self.busy, self.gaps))


class Scope:
    """A whole trace, some of its steps, or what was launched in a stretch of its time."""

    def __init__(
        self,
        index: TraceIndex,
        steps: StepRange | None = None,
        communication: str = "",
        time: tuple[int, int] | None = None,
    ) -> None:
        """`communication` is a regular expression for further collective kernels."""
        self.index, self.trace, self.communication = index, index.trace, communication
        self.steps: list[Step] = index.steps
        self.intervals: Intervals | None = None
        self.title = "whole trace"
        if steps:
            self.steps, self.title = chosen_steps(self.trace, steps), str(steps)
            self.intervals = intervals_of(self.steps) if self.steps[0].event >= 0 else None
        elif time:
            self.steps = [
                step for step in self.steps if step.start < time[1] and step.end > time[0]
            ]
            self.intervals, self.title = (np.array([time[0]]), np.array([time[1]])), "selected time"

    @cached_property
    def work(self) -> EventIds:
        work = self.index.work
        if self.intervals is None:
            return work
        chosen: EventIds = work[launched_during(self.trace, self.index.links, work, self.intervals)]
        return chosen

    def begun_inside(self, mask: Mask) -> EventIds:
        """The host slices in `mask` that begin in this scope."""
        events = self.trace.valid_indexes(mask & self.trace.is_slice())
        if self.intervals is None:
            return events
        starts = self.trace.ts[events]
        inside: EventIds = events[overlapping(starts, starts, self.intervals)]
        return inside

    @cached_property
    def devices(self) -> list[DeviceSpan]:
        trace = self.trace
        everything = {} if self.intervals is None else dict(by_device(trace, self.index.work))
        spans = []
        for name, work in by_device(trace, self.work):
            starts, ends = busy = union(trace.ts[work], trace.end(work))
            gaps = ends[:-1], starts[1:]
            if name in everything:
                kept = ~self._is_cut(
                    gaps, work, np.setdiff1d(everything[name], work, assume_unique=True)
                )
                gaps = gaps[0][kept], gaps[1][kept]
            spans.append(DeviceSpan(name, work, busy, gaps, self.index.unrecorded_on(work)))
        return spans

    def _is_cut(self, gaps: Intervals, chosen: EventIds, others: EventIds) -> Mask:
        """Which gaps lie between two steps and hold work that was not chosen."""
        trace = self.trace
        chosen = chosen[np.argsort(trace.ts[chosen], kind="stable")]
        when, _ = launch_times(trace, self.index.links, chosen)
        step = np.searchsorted([step.start for step in self.steps], when, "right")
        after = trace.ts[chosen].searchsorted(gaps[1])
        between_steps: Mask = step[after] != step[after - 1]
        return between_steps & overlapping(*gaps, union(trace.ts[others], trace.end(others)))

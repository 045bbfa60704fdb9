"""When each step starts and ends. Every answer about steps uses these bounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viewer.analysis.steps.finding import Step, bounds_of, is_activity, launch_times
from viewer.base.arrays import Array, EventIds, Mask, Times, among, group_by
from viewer.base.intervals import Intervals, union
from viewer.model.categories import Role, is_work
from viewer.model.links import Links
from viewer.model.trace import MAX_TIME, Trace

NO_STEP = -1
# ns. A launch reaches an idle device, and a label closes after its last op, far sooner than this.
LONG_DELAY = 1_000_000


@dataclass(frozen=True, eq=False)
class StepBounds:
    """A step ends when its annotation and its work have, and starts where the one before ended.

    So the times are right even where the host runs ahead of the device.
    """

    trace: Trace
    links: Links
    steps: list[Step]
    starts: Times
    ends: Times

    @classmethod
    def as_labelled(cls, trace: Trace, links: Links, steps: list[Step]) -> Self:
        """The steps as the CPU ran them, which is enough to tell which step an event is in."""
        return cls(trace, links, steps, *bounds_of(steps))

    @classmethod
    def of(
        cls, trace: Trace, links: Links, work: EventIds, steps: list[Step], is_whole: Mask
    ) -> Self:
        """Compute the bounds of all steps. `is_whole` says which have all their work."""
        times = cls.as_labelled(trace, links, steps)
        starts, ends = times.starts, times.ends
        indexes = times.place_of(work)
        work, indexes = work[indexes >= 0], indexes[indexes >= 0]
        for row in times.by_process().values():
            if steps[row[-1]].event >= 0 and not trace.memory:
                ends[row[-1]] = _end_without_trailing_pause(trace, steps[row[-1]])
        np.maximum.at(ends, indexes, trace.end(work))
        for row in times.by_process().values():
            ends[row] = np.maximum.accumulate(ends[row])
            # Between two cycles of the profiler lie steps that were not recorded.
            follows = np.diff([steps[index].number for index in row.tolist()]) == 1
            earliest = np.maximum(starts[row[1:]], ends[row[:-1]])
            starts[row[1:]] = np.where(follows, ends[row[:-1]], earliest)
            # Before the first step, and after one that lost work, the GPU may be behind.
            for at in np.flatnonzero(np.r_[True, ~is_whole[row[:-1]] & is_whole[row[1:]]]).tolist():
                caught_up = _end_of_earlier_steps(trace, links, work[among(indexes, row[at:])])
                if starts[row[at]] < caught_up < ends[row[at]]:
                    starts[row[at]] = caught_up
                    if at and follows[at - 1]:
                        ends[row[at - 1]] = caught_up
        return times

    def only(self, chosen: list[Step]) -> "StepBounds":
        wanted = set(chosen)
        kept = [index for index, step in enumerate(self.steps) if step in wanted]
        steps = [self.steps[index] for index in kept]
        return StepBounds(self.trace, self.links, steps, self.starts[kept], self.ends[kept])

    @property
    def durations(self) -> Times:
        return self.ends - self.starts

    @property
    def typical_ns(self) -> int:
        """The one step time that people are shown: the median."""
        return round(float(np.median(self.durations))) if self.steps else 0

    @property
    def mean_ns(self) -> int:
        return int(self.durations.sum()) // max(len(self.steps), 1)

    @property
    def covered(self) -> Intervals:
        return union(self.starts, self.ends)

    @property
    def extent(self) -> tuple[int, int]:
        return int(self.starts.min()), int(self.ends.max())

    @property
    def median_place(self) -> int:
        return int(np.argsort(self.durations)[len(self.steps) // 2])

    def by_process(self) -> dict[int, Array]:
        """Return the indexes of each process's steps. In a merged trace each rank has its own."""
        processes = np.array([step.process for step in self.steps], np.int64)
        return dict(group_by(processes, np.arange(len(self.steps))))

    def count_by_step(self, events: EventIds) -> Array:
        indexes = self.place_of(events)
        return np.bincount(indexes[indexes >= 0], minlength=len(self.steps))

    def place_of(self, events: EventIds) -> Array:
        """The step in which each event was launched or began, as an index into `steps`; else -1."""
        trace, steps = self.trace, self.steps
        result = np.full(len(events), NO_STEP, np.int32)
        if not steps or not steps[0].source:
            return result + len(steps)  # the whole trace is the one step
        when, before_recording = launch_times(trace, self.links, events)
        before_recording &= is_work(trace.role[events])
        launch = self.links.launch_of[events]
        starts, ends = bounds_of(steps)
        processes = self.by_process()
        for process, row in processes.items():
            at = starts[row].searchsorted(when, "right") - 1
            inside = (at >= 0) & (when < ends[row][at]) & ~before_recording
            if len(processes) > 1:
                inside &= trace.process_of(np.where(launch >= 0, launch, events)) == process
            result[inside] = row[at[inside]]
        return result


def _end_without_trailing_pause(trace: Trace, step: Step) -> int:
    """Return the last step's end, without the time that the profiler takes to stop."""
    inside: Mask = (trace.ts >= step.start) & (trace.ts < step.end) & trace.is_slice()
    events = trace.valid_indexes(inside & (is_activity(trace) | (trace.role == Role.LAUNCH)))
    events = events[(trace.process_of(events) == step.process) & (events != step.event)]
    last = int(trace.end(events).max(initial=step.start))
    return last if len(events) and step.end - last > LONG_DELAY else step.end


def _end_of_earlier_steps(trace: Trace, links: Links, work: EventIds) -> int:
    """Return when the GPU began `work`, if unrecorded steps delayed it, and otherwise MAX_TIME."""
    work = work[links.launch_of[work] >= 0]
    if not len(work):
        return MAX_TIME
    streams = trace.thread_of(work)
    busiest = work[streams == np.bincount(streams, trace.dur[work].clip(min=1)).argmax()]
    first = busiest[[trace.ts[busiest].argmin()]]
    waited = int((trace.ts[first] - trace.end(links.launch_of[first]))[0])
    return int(trace.ts[first[0]]) if waited > LONG_DELAY else MAX_TIME

"""Steps: a host annotation, and the device work launched while it lasts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array, EventIds, Intervals, Mask, overlapping, union
from viewer.base.errors import TracemendError
from viewer.model.categories import IdKind, Role, is_device
from viewer.model.links import Links
from viewer.model.producers import NUMBERED_STEP, PROFILER_STEP
from viewer.model.trace import Trace


class Step(NamedTuple):
    number: int
    start: int
    end: int
    event: int


@dataclass(frozen=True)
class StepRange:
    first: int
    last: int
    marker: str = PROFILER_STEP  # or the name of another annotation, counted from 1

    def __str__(self) -> str:
        span = (
            f"step {self.first}" if self.first == self.last else f"steps {self.first}-{self.last}"
        )
        return span if self.marker == PROFILER_STEP else f"{span} of {self.marker}"


def steps_of(trace: Trace, marker: str = PROFILER_STEP) -> list[Step]:
    numbers: dict[int, int | None] = {}
    for index, text in enumerate(trace.strings):
        if marker == PROFILER_STEP and (found := NUMBERED_STEP.fullmatch(text)):
            numbers[index] = int(found[1])
        elif text == marker:
            numbers[index] = None
    named = np.zeros(len(trace.strings), bool)
    named[list(numbers)] = True
    events = np.flatnonzero(named[trace.name])
    events = events[trace.is_slice()[events] & ~is_device(trace.role[events])]
    events = events[np.argsort(trace.ts[events], kind="stable")]
    columns = events, trace.name[events], trace.ts[events], trace.end(events)
    return [
        Step(order if (number := numbers[name]) is None else number, start, end, event)
        for order, (event, name, start, end) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True), 1
        )
    ]


def markers_of(trace: Trace) -> list[str]:
    """What can serve as the step: ProfilerStep, then annotations that repeat, longest first."""
    events = np.flatnonzero(trace.is_slice() & (trace.role == Role.ANNOTATION))
    counts = np.bincount(trace.name[events])
    totals = np.bincount(trace.name[events], trace.dur[events])
    names = [trace.strings[i] for i in np.argsort(-totals)[:200].tolist() if counts[i] > 1]
    numbered = any(NUMBERED_STEP.fullmatch(text) for text in trace.strings)
    others = [name for name in names if not NUMBERED_STEP.fullmatch(name)]
    return [PROFILER_STEP, *others] if numbered else others


def intervals_of(trace: Trace, wanted: StepRange) -> Intervals:
    steps = steps_of(trace, wanted.marker)
    numbers = sorted({step.number for step in steps})
    if wanted.first not in numbers or wanted.last not in numbers:
        missing = wanted.first if wanted.first not in numbers else wanted.last
        has = (
            f"its steps are {_listed(numbers)}" if numbers else f"it has no {wanted.marker} labels"
        )
        raise TracemendError(f"It has no step {missing}; {has}.")
    chosen = np.array(
        [(step.start, step.end) for step in steps if wanted.first <= step.number <= wanted.last]
    )
    return union(chosen[:, 0], chosen[:, 1])


def _listed(numbers: list[int]) -> str:
    if len(numbers) > 20:
        return f"{numbers[0]}, {numbers[1]} … {numbers[-1]}"
    return ", ".join(map(str, numbers))


def launched_during(trace: Trace, links: Links, events: EventIds, intervals: Intervals) -> Mask:
    """Which device events belong to a time. Those that name no launch go by their own start."""
    launch = links.launch_of[events]
    when = trace.ts[np.where(launch >= 0, launch, events)]
    before_recording = (launch < 0) & (trace.id_kind[events] >= IdKind.CORRELATION)
    if not (launch >= 0).any():  # the trace has no launch calls at all
        before_recording[:] = False
    found: Array = overlapping(when, when, intervals) & ~before_recording
    return found

"""Finds steps. A step is an interval of a process's time, with the GPU work launched in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from viewer.analysis.steps.activity import Activity, Sign, activities, outermost
from viewer.analysis.steps.inferring import inferred_edges
from viewer.base.arrays import EventIds, Mask, Times, group_by
from viewer.base.errors import TracemendError
from viewer.base.intervals import Intervals, overlapping, union
from viewer.model import nesting
from viewer.model.categories import IdKind, Role, has_role, is_device, is_work
from viewer.model.links import Links
from viewer.model.producers.labels import (
    HOST_COLLECTIVE,
    LAYER_LABEL,
    LOOP_LABEL,
    NUMBERED_STEP,
    PROFILER_STEP,
    SERVING_STEP,
    WARM_UP_LABEL,
    is_loading,
    serving_phase,
)
from viewer.model.trace import Trace

_MAX_RANGES = 4
_NUMBERS = re.compile(r"\d+")


class StepSource(StrEnum):
    """What marks a trace's steps, in order of preference."""

    PROFILER = "profiler"
    SERVING = "serving"
    ANNOTATION = "annotation"
    WORK = "work"


class Step(NamedTuple):
    """One round of a loop, as the CPU ran it."""

    number: int
    start: int
    end: int
    event: int = -1  # its annotation, if it has one
    phase: str = ""  # "prefill" or "decode", in a serving trace
    source: StepSource | None = None  # None where the whole trace is the one step
    process: int = -1  # the number of the process that ran it

    @property
    def title(self) -> str:
        if not self.source:
            return "The whole trace"
        remark = "inferred" if self.source is StepSource.WORK else self.phase
        return f"Step {self.number} · {remark}" if remark else f"Step {self.number}"


@dataclass(frozen=True)
class StepRange:
    first: int
    last: int
    marker: str | None = None  # an annotation to count from 1, rather than the trace's own steps

    def __post_init__(self) -> None:
        if self.first > self.last:
            raise TracemendError(f"The first step, {self.first}, is after the last, {self.last}.")

    def __str__(self) -> str:
        first, last = self.first, self.last
        span = f"step {first}" if first == last else f"steps {first}-{last}"
        return span if self.marker in (None, PROFILER_STEP) else f"{span} of {self.marker}"


def stated_steps(trace: Trace) -> list[Step]:
    """The steps that the profiler or a serving engine labelled as such."""
    return _profiler_steps(trace) or _serving_steps(trace)


def repeating_steps(trace: Trace, links: Links, blocking_calls: EventIds) -> list[Step]:
    """Steps from an annotation that repeats, or from the work. A trace with neither is one step."""
    labelled = _annotation_steps(trace)
    if trace.memory:
        return labelled or [Step(1, *trace.extent())]
    # Labels that follow a warm-up are those of a timed loop.
    follows_warm_up = labelled and (warm_up_time(trace)[1] <= labelled[0].start).any()
    if labelled and (follows_warm_up or LOOP_LABEL.search(trace.name_of(labelled[0].event))):
        return labelled
    doing = list(activities(trace, links, blocking_calls))
    labelling = next((a for a in doing if labelled and a.process == labelled[0].process), None)
    signs = labelling.usual_signs(*bounds_of(labelled)) if labelling else Sign(0)
    if signs & Sign.SURE:
        return labelled
    inferred = sorted(_inferred_steps(trace, doing), key=lambda step: step.start)
    if inferred:
        holds_several_labels = 2 * max(step.number for step in inferred) <= len(labelled)
        return inferred if holds_several_labels or not labelled else labelled
    marks_layers = labelling and labelling.runs_a_model
    return labelled if labelled and not marks_layers else [whole_trace(trace)]


def marked_steps(trace: Trace, marker: str) -> list[Step]:
    """The steps of the annotation that the user named."""
    if marker == PROFILER_STEP:
        return _profiler_steps(trace)
    labels = _labels(trace, trace.named(lambda name: name == marker))
    return _counted(trace, labels, StepSource.ANNOTATION)


def _inferred_steps(trace: Trace, doing: list[Activity]) -> Iterator[Step]:
    begun = _ops_calls_and_labels(trace)
    for activity in doing:
        starts = trace.ts[begun[trace.process_of(begun) == activity.process]]
        edges = inferred_edges(activity, int(starts.min(initial=activity.starts[0])))
        for number, (start, end) in enumerate(pairwise([] if edges is None else edges.tolist()), 1):
            yield Step(number, start, end, source=StepSource.WORK, process=activity.process)


def is_activity(trace: Trace) -> Mask:
    """The ops, and the labels that stand for work on the host: loading and collectives."""
    found = has_role(trace.role, Role.OP, Role.UNKNOWN)
    labels = np.flatnonzero(trace.role == Role.ANNOTATION)
    found[labels] = trace.named(lambda n: is_loading(n) or n.startswith(HOST_COLLECTIVE), labels)
    return found


def _ops_calls_and_labels(trace: Trace) -> EventIds:
    roles = Role.OP, Role.LAUNCH, Role.ANNOTATION, Role.UNKNOWN
    return trace.valid_indexes(trace.is_slice() & has_role(trace.role, *roles))


def whole_trace(trace: Trace) -> Step:
    """Make one step from the first op, call or label to the last op or kernel.

    Python frames and the profiler's own span are ignored, as they include its start and stop.
    """
    begun = _ops_calls_and_labels(trace)
    work = trace.valid_indexes(trace.is_slice() & is_work(trace.role))
    if not len(begun) and not len(work):
        return Step(1, *trace.extent())
    doing = np.r_[begun[is_activity(trace)[begun]], work]
    start = int(trace.ts[begun if len(begun) else work].min())
    return Step(1, start, max(start, int(trace.end(doing if len(doing) else begun).max())))


def _labels(trace: Trace, named: Mask) -> EventIds:
    events = np.flatnonzero(named)
    events = events[trace.is_slice()[events] & ~is_device(trace.role[events])]
    return nesting.outer_first(events, trace.ts, trace.dur)


def _counted(trace: Trace, labels: EventIds, source: StepSource) -> list[Step]:
    columns = trace.ts[labels], trace.end(labels), labels, trace.process_of(labels)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        Step(number, start, end, label, "", source, process)
        for number, (start, end, label, process) in enumerate(rows, 1)
    ]


def _profiler_steps(trace: Trace) -> list[Step]:
    labels = _labels(trace, trace.named(NUMBERED_STEP.fullmatch))
    steps = _counted(trace, labels, StepSource.PROFILER)
    return [s._replace(number=int(trace.name_of(s.event).partition("#")[2])) for s in steps]


def _serving_steps(trace: Trace) -> list[Step]:
    named = trace.named(SERVING_STEP.match) & (trace.role == Role.ANNOTATION)
    events = _labels(trace, named)
    steps: list[Step] = []
    # In a merged trace each rank numbers its own steps.
    for _, alike in group_by(trace.process_of(events), events):
        outer = outermost(trace, alike)
        labels_of = np.split(alike, np.flatnonzero(outer)[1:])
        counted = _counted(trace, alike[outer], StepSource.SERVING)
        for step, labels in zip(counted, labels_of, strict=True):
            phases = (serving_phase(trace.name_of(label)) for label in labels[::-1])
            steps.append(step._replace(phase=next(filter(None, phases), "")))
    return sorted(steps, key=lambda step: step.start)


def _annotation_steps(trace: Trace) -> list[Step]:
    """Make steps from the outermost label that repeats. Each lasts until the label's next use."""
    is_label = (trace.role == Role.ANNOTATION) & ~trace.named(LAYER_LABEL.match)
    events = _labels(trace, is_label)
    is_warm_up = overlapping(trace.ts[events], trace.ts[events], warm_up_time(trace))
    later = _repeating_labels(trace, events[~is_warm_up]) if is_warm_up.any() else []
    return later or _repeating_labels(trace, events)


def warm_up_time(trace: Trace) -> Intervals:
    """When the program is inside a label that calls itself warm-up."""
    labels = trace.valid_indexes((trace.role == Role.ANNOTATION) & trace.is_slice())
    return trace.time_of(labels[trace.named(WARM_UP_LABEL.search, labels)])


def _repeating_labels(trace: Trace, events: EventIds) -> list[Step]:
    stems: dict[str, int] = {}
    stem_of = np.array([stems.setdefault(_NUMBERS.sub("", s), len(stems)) for s in trace.strings])
    candidates: list[EventIds] = []
    for _, row in group_by(trace.thread_of(events), events):
        stem = stem_of[trace.name[row]]
        row = row[np.bincount(stem)[stem] > 1]
        row = row[outermost(trace, row)]
        candidates += [same for _, same in group_by(stem_of[trace.name[row]], row) if len(same) > 1]
    if not candidates:
        return []
    # Of forward, backward and their like, which all come once a step, the first begins it.
    longest = max(candidates, key=lambda alike: trace.dur[alike].sum())
    thread = trace.thread_of_track[trace.track[longest[0]]]
    peers = [alike for alike in candidates if abs(len(alike) - len(longest)) <= 1]
    peers = [alike for alike in peers if trace.thread_of_track[trace.track[alike[0]]] == thread]
    chosen = min(peers, key=lambda alike: trace.ts[alike[0]])
    ends = [*trace.ts[chosen[1:]].tolist(), _end_of_last(trace, chosen)]
    return [
        step._replace(end=end)
        for step, end in zip(_counted(trace, chosen, StepSource.ANNOTATION), ends, strict=True)
    ]


def _end_of_last(trace: Trace, labels: EventIds) -> int:
    """The last step has no next, so it takes what begins within the time of the longest other.

    It stops where something begins that is longer than any step, such as the test after training.
    """
    start, longest = trace.ts[labels[-1]], np.diff(trace.ts[labels]).max()
    near = (trace.ts >= start) & (trace.ts < start + longest)
    near &= has_role(trace.role, Role.OP, Role.ANNOTATION, Role.LAUNCH) & trace.is_slice()
    events = np.flatnonzero(near)
    events = events[trace.thread_of(events) == trace.thread_of(labels[-1:])]
    is_other = (trace.role[events] == Role.ANNOTATION) & (trace.dur[events] > longest)
    is_other &= trace.ts[events] >= trace.end(labels[-1:])
    events = events[trace.ts[events] < trace.ts[events[is_other]].min(initial=start + longest)]
    return int(trace.end(np.r_[events, labels[-1]]).max())


def markers_of(trace: Trace) -> list[str]:
    """List the repeating labels that could mark steps, by total time."""
    events = np.flatnonzero(trace.is_slice() & (trace.role == Role.ANNOTATION))
    counts = np.bincount(trace.name[events])
    totals = np.bincount(trace.name[events], trace.dur[events])
    names = [trace.strings[i] for i in np.argsort(-totals)[:200].tolist() if counts[i] > 1]
    return [name for name in names if not NUMBERED_STEP.fullmatch(name)]


def steps_within(steps: list[Step], wanted: StepRange) -> list[Step]:
    numbers = sorted({step.number for step in steps})
    for number in (wanted.first, wanted.last):
        if number not in numbers:
            has = f"its steps are {_abridged(numbers)}"
            has = has if numbers else f"it has no {wanted.marker} labels"
            raise TracemendError(f"The trace has no step {number}; {has}.")
    return [step for step in steps if wanted.first <= step.number <= wanted.last]


def bounds_of(steps: list[Step]) -> tuple[Times, Times]:
    starts, ends = np.array([(step.start, step.end) for step in steps], np.int64).reshape(-1, 2).T
    return starts, ends


def intervals_of(steps: list[Step]) -> Intervals:
    return union(*bounds_of(steps))


def listed(steps: Sequence[Step]) -> str:
    return listed_numbers({step.number for step in steps})


def listed_numbers(steps: set[int]) -> str:
    """Name some steps, as in "steps 2–5, 9", or only count them if they are scattered."""
    numbers = sorted(steps)
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    if len(runs) > _MAX_RANGES:
        return f"{len(numbers):,} steps"
    ranges = (f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{'step' if len(numbers) == 1 else 'steps'} {', '.join(ranges)}"


def _abridged(numbers: list[int]) -> str:
    if len(numbers) > 20:
        return f"{numbers[0]}, {numbers[1]} … {numbers[-1]}"
    return ", ".join(map(str, numbers))


def launch_times(trace: Trace, links: Links, events: EventIds) -> tuple[Times, Mask]:
    """When device events were launched, and which were launched before the recording began.

    One that names no launch goes by its own start.
    """
    launch = links.launch_of[events]
    when = trace.ts[np.where(launch >= 0, launch, events)]
    names_one = (trace.id_kind[events] >= IdKind.CORRELATION) & (trace.link_id[events] != 0)
    return when, (launch < 0) & names_one & (launch >= 0).any()


def launched_during(trace: Trace, links: Links, events: EventIds, intervals: Intervals) -> Mask:
    when, before_recording = launch_times(trace, links, events)
    found: Mask = overlapping(when, when, intervals) & ~before_recording
    return found

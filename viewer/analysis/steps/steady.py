"""Which steps are typical of a run, so that one slow start does not decide the verdict."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from viewer.analysis.steps.bounds import StepBounds
from viewer.analysis.steps.finding import Step, bounds_of, is_activity, warm_up_time
from viewer.analysis.thresholds import MIN_REPEATS
from viewer.base.arrays import Mask, Times
from viewer.base.intervals import covered_within
from viewer.model.categories import is_work
from viewer.model.producers.calls import KERNEL_LAUNCH
from viewer.model.producers.labels import DECODE, PREFILL

SLOW_FACTOR = 2  # steps vary by far less, unless something happens in them that does not recur


@dataclass(frozen=True)
class SteadySteps:
    judged: list[Step]
    slow: list[Step] = field(default_factory=list)  # the first ones, and at most one last
    partial: list[Step] = field(default_factory=list)  # they have lost events
    empty: list[Step] = field(default_factory=list)
    other_phase: list[Step] = field(default_factory=list)  # prefill beside decode, or the reverse

    @property
    def left_out(self) -> list[Step]:
        return sorted([*self.slow, *self.partial, *self.empty], key=lambda step: step.start)


def steady_steps(times: StepBounds, is_whole: Mask) -> SteadySteps:
    steps, durations = times.steps, times.durations
    has_activity = _has_activity(times)
    if not has_activity.any():
        has_activity[:] = True
    is_partial = has_activity & ~is_whole
    if not (has_activity & is_whole).any():  # the verdict will say that these are not whole
        is_partial[:] = False
    is_empty, is_warm_up = ~has_activity, _in_warm_up_labels(times) & has_activity & ~is_partial
    if not (has_activity & ~is_partial & ~is_warm_up).any():
        is_warm_up[:] = False
    is_usable = has_activity & ~is_partial & ~is_warm_up
    phases = {steps[index].phase for index in np.flatnonzero(is_usable).tolist()}
    has_both_phases = {PREFILL, DECODE} <= phases
    alike: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for index in np.flatnonzero(is_usable).tolist():
        alike[steps[index].process, steps[index].phase if has_both_phases else ""].append(index)

    slow: list[int] = np.flatnonzero(is_warm_up).tolist()
    by_phase: defaultdict[str, list[int]] = defaultdict(list)
    for (_, phase), indexes in alike.items():
        first, stop = _without_slow_ends(durations[indexes])
        by_phase[phase] += indexes[first:stop]
        slow += indexes[:first] + indexes[stop:]
    longest_first = sorted(by_phase.values(), key=lambda indexes: -durations[indexes].sum())

    def listed(indexes: list[int]) -> list[Step]:
        return [steps[index] for index in sorted(indexes)]

    return SteadySteps(
        judged=listed(longest_first[0]),
        slow=listed(slow),
        partial=listed(np.flatnonzero(is_partial).tolist()),
        empty=listed(np.flatnonzero(is_empty).tolist()),
        other_phase=listed([index for indexes in longest_first[1:] for index in indexes]),
    )


def _in_warm_up_labels(times: StepBounds) -> Mask:
    starts, ends = bounds_of(times.steps)
    inside: Mask = 2 * covered_within(warm_up_time(times.trace), starts, ends) > ends - starts
    return inside


def _has_activity(times: StepBounds) -> Mask:
    """Which steps have an op, a launch or work. A closing stub has only a synchronize."""
    trace = times.trace
    work = trace.valid_indexes(is_work(trace.role) & trace.is_slice())
    if (has_work := times.count_by_step(work) > 0).all():
        return has_work
    is_active = is_activity(trace)
    is_active |= trace.named(KERNEL_LAUNCH.fullmatch)
    is_active[[step.event for step in times.steps if step.event >= 0]] = False
    return has_work | (times.count_by_step(trace.valid_indexes(is_active & trace.is_slice())) > 0)


def _without_slow_ends(durations: Times) -> tuple[int, int]:
    """Return the index range without the slow first steps and without a single slow last one."""
    count = len(durations)
    longest_first = np.argsort(-durations, kind="stable")
    ordered = durations[longest_first]
    leaps = np.flatnonzero(ordered[:-1] > SLOW_FACTOR * ordered[1:]) + 1
    for slow in leaps[2 * leaps <= count][::-1].tolist():
        staying = longest_first[slow:]
        first, stop = int(staying.min()), int(staying.max()) + 1
        is_unbroken = stop - first == len(staying)
        # Several slow steps at the end are a run that slows down, and must be judged.
        is_one_odd_last = stop == count - 1 and len(staying) >= MIN_REPEATS
        if is_unbroken and (stop == count or is_one_odd_last):
            return first, stop
    return 0, count

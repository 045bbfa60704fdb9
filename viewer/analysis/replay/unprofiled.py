"""The run as it would be without the profiler, whose cost falls on the CPU."""

from statistics import median
from typing import NamedTuple

import numpy as np

from viewer.analysis.replay.changes import Change, Subject
from viewer.analysis.replay.rank_model import Factors
from viewer.analysis.replay.replaying import Replay
from viewer.analysis.scope import Scope
from viewer.analysis.tables.shapes import has_shapes
from viewer.analysis.time.interruptions import interruptions_of
from viewer.base.arrays import EventIds, Times
from viewer.base.intervals import length_of, overlapping
from viewer.model.categories import Role, has_role
from viewer.model.parts import Part
from viewer.model.producers.converted import is_converted
from viewer.model.producers.keys import RECORDING_KEY, UNPROFILED_STEPS_KEY
from viewer.model.trace import DAY, Trace

# What recording one event costs the CPU, in ns.
_COSTS = {
    Role.OP: 1000,
    Role.ANNOTATION: 1000,
    Role.PYTHON: 500,
    Role.MEMORY: 1000,
    Role.LAUNCH: 1000,
}
_COST_OF_SHAPES = 1000
_MAX_POWER = 64  # by which a measurement may find the estimate too small
_BISECTIONS = 8


class Unprofiled(NamedTuple):
    """How long the typical step takes without the profiler."""

    step_ns: int
    is_measured: bool  # or else it is estimated from the counts of events
    factors: list[Factors] | None  # that make a replay into that run; None if there is no replay
    mean_ns: int = 0  # the mean step of that replay


def measured_step_ns(trace: Trace) -> int | None:
    """Read the median step that `tracemend record` timed before it started the profiler."""
    recording = trace.header(RECORDING_KEY)
    times = recording.get(UNPROFILED_STEPS_KEY) if isinstance(recording, dict) else None
    usable = [t for t in times if type(t) is int and 0 < t < DAY] if isinstance(times, list) else []
    return round(median(usable)) if usable else None


def unprofiled(steady: Scope, replay: Replay | None) -> Unprofiled:
    """Take the profiler's cost out of some steps. `replay` is theirs, unless it declined."""
    typical = steady.step_bounds.typical_ns
    # The measurement is of ordinary steps, not of some that the user picked.
    measured = None if steady.query.chooses else measured_step_ns(steady.trace)
    if not steady.steps:
        return Unprofiled(0, False, None)
    if replay is None:
        return Unprofiled(measured or typical - _cost_without_replay(steady), bool(measured), None)
    estimate = [model.unchanged() for model in replay.models]
    for model, factors in zip(replay.models, estimate, strict=True):
        model.take_from_host(*_costs_of_events(model.scope), factors)
        own_records = model.trace.time_of(interruptions_of(model.scope.index).profiler)
        model.apply(Change(Subject.EVIDENCE, host_time=own_records), factors)

    def scaled(power: float) -> list[Factors]:
        return [factors.to_the_power(power) for factors in estimate]

    if not measured:
        replayed = replay.best_guess(estimate)
        step_ns = min(typical, replay.typical_of(replayed))
        return Unprofiled(step_ns, False, estimate, replay.predicted_ns(replayed, estimate))
    # The estimate says where the cost falls, and the measurement how large it is.
    low, high = 1 / _MAX_POWER, float(_MAX_POWER)
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        is_too_slow = replay.typical_of(replay.best_guess(scaled(middle))) > measured
        low, high = (middle, high) if is_too_slow else (low, middle)
    fitted = scaled((low * high) ** 0.5)
    return Unprofiled(
        measured, True, fitted, replay.predicted_ns(replay.best_guess(fitted), fitted)
    )


def _costs_of_events(scope: Scope) -> tuple[EventIds, Times]:
    """List the CPU's events in order, with what recording each of them cost."""
    trace, (start, end) = scope.trace, scope.step_bounds.extent
    start = min(start, *(step.start for step in scope.steps))
    by_role = np.zeros(256, np.int64)
    by_role[list(_COSTS)] = list(_COSTS.values())
    events = np.flatnonzero(has_role(trace.role, *_COSTS) & (trace.ts >= start) & (trace.ts < end))
    events = events[np.argsort(trace.ts[events], kind="stable")]
    ops = events[trace.role[events] == Role.OP]
    if not is_converted(trace) and has_shapes(scope, ops):
        by_role[Role.OP] += _COST_OF_SHAPES
    return events, by_role[trace.role[events]]


def _cost_without_replay(steady: Scope) -> int:
    """Estimate the cost in a step as the share of it that keeps the GPU waiting for the CPU."""
    events, costs = _costs_of_events(steady)
    times, costs = steady.trace.ts[events], costs // max(len(steady.step_bounds.by_process()), 1)
    breakdown = steady.main_breakdown
    waiting = breakdown.when(Part.HOST, Part.SYNC)
    cost = min(int(costs[overlapping(times, times, waiting)].sum()), length_of(waiting) // 2)
    return round(steady.step_bounds.typical_ns * cost / max(breakdown.length, 1))

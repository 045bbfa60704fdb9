"""Finds ops that should have launched work, in a time when the GPU's records stop or pause."""

import numpy as np

from viewer.analysis.steps.bounds import StepBounds
from viewer.analysis.steps.finding import stated_steps
from viewer.analysis.thresholds import MIN_REPEATS, NEARLY_ALL
from viewer.base.arrays import Array, EventIds, Mask, among, distinct, group_by, in_order, no_events
from viewer.model import nesting
from viewer.model.categories import Role
from viewer.model.links import Links
from viewer.model.trace import MAX_TIME, Trace

MIN_OPS_IN_A_PAUSE = 5  # a layer has up to four gradients in a row that need no kernel
_MAX_RECENT_OPS = 200_000  # ops before a stop that are read to learn which ops launch work
_OP_COUNT_TOLERANCE = 0.02  # steps whose counts of ops differ by less run the same code
_MIN_WORK_SHARE = 0.95  # of the work of such a step; a few kernels come and go with the data


def silent_ops(trace: Trace, links: Links, calls: EventIds) -> EventIds:
    """Return the ops whose GPU work was not recorded. `calls` are all the runtime calls."""
    return distinct(_after_the_records(trace, links, calls), _in_a_pause(trace, links, calls))


def _ops(trace: Trace, since: int = -MAX_TIME) -> EventIds:
    return trace.valid_indexes((trace.role == Role.OP) & (trace.ts >= since) & trace.is_slice())


def _after_the_records(trace: Trace, links: Links, calls: EventIds) -> EventIds:
    by_process = group_by(trace.process_of(calls), calls)
    last_calls = {process: int(trace.end(own).max()) for process, own in by_process}
    late_ops, found = _ops(trace, since=min(last_calls.values())), [no_events()]
    for process, later in group_by(trace.process_of(late_ops), late_ops):
        last_call = last_calls.get(process, MAX_TIME)
        later = later[trace.ts[later] >= last_call]
        if len(later) < MIN_REPEATS:
            continue
        is_alike = np.zeros(len(trace.strings), bool)
        is_alike[trace.name[later]] = True
        earlier = trace.valid_indexes(
            is_alike[trace.name] & (trace.role == Role.OP) & trace.is_slice()
        )
        earlier = earlier[(trace.ts[earlier] < last_call) & (trace.process_of(earlier) == process)]
        kinds = _always_launching(trace, links, earlier[-_MAX_RECENT_OPS:])
        later = _outermost(trace, later[among(trace.name[later], kinds)])
        found.append(later if len(later) >= MIN_REPEATS else no_events())
    return np.concatenate(found)


def _in_a_pause(trace: Trace, links: Links, calls: EventIds) -> EventIds:
    """Find the ops that launch nothing in one step, though they do in a step with as many ops."""
    times = StepBounds.as_labelled(trace, links, stated_steps(trace))
    if len(times.steps) < 2:
        return no_events()
    work_counts = times.count_by_step(links.launched_work(trace)[1])
    if work_counts.min() >= _MIN_WORK_SHARE * work_counts.max():
        return no_events()
    ops = _ops(trace)
    op_counts, step_of_op, found = times.count_by_step(ops), times.place_of(ops), [no_events()]
    for process, row in times.by_process().items():
        fullest, full_twins = _fullest_alike(op_counts[row], work_counts[row])
        is_short = work_counts[row] < _MIN_WORK_SHARE * fullest
        if not is_short.any():
            continue
        kinds = _always_launching(trace, links, ops[among(step_of_op, row[~is_short])])
        suspects = ops[among(step_of_op, row[is_short]) & among(trace.name[ops], kinds)]
        suspects = _outermost(trace, suspects[~_hold_any(trace, suspects, calls)])
        # A single fuller step may only have tuned its kernels. Then it takes a long silence.
        call_times = in_order(trace.ts[calls[trace.process_of(calls) == process]])
        gaps = call_times.searchsorted(trace.ts[suspects])
        is_long = np.bincount(gaps)[gaps] >= MIN_OPS_IN_A_PAUSE
        found.append(suspects[is_long | among(times.place_of(suspects), row[full_twins > 1])])
    return np.concatenate(found)


def _fullest_alike(ops: Array, work: Array) -> tuple[Array, Array]:
    """For each step, the most work of any step with as many ops, and how many steps have that."""
    sizes, size_of = np.unique(ops, return_inverse=True)
    alike = [work[np.abs(ops - size) <= _OP_COUNT_TOLERANCE * size] for size in sizes]
    fullest = np.array([some.max() for some in alike])
    twins = np.array([np.count_nonzero(some >= _MIN_WORK_SHARE * some.max()) for some in alike])
    return fullest[size_of], twins[size_of]


def _outermost(trace: Trace, ops: EventIds) -> EventIds:
    ops = nesting.outer_first(ops, trace.ts, trace.dur)
    found: EventIds = ops[nesting.parents(trace.ts[ops], trace.end(ops)) < 0]
    return found


def _hold_any(trace: Trace, ops: EventIds, calls: EventIds) -> Mask:
    """Which ops have one of the calls inside them."""
    times = dict(group_by(trace.thread_of(calls), trace.ts[calls]))
    holds = np.zeros(len(ops), bool)
    for thread, indexes in group_by(trace.thread_of(ops), np.arange(len(ops))):
        when, own = in_order(times.get(thread, no_events())), ops[indexes]
        first = when.searchsorted(trace.ts[own])
        holds[indexes] = when.searchsorted(trace.end(own), "right") > first
    return holds


def _always_launching(trace: Trace, links: Links, ops: EventIds) -> EventIds:
    """Return the names of the ops that launched work in nearly all of their calls."""
    launched = ops[_hold_any(trace, ops, links.launched_work(trace)[1])]
    calls = np.bincount(trace.name[ops], minlength=len(trace.strings))
    launching = np.bincount(trace.name[launched], minlength=len(trace.strings))
    return np.flatnonzero((launching >= 2) & (launching >= NEARLY_ALL * calls))

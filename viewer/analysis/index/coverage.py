"""What a trace covers: which steps are whole, and which kinds of event were recorded.

Every answer reads this one result, so none of them takes lost time for idle time.

Kineto writes the CPU's ops first, then launches and work buffer by buffer. So a cut takes launches
together with their kernels, often those of one thread, and nothing looks unmatched. What shows
the loss is that a loop's steps are alike, and the damaged ones are not.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from viewer.analysis.index.lost_text import LostText, lost_text
from viewer.analysis.index.missing_work import MissingWork
from viewer.analysis.steps.bounds import StepBounds
from viewer.analysis.steps.finding import Step, bounds_of
from viewer.base.arrays import Array, EventIds, Mask, distinct, group_by
from viewer.base.intervals import NEVER, Intervals, between, joined, overlapping, union
from viewer.model.categories import Role, has_role
from viewer.model.links import Links
from viewer.model.producers.cards import card_of
from viewer.model.trace import Trace

TOLERATED_LOSS = 0.01  # of a step's events; like steps differ by about this much anyway
_MIN_BUSY_THREAD_SHARE = 0.1  # of a step's ops; a thread with fewer may only pin memory or log


@dataclass(frozen=True)
class Coverage:
    has_ops: bool
    has_work: bool
    has_python_frames: bool
    is_empty: bool  # it has no op, label or work
    lost_text: LostText | None
    missing_work: MissingWork
    # By the number of the host process:
    partial_steps: Mapping[int, Intervals]  # when the CPU ran the steps that have lost events
    unrecorded: Mapping[int, Intervals]  # when its GPU may have been busy unseen

    @property
    def has_lost_records(self) -> bool:
        """Whether a whole interval of the recording is lost, and not just some kernels."""
        return bool(self.partial_steps and (self.lost_text or len(self.missing_work.ops)))

    def are_whole(self, steps: list[Step]) -> Mask:
        """Return which of these steps have kept their events. The steps may come from any label."""
        (starts, ends), processes = bounds_of(steps), np.array([step.process for step in steps])
        is_partial = np.zeros(len(steps), bool)
        for process, time in self.partial_steps.items():
            in_process = (processes == process) | (processes < 0) | (process < 0)
            is_partial |= in_process & overlapping(starts, ends, time)
        return ~is_partial


def find_coverage(
    trace: Trace, links: Links, work: EventIds, steps: list[Step], missing: MissingWork
) -> Coverage:
    is_slice, loss = trace.is_slice(), lost_text(trace)
    is_op = is_slice & (trace.role == Role.OP)
    times = StepBounds.as_labelled(trace, links, steps)
    is_partial = np.zeros(len(steps), bool)
    unrecorded = dict(missing.unrecorded)
    if missing or loss:
        lost_launches = times.count_by_step(missing.launches)
        is_partial = lost_launches > TOLERATED_LOSS * times.count_by_step(work)
        is_partial |= times.count_by_step(missing.ops) > 0
        # A single step that kept its kernels differs from the loop, as when only it is no replay.
        if not (loss or len(missing.ops)) and 0 < np.count_nonzero(~is_partial) < 2 < len(steps):
            is_partial[:] = True
    if loss:
        unlike = ~is_partial & _damaged_steps(times, trace.valid_indexes(is_op), work, loss)
        is_partial |= unlike
        # No op shows where these lost their work, so all of their time is in doubt.
        for process, time in _time_by_process(times, unlike).items():
            for host in [process] if process >= 0 else _host_processes(trace):
                unrecorded[host] = joined(unrecorded.get(host, NEVER), time)
    is_content = is_slice & has_role(trace.role, Role.OP, Role.ANNOTATION, Role.UNKNOWN)
    has_anything = len(work) or missing or trace.memory or _has_content(trace, is_content, steps)
    return Coverage(
        has_ops=bool(is_op.any()),
        has_work=bool(len(work)),
        has_python_frames=bool((trace.role == Role.PYTHON).any()),
        is_empty=not has_anything,
        lost_text=loss,
        missing_work=missing,
        partial_steps=_time_by_process(times, is_partial),
        unrecorded=unrecorded,
    )


def _has_content(trace: Trace, is_content: Mask, steps: list[Step]) -> bool:
    """Whether the trace has content besides the profiler's step labels, which are always there."""
    own_labels = [step.event for step in steps if step.source == "profiler"]
    return int(is_content.sum()) > int(is_content[own_labels].sum())


def _damaged_steps(times: StepBounds, ops: EventIds, work: EventIds, loss: LostText) -> Mask:
    """Which steps may have lost events with the text."""
    trace = times.trace
    op_counts, work_counts = times.count_by_step(ops), times.count_by_step(work)
    expects_work = bool(len(work) or (trace.role == Role.LAUNCH).any() or card_of(trace))
    is_safe = loss.max_events <= TOLERATED_LOSS * (work_counts if len(work) else op_counts)
    is_whole = np.zeros(len(times.steps), bool)
    for row in times.by_process().values():
        is_whole[row] = _have_a_full_twin(op_counts[row], work_counts[row])
    if expects_work:
        is_whole &= (work_counts > 0) & ~_lack_a_threads_launches(times, ops, op_counts)
    damaged: Mask = ~is_safe & ~is_whole
    return damaged


def _have_a_full_twin(ops: Array, work: Array) -> Mask:
    """Return which steps match another step's counts of ops and work, and so are whole.

    Two steps do not lose the same events by chance. Twins do not count if another pair has the same
    ops and more work.
    """
    kinds, kind_of, repeats = np.unique(
        np.column_stack([ops, work]), axis=0, return_inverse=True, return_counts=True
    )

    def compared_with(kind: Array) -> tuple[Mask, Mask]:
        """For each kind and count, whether it is alike, and whether it is larger."""
        margin = TOLERATED_LOSS * np.maximum(kinds, kind)
        return np.abs(kinds - kind) <= margin, kinds - kind > margin

    has_twin = np.array([repeats[compared_with(kind)[0].all(axis=1)].sum() > 1 for kind in kinds])
    with_more_work = (alike[:, 0] & larger[:, 1] for alike, larger in map(compared_with, kinds))
    is_lesser = np.array([(has_twin & more).any() for more in with_more_work]) & (kinds[:, 0] > 0)
    found: Mask = (has_twin & ~is_lesser)[kind_of.ravel()]
    return found


def _lack_a_threads_launches(times: StepBounds, ops: EventIds, op_counts: Array) -> Mask:
    """Which steps have a thread with many ops and no runtime call, as when its buffer is lost."""
    trace = times.trace
    calls = trace.valid_indexes(trace.is_slice() & (trace.role == Role.LAUNCH))
    calls_of = dict(group_by(trace.thread_of(calls), calls))
    lacks = np.zeros(len(times.steps), bool)
    for thread, own in group_by(trace.thread_of(ops), ops):
        is_busy = times.count_by_step(own) > _MIN_BUSY_THREAD_SHARE * op_counts
        lacks |= is_busy & (times.count_by_step(calls_of.get(thread, calls[:0])) == 0)
    return lacks


def _time_by_process(times: StepBounds, chosen: Mask) -> dict[int, Intervals]:
    if not times.steps[0].source:
        return {-1: between(*times.trace.extent())} if chosen.any() else {}
    rows = ((process, row[chosen[row]]) for process, row in times.by_process().items())
    return {process: union(times.starts[row], times.ends[row]) for process, row in rows if len(row)}


def _host_processes(trace: Trace) -> list[int]:
    return list(distinct(trace.process_of(np.flatnonzero(trace.is_host_slice()))).tolist())

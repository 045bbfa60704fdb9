"""Whether the graph explains a trace well enough to predict from it.

A replay with the recorded weights is always exact, so it proves nothing.
"""

import numpy as np

from viewer.analysis.replay.graph import HOST_JITTER
from viewer.analysis.replay.rank_model import RankModel
from viewer.analysis.thresholds import NEARLY_ALL
from viewer.base import formatting
from viewer.base.arrays import among, distinct
from viewer.base.intervals import NEVER, difference, intersection, length_of
from viewer.model.categories import Role, is_work
from viewer.model.producers.calls import GRAPH_REPLAY
from viewer.model.producers.roles import KERNEL_RANGE

_MAX_MODEL_ERROR = 0.05  # of the step, for a replay with usual latencies and no unexplained delays
_MIN_STARTS = 20  # with fewer kernels, one late start would be too large a share
_MAX_UNEXPLAINED_SHARE = 0.1  # of the steps. Waits beside other work can hide from the blind replay


def misfit(model: RankModel) -> str | None:
    """Return why the model does not fit one rank, or None if it does."""
    trace, graph, steps = model.trace, model.graph, model.scope.step_bounds.covered
    length = max(length_of(steps), 1)
    unrecorded = model.scope.index.coverage.unrecorded.values()
    # Lost work counts from its launch, but waits for the recorded work that is ahead of it.
    idle = difference(steps, trace.time_of(graph.work)) if unrecorded else NEVER
    lost = max((length_of(intersection(time, idle)) for time in unrecorded), default=0)
    if lost > _MAX_MODEL_ERROR * length:
        return "Some of the GPU's work is missing from the trace."
    if KERNEL_RANGE in trace.strings:
        return "The range profiler does not record the kernels' true times."
    starts = graph.start_nodes[is_work(trace.role[graph.work])]
    # Work that the CPU launched ahead, for later steps, cannot delay these.
    starts = starts[graph.times[starts] <= model.scope.step_bounds.extent[1]]
    unexplained = np.count_nonzero(graph.delays[starts]) / max(len(starts), _MIN_STARTS)
    if unexplained > 1 - NEARLY_ALL:
        return (
            f"{formatting.percent(unexplained)} of the GPU's work starts late for no recorded "
            "reason, which suggests a shared GPU or a trace with events removed."
        )
    delayed = int(graph.delays[starts[~among(starts, graph.step_starts)]].sum())
    if delayed > _MAX_UNEXPLAINED_SHARE * length:
        return (
            f"For {formatting.percent(min(1, delayed / length))} of the time, launched work waits "
            "for no recorded reason, which suggests a shared GPU."
        )
    if (hidden := _hidden_waiting(model) / length) > _MAX_MODEL_ERROR:
        return (
            f"For {formatting.percent(hidden)} of the time the CPU is in long calls while the GPU "
            "is busy, and the trace does not show whether they wait for it."
        )
    return None


def _hidden_waiting(model: RankModel) -> int:
    """Return the time of long runtime calls during GPU work that the graph treats as CPU cost."""
    trace, graph = model.trace, model.graph
    nodes = np.flatnonzero((graph.chains >= 0) & (graph.events >= 0))
    calls = graph.events[nodes]
    is_long = (trace.role[calls] == Role.LAUNCH) & (trace.dur[calls] > HOST_JITTER)
    # A graph is long to launch by itself, and its kernels start meanwhile.
    is_long &= ~trace.named(GRAPH_REPLAY.match, calls)
    busy = intersection(trace.time_of(graph.work), model.scope.step_bounds.covered)
    hidden = 0
    for chain in distinct(graph.chains[nodes[is_long]]).tolist():
        in_calls = trace.time_of(calls[is_long & (graph.chains[nodes] == chain)])
        working = difference(in_calls, graph.waiting.get(chain, NEVER))
        hidden += length_of(intersection(working, busy))
    return hidden


def blind_misfit(recorded: float, blind: float) -> str | None:
    """Return why the model does not fit, if a replay with usual latencies misses the step time."""
    if abs(blind - recorded) <= _MAX_MODEL_ERROR * recorded:
        return None
    return (
        f"The recorded dependencies account for {formatting.duration(blind)} of a step of "
        f"{formatting.duration(recorded)}; the trace does not show what else it waits for."
    )

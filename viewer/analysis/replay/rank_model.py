"""One rank's graph, with what each weight is the cost of, so that a change can find it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewer.analysis.index.communication import communicates
from viewer.analysis.replay.building import dependencies_of
from viewer.analysis.replay.changes import Change, Subject
from viewer.analysis.replay.graph import Kind
from viewer.analysis.scope import Scope
from viewer.base.arrays import Array, EventIds, Mask, Times, among, distinct, group_by, lookup
from viewer.base.intervals import NEVER, Intervals, covered_within, difference, intersection
from viewer.model.categories import Role, has_role, is_work
from viewer.model.parts import Part
from viewer.model.producers.kernel_names import short_name

_MIN_REMAINING_SHARE = 0.25  # of a cost; however many events fall in it, they did something too


@dataclass
class Factors:
    """What some changes do to each edge."""

    scale: Array  # of its weight, other than loading
    loading_scale: Array  # of the loading in it, only for the edges that have any
    is_kept: Mask

    def to_the_power(self, power: float) -> "Factors":
        return Factors(self.scale**power, self.loading_scale**power, self.is_kept)

    def times(self, other: "Factors") -> "Factors":
        """Apply the other's changes on top of these."""
        return Factors(
            self.scale * other.scale,
            self.loading_scale * other.loading_scale,
            self.is_kept & other.is_kept,
        )

    def beside(self, other: "Factors") -> "Factors":
        """Combine two remedies. Where both shorten a cost, only the stronger counts, since they
        may well remove the same time."""

        def combined(first: Array, second: Array) -> Array:
            return np.where((first < 1) & (second < 1), np.minimum(first, second), first * second)

        return Factors(
            combined(self.scale, other.scale),
            combined(self.loading_scale, other.loading_scale),
            self.is_kept & other.is_kept,
        )


class RankModel:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.trace, self.graph = scope, scope.trace, dependencies_of(scope)
        trace, edges = self.trace, self.graph.edges
        self.kinds, self.events = edges.kind, edges.event
        self.is_host, self.is_run = self.kinds == Kind.HOST, self.kinds == Kind.RUN
        self._runs = np.flatnonzero(self.is_run)
        work = self.events[self._runs]
        self.is_transfer = self.is_run.copy()
        self.is_transfer[self._runs] = ~is_work(trace.role[work]) | communicates(
            scope.index, work, scope.query.communication
        )
        self.is_kernel = self.is_run & ~self.is_transfer & (trace.role[self.events] == Role.KERNEL)
        # The share of each weight that is loading. That of the workers' pace is all of it.
        self.loading = self._share_in(self.graph.loading) + (self.kinds == Kind.LOADER)
        self._loading_edges = np.flatnonzero(self.loading)

    def _share_in(self, time: dict[int, Intervals] | Intervals) -> Array:
        """Return the share of each edge's CPU cost that falls within `time`."""
        shares = np.zeros(len(self.kinds))
        for chain, (edges, starts, ends, costs) in self._host_edges.items():
            own = time.get(chain, NEVER) if isinstance(time, dict) else time
            if len(own[0]):
                working = difference(own, self.graph.waiting.get(chain, NEVER))
                shares[edges] = covered_within(working, starts, ends) / costs.clip(min=1)
        return shares

    @cached_property
    def _host_edges(self) -> dict[int, tuple[Array, Times, Times, Times]]:
        """For each chain its edges, their starts and ends, and their time without waiting."""
        graph, found = self.graph, {}
        indexes = np.flatnonzero(self.is_host)
        for chain, edges in group_by(graph.chains[graph.edges.source[indexes]], indexes):
            starts, ends = self._times_of(edges)
            waited = covered_within(graph.waiting.get(chain, NEVER), starts, ends)
            found[chain] = edges, starts, ends, ends - starts - waited
        return found

    def _times_of(self, edges: Array) -> tuple[Times, Times]:
        graph = self.graph
        return graph.times[graph.edges.source[edges]], graph.times[graph.edges.target[edges]]

    def unchanged(self) -> Factors:
        count = len(self.kinds)
        return Factors(np.ones(count), np.ones(len(self._loading_edges)), np.ones(count, bool))

    def apply(self, change: Change, factors: Factors) -> bool:
        """Add a change to the factors, and return whether it matched anything."""
        factor = change.factor
        match change.subject:
            case Subject.KERNELS:
                chosen = self.is_kernel & self._named(change.pattern, self.events)
            case Subject.COMMUNICATION:
                chosen = self.is_transfer
            case Subject.HOST:
                chosen = self.is_host
            case Subject.INPUT:
                factors.loading_scale *= factor
                return bool(self.graph.loading)
            case Subject.SYNCS:
                return self._remove_syncs(change, factors)
            case Subject.OP:
                return self._scale_op(change, factors)
            case _:
                return self.apply_to_evidence([change], [factors])
        factors.scale[chosen] *= factor
        return bool(chosen.any())

    def apply_to_evidence(self, cases: Sequence[Change], factors: Sequence[Factors]) -> bool:
        """Add to each of the factors its case of one change. The cases differ only in amount."""
        work, host_time = cases[0].work, cases[0].host_time
        shares = self._share_in(host_time) if len(host_time[0]) else None
        pieces = lookup(work, np.arange(len(work)), self.events[self._runs])
        runs, pieces = self._runs[pieces >= 0], pieces[pieces >= 0]
        for case, own in zip(cases, factors, strict=True):
            if shares is not None:
                own.scale *= 1 + (case.factor - 1) * shares
            if case.work_factors is not None:
                own.scale[runs] *= case.work_factors[pieces]
            own.scale[runs] *= case.factor
        return bool(len(runs))

    def _named(self, pattern: str, events: EventIds | None = None) -> Mask:
        search = re.compile(pattern).search
        return self.trace.named(lambda name: search(name) or search(short_name(name)), events)

    def take_from_host(self, events: EventIds, amounts: Times, factors: Factors) -> None:
        """Subtract some CPU time at the start of each event. Events must be in time order."""
        trace, graph, edges = self.trace, self.graph, np.flatnonzero(self.is_host)
        processes = trace.process_of_track[graph.chains[graph.edges.source[edges]]]
        left, process_of_event = np.ones(len(self.kinds)), trace.process_of(events)
        for process, indexes in group_by(processes, edges):
            in_process = process_of_event == process
            times, until = trace.ts[events[in_process]], np.r_[0, np.cumsum(amounts[in_process])]
            starts, ends = self._times_of(indexes)
            taken = until[times.searchsorted(ends)] - until[times.searchsorted(starts)]
            weights = graph.edges.weight[indexes].clip(min=1)
            left[indexes] = (1 - taken / weights).clip(min=_MIN_REMAINING_SHARE)
        factors.scale *= left
        factors.loading_scale *= left[self._loading_edges]

    def _remove_syncs(self, change: Change, factors: Factors) -> bool:
        indexes = np.flatnonzero(self.kinds == Kind.SYNC)
        if len(change.work):  # the calls
            indexes = indexes[among(self.events[indexes], change.work)]
        if pattern := change.pattern:
            callers = self.scope.index.call_tree.above(self.events[indexes], self._named(pattern))
            indexes = indexes[callers >= 0]
        factors.is_kept[indexes] &= bool(change.factor)
        return bool(len(indexes))

    def _scale_op(self, change: Change, factors: Factors) -> bool:
        trace, tree, autograd = self.trace, self.scope.index.call_tree, self.scope.index.autograd
        is_op = self._named(change.pattern) & trace.is_slice()
        is_op &= has_role(trace.role, Role.OP, Role.ANNOTATION, Role.PYTHON, Role.UNKNOWN)
        ops = trace.valid_indexes(is_op)
        threads = trace.thread_of(ops)
        when = {
            chain: trace.time_of(ops[among(threads, np.array(autograd.threads_with(chain)))])
            for chain in distinct(self.graph.chains[self.graph.chains >= 0]).tolist()
        }
        loading = self.graph.loading
        while_loading = {c: intersection(time, loading.get(c, NEVER)) for c, time in when.items()}
        in_op, in_both = self._share_in(when), self._share_in(while_loading)
        gain = change.factor - 1
        factors.scale *= 1 + gain * _ratio(in_op - in_both, 1 - self.loading)
        factors.loading_scale *= 1 + gain * _ratio(in_both, self.loading)[self._loading_edges]
        runs = self._runs[tree.above(self.events[self._runs], is_op) >= 0]
        factors.scale[runs] *= change.factor
        return bool(len(runs) or in_op.any())

    def scale_of(self, factors: Factors) -> Array:
        """Return what each edge's whole weight is multiplied by."""
        scale, at = factors.scale.copy(), self._loading_edges
        share = self.loading[at]
        scale[at] = share * factors.loading_scale + (1 - share) * scale[at]
        return scale

    @cached_property
    def parts(self) -> Array:
        """The part that each edge's time goes to, as an index into `Part`."""
        code = list(Part).index
        is_latency = np.isin(self.kinds, (Kind.STREAM_ORDER, Kind.STREAM_WAIT, Kind.LAUNCH))
        cases = {
            Part.COMPUTE: self.is_kernel,
            Part.COMMUNICATION: self.is_transfer | (self.kinds == Kind.COLLECTIVE_WAIT),
            Part.COPY: self.is_run,
            Part.INPUT: self.loading > 0.5,
            Part.QUEUE: is_latency,
            Part.UNKNOWN: self.kinds == Kind.ANCHOR,
        }
        return np.select(list(cases.values()), list(map(code, cases)), code(Part.HOST))


def _ratio(parts: Array, wholes: Array) -> Array:
    ratios: Array = np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)
    return ratios.clip(0, 1)

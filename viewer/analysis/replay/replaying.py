"""Replays the steps of one rank or a whole job, with changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from viewer.analysis.replay.changes import Change, Subject
from viewer.analysis.replay.fitting import blind_misfit, misfit
from viewer.analysis.replay.graph import Certainty
from viewer.analysis.replay.joining import JoinedGraph, Meetings, joined_graph
from viewer.analysis.replay.rank_model import Factors, RankModel
from viewer.analysis.replay.typical_rank import like_the_others
from viewer.analysis.scope import Scope
from viewer.analysis.steps.finding import Step
from viewer.analysis.thresholds import MAX_SAMPLED_WORK, MIN_REPEATS
from viewer.base.arrays import Array, Mask, Times, group_by
from viewer.base.errors import TracemendError
from viewer.model.parts import Part

_MIN_SAMPLED_STEPS = 4


class RankSteps(NamedTuple):
    scope: Scope
    steps: list[Step]
    rank: int = -1
    offset: int = 0  # from its times to the job's aligned clock


def counted(steps: Sequence[Step]) -> list[Step]:
    """Return the steps to average over. A first step includes work queued before recording."""
    by_process: dict[int, list[Step]] = {}
    for step in steps:
        by_process.setdefault(step.process, []).append(step)
    skipped = {row[0] for row in by_process.values() if len(row) >= MIN_REPEATS}
    return [step for step in steps if step not in skipped]


@dataclass(frozen=True)
class Replayed:
    """The outcome of one replay: each node's time, and the steps that follow from those."""

    times: Times
    weights: Times
    present: Mask
    step_ns: float  # the mean of the slowest rank, over the replayed steps
    rank: int  # that rank's index
    median_ns: float  # of that rank's replayed steps


class Replay:
    """The joined graph of some ranks, built once to try many changes."""

    def __init__(self, ranks: Sequence[RankSteps], meetings: Meetings | None = None) -> None:
        self.ranks = ranks
        self.step_ns = max(r.scope.step_bounds.only(counted(r.steps)).mean_ns for r in ranks)
        self.typical_ns = max(r.scope.step_bounds.only(r.steps).typical_ns for r in ranks)
        most_work = max(1, *(len(rank.scope.with_steps(rank.steps).work) for rank in ranks))
        share = min(1, MAX_SAMPLED_WORK / most_work)
        samples = [_sample(_longest_whole_run(rank), share) for rank in ranks]
        self.is_sampled = any(len(s) < len(r.steps) for s, r in zip(samples, ranks, strict=True))
        self.models = [
            RankModel(_spanning(rank.scope, sample))
            for rank, sample in zip(ranks, samples, strict=True)
        ]
        self.counted = [
            _are_among(model.scope.steps, counted(sample))
            for model, sample in zip(self.models, samples, strict=True)
        ]
        self.joined: JoinedGraph = joined_graph(self.models, [r.offset for r in ranks], meetings)
        self.graph = self.joined.graph

    @cached_property
    def recorded(self) -> Replayed:
        graph = self.graph
        weights = graph.edges.weight + self._delays
        return self._with_steps(graph.times, weights, graph.believed)

    @cached_property
    def declined(self) -> str | None:
        """Why no prediction can be trusted, if none can."""
        if any(rank.scope.is_incomplete for rank in self.ranks):
            return "The recording has no whole step."
        if not self.recorded.step_ns or not any(m.trace.is_host_slice().any() for m in self.models):
            return "The trace shows nothing of what the CPU does in its steps."
        for rank, model in zip(self.ranks, self.models, strict=True):
            if why := misfit(model):
                return f"On rank {rank.rank}: {why}" if len(self.ranks) > 1 else why
        blind = self._run(self.graph.edges.usual + self._backlog, self.graph.believed)
        return blind_misfit(self.recorded.step_ns, blind.step_ns)

    @cached_property
    def _backlog(self) -> Times:
        """The delay on each edge from GPU work queued before recording. Every replay keeps it."""
        delays = np.zeros_like(self.graph.delays)
        for model, first in zip(self.models, self.joined.first_nodes, strict=True):
            nodes = model.graph.step_starts + first
            delays[nodes] = self.graph.delays[nodes]
        backlog: Times = delays[self.graph.edges.target]
        return backlog

    def factors(self, changes: Sequence[Change], must_match: bool = True) -> list[Factors]:
        """What the changes do to each rank."""
        factors = [model.unchanged() for model in self.models]
        for change in changes:
            if change.subject is Subject.RANK:
                numbers = [rank.rank for rank in self.ranks]
                matched = like_the_others(change.rank, numbers, self.models, factors)
            else:
                pairs = zip(self.models, factors, strict=True)
                matched = any([model.apply(change, own) for model, own in pairs])  # noqa: C419
            if must_match and not matched:
                raise TracemendError(f"“{change}” matches nothing in the steps that are replayed.")
        return factors

    def has(self, change: Change) -> bool:
        """Whether a change, other than to a rank, matches anything."""
        return any(model.apply(change, model.unchanged()) for model in self.models)

    def best_guess(self, factors: list[Factors]) -> Replayed:
        weights, is_kept, delays = self._changed(factors)
        return self._run(weights + delays, is_kept & self.graph.believed)

    def lowest(self, factors: list[Factors]) -> Replayed:
        """Replay the fastest case: only proven edges, and no unexplained delays."""
        weights, is_kept, _ = self._changed(factors)
        is_proven = self.graph.edges.certainty == Certainty.PROVEN
        return self._run(weights + self._backlog, is_kept & is_proven)

    def highest(self, factors: list[Factors]) -> Replayed:
        """Replay the slowest case: every edge that the recording allows.

        An unmatched collective keeps its length, since it may be all waiting.
        """
        weights, is_kept, delays = self._changed(factors)
        unmatched = self.joined.is_unmatched_transfer
        weights[unmatched] = np.maximum(weights, self.graph.edges.weight)[unmatched]
        return self._run(weights + delays, is_kept)

    def predicted_ns(self, replayed: Replayed, factors: list[Factors]) -> int:
        """Scale a replay of sampled steps to the mean of all steady steps."""
        ratio = replayed.step_ns / max(self.recorded.step_ns, 1)
        # Without its first step a mean can grow, where that step gained and the last could not.
        if all(f.scale.max(initial=1) <= 1 >= f.loading_scale.max(initial=1) for f in factors):
            ratio = min(ratio, 1)
        return round(self.step_ns * ratio)

    def typical_of(self, replayed: Replayed) -> int:
        """Scale a replay of sampled steps to the median of all steady steps."""
        return round(self.typical_ns * replayed.median_ns / max(self.recorded.median_ns, 1))

    def _changed(self, factors: list[Factors]) -> tuple[Times, Mask, Times]:
        """The weights, which edges stay, and the delay that each one's target keeps."""
        weights, targets = self.graph.edges.weight.copy(), self.graph.edges.target
        is_kept = np.ones(len(weights), bool)
        ranks = zip(self.joined.edges_of_rank, self.models, factors, strict=True)
        for indexes, model, own in ranks:
            scale = model.scale_of(own)
            changed = np.flatnonzero(scale != 1)
            scaled = indexes[changed]
            weights[scaled] = np.rint(weights[scaled] * scale[changed])
            is_kept[indexes[np.flatnonzero(~own.is_kept)]] = False
        if is_kept.all():
            return weights, is_kept, self._delays
        delays = self.graph.delays.copy()
        delays[targets[~is_kept]] = 0  # a call that does not wait is not late in waking
        return weights, is_kept, delays[targets]

    @cached_property
    def _delays(self) -> Times:
        delays: Times = self.graph.delays[self.graph.edges.target]
        return delays

    def _run(self, weights: Times, present: Mask) -> Replayed:
        return self._with_steps(self.graph.replayed(weights, present), weights, present)

    def _with_steps(self, times: Times, weights: Times, present: Mask) -> Replayed:
        durations = [
            (times[ends] - times[starts]).clip(min=0)
            for starts, ends in map(self.step_nodes, range(len(self.models)))
        ]
        rank = int(np.argmax([steps.mean() for steps in durations]))
        mean, median = float(durations[rank].mean()), float(np.median(durations[rank]))
        return Replayed(times, weights, present, mean, rank, median)

    def step_nodes(self, rank: int) -> tuple[Array, Array]:
        """The nodes at which a rank's counted steps start and end."""
        graph, is_counted = self.models[rank].graph, self.counted[rank]
        first = self.joined.first_nodes[rank]
        return graph.step_starts[is_counted] + first, graph.step_ends[is_counted] + first

    def path_ns(self, replayed: Replayed) -> dict[Part, int]:
        """The parts of the critical path through the slowest rank's steps, for a mean step."""
        graph, (starts, ends) = self.graph, self.step_nodes(replayed.rank)
        sources, times = graph.edges.source, replayed.times
        last = graph.last_edges(times[sources] + replayed.weights, replayed.present).tolist()
        source_of, time_of, path, lengths = sources.tolist(), times.tolist(), [], []
        for start, node in zip(times[starts].tolist(), ends.tolist(), strict=True):
            while time_of[node] > start and (edge := last[node]) >= 0:
                path.append(edge)
                lengths.append(time_of[node] - max(start, time_of[node := source_of[edge]]))
        parts = np.full(len(graph.edges), list(Part).index(Part.UNKNOWN))
        for indexes, model in zip(self.joined.edges_of_rank, self.models, strict=True):
            parts[indexes] = model.parts
        totals = np.bincount(parts[path], lengths, len(Part)) / len(ends)
        return dict(zip(Part, np.rint(totals).astype(np.int64).tolist(), strict=True))


def _are_among(steps: Sequence[Step], chosen: Sequence[Step]) -> Mask:
    wanted = set(chosen)
    return np.array([step in wanted for step in steps], bool)


def _longest_whole_run(rank: RankSteps) -> list[Step]:
    """Return the longest run of a rank's steps with no damaged step in between."""
    steps, wanted = rank.scope.steps, set(rank.steps)
    damaged_before = np.cumsum(~rank.scope.index.coverage.are_whole(steps))
    indexes = np.flatnonzero([step in wanted for step in steps])
    runs = [run for _, run in group_by(damaged_before[indexes], indexes)]
    is_split = len(runs) > 1 and len({step.process for step in steps}) == 1
    return [steps[index] for index in max(runs, key=len)] if is_split else rank.steps


def _sample(steps: list[Step], share: float) -> list[Step]:
    """Return `share` of the steps, as one run from the middle."""
    count = max(_MIN_SAMPLED_STEPS * len({step.process for step in steps}), int(len(steps) * share))
    first = max(0, len(steps) - count) // 2
    return steps[first : first + count]


def _spanning(scope: Scope, steps: list[Step]) -> Scope:
    """The scope of some steps and of those between them, such as the other phase's."""
    first, last = scope.steps.index(steps[0]), scope.steps.index(steps[-1])
    return scope.with_steps(scope.steps[first : last + 1])

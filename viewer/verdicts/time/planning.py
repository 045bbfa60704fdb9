"""Ranks the remedies of a trace by replaying its steps with each of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from viewer.analysis.replay.changes import Subject
from viewer.analysis.replay.rank_model import Factors, RankModel
from viewer.analysis.replay.replaying import Replay
from viewer.analysis.run_setup import read_setup
from viewer.analysis.scope import Scope
from viewer.analysis.thresholds import MIN_CHANGE, NOTABLE_SHARE
from viewer.base.arrays import among, in_threads
from viewer.base.caching import computed_once
from viewer.base.intervals import intersection, joined
from viewer.model.parts import Part
from viewer.verdicts.diagnosis import Diagnosis, Evidence
from viewer.verdicts.plan import FOREMOST, Candidate, Entry, Gain, Plan, candidates, ranked
from viewer.verdicts.time.baseline import Baseline
from viewer.verdicts.time.causes import CAUSES
from viewer.verdicts.time.context import DiagnosisContext
from viewer.verdicts.time.deciding import INCOMPLETE
from viewer.verdicts.time.remedies import (
    channels_last,
    compile,
    fused_optimizer,
    recording,
    use_the_gpu,
)
from viewer.verdicts.time.speedups import Speedup, TimeRemedy

_ON_CPU = use_the_gpu.REMEDY, compile.REMEDY, channels_last.REMEDY, fused_optimizer.REMEDY
_NO_ACTION = recording.LIGHTER_PROFILING, recording.COMPARE_STEPS
_REPLAY_ERROR = 0.15  # of a gain; the measured pairs are off by this much even with exact factors
REMEDIES: dict[str, TimeRemedy] = {
    remedy.id: remedy
    for remedy in (
        *(remedy for cause in CAUSES for remedy in cause.remedies),
        *_ON_CPU,
        recording.RECORD_AGAIN,
        recording.SKIP_WARM_UP,
    )
}

TimeCandidate = Candidate[DiagnosisContext, Sequence[Speedup]]


def diagnose(context: DiagnosisContext) -> list[Diagnosis]:
    """Find the diagnoses of one scope, costliest first."""
    found = []
    for cause in CAUSES:
        context.scope.workers.check_cancelled()
        found += cause.diagnose(context, step_count=context.step_count)
    return sorted(found, key=lambda diagnosis: -diagnosis.cost)


class Planner:
    """One rank's steady steps, with their diagnoses and what each remedy would do to them."""

    def __init__(self, scope: Scope, replay: Replay | None = None, rank: int = 0) -> None:
        """`replay` is one that has these steps as its rank number `rank`, if there is one yet."""
        self._scope, self._rank = scope, rank
        self._steady = scope.with_steps(replay.ranks[rank].steps) if replay else scope.steady
        self.baseline = Baseline(scope, self._steady, replay)

    @computed_once
    def context(self) -> DiagnosisContext:
        setup = read_setup(self._scope.index)
        return DiagnosisContext(self._steady, setup, profiler_share=self.baseline.profiler_share)

    @computed_once
    def found(self) -> list[Diagnosis]:
        """The diagnoses, with no gains yet. Steps that have lost events get none, as those would
        describe the damage and not the run."""
        return [] if self._scope.is_incomplete else diagnose(self.context)

    def diagnoses(self) -> list[Diagnosis]:
        """The diagnoses in the order of their gain at best, or else of their cost a step."""
        best_cases = {cause.id: cause.best_case for cause in CAUSES}

        def with_gain(diagnosis: Diagnosis) -> Diagnosis:
            best_case, replay = best_cases[diagnosis.id], self.baseline.replay
            if not best_case or not replay:
                return diagnosis
            factors = [self._factors(best_case(diagnosis.evidence))[1]]
            gain = replay.step_ns - replay.predicted_ns(replay.best_guess(factors), factors)
            return replace(diagnosis, best_case_gain=gain)

        def worth(found: Diagnosis) -> float:
            gain = found.best_case_gain
            return found.cost / found.step_count if gain is None else gain

        return sorted(map(with_gain, self.found), key=worth, reverse=True)

    @cached_property
    def candidates(self) -> list[TimeCandidate]:
        context = self.context
        is_cpu_bound = context.is_on_cpu and context.breakdown.time_ns[Part.SYNC] == 0
        unprompted = _ON_CPU if is_cpu_bound else (fused_optimizer.REMEDY,)
        return candidates(context, self.found, REMEDIES.values(), unprompted)

    @property
    def _model(self) -> RankModel:
        assert self.baseline.replay
        return self.baseline.replay.models[self._rank]

    def factors_of(self, candidate: TimeCandidate) -> list[Factors] | None:
        """What a remedy does to this rank in the worst, the probable and the best case."""
        if not candidate.remedy.effect:
            return None
        # Only the steps that are replayed matter, and reading others' shapes would take long.
        trace, graph = self.context.trace, self._model.graph
        start, end = graph.times[1:].min(), graph.times.max()

        def sampled(found: Evidence) -> Evidence:
            times = trace.ts[found.events]
            is_near = (times >= start) & (times <= end)
            return found._replace(events=found.events[is_near | among(found.events, graph.work)])

        evidence = list(map(sampled, candidate.evidence))
        return self._factors(candidate.remedy.effect(self.context, evidence))

    def _factors(self, speedups: Sequence[Speedup]) -> list[Factors]:
        cases = [self._model.unchanged() for _ in Gain._fields]
        for speedup in speedups:
            if speedup.target.subject is Subject.EVIDENCE:
                self._model.apply_to_evidence(speedup.changes(), cases)
            else:
                for change, factors in zip(speedup.changes(), cases, strict=True):
                    self._model.apply(change, factors)
        return cases

    def plan(self) -> Plan:
        context = self.context
        if context.verdict == INCOMPLETE:
            again = candidates(context, [], [], [recording.RECORD_AGAIN])
            return Plan([candidate.entry() for candidate in again])
        recordings = [c.entry() for c in self.candidates if c.remedy.improves_recording]
        if context.is_start_up:  # nothing else here says what a steady step needs
            return Plan(recordings[:1])
        # Better to rule out a straggler, or a first call, than to tune the wrong thing.
        is_first_step = context.scope.steps == context.index.steps[:1]
        doubts = {"find-straggler": context.verdict == Part.COMMUNICATION}
        first = [entry for entry in recordings if doubts.get(entry.id, is_first_step)][:1]
        if not self.baseline.replay:
            helpful = (c for c in self.candidates if c.diagnoses and c.remedy not in _NO_ACTION)
            unranked = [c.entry() for c in helpful if not c.remedy.improves_recording]
            return Plan([*first, *unranked], note=self.baseline.obstacle if unranked else "")
        factors = {c.remedy.id: cases for c in self.candidates if (cases := self.factors_of(c))}
        gains = in_threads(self._gain, list(factors.values()), len(context.trace))
        replayed = (c for c in self.candidates if c.remedy.id in factors)
        entries = [self._entry(*pair) for pair in zip(replayed, gains, strict=True)]
        entries = [*first, *ranked(entries, self._whole_ns)]
        is_uneven = self._whole_ns > (1 + NOTABLE_SHARE) * self.baseline.unprofiled.step_ns
        together = self._together(entries, factors)
        return Plan(entries, whole=self._whole_ns, is_uneven=is_uneven, together=together)

    def _entry(self, candidate: TimeCandidate, gain: Gain) -> Entry:
        entry = candidate.entry(gain)
        if candidate.diagnoses or not candidate.remedy.effect:
            return entry
        # With no diagnosis to point at, it lights what its effect touches.
        targets = [speedup.target for speedup in candidate.remedy.effect(self.context, [])]
        time = intersection(joined(*(t.host_time for t in targets)), self.context.breakdown.span)
        return replace(entry, events=np.concatenate([t.work for t in targets]), intervals=time)

    def _together(self, entries: list[Entry], factors: dict[str, list[Factors]]) -> Gain | None:
        foremost = [factors[entry.id] for entry in entries[:FOREMOST] if entry.gain]
        if len(foremost) < 2:
            return None
        gain = self._gain([reduce(Factors.beside, case) for case in zip(*foremost, strict=True)])
        # One of them may add a cost that another's gain does not make up for.
        best_alone = next(entry.gain for entry in entries if entry.gain)
        return gain if gain.probable >= best_alone.probable else None

    def _step_ns(self, factors: Factors) -> int:
        replay, unchanged = self.baseline.replay, self.baseline.unprofiled.factors
        assert replay
        assert unchanged
        changed = [*unchanged]
        changed[self._rank] = unchanged[self._rank].times(factors)
        return replay.predicted_ns(replay.best_guess(changed), changed)

    @property
    def _whole_ns(self) -> int:
        """The step that gains are a part of: the typical one, unless slow steps raise the mean."""
        return max(self.baseline.unprofiled.mean_ns, self.baseline.unprofiled.step_ns)

    def _saved_ns(self, factors: Factors) -> int:
        before = max(self.baseline.unprofiled.mean_ns, 1)
        return round(self._whole_ns * (1 - self._step_ns(factors) / before))

    def _gain(self, cases: Sequence[Factors]) -> Gain:
        probable = self._saved_ns(cases[1])
        if probable < MIN_CHANGE * self._whole_ns:  # it will not be listed, so needs no range
            return Gain(probable, probable, probable)
        worst, best = self._saved_ns(cases[0]), self._saved_ns(cases[2])
        margin = round(_REPLAY_ERROR * probable)
        high = min(max(best, probable + margin), self._whole_ns)
        return Gain(max(0, min(worst, probable - margin)), probable, high)

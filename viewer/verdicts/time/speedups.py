"""How a remedy says what it would change in a replay."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from viewer.analysis.replay.changes import Change, Subject
from viewer.base.arrays import Array, EventIds, distinct, no_events
from viewer.base.intervals import Intervals, joined
from viewer.verdicts.diagnosis import Advice, Cause, Evidence, Fact, Remedy
from viewer.verdicts.time.context import DiagnosisContext


class Factors(NamedTuple):
    """What a time is multiplied by: one number, or an array with one for each kernel."""

    worst: float | Array
    probable: float | Array
    best: float | Array


GONE = Factors(0, 0, 0)


class Speedup(NamedTuple):
    target: Change
    factors: Factors

    def changes(self) -> list[Change]:
        """Return the change in the worst, the probable and the best case."""
        return [
            replace(self.target, work_factors=factor, factor=1)
            if isinstance(factor, np.ndarray)
            else replace(self.target, factor=factor)
            for factor in self.factors
        ]


TimeRemedy = Remedy[DiagnosisContext, Sequence[Speedup]]
TimeCause = Cause[DiagnosisContext, Sequence[Speedup]]
_Effect = Callable[[DiagnosisContext, Sequence[Evidence]], list[Speedup]]


def on_work(work: EventIds, factors: Factors) -> Speedup:
    return Speedup(Change(Subject.EVIDENCE, work=work), factors)


def on_host(time: Intervals, factors: Factors) -> Speedup:
    """Scale the CPU's work within `time`. Time in which the CPU only waits is not scaled."""
    return Speedup(Change(Subject.EVIDENCE, host_time=time), factors)


def on_all(subject: Subject, factors: Factors = GONE) -> Speedup:
    return Speedup(Change(subject), factors)


def all_events(evidence: Sequence[Evidence]) -> EventIds:
    return distinct(no_events(), *(found.events for found in evidence))


def all_intervals(evidence: Sequence[Evidence]) -> Intervals:
    return joined(*(found.intervals for found in evidence))


def shortening(factors: Factors) -> _Effect:
    """Make the effect of a remedy that shortens the CPU time that its diagnoses point at."""
    return lambda _, evidence: [on_host(all_intervals(evidence), factors)]


def shortening_work(factors: Factors) -> _Effect:
    """Make the effect of a remedy that shortens the GPU work that its diagnoses point at."""
    return lambda _, evidence: [on_work(all_events(evidence), factors)]


def where(
    advice: Advice, fact: Fact = Fact.NONE, unless: Fact = Fact.NONE
) -> Callable[[DiagnosisContext, Evidence], Advice | None]:
    """Make an `advise` function that depends only on facts. Code is given only for PyTorch."""

    def advise(context: DiagnosisContext, evidence: Evidence) -> Advice | None:
        if fact not in evidence.facts or evidence.facts & unless:
            return None
        return advice if context.setup.is_pytorch else advice._replace(code=None)

    return advise


def without(subject: Subject) -> Callable[[Evidence], list[Speedup]]:
    """Make a best case in which `subject` takes no time."""
    return lambda _: [on_all(subject)]


def without_its_host_time(evidence: Evidence) -> list[Speedup]:
    return [on_host(evidence.intervals, GONE)]


def without_its_work(evidence: Evidence) -> list[Speedup]:
    return [on_work(evidence.events, GONE)]

"""What a step would take after some changes, in words and as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

from viewer.analysis.caveats import loss_of
from viewer.analysis.replay.changes import Change, Subject, invalid_change
from viewer.analysis.replay.graph import Certainty, Kind
from viewer.analysis.replay.rank_model import Factors
from viewer.analysis.replay.replaying import Replay, Replayed
from viewer.analysis.replay.unprofiled import Unprofiled, unprofiled
from viewer.analysis.thresholds import MIN_REPEATS, NEGLIGIBLE_SHARE, NOTABLE_SHARE
from viewer.base import formatting
from viewer.base.errors import TracemendError
from viewer.model.parts import Part
from viewer.model.table import Column, Table, time_columns
from viewer.verdicts.plan import Entry
from viewer.verdicts.time.planning import REMEDIES, Planner


@dataclass(frozen=True)
class Prediction:
    changes: Sequence[Change]
    step_ns: int  # the mean of the steady steps, less the first if there are three or more
    typical_ns: int  # the median of the steady steps, which is what people are shown
    declined: str | None = None
    predicted_ns: int | None = None  # the mean, as are the next two
    low_ns: int | None = None
    high_ns: int | None = None
    predicted_typical_ns: int | None = None
    unprofiled_ns: tuple[int, int] | None = None  # the typical step before and after, unprofiled
    path_ns: Mapping[Part, int] = field(default_factory=dict)  # of the predicted critical path
    caveats: Sequence[str] = ()
    replayed: Replayed | None = None  # for drawing

    @property
    def limit(self) -> Part | None:
        """The largest part of the predicted critical path."""
        return max(self.path_ns, key=self.path_ns.__getitem__, default=None)

    @property
    def headline(self) -> str:
        before = formatting.duration(self.typical_ns)
        if self.predicted_typical_ns is None:
            return f"No prediction for this step of {before}. {self.declined}"
        if not self.changes:
            return f"As recorded, a step takes {before}."
        change = self.predicted_typical_ns / max(self.typical_ns, 1) - 1
        if abs(change) < NEGLIGIBLE_SHARE:
            return f"Predicted: a step would still take about {before}."
        size = f"{formatting.percent(abs(change))} {'more' if change > 0 else 'less'} time"
        return (
            f"Predicted: a step would go from {before} to about "
            f"{_rough(self.predicted_typical_ns)}: {size}."
        )

    @property
    def details(self) -> list[str]:
        """The lines below the headline: the range, the next bottleneck, and other step times."""
        typical, mean = self.predicted_typical_ns, self.predicted_ns
        if not (typical and mean and self.limit) or self.low_ns is None or self.high_ns is None:
            return []
        share = formatting.percent(self.path_ns[self.limit] / max(sum(self.path_ns.values()), 1))
        limit = f"largest part of its critical path is {self.limit.words.noun}, at {share}."
        if not self.changes:
            return [f"The {limit}"]
        low, high = (_rough(end * typical / mean) for end in (self.low_ns, self.high_ns))
        found = [
            f"The range is {low} to {high}." if low != high else "",
            f"After the change, the {limit}",
        ]
        if abs(self.step_ns - self.typical_ns) > NOTABLE_SHARE * self.typical_ns:
            before = formatting.duration(self.step_ns)
            found.append(f"The steps are uneven: their mean goes from {before} to {_rough(mean)}.")
        if self.unprofiled_ns and self.unprofiled_ns[0] < (1 - NOTABLE_SHARE) * self.typical_ns:
            before, after = map(_rough, self.unprofiled_ns)
            found.append(f"Without the profiler, it goes from about {before} to {after}.")
        return list(filter(None, found))

    def table(self) -> Table:
        times = time_columns(typical_ns="Recorded", predicted_typical_ns="Predicted")
        changes = " and ".join(map(str, self.changes))
        row = changes, self.typical_ns, self.predicted_typical_ns
        return Table.of_rows("Prediction", (Column("changes", "If", is_prose=True), *times), [row])

    def as_json(self) -> dict[str, Any]:
        return {
            "step_ns": self.step_ns,
            "predicted_ns": self.predicted_ns,
            "low_ns": self.low_ns,
            "high_ns": self.high_ns,
            "typical_ns": self.typical_ns,
            "predicted_typical_ns": self.predicted_typical_ns,
            "limit": self.limit and self.limit.value,
            "declined": self.declined,
            "caveats": list(self.caveats),
        }


def _rough(nanoseconds: float) -> str:
    return formatting.rough(nanoseconds, formatting.duration)


class Predictor:
    """Answers what-if questions on one replay, and caches what the answers share."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay

    @cached_property
    def _planners(self) -> list[Planner]:
        return [Planner(rank.scope, self.replay, at) for at, rank in enumerate(self.replay.ranks)]

    @cached_property
    def _unprofiled(self) -> Unprofiled:
        first = self.replay.ranks[0]
        return unprofiled(first.scope.with_steps(first.steps), self.replay)

    def plan_entries(self) -> list[Entry]:
        """The entries that have a gain, in the plan of the rank with the longest steps."""
        slowest = self._planners[self.replay.recorded.rank]
        return [entry for entry in slowest.plan().entries if entry.gain]

    def predict(self, changes: Sequence[Change]) -> Prediction:
        replay = self.replay
        remedies = [change.pattern for change in changes if change.subject is Subject.REMEDY]
        for id in remedies:
            if id not in REMEDIES:
                raise invalid_change(id)
        plain = replay.factors([c for c in changes if c.subject is not Subject.REMEDY])
        losses = list(dict.fromkeys(filter(None, (loss_of(rank.scope) for rank in replay.ranks))))
        recorded = Prediction(changes, replay.step_ns, replay.typical_ns, caveats=losses)
        if replay.declined:
            return replace(recorded, declined=replay.declined)
        worst, factors, best = self._with_remedies(plain, remedies)
        guess = replay.best_guess(factors)
        predicted = replay.predicted_ns(guess, factors)
        ends = (
            replay.predicted_ns(replay.lowest(best), best),
            replay.predicted_ns(replay.highest(worst), worst),
        )
        return replace(
            recorded,
            predicted_ns=predicted,
            low_ns=min(predicted, *ends),
            high_ns=max(predicted, *ends),
            predicted_typical_ns=replay.typical_of(guess),
            unprofiled_ns=self._without_profiler(factors) if changes else None,
            path_ns=replay.path_ns(guess),
            caveats=[*losses, *_caveats(replay, changes)] if changes else losses,
            replayed=guess,
        )

    def _with_remedies(self, plain: list[Factors], ids: list[str]) -> list[list[Factors]]:
        """Return each rank's factors for the worst, the probable and the best case."""
        if not ids:
            return [plain] * 3
        known = {c.remedy.id for one in self._planners for c in one.candidates if c.remedy.effect}
        if unknown := [id for id in ids if id not in known]:
            offered = ", ".join(sorted(known)) or "none"
            raise TracemendError(
                f"“{unknown[0]}” does not apply to this run. These remedies do: {offered}."
            )
        cases: list[list[Factors]] = [[], [], []]
        for planner, own in zip(self._planners, plain, strict=True):
            chosen = [planner.factors_of(c) for c in planner.candidates if c.remedy.id in ids]
            for number, case in enumerate(cases):
                parts = [factors[number] for factors in chosen if factors]
                case.append(own.times(reduce(Factors.beside, parts)) if parts else own)
        return cases

    def _without_profiler(self, factors: list[Factors]) -> tuple[int, int]:
        before, baseline = self._unprofiled.step_ns, self._unprofiled.factors
        assert baseline
        changed = [base.times(its) for base, its in zip(baseline, factors, strict=True)]
        return before, self.replay.typical_of(self.replay.best_guess(changed))


def _caveats(replay: Replay, changes: Sequence[Change]) -> Iterator[str]:
    subjects, edges = {change.subject for change in changes}, replay.graph.edges
    kept_up = (edges.kind == Kind.LOADER) & (edges.certainty == Certainty.POSSIBLE)
    if kept_up.any() and Subject.INPUT not in subjects:
        yield (
            "The data loader's workers kept up, so their top speed is unknown. This gain is an "
            "upper bound, because they may fall behind a faster step."
        )
    if replay.joined.is_unmatched_transfer.any():
        yield (
            "Without the other ranks, transfer time cannot be separated from waiting, so this "
            "gain from faster communication is an upper bound."
            if Subject.COMMUNICATION in subjects
            else "Collectives with no match on other ranks are assumed to take as long."
        )
    if any(change.subject is Subject.HOST and not change.factor for change in changes):
        yield "Zero CPU time is an upper bound on what CUDA graphs can save."
    if any(change.subject is Subject.COMMUNICATION and not change.factor for change in changes):
        yield "Zero transfer time is an upper bound on what overlap can save."
    if min(len(rank.steps) for rank in replay.ranks) < MIN_REPEATS:
        yield "With under three steps, the result includes start-up and shutdown effects."
    if replay.is_sampled:
        count = len(replay.models[0].scope.steps)
        yield f"The result is scaled from a replay of {count:,} steps in the middle of the run."

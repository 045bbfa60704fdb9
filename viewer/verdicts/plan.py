"""The plan: one ranked list of what to change, and what each change would gain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple

from viewer.analysis.thresholds import MIN_CHANGE
from viewer.base import formatting
from viewer.base.arrays import EventIds, no_events
from viewer.base.intervals import NEVER, Intervals
from viewer.model.table import Column, Table, Unit
from viewer.verdicts.diagnosis import (
    Advice,
    Context,
    Diagnosis,
    Effect,
    Evidence,
    Remedy,
    advice_of,
)

FOREMOST = 3  # the entries that are shown first, and predicted together


class Gain(NamedTuple):
    """What a change would save, in nanoseconds a step or in bytes of the peak."""

    low: int
    probable: int
    high: int


@dataclass(frozen=True)
class Entry:
    """One remedy in the plan, with its gain and the evidence for it."""

    id: str
    title: str
    advice: Advice
    diagnoses: Sequence[str] = ()
    gain: Gain | None = None
    improves_recording: bool = False
    events: EventIds = field(default_factory=no_events)  # what it would remove or shorten
    intervals: Intervals = NEVER


@dataclass
class Candidate(Generic[Context, Effect]):
    """A remedy that applies, with all the diagnoses that call for it."""

    remedy: Remedy[Context, Effect]
    advice: Advice
    diagnoses: list[Diagnosis]

    @property
    def evidence(self) -> list[Evidence]:
        return [diagnosis.evidence for diagnosis in self.diagnoses]

    def entry(self, gain: Gain | None = None) -> Entry:
        remedy, ids = self.remedy, list(dict.fromkeys(found.id for found in self.diagnoses))
        first = self.evidence[0] if self.diagnoses else Evidence()
        entry = Entry(remedy.id, remedy.title, self.advice, ids, gain, remedy.improves_recording)
        return replace(entry, events=first.events, intervals=first.intervals)


def candidates(
    context: Context,
    diagnoses: Iterable[Diagnosis],
    remedies: Iterable[Remedy[Context, Effect]],
    unprompted: Sequence[Remedy[Context, Effect]] = (),
) -> list[Candidate[Context, Effect]]:
    """Gather each remedy once. The `unprompted` ones are tried even if no diagnosis names them."""
    by_id = {remedy.id: remedy for remedy in (*remedies, *unprompted)}
    found: dict[str, Candidate[Context, Effect]] = {}
    for diagnosis in diagnoses:
        for id, advice in diagnosis.advice.items():
            found.setdefault(id, Candidate(by_id[id], advice, [])).diagnoses.append(diagnosis)
    for id, advice in advice_of(unprompted, context, Evidence()).items():
        found.setdefault(id, Candidate(by_id[id], advice, []))
    return list(found.values())


@dataclass(frozen=True)
class Plan:
    """The ranked list of what to change."""

    entries: Sequence[Entry] = ()
    unit: Unit = Unit.NANOSECONDS
    whole: int = 0  # the step or the peak that the gains are a part of
    is_uneven: bool = False  # whether that, a mean, is far from the typical step
    together: Gain | None = None  # of the foremost entries, if several of them have a gain
    note: str = ""  # why there are no gains, if there are none

    def formatted(self, amount: float) -> str:
        """Format an estimate to two significant digits."""
        return formatting.rough(amount, Column("", "", self.unit).show)

    def gain_text(self, gain: Gain | None, lead: str = "Saves") -> str:
        """Format a gain, as in "Saves about 12 ms a step (30%)"."""
        if not gain:
            return ""
        of_what = "of the peak" if self.unit is Unit.BYTES else "a step"
        of_what = "of the mean step" if self.is_uneven else of_what
        share = formatting.percent(min(1, gain.probable / max(self.whole, 1)))
        return f"{lead} about {self.formatted(gain.probable)} {of_what} ({share})"

    def range_text(self, gain: Gain | None) -> str:
        if not gain or self.formatted(gain.low) == self.formatted(gain.high):
            return ""
        return f"range {self.formatted(gain.low) if gain.low else 0} to {self.formatted(gain.high)}"

    def outlook(self, gain: Gain | None, lead: str = "Saves") -> str:
        """Format a gain with its range."""
        return "; ".join(filter(None, [self.gain_text(gain, lead), self.range_text(gain)]))

    @property
    def together_text(self) -> str:
        count = sum(entry.gain is not None for entry in self.entries[:FOREMOST])
        which = "Both changes" if count == 2 else "The first three changes"
        return f"{self.outlook(self.together, f'{which} together save')}." if self.together else ""

    def without_events(self) -> "Plan":
        bare = [replace(entry, events=no_events(), intervals=NEVER) for entry in self.entries]
        return replace(self, entries=bare)

    def table(self) -> Table:
        figures = (Column(key, key.split("_")[0].title(), self.unit) for key in self._figures(None))
        texts = (Column(key, key.title(), is_prose=True) for key in ("why", "code", "risk"))
        rows = ((e.id, e.title, *self._figures(e.gain).values(), *e.advice) for e in self.entries)
        columns = Column("id", "Remedy"), Column("title", "Title", is_prose=True), *figures, *texts
        return Table.of_rows("Plan", columns, rows)

    def _figures(self, gain: Gain | None) -> dict[str, int | None]:
        low, probable, high = gain or (None, None, None)
        return {f"gain_{self.unit}": probable, f"low_{self.unit}": low, f"high_{self.unit}": high}

    def as_json(self) -> dict[str, Any]:
        entries = [
            {"id": entry.id, "title": entry.title}
            | dict(zip(("why", "code", "risk"), entry.advice, strict=True))
            | {"diagnoses": list(entry.diagnoses), **self._figures(entry.gain)}
            for entry in self.entries
        ]
        return {"plan": entries, "plan_together": self.together and self._figures(self.together)}


def ranked(entries: Iterable[Entry], whole: int) -> list[Entry]:
    """Order the entries that have a gain, and leave out those whose gain is too small."""
    gains = ((entry.gain.probable, entry) for entry in entries if entry.gain)
    by_gain = sorted(gains, key=lambda pair: -pair[0])
    return [entry for gain, entry in by_gain if gain > 0 and gain >= MIN_CHANGE * whole]

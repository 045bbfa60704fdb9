"""Rules, what they find, and the outcome of applying a choice of repairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from viewer.base.arrays import Array, EventIds
from viewer.model.trace import Trace

Severity = Literal["error", "warning"]


class Applicability(IntEnum):
    SAFE = 0
    OPT_IN = 1
    NONE = 2
    KNOCK_ON = 3  # the consequence of an earlier repair: always repaired, never reported
    WITH_OTHERS = 4  # part of a safe finding, such as its flow end: repaired with it, not reported

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class RuleHits:
    """A check's result, one entry for each finding."""

    events: EventIds  # -1 where it belongs to no event
    # The message for one finding. It takes names from the trace given, which may be redacted.
    describe: Callable[[Trace, int], str]
    repair: Callable[[Array], Trace]  # takes a mask of the findings to repair
    applicability: Array | Applicability = Applicability.SAFE
    patches: Array | None = None  # for text damage, indexes into Source.damage


@dataclass(frozen=True)
class Rule:
    id: str
    title: str
    severity: Severity
    problem: str
    cause: str
    remedy: str
    check: Callable[[Trace], RuleHits | None]
    # Whether an unrepaired event would mislead later checks, which then pass it over.
    masks_events: bool = False
    # Whether the file is fine as it is, and only other viewers would lose something.
    compatibility_only: bool = False
    can_skip: bool = True


@dataclass(frozen=True)
class RepairOptions:
    """Safe repairs are on unless skipped, and opt-in ones off unless named in `also`."""

    also: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()

    def include(self, rule: Rule, applicability: Applicability) -> bool:
        if applicability in (Applicability.SAFE, Applicability.WITH_OTHERS):
            return rule.id not in self.skip or not rule.can_skip
        return applicability is Applicability.KNOCK_ON or (
            applicability is Applicability.OPT_IN and rule.id in self.also
        )


@dataclass(frozen=True, eq=False)
class FindingGroup:
    """The findings of one rule that have one applicability."""

    rule: Rule
    applicability: Applicability
    repaired: bool
    found: RuleHits
    indexes: Array  # into `found`

    def __len__(self) -> int:
        return len(self.indexes)

    @property
    def severity(self) -> Severity:
        return "warning" if self.applicability is Applicability.NONE else self.rule.severity

    @property
    def events(self) -> EventIds:
        events: EventIds = self.found.events[self.indexes]
        return events

    def event(self, number: int) -> int:
        return int(self.found.events[self.indexes[number]])

    def message(self, trace: Trace, number: int) -> str:
        return self.found.describe(trace, int(self.indexes[number]))

    def spans(self, trace: Trace, numbers: Array) -> Array:
        """Where in the file these findings start and end."""
        indexes, source = self.indexes[numbers], trace.json_source
        if self.found.patches is None:
            return source.spans(self.found.events[indexes])
        patches = self.found.patches[indexes]
        return np.column_stack([source.damage.start[patches], source.damage.end[patches]])

    def places(self, trace: Trace, limit: int) -> Iterator[tuple[int, int | None, int | None]]:
        """The number, byte offset and line of the first findings."""
        numbers = np.arange(min(limit, len(self)))
        if trace.source is None:
            return ((number, None, None) for number in numbers.tolist())
        offsets = self.spans(trace, numbers)[:, 0]
        lines = trace.source.lines(offsets)
        return zip(numbers.tolist(), offsets.tolist(), lines.tolist(), strict=True)


@dataclass(frozen=True)
class CheckResult:
    original: Trace
    repaired: Trace
    repairs: RepairOptions
    groups: tuple[FindingGroup, ...]

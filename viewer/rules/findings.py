"""The user's choice of repairs, and the outcome of checking a trace with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from viewer.analysis.index import TraceIndex
from viewer.base.arrays import Array, EventIds
from viewer.model.trace import Trace
from viewer.rules.rule import Applicability, Describe, Rule, Severity


@dataclass(frozen=True, eq=False)
class FindingGroup:
    """The findings of one rule that have one applicability."""

    rule: Rule
    applicability: Applicability
    is_habit: bool  # see `RuleHits.habits`
    repaired: bool
    events: EventIds
    patches: Array | None  # for text damage, indexes into Source.damage
    describe: Describe
    hit_numbers: Array  # what `describe` calls each finding

    def __len__(self) -> int:
        return len(self.events)

    @property
    def severity(self) -> Severity:
        is_mild = self.is_habit or self.applicability is Applicability.NONE
        return "warning" if is_mild else self.rule.severity

    @property
    def compatibility_only(self) -> bool:
        """Whether the file is fine as it is, and only other viewers would lose something."""
        return self.is_habit or self.rule.compatibility_only

    def event(self, number: int) -> int:
        return int(self.events[number])

    def message(self, trace: Trace, number: int) -> str:
        return self.describe(trace, int(self.hit_numbers[number]))

    def spans(self, trace: Trace, numbers: Array) -> Array:
        """Where in the file these findings start and end."""
        source = trace.json_source
        if self.patches is None:
            return source.spans(self.events[numbers])
        patches = self.patches[numbers]
        return np.column_stack([source.damage.start[patches], source.damage.end[patches]])

    def places(self, trace: Trace, limit: int) -> Iterator[tuple[int, int | None, int | None]]:
        """The number, byte offset and line of the first findings."""
        return self.places_of(trace, np.arange(min(limit, len(self))))

    def places_of(
        self, trace: Trace, numbers: Array
    ) -> Iterator[tuple[int, int | None, int | None]]:
        if trace.source is None:
            return ((number, None, None) for number in numbers.tolist())
        offsets = self.spans(trace, numbers)[:, 0]
        lines = trace.source.lines(offsets)
        if trace.source.content.is_json_lines:
            offsets = offsets - (lines - 1)
        return zip(numbers.tolist(), offsets.tolist(), lines.tolist(), strict=True)


@dataclass(frozen=True)
class RepairOptions:
    """Safe repairs are on unless skipped, and opt-in ones off unless named in `also`."""

    also: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()

    def include(self, rule: Rule, applicability: Applicability) -> bool:
        if applicability in (Applicability.SAFE, Applicability.WITH_OTHERS):
            return rule.id not in self.skip or not rule.can_skip
        if applicability is Applicability.OPT_IN:
            return rule.id in self.also
        return applicability is Applicability.KNOCK_ON

    def with_group(self, group: FindingGroup, repaired: bool) -> "RepairOptions":
        """A rule is never both asked for and skipped: its opt-in repair builds on its safe one."""
        rule, is_opt_in = {group.rule.id}, group.applicability is Applicability.OPT_IN
        if repaired:
            return RepairOptions(self.also | rule if is_opt_in else self.also, self.skip - rule)
        return RepairOptions(self.also - rule, self.skip if is_opt_in else self.skip | rule)


@dataclass(frozen=True)
class CheckResult:
    """A trace before and after the chosen repairs, and all that was found in it."""

    original_index: TraceIndex
    repaired_index: TraceIndex
    repairs: RepairOptions
    groups: tuple[FindingGroup, ...]

    @property
    def original(self) -> Trace:
        return self.original_index.trace

    @property
    def repaired(self) -> Trace:
        return self.repaired_index.trace

"""Runs the rules in their order, and applies the chosen repairs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from viewer.analysis.index.trace_index import TraceIndex
from viewer.base.arrays import Mask, among, in_threads
from viewer.base.errors import TracemendError
from viewer.rules import EVENT_RULES, RULES, SNAPSHOT_RULES, TRACE_RULES
from viewer.rules.findings import CheckResult, FindingGroup, RepairOptions
from viewer.rules.rule import Applicability, Rule, RuleHits

_REPORTED = Applicability.SAFE, Applicability.OPT_IN, Applicability.NONE


def repair_options(also: Iterable[str], skip: Iterable[str]) -> RepairOptions:
    """Validate the rule ids of --also and --skip."""
    repairs = RepairOptions(frozenset(also), frozenset(skip))
    for rule in sorted(repairs.also | repairs.skip):
        if rule not in RULES:
            known = ", ".join(rule.id for rule in RULES.values() if rule.can_skip)
            raise TracemendError(f"There is no rule {rule!r}; the rules are {known}.")
        if rule in repairs.skip and not RULES[rule].can_skip:
            raise TracemendError(f"{rule} cannot be skipped: the copy would not be valid JSON.")
        if rule in repairs.skip and rule in repairs.also:
            raise TracemendError(f"{rule} cannot be given to both --also and --skip.")
    return repairs


def check(
    original: TraceIndex,
    repairs: RepairOptions,
    file: Path,
    progress: Callable[[str, float], None] | None = None,
) -> CheckResult:
    index = original
    groups: list[FindingGroup] = []
    rules = deque(SNAPSHOT_RULES if original.trace.memory else TRACE_RULES)
    while rules:
        checked = index
        for hits in _hits_of(list(rules), checked):
            rule = rules.popleft()
            if progress and rule in EVENT_RULES:
                progress("Checking", EVENT_RULES.index(rule) / len(EVENT_RULES))
            if hits is not None and len(hits.events):
                events = [one.event for one in repairs.exceptions if one[:2] == (file, rule.id)]
                leaders = hits.events if hits.leaders is None else hits.leaders
                flipped = among(leaders, np.array(events))
                groups += _groups(rule, hits, repairs, flipped)
                index = _repaired(index, rule, hits, repairs, flipped)
            if index is not checked:  # the later rules must see this repair
                break
    groups.sort(key=lambda group: (group.compatibility_only, group.severity != "error"))
    return CheckResult(original, index, repairs, tuple(groups))


def _hits_of(rules: list[Rule], index: TraceIndex) -> Iterator[RuleHits | None]:
    """Run the checks ahead in threads, which pays because most rules repair nothing."""
    return in_threads(lambda rule: rule.check(index), rules, len(index.trace))


def _groups(
    rule: Rule, hits: RuleHits, repairs: RepairOptions, flipped: Mask
) -> Iterator[FindingGroup]:
    for kind, is_harmless in product(_REPORTED, (False, True)):
        alike = (hits.applicability == kind) & (hits.harmless == is_harmless)
        numbers = np.flatnonzero(np.broadcast_to(alike, hits.events.shape))
        if len(numbers):
            yield FindingGroup(
                rule=rule,
                applicability=kind,
                is_harmless=is_harmless,
                repaired=repairs.include(rule, kind),
                exceptions=flipped[numbers],
                events=hits.events[numbers],
                patches=None if hits.patches is None else hits.patches[numbers],
                describe=hits.describe,
                hit_numbers=numbers,
            )


def _repaired(
    index: TraceIndex, rule: Rule, hits: RuleHits, repairs: RepairOptions, flipped: Mask
) -> TraceIndex:
    included = np.array([repairs.include(rule, kind) for kind in Applicability])
    chosen = included[np.broadcast_to(hits.applicability, hits.events.shape)] ^ flipped
    trace = hits.repair(chosen) if chosen.any() else index.trace
    if rule.masks_events and not chosen.all():
        return TraceIndex(trace.excluding(hits.events[~chosen]))
    if trace is index.trace:
        return index
    if hits.keeps_times:
        return index.for_same_times(trace)
    return TraceIndex(trace, index.links if hits.keeps_links else None)

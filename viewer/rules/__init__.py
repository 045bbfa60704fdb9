"""The checks and repairs. To add a rule, write its module and put it in EVENT_RULES."""

from collections.abc import Callable

import numpy as np

from viewer.model.trace import Trace
from viewer.rules import (
    bad_duration,
    bad_thread_id,
    broken_flow,
    crossing_slices,
    duplicate_annotations,
    duplicate_event,
    imprecise_timestamps,
    malformed_event,
    missing_timestamp,
    out_of_order,
    text_damage,
    unmatched_begin_end,
)
from viewer.rules.findings import Applicability, CheckResult, FindingGroup, RepairOptions

# Each rule sees the trace as those before it left it, and none can undo an earlier one's work.
# That is why one cause gives one finding, and why a second repair finds nothing to do.
EVENT_RULES = (
    malformed_event.RULE,
    duplicate_event.RULE,
    missing_timestamp.RULE,
    bad_duration.RULE,
    unmatched_begin_end.RULE,
    bad_thread_id.RULE,
    out_of_order.RULE,
    crossing_slices.RULE,
    broken_flow.RULE,
    imprecise_timestamps.RULE,
)
TRACE_RULES = (*text_damage.RULES, *EVENT_RULES)
SNAPSHOT_RULES = (duplicate_annotations.RULE,)
RULES = {rule.id: rule for rule in (*TRACE_RULES, *SNAPSHOT_RULES)}


def review(
    original: Trace, repairs: RepairOptions, progress: Callable[[str, float], None] | None = None
) -> CheckResult:
    """Run every check, and apply the chosen repairs."""
    trace = original
    groups = []
    rules = SNAPSHOT_RULES if original.memory else TRACE_RULES
    for rule in rules:
        if progress and rule in EVENT_RULES:
            progress("Checking", EVENT_RULES.index(rule) / len(EVENT_RULES))
        found = rule.check(trace)
        if found is None or not len(found.events):
            continue
        applicability = np.broadcast_to(found.applicability, found.events.shape)
        chosen = np.array(
            [repairs.include(rule, applicability) for applicability in Applicability]
        )[applicability]
        for kind in (Applicability.SAFE, Applicability.OPT_IN, Applicability.NONE):
            if len(indexes := np.flatnonzero(applicability == kind)):
                groups.append(FindingGroup(rule, kind, repairs.include(rule, kind), found, indexes))
        before = trace
        if chosen.any():
            trace = found.repair(chosen)
        if rule.masks_events:
            trace = trace.excluding(found.events[~chosen])
        if before is not original and before.derived is not trace.derived:
            before.derived.clear()  # the findings keep `before` alive, but not its links
    groups.sort(key=lambda group: (group.rule.compatibility_only, group.severity != "error"))
    return CheckResult(original, trace, repairs, tuple(groups))

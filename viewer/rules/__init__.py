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
from viewer.rules.findings import Choices, Grade, Group, Review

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
    original: Trace, choices: Choices, progress: Callable[[str, float], None] | None = None
) -> Review:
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
        grades = np.broadcast_to(found.grades, found.events.shape)
        chosen = np.array([choices.repairs(rule, grade) for grade in Grade])[grades]
        for grade in (Grade.SAFE, Grade.OPT_IN, Grade.NONE):
            if len(indexes := np.flatnonzero(grades == grade)):
                groups.append(Group(rule, grade, choices.repairs(rule, grade), found, indexes))
        before = trace
        if chosen.any():
            trace = found.repair(chosen)
        if rule.spoils:
            trace = trace.doubting(found.events[~chosen])
        if before is not original and before.derived is not trace.derived:
            before.derived.clear()  # the findings keep `before` alive, but not its links
    groups.sort(key=lambda group: (group.rule.is_note, group.severity != "error"))
    return Review(original, trace, choices, tuple(groups))

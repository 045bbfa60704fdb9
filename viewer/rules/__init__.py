"""The checks and repairs. To add a rule, write its module and put it in EVENT_RULES."""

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

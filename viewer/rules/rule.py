"""The definition of a rule, and the result of its check."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from viewer.analysis.index.trace_index import TraceIndex
from viewer.base.arrays import Array, EventIds, Mask
from viewer.model.trace import Trace

Severity = Literal["error", "warning"]
# The message for one finding. It takes names from the trace given, which may be redacted.
Describe = Callable[[Trace, int], str]


class Applicability(IntEnum):
    """When a finding is repaired. Users see only the first three."""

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
    """A check's result, with one entry for each finding."""

    events: EventIds  # -1 where it belongs to no event
    describe: Describe
    # Takes a mask of the findings to repair. Unless the rule is `one_by_one`, the mask has either
    # all or none of the findings of each applicability.
    repair: Callable[[Mask], Trace]
    applicability: Array | Applicability = Applicability.SAFE
    patches: Array | None = None  # for text damage, indexes into Source.damage
    # Findings that are normal for their producer. They are only warnings, and need no review.
    harmless: Mask | bool = False
    # Whether the repair leaves each flow event on its slice, and all work with its launch.
    keeps_links: bool = False
    keeps_times: bool = False  # whether it keeps the links, and every slice's time and thread too
    leaders: EventIds | None = None  # for each finding, the event that it is repaired with


@dataclass(frozen=True)
class Rule:
    """One kind of defect: how to find it, and what the window and the manual say of it."""

    id: str
    title: str
    severity: Severity
    problem: str
    cause: str
    remedy: str
    check: Callable[[TraceIndex], RuleHits | None]
    # Whether an unrepaired event would mislead later checks, which then leave it out.
    masks_events: bool = False
    # Whether the file is valid, and only other viewers would lose something.
    compatibility_only: bool = False
    can_skip: bool = True
    one_by_one: bool = False  # whether each finding can be repaired or left by itself

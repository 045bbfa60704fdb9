"""A file's findings, summed up in one line."""

from collections.abc import Sequence

from viewer.base import formatting
from viewer.core.document import LoadedDocument
from viewer.rules.findings import FindingGroup
from viewer.rules.rule import Applicability
from viewer.view.trace_view import Badge


def needs_review(groups: Sequence[FindingGroup]) -> bool:
    """Whether there is damage, and something to decide about it."""
    return any(
        not g.compatibility_only and g.applicability is not Applicability.NONE for g in groups
    )


def findings_line(document: LoadedDocument) -> tuple[Badge, str]:
    groups, memory = document.checked.groups, document.checked.original.memory
    if not groups and memory and any(device.failures for device in memory.devices):
        return Badge.ERROR, "Memory ran out; the file itself is sound"
    if document.checked.original.record and all(g.compatibility_only for g in groups):
        return Badge.REPAIRED, "No damage; Record says what was changed in this copy"
    problems = [group for group in groups if not group.compatibility_only]
    if not groups:
        return Badge.REPAIRED, "No problems found"
    if not problems:
        kinds = formatting.counted(_kinds(groups), "kind")
        return Badge.COMPATIBILITY, f"No damage; {kinds} of note on what other viewers would lose"
    several = _kinds(problems) > 1
    stuck = _kinds([g for g in problems if g.applicability is Applicability.NONE])
    optional = _kinds([g for g in problems if g.applicability is Applicability.OPT_IN])
    outlook = "all can be repaired" if several else "it can be repaired"
    if stuck:
        outlook = f"{stuck} cannot be fully repaired"
    elif optional:
        outlook += f", {optional} on request" if several else " on request"
    kinds = formatting.counted(_kinds(problems), "kind")
    return max(map(Badge.of, problems)), f"{kinds} of problem; {outlook}"


def _kinds(groups: Sequence[FindingGroup]) -> int:
    return len({group.rule.id for group in groups})

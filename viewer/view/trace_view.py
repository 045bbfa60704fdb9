"""One file on the timeline: its scene, and where its findings are badged."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from viewer.analysis.lanes import Band
from viewer.base.arrays import Array, EventIds, Times, group_by
from viewer.core.document import LoadedDocument
from viewer.model.categories import Phase
from viewer.model.damage import DamageKind
from viewer.model.trace import Trace
from viewer.rules.findings import FindingGroup
from viewer.view.scene import Scene
from viewer.writing.edit_plan import EditPlan

_ENDS_THE_FILE = {DamageKind.CUT_OFF.rule_id, DamageKind.DAMAGED_GZIP.rule_id}


class Badge(IntEnum):
    """Later ones are drawn on top."""

    COMPATIBILITY = 0
    REPAIRED = 1
    WARNING = 2
    ERROR = 3

    @classmethod
    def of(cls, group: FindingGroup) -> "Badge":
        if group.rule.compatibility_only:
            return cls.COMPATIBILITY
        return cls.ERROR if group.severity == "error" else cls.WARNING


class Badges(NamedTuple):
    """Findings of one look, in time order."""

    badge: Badge
    times: Times
    events: EventIds


@dataclass(eq=False)
class TraceView:
    name: str  # empty when the file is alone
    document: LoadedDocument
    original: Scene
    repaired: Scene | None  # built when first shown
    shows_repairs: bool
    plan: EditPlan | None
    offset: int = 0  # from its times to the timeline's

    @classmethod
    def build(
        cls,
        name: str,
        document: LoadedDocument,
        shows_repairs: bool,
        before: "TraceView | None" = None,
    ) -> "TraceView":
        checked = document.checked
        original = before.original if before else Scene(checked.original, checked.repaired.extent())
        repaired = before.repaired if before and before.document is document else None
        if shows_repairs and not repaired:
            same = checked.repaired is checked.original
            repaired = original if same else Scene(checked.repaired, checked.repaired.extent())
        plan = EditPlan(checked.original, checked.repaired) if checked.original.source else None
        return cls(name, document, original, repaired, shows_repairs, plan)

    def __post_init__(self) -> None:
        self.scene = self.repaired if self.shows_repairs and self.repaired else self.original
        self.all_badges: list[Badges] = []
        self.badges: dict[int, list[Badges]] = {}  # by stack
        self.is_cut_off = any(
            group.rule.id in _ENDS_THE_FILE for group in self.document.checked.groups
        )
        by_badge: dict[Badge, list[Array]] = {}
        for group in self.document.checked.groups:
            badge = Badge.REPAIRED if self.shows_repairs and group.repaired else Badge.of(group)
            if not (badge is Badge.REPAIRED and group.rule.compatibility_only):
                by_badge.setdefault(badge, []).append(group.events[group.events >= 0])
        for badge, parts in sorted(by_badge.items()):
            events = np.concatenate(parts)
            times, lane_groups = self.places(events)
            order = np.argsort(times, kind="stable")
            self.all_badges.append(Badges(badge, times[order], events[order]))
            for lane_group, some in group_by(lane_groups[order], order):
                self.badges.setdefault(lane_group, []).append(
                    Badges(badge, times[some], events[some])
                )

    @property
    def trace(self) -> Trace:
        return self.scene.trace

    def places(self, events: EventIds) -> tuple[Array, Array]:
        """A time and a stack for each event, also for one that has no proper place of its own."""
        scene, trace = self.scene, self.trace
        times, lane_groups = trace.ts[events], scene.lanes.lane_group_of[events]
        astray = (times < scene.start) | (times > scene.end)
        if not astray.any() and (lane_groups >= 0).all():
            return times, lane_groups
        main_group = np.full(len(trace.tracks), -1, np.int32)
        for index, lane_group in enumerate(scene.lanes.lane_groups):
            if main_group[lane_group.track] < 0 or lane_group.band == Band.MAIN:
                main_group[lane_group.track] = index
        lane_groups = np.where(
            lane_groups >= 0, lane_groups, main_group[trace.home_of_track[trace.track[events]]]
        )
        repaired = self.document.checked.repaired
        times = np.where(astray, repaired.ts[events], times)
        # Failing that, it goes beside its neighbour in the file.
        for step in (-1, -2, -3, 1, 2, 3, -8, 8):
            neighbour = (events + step).clip(0, len(trace) - 1)
            drawn = (scene.lanes.lane_group_of[neighbour] >= 0) & (
                repaired.phase[neighbour] < Phase.OTHER
            )
            lost = (times < scene.start) | (times > scene.end)
            times = np.where(lost & drawn, repaired.ts[neighbour], times)
            lane_groups = np.where(
                (lane_groups < 0) & drawn, scene.lanes.lane_group_of[neighbour], lane_groups
            )
        return times.clip(scene.start, scene.end), lane_groups

    def span(self, event: int) -> tuple[int, int]:
        """Where to look for an event, in the timeline's time."""
        start = int(self.places(np.array([event]))[0][0])
        length = max(0, min(int(self.trace.dur[event]), self.scene.end - start))
        return start + self.offset, start + length + self.offset

    def findings_on(self, event: int) -> list[tuple[FindingGroup, int]]:
        hits = ((g, np.flatnonzero(g.events == event)) for g in self.document.checked.groups)
        return [(group, int(numbers[0])) for group, numbers in hits if len(numbers)]


class EventRef(NamedTuple):
    view: TraceView
    event: int

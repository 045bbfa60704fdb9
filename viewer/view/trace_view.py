"""One file on the timeline: its scene, and where its findings are marked."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from viewer.analysis.lanes import Band
from viewer.base.arrays import Array, groups
from viewer.core.document import Loaded
from viewer.model.categories import Phase
from viewer.model.damage import Kind
from viewer.model.trace import Trace
from viewer.rules.findings import Group
from viewer.view.scene import Scene
from viewer.writing.edit_plan import Plan

_ENDS_THE_FILE = {Kind.CUT_OFF.rule_id, Kind.DAMAGED_GZIP.rule_id}


class Badge(IntEnum):
    """Later ones are drawn on top."""

    NOTE = 0
    REPAIRED = 1
    WARNING = 2
    ERROR = 3

    @classmethod
    def of(cls, group: Group) -> "Badge":
        if group.rule.is_note:
            return cls.NOTE
        return cls.ERROR if group.severity == "error" else cls.WARNING


class Marks(NamedTuple):
    """Findings of one look, in time order."""

    badge: Badge
    times: Array
    events: Array


@dataclass(eq=False)
class Sheet:
    name: str  # empty when the file is alone
    loaded: Loaded
    original: Scene
    repaired: Scene | None  # built when first shown
    shows_repairs: bool
    plan: Plan | None
    offset: int = 0  # from its times to the timeline's

    @classmethod
    def build(
        cls, name: str, loaded: Loaded, shows_repairs: bool, before: "Sheet | None" = None
    ) -> "Sheet":
        review = loaded.review
        original = before.original if before else Scene(review.original, review.repaired.extent())
        repaired = before.repaired if before and before.loaded is loaded else None
        if shows_repairs and not repaired:
            same = review.repaired is review.original
            repaired = original if same else Scene(review.repaired, review.repaired.extent())
        plan = Plan(review.original, review.repaired) if review.original.source else None
        return cls(name, loaded, original, repaired, shows_repairs, plan)

    def __post_init__(self) -> None:
        self.scene = self.repaired if self.shows_repairs and self.repaired else self.original
        self.all_marks: list[Marks] = []
        self.marks: dict[int, list[Marks]] = {}  # by stack
        self.is_cut_off = any(
            group.rule.id in _ENDS_THE_FILE for group in self.loaded.review.groups
        )
        by_badge: dict[Badge, list[Array]] = {}
        for group in self.loaded.review.groups:
            badge = Badge.REPAIRED if self.shows_repairs and group.repaired else Badge.of(group)
            if not (badge is Badge.REPAIRED and group.rule.is_note):
                by_badge.setdefault(badge, []).append(group.events[group.events >= 0])
        for badge, parts in sorted(by_badge.items()):
            events = np.concatenate(parts)
            times, stacks = self.places(events)
            order = np.argsort(times, kind="stable")
            self.all_marks.append(Marks(badge, times[order], events[order]))
            for stack, some in groups(stacks[order], order):
                self.marks.setdefault(stack, []).append(Marks(badge, times[some], events[some]))

    @property
    def trace(self) -> Trace:
        return self.scene.trace

    def places(self, events: Array) -> tuple[Array, Array]:
        """A time and a stack for each event, also for one that has no proper place of its own."""
        scene, trace = self.scene, self.trace
        times, stacks = trace.ts[events], scene.lanes.stack_of[events]
        astray = (times < scene.start) | (times > scene.end)
        if not astray.any() and (stacks >= 0).all():
            return times, stacks
        main_stack = np.full(len(trace.tracks), -1, np.int32)
        for index, stack in enumerate(scene.lanes.stacks):
            if main_stack[stack.track] < 0 or stack.band == Band.MAIN:
                main_stack[stack.track] = index
        stacks = np.where(stacks >= 0, stacks, main_stack[trace.home_of_track[trace.track[events]]])
        repaired = self.loaded.review.repaired
        times = np.where(astray, repaired.ts[events], times)
        # Failing that, it goes beside its neighbour in the file.
        for step in (-1, -2, -3, 1, 2, 3, -8, 8):
            neighbour = (events + step).clip(0, len(trace) - 1)
            drawn = (scene.lanes.stack_of[neighbour] >= 0) & (
                repaired.phase[neighbour] < Phase.OTHER
            )
            lost = (times < scene.start) | (times > scene.end)
            times = np.where(lost & drawn, repaired.ts[neighbour], times)
            stacks = np.where((stacks < 0) & drawn, scene.lanes.stack_of[neighbour], stacks)
        return times.clip(scene.start, scene.end), stacks

    def span(self, event: int) -> tuple[int, int]:
        """Where to look for an event, in the timeline's time."""
        start = int(self.places(np.array([event]))[0][0])
        length = max(0, min(int(self.trace.dur[event]), self.scene.end - start))
        return start + self.offset, start + length + self.offset

    def findings_on(self, event: int) -> list[tuple[Group, int]]:
        hits = ((g, np.flatnonzero(g.events == event)) for g in self.loaded.review.groups)
        return [(group, int(numbers[0])) for group, numbers in hits if len(numbers)]


class Spot(NamedTuple):
    sheet: Sheet
    event: int

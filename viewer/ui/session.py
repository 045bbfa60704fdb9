"""What one window shows, and what is selected in it. Widgets talk to each other through this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from viewer.analysis.lanes import Lane
from viewer.base.arrays import Array
from viewer.base.workers import Workers
from viewer.privacy.redact import Redactor
from viewer.rules.findings import RepairOptions
from viewer.ui.tasks import Tasks
from viewer.view.trace_view import EventRef, TraceView


class Area(NamedTuple):
    start: int
    end: int
    lane_groups: tuple[tuple[TraceView, int], ...]


@dataclass(eq=False)
class Highlight:
    """Events that are lit while the rest dims."""

    masks: Mapping[TraceView, Array]
    device_only: bool = False
    _lanes: dict[tuple[TraceView, int, int], Lane] = field(default_factory=dict)

    @classmethod
    def of_work(cls, events: Mapping[TraceView, Array]) -> "Highlight":
        masks = {view: np.zeros(len(view.trace), bool) for view in events}
        for view, mask in masks.items():
            mask[events[view]] = True
        return cls(masks, device_only=True)

    def lane(self, view: TraceView, lane_group: int, depth: int) -> Lane:
        """The lit events of a lane, so that they show however many others share their pixel."""
        key = view, lane_group, depth
        if key not in self._lanes:
            lane = view.scene.lanes.lane_groups[lane_group].lane(depth)
            lit = (
                np.flatnonzero(self.masks[view].take(lane.events))
                if view in self.masks
                else slice(0)
            )
            self._lanes[key] = Lane(*(column[lit] for column in lane))
        return self._lanes[key]


class Session(QObject):
    opened = Signal()  # other files, so the view starts afresh
    views_changed = Signal()
    current_changed = Signal()
    selection_changed = Signal()
    area_changed = Signal()
    highlight_changed = Signal()
    # Asks the timeline to show a time, and a ref's row if one is given.
    revealed = Signal(object, object, object)
    pointed_out = Signal(object, object, object)  # the same, and to mark that time

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tasks = Tasks(self)
        self.views: list[TraceView] = []
        self.current: TraceView | None = None  # the one that the panels describe
        self.selection: EventRef | None = None
        self.moment: int | None = None  # where a memory row was clicked
        self.area: Area | None = None
        self.matches: Highlight | None = None
        self.related: Highlight | None = None
        self.repairs = RepairOptions()
        self.shows_repairs = False
        self.redactor: Redactor | None = None  # what pictures and reports obey
        self._base: int | None = None

    @property
    def highlight(self) -> Highlight | None:
        return self.matches or self.related

    def extent(self) -> tuple[int, int]:
        starts = (view.scene.start + view.offset for view in self.views)
        ends = (view.scene.end + view.offset for view in self.views)
        return min(starts, default=0), max(ends, default=1000)

    def start_over(self, views: list[TraceView]) -> None:
        self.tasks.drop("review")
        self.repairs, self.shows_repairs = RepairOptions(), False
        self.redactor = self._base = self.selection = self.current = self.moment = None
        self.show(views)
        self.opened.emit()

    def show(self, views: list[TraceView]) -> None:
        """Put these on the timeline, aligned on wall time. A file keeps its selection."""
        for view in views:
            self._base = view.trace.base if self._base is None else self._base
            view.offset = view.trace.base - self._base
        successors = {view.document.path: view for view in views}
        self.views = views
        kept = self.selection and successors.get(self.selection.view.document.path)
        selection = EventRef(kept, self.selection.event) if kept and self.selection else None
        self.current = successors.get(self.current.document.path) if self.current else None
        self.current = self.current or next(iter(views), None)
        self.selection = self.area = self.matches = self.related = None
        self.views_changed.emit()
        self.current_changed.emit()
        self.area_changed.emit()
        self.select(selection)
        if any(self._is_stale(view) for view in views):
            self.review(self.repairs, self.shows_repairs)

    def _is_stale(self, view: TraceView) -> bool:
        return (view.document.checked.repairs, view.shows_repairs) != (
            self.repairs,
            self.shows_repairs,
        )

    def review(self, repairs: RepairOptions, shows_repairs: bool) -> None:
        """Preview other repairs, or flip between the original and the repaired trace."""
        self.repairs, self.shows_repairs = repairs, shows_repairs
        views = list(self.views)

        def rebuild(workers: Workers) -> dict[TraceView, TraceView]:
            return {
                old: TraceView.build(
                    old.name, old.document.with_repairs(repairs, workers), shows_repairs, old
                )
                for old in views
            }

        def give_up() -> None:
            if self.current:
                self.repairs = self.current.document.checked.repairs
                self.shows_repairs = self.current.shows_repairs
                self.show(self.views)

        self.tasks.start(
            "review",
            rebuild,
            lambda new: self.show([new.get(view, view) for view in self.views]),
            stage="Preparing the preview",
            cancelled=give_up,
        )

    def make_current(self, view: TraceView) -> None:
        if view is not self.current:
            self.current = view
            self.current_changed.emit()

    def select(self, ref: EventRef | None) -> None:
        self.selection, self.related = ref, None
        if ref:
            self.make_current(ref.view)
            launches = ref.view.scene.launches
            work = launches.work_under(ref.event)
            if not len(work) and len(siblings := launches.siblings(ref.event)) > 1:
                work = siblings
            if len(work):
                self.related = Highlight.of_work({ref.view: work})
        self.selection_changed.emit()

    def go_to(self, ref: EventRef) -> None:
        self.select(ref)
        self.revealed.emit(*ref.view.span(ref.event), ref)

    def select_area(self, area: Area | None) -> None:
        self.area = area
        self.area_changed.emit()

    def light(self, matches: Highlight | None) -> None:
        self.matches = matches
        self.highlight_changed.emit()

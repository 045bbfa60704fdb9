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
from viewer.rules.findings import Choices
from viewer.ui.tasks import Tasks
from viewer.view.trace_view import Sheet, Spot


class Area(NamedTuple):
    start: int
    end: int
    stacks: tuple[tuple[Sheet, int], ...]


@dataclass(eq=False)
class Highlight:
    """Events that are lit while the rest dims."""

    masks: Mapping[Sheet, Array]
    device_only: bool = False
    _lanes: dict[tuple[Sheet, int, int], Lane] = field(default_factory=dict)

    @classmethod
    def of_work(cls, events: Mapping[Sheet, Array]) -> "Highlight":
        masks = {sheet: np.zeros(len(sheet.trace), bool) for sheet in events}
        for sheet, mask in masks.items():
            mask[events[sheet]] = True
        return cls(masks, device_only=True)

    def lane(self, sheet: Sheet, stack: int, depth: int) -> Lane:
        """The lit events of a lane, so that they show however many others share their pixel."""
        key = sheet, stack, depth
        if key not in self._lanes:
            lane = sheet.scene.lanes.stacks[stack].lane(depth)
            lit = (
                np.flatnonzero(self.masks[sheet].take(lane.events))
                if sheet in self.masks
                else slice(0)
            )
            self._lanes[key] = Lane(*(column[lit] for column in lane))
        return self._lanes[key]


class Session(QObject):
    opened = Signal()  # other files, so the view starts afresh
    sheets_changed = Signal()
    current_changed = Signal()
    selection_changed = Signal()
    area_changed = Signal()
    highlight_changed = Signal()
    # Asks the timeline to show a time, and a spot's row if one is given.
    revealed = Signal(object, object, object)
    pointed_out = Signal(object, object, object)  # the same, and to mark that time

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tasks = Tasks(self)
        self.sheets: list[Sheet] = []
        self.current: Sheet | None = None  # the one that the panels describe
        self.selection: Spot | None = None
        self.moment: int | None = None  # where a memory row was clicked
        self.area: Area | None = None
        self.matches: Highlight | None = None
        self.related: Highlight | None = None
        self.choices = Choices()
        self.shows_repairs = False
        self.redactor: Redactor | None = None  # what pictures and reports obey
        self._base: int | None = None

    @property
    def highlight(self) -> Highlight | None:
        return self.matches or self.related

    def extent(self) -> tuple[int, int]:
        starts = (sheet.scene.start + sheet.offset for sheet in self.sheets)
        ends = (sheet.scene.end + sheet.offset for sheet in self.sheets)
        return min(starts, default=0), max(ends, default=1000)

    def start_over(self, sheets: list[Sheet]) -> None:
        self.tasks.drop("review")
        self.choices, self.shows_repairs = Choices(), False
        self.redactor = self._base = self.selection = self.current = self.moment = None
        self.show(sheets)
        self.opened.emit()

    def show(self, sheets: list[Sheet]) -> None:
        """Put these on the timeline, aligned on wall time. A file keeps its selection."""
        for sheet in sheets:
            self._base = sheet.trace.base if self._base is None else self._base
            sheet.offset = sheet.trace.base - self._base
        successors = {sheet.loaded.path: sheet for sheet in sheets}
        self.sheets = sheets
        kept = self.selection and successors.get(self.selection.sheet.loaded.path)
        selection = Spot(kept, self.selection.event) if kept and self.selection else None
        self.current = successors.get(self.current.loaded.path) if self.current else None
        self.current = self.current or next(iter(sheets), None)
        self.selection = self.area = self.matches = self.related = None
        self.sheets_changed.emit()
        self.current_changed.emit()
        self.area_changed.emit()
        self.select(selection)
        if any(self._is_stale(sheet) for sheet in sheets):
            self.review(self.choices, self.shows_repairs)

    def _is_stale(self, sheet: Sheet) -> bool:
        return (sheet.loaded.review.choices, sheet.shows_repairs) != (
            self.choices,
            self.shows_repairs,
        )

    def review(self, choices: Choices, shows_repairs: bool) -> None:
        """Preview other repairs, or flip between the original and the repaired trace."""
        self.choices, self.shows_repairs = choices, shows_repairs
        sheets = list(self.sheets)

        def rebuild(workers: Workers) -> dict[Sheet, Sheet]:
            return {
                old: Sheet.build(
                    old.name, old.loaded.choosing(choices, workers), shows_repairs, old
                )
                for old in sheets
            }

        def give_up() -> None:
            if self.current:
                self.choices = self.current.loaded.review.choices
                self.shows_repairs = self.current.shows_repairs
                self.show(self.sheets)

        self.tasks.start(
            "review",
            rebuild,
            lambda new: self.show([new.get(sheet, sheet) for sheet in self.sheets]),
            stage="Preparing the preview",
            cancelled=give_up,
        )

    def make_current(self, sheet: Sheet) -> None:
        if sheet is not self.current:
            self.current = sheet
            self.current_changed.emit()

    def select(self, spot: Spot | None) -> None:
        self.selection, self.related = spot, None
        if spot:
            self.make_current(spot.sheet)
            causes = spot.sheet.scene.causes
            work = causes.work_under(spot.event)
            if not len(work) and len(siblings := causes.siblings(spot.event)) > 1:
                work = siblings
            if len(work):
                self.related = Highlight.of_work({spot.sheet: work})
        self.selection_changed.emit()

    def go_to(self, spot: Spot) -> None:
        self.select(spot)
        self.revealed.emit(*spot.sheet.span(spot.event), spot)

    def select_area(self, area: Area | None) -> None:
        self.area = area
        self.area_changed.emit()

    def light(self, matches: Highlight | None) -> None:
        self.matches = matches
        self.highlight_changed.emit()

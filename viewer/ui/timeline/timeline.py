"""The timeline as the window sees it: overview, rows and scroll bar, and the commands for them."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollBar, QWidget

from viewer.ui import settings, widgets
from viewer.ui.session import Area, Session
from viewer.ui.timeline.canvas import LANE
from viewer.ui.timeline.overview import Overview
from viewer.ui.timeline.rows import Row
from viewer.ui.timeline.slices import SliceRow
from viewer.ui.timeline.view import TimelineView
from viewer.view.trace_view import Spot

_READABLE_PIXELS = 40


class Timeline(QWidget):
    filter_changed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.view = TimelineView(session)
        self.view.picture.all_flows = bool(settings.stored("flows", True, bool))
        self.overview = Overview(session, self.view)
        self._bar = QScrollBar(Qt.Orientation.Vertical)
        self._bar.setSingleStep(LANE)
        self._followed: list[int] = []  # the ends among which the last arrow was chosen
        self.setLayout(widgets.column(self.overview, widgets.row(self.view, self._bar, gap=0)))
        self.setFocusProxy(self.view)
        self._bar.valueChanged.connect(self._scrolled)
        self.view.moved.connect(self._update_bar)
        session.sheets_changed.connect(self._show_sheets)
        session.revealed.connect(self._reveal)
        session.pointed_out.connect(self._point_out)
        for signal in (session.selection_changed, session.area_changed, session.highlight_changed):
            signal.connect(self.view.refresh)

    def _show_sheets(self) -> None:
        time = self.view.time
        was_whole = time.start <= time.bounds[0] and time.end >= time.bounds[1]
        time.bounds = self._session.extent()
        if was_whole:
            time.fit()
        time.show(time.start, time.end)
        self.view.rows.show(self._session.sheets)
        self.view.picture.hovered = None
        self.view.refresh()

    def arrive(self) -> None:
        self.view.picture.marks, self.view.picture.passing_mark = [], None
        self.view.rows.fit()
        self.filter_changed.emit("")
        self.fit()

    def _update_bar(self) -> None:
        rows = self.view.rows
        self._bar.blockSignals(True)
        self._bar.setRange(0, rows.most_scroll)
        self._bar.setPageStep(rows.scrolling_room)
        self._bar.setValue(rows.scroll)
        self._bar.blockSignals(False)

    def _scrolled(self, value: int) -> None:
        self.view.rows.scroll_to(value)
        self.view.refresh()

    def _reveal(self, start: int, end: int, spot: Spot | None, zoom: bool = True) -> None:
        """Move as little as makes this time readable."""
        time = self.view.time
        pixels = (end - start) * time.width / time.span
        if zoom and end > start and not _READABLE_PIXELS <= pixels <= time.width:
            self.view.frame(start, end, 3 if pixels < _READABLE_PIXELS else 0.1)
        elif not time.start <= start <= max(time.start, time.end - (end - start)):
            start -= max(time.span // 20, (time.span - (end - start)) // 2)
            time.show(start, start + time.span)
        if spot and (row := self._row_of(spot)):
            launch = int(spot.sheet.scene.causes.launch_of[spot.event])
            if zoom and launch >= 0 and (caller := self._row_of(Spot(spot.sheet, launch))):
                caller.folded = False
            self.view.rows.bring_up(row, int(spot.sheet.scene.lanes.depth_of[spot.event]))
            self.filter_changed.emit(self.view.rows.filter)
        self.view.refresh()

    def _point_out(self, start: int, end: int, spot: Spot) -> None:
        self.view.picture.passing_mark = start, end
        self.view.frame(start, end)
        self._reveal(start, end, spot, zoom=False)

    def _row_of(self, spot: Spot) -> SliceRow | None:
        if spot.sheet.trace.memory and spot.sheet.scene.lanes.stack_of[spot.event] < 0:
            return None
        return self.view.rows.row_of(
            spot.sheet, int(spot.sheet.places(np.array([spot.event]))[1][0])
        )

    def _chosen_time(self) -> tuple[int, int] | None:
        spot, area = self._session.selection, self._session.area
        return spot.sheet.span(spot.event) if spot else area[:2] if area else None

    def fit(self) -> None:
        self.view.time.fit()
        self.view.refresh()

    def focus(self) -> None:
        if chosen := self._chosen_time():
            self.view.frame(*chosen)
            self._reveal(*chosen, self._session.selection, zoom=False)

    def show_all_flows(self, shown: bool) -> None:
        self.view.picture.all_flows = shown
        settings.store("flows", shown)
        self.view.refresh()

    def filter_rows(self, text: str) -> None:
        self.view.rows.filter = text.strip()
        self._rearrange()

    def _rearrange(self) -> None:
        self.view.rows.arrange()
        self.view.refresh()

    def _chosen_row(self) -> Row | None:
        hovered, spot = self.view.picture.hovered, self._session.selection
        return hovered if isinstance(hovered, Row) else spot and self._row_of(spot)

    def pin(self) -> None:
        if row := self._chosen_row():
            row.pinned = not row.pinned
            self._rearrange()

    def fold(self) -> None:
        if (row := self._chosen_row()) and row.can_fold:
            row.folded = not row.folded
            self._rearrange()

    def fold_groups(self, folded: bool) -> None:
        for row in self.view.rows.rows:
            row.group.folded = folded
        self._rearrange()

    def follow(self, direction: int) -> None:
        """Along an arrow. Back from a launch call is its op; on from an op is its work."""
        if not (spot := self._session.selection):
            return
        causes = spot.sheet.scene.causes
        if direction < 0:
            chain = causes.chain(spot.event)
            ends = causes.causes(spot.event).tolist() or (chain.ops + chain.annotations)[:1]
        else:
            ends = causes.effects(spot.event).tolist() or causes.work_under(spot.event).tolist()
        if ends:
            self._followed = ends
            self._session.go_to(Spot(spot.sheet, ends[0]))

    def other_arrow(self, direction: int) -> None:
        """To another end of the arrows last followed, as with the kernels of a graph."""
        if not (spot := self._session.selection):
            return
        ends = self._followed
        if spot.event not in ends:
            ends = spot.sheet.scene.causes.siblings(spot.event).tolist()
        if spot.event in ends:
            self._step_to(Spot(spot.sheet, ends[(ends.index(spot.event) + direction) % len(ends)]))

    def _step_to(self, spot: Spot) -> None:
        self._session.select(spot)
        self._reveal(*spot.sheet.span(spot.event), spot, zoom=False)

    def step(self, direction: int) -> None:
        """To the next slice of the lane, or without a selection to the first one in view."""
        if spot := self._session.selection:
            if (event := spot.sheet.scene.lanes.neighbour(spot.event, direction)) is not None:
                self._step_to(Spot(spot.sheet, event))
        else:
            self.climb(1)

    def climb(self, direction: int) -> None:
        """To the nearest slice in view in the lane above or below, across rows."""
        rows, time, spot = self.view.rows, self.view.time, self._session.selection
        shown = [row for row in (*rows.pinned, *rows.items) if isinstance(row, SliceRow)]
        here = spot and self._row_of(spot)
        moment, depth = time.start, -1
        if spot and here in shown:
            shown = shown[shown.index(here) :: direction]
            moment = max(time.start, spot.sheet.span(spot.event)[0])
            depth = int(spot.sheet.scene.lanes.depth_of[spot.event])
        for row in shown:
            levels = range(len(row.stack))[::direction]
            for level in (
                levels[levels.index(depth) + 1 :] if row is here and depth in levels else levels
            ):
                lane, offset = row.stack.lane(level), row.sheet.offset
                near = lane.between(time.start - offset, time.end - offset)
                if near.start < near.stop:
                    at = min(int(lane.ends.searchsorted(moment - offset, "right")), near.stop - 1)
                    self._step_to(Spot(row.sheet, int(lane.events[at])))
                    return

    def mark(self, keep: bool) -> None:
        picture, chosen = self.view.picture, self._chosen_time()
        if chosen and keep:
            picture.marks.append(chosen)
        else:
            picture.passing_mark = None if chosen == picture.passing_mark else chosen
        self.view.refresh()

    def unmark(self) -> None:
        """The selection's mark if it has one, else the latest."""
        picture, chosen = self.view.picture, self._chosen_time()
        if chosen in picture.marks:
            picture.marks.remove(chosen)
        elif picture.passing_mark:
            picture.passing_mark = None
        elif picture.marks:
            picture.marks.pop()
        self.view.refresh()

    def select_area(self, everything: bool) -> None:
        """All rows, over the whole trace or over the time of the selection."""
        chosen = self._session.extent() if everything else self._chosen_time()
        if chosen:
            rows = (*self.view.rows.pinned, *self.view.rows.items)
            stacks = tuple((row.sheet, row.index) for row in rows if isinstance(row, SliceRow))
            self._session.select(None)
            self._session.select_area(Area(*chosen, stacks))

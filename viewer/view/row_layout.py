"""Which rows are shown, and where: folding, pinning, filtering and scrolling."""

import bisect
import re
from collections.abc import Iterator

import numpy as np

from viewer.analysis.lanes import Band
from viewer.base.arrays import Array
from viewer.view.allocation_row import AllocationRow
from viewer.view.curve_row import CurveRow
from viewer.view.first_view import minor_rows, starts_folded
from viewer.view.idle_row import IdleRow
from viewer.view.rows import LANE, PADDING, Heading, Key, Row
from viewer.view.scene import RowSpec, SectionKind
from viewer.view.slice_row import SliceRow
from viewer.view.trace_view import TraceView
from viewer.view.unrecorded_row import UnrecordedRow

Item = Row | Heading


class RowLayout:
    """The vertical place of every row, in pixels."""

    def __init__(self) -> None:
        self.top = 0  # of the rows on screen, and how much room they have
        self.room = 1
        self.scroll = 0
        self.filter = ""
        self.hides_python = False
        self.prefers_devices = False  # whether they come first even where all rows fit
        self.rows: list[Row] = []
        self.pinned: list[Row] = []
        self.items: list[Item] = []  # those that scroll
        self.pinned_height = self.height = 0
        self._views: list[TraceView] = []
        self._sections: list[tuple[Heading, list[Row]]] = []
        self._devices_first = False
        self._peeked: Row | None = None
        self._filtered_out: set[Row] | None = None  # by another layout
        self._by_lane_group: dict[tuple[TraceView, int], SliceRow] = {}
        self._geometry: dict[TraceView, Array] = {}

    def show(self, views: list[TraceView]) -> None:
        """Rows that were here before keep their state."""
        known: dict[Key, Item] = {row.key: row for row in self.rows}
        known |= {heading.key: heading for heading, _ in self._sections}
        self._views, self._sections, self._peeked = views, [], None
        for view in views:
            for section in view.scene.sections:
                heading = Heading(
                    view,
                    section,
                    (view.document.path, section.title, section.kind, section.sort_index),
                )
                rows: list[Row] = []
                for spec in section.rows:
                    rows.append(
                        _kind_of(spec)(view, spec, heading, (*heading.key, spec.title, spec.detail))
                    )
                    rows[-1].folded = starts_folded(rows[-1])
                items: list[Item] = [heading, *rows]
                for item in items:
                    if before := known.get(item.key):
                        item.folded = before.folded
                        if isinstance(item, Row) and isinstance(before, Row):
                            item.folded, item.pinned = (
                                before.folded and item.can_fold,
                                before.pinned,
                            )
                self._sections.append((heading, rows))
        self.rows = [row for _, rows in self._sections for row in rows]
        self._by_lane_group = {(r.view, r.index): r for r in self.rows if isinstance(r, SliceRow)}
        self.arrange()

    def follow(self, other: "RowLayout") -> None:
        """Take the state of a layout of the same rows under other names."""
        self.top, self.room, self.scroll = other.top, other.room, other.scroll
        self._devices_first = other._devices_first
        for row, model in zip(self.rows, other.rows, strict=False):
            row.folded, row.pinned, row.section.folded = (
                model.folded,
                model.pinned,
                model.section.folded,
            )
        self._filtered_out = {
            row
            for row, model in zip(self.rows, other.rows, strict=False)
            if not other._passes(model)
        }
        self.filter = other.filter
        self.arrange()

    def fit(self) -> None:
        """Fold what matters least until all is on screen. Failing that, the devices come first,
        and of several ranks the hosts fold away."""
        self.scroll, self.filter = 0, ""
        for heading, _ in self._sections:
            heading.folded = heading.spec.kind is SectionKind.PROFILER and len(self._sections) > 1
        for row in self.rows:
            row.folded, row.pinned = starts_folded(row), False
        self._devices_first = self.prefers_devices
        self.arrange()
        shown = [item for item in self.items if item.kind is not SectionKind.PROFILER]
        excess = sum(item.height for item in shown) - self.room
        for row in minor_rows([item for item in shown if isinstance(item, Row)]):
            if excess > 0:
                excess -= row.height
                row.folded = True
                excess += row.height
        self._devices_first |= excess > 0
        if excess > 0 and len(self._views) > 1:
            self._fold_hosts()
        self.arrange()

    def _fold_hosts(self) -> None:
        with_device = {heading.view for heading, _ in self._sections if heading.spec.is_device}
        for heading, rows in self._sections:
            if heading.view in with_device:
                heading.folded = not heading.spec.is_device
                continue
            for row in rows:
                is_label = isinstance(row, SliceRow) and row.lane_group.band == Band.ANNOTATIONS
                row.folded = row.can_fold and not is_label

    def arrange(self) -> None:
        memory_rows = [row for row in self.rows if isinstance(row, AllocationRow)]
        for tall_row in memory_rows:
            others = sum(r.height for r in self.rows if not isinstance(r, AllocationRow))
            spare = self.room - others - sum(heading.height for heading, _ in self._sections)
            tall_row.tall = max(160, spare // len(memory_rows) - 2)
        place = {view: number for number, view in enumerate(self._views)}

        def order(section: tuple[Heading, list[Row]]) -> tuple[bool, int, bool]:
            """A rank's rows stay together, so that its arrows cross no other rank."""
            heading = section[0]
            comes_later = heading.spec.is_device != self._devices_first
            return heading.kind is SectionKind.PROFILER, place[heading.view], comes_later

        sections = sorted(self._sections, key=order)
        self.pinned = [row for row in self.rows if row.pinned and not self._is_hidden(row)]
        self.items = []
        for heading, rows in sections:
            rows = [row for row in rows if not row.pinned and self._passes(row)]
            rows = [row for row in rows if not self._is_hidden(row)]
            if rows or not self.filter:
                self.items += [heading] if heading.folded else [heading, *rows]
        self.pinned_height, self.height = _stack_up(self.pinned), _stack_up(self.items)
        self.scroll_to(self.scroll)

        # For arrows: each lane group's top, its lane height and whether it scrolls.
        placed = {*self.items, *self.pinned}
        self._geometry = {
            view: np.full((len(view.scene.lanes.lane_groups) + 1, 3), np.nan)
            for view in self._views
        }
        for (view, index), row in self._by_lane_group.items():
            if row in placed:
                self._geometry[view][index] = row.top + PADDING, row.lane_height, not row.pinned
            elif row.section in placed and row.section.folded:
                self._geometry[view][index] = row.section.top + row.section.height / 2, 0, True

    def _is_hidden(self, row: Row) -> bool:
        return (
            self.hides_python and isinstance(row, SliceRow) and row.lane_group.band == Band.PYTHON
        )

    def _passes(self, row: Row) -> bool:
        if self._filtered_out is not None:
            return row not in self._filtered_out
        text = f"{row.section.title} {row.spec.title} {row.spec.detail}".lower()
        # A number belongs to the word before it, as in "rank 1" or "stream 7".
        terms = re.findall(r"\S+(?: \d+\b)?", self.filter.lower())
        return all(term in text for term in terms)

    @property
    def scrolling_top(self) -> int:
        return self.top + min(self.pinned_height, self.room * 2 // 3)

    @property
    def scrolling_room(self) -> int:
        return self.top + self.room - self.scrolling_top

    @property
    def most_scroll(self) -> int:
        return max(0, self.height - self.scrolling_room)

    def scroll_to(self, scroll: float) -> None:
        self.scroll = int(max(0, min(scroll, self.most_scroll)))

    def screen_top(self, item: Item) -> int:
        if isinstance(item, Row) and item.pinned:
            return self.top + item.top
        return self.scrolling_top + item.top - self.scroll

    def on_screen(self) -> Iterator[Item]:
        first = max(0, bisect.bisect(self.items, self.scroll, key=lambda item: item.top) - 1)
        for index in range(first, len(self.items)):
            if self.items[index].top >= self.scroll + self.scrolling_room:
                return
            yield self.items[index]

    def item_at(self, y: float) -> Item | None:
        items = self.pinned if y < self.scrolling_top else self.on_screen()
        return next((i for i in items if 0 <= y - self.screen_top(i) < i.height), None)

    def row_of(self, view: TraceView, lane_group: int) -> SliceRow | None:
        return self._by_lane_group.get((view, lane_group))

    def lanes_of(self, view: TraceView, lane_groups: Array, depths: Array) -> tuple[Array, Array]:
        """The top on screen and the height of these lanes; NaN where the row is filtered out."""
        top, height, scrolls = self._geometry[view][lane_groups].T
        shift = np.where(scrolls == 1, self.scrolling_top - self.scroll, self.top)
        return top + depths * height + shift, height

    def bring_up(self, row: SliceRow, depth: int) -> None:
        if not self._passes(row):
            self.filter = ""
        # A deep stack opened just for a look closes again, or it would push the devices away.
        if self._peeked and self._peeked is not row and starts_folded(self._peeked):
            self._peeked.folded = True
        self._peeked = row if row.folded or row is self._peeked else None
        row.folded = row.section.folded = False
        self.arrange()
        if not row.pinned:
            y, margin = row.top + depth * LANE, min(3 * LANE, self.scrolling_room // 3)
            self.scroll_to(
                max(y + LANE + margin - self.scrolling_room, min(self.scroll, y - margin))
            )


def _kind_of(spec: RowSpec) -> type[Row]:
    if spec.idle_of:
        return IdleRow
    if spec.unrecorded:
        return UnrecordedRow
    if spec.curves:
        return AllocationRow if spec.memory else CurveRow
    return SliceRow


def _stack_up(items: list[Row] | list[Item]) -> int:
    top = 0
    for item in items:
        item.top = top
        top += item.height
    return top

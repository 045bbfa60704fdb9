"""Rows of nested slices, and of instants."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter

from viewer.analysis.lanes import Band, Lane, LaneGroup
from viewer.base.arrays import Array, EventIds, Mask, Times
from viewer.model.kernel_names import short_name
from viewer.ui.timeline.canvas import BADGE, LANE, Canvas, thinned
from viewer.ui.timeline.rows import PADDING, Row
from viewer.view.scene import SHADES
from viewer.view.trace_view import Badge, Badges
from viewer.view.viewport import Viewport

_THIN_LANE = 3
_THIN_LANES = 10
_NARROWEST_LABEL = 30
_REACH = 3  # pixels by which a click may miss a sliver


def under_columns(lane: Lane, edges: Times) -> Array | None:
    """For each pixel column, the last event that touches it, or -1. None if all are empty."""
    near = lane.between(int(edges[0]), int(edges[-1]))
    if near.start >= near.stop:
        return None
    starts, lefts = lane.starts[near], edges[:-1]
    at = starts.searchsorted(np.maximum(edges[1:], lefts + 1)) - 1
    touching = (at >= 0) & ((lane.ends[near].take(at) > lefts) | (starts.take(at) >= lefts))
    return np.where(touching, lane.events[near].take(at), -1)


class SliceRow(Row):
    @property
    def index(self) -> int:
        assert self.spec.lane_group is not None
        return self.spec.lane_group

    @property
    def lane_group(self) -> LaneGroup:
        return self.view.scene.lanes.lane_groups[self.index]

    @property
    def can_fold(self) -> bool:
        return len(self.lane_group) > 2

    @property
    def lane_height(self) -> float:
        """Folded, the stack keeps its outline in a few thin lanes."""
        return (self.height - 2 * PADDING) / len(self.lane_group)

    @property
    def height(self) -> int:
        if self.folded:
            return 2 * PADDING + max(LANE, min(len(self.lane_group), _THIN_LANES) * _THIN_LANE)
        return 2 * PADDING + len(self.lane_group) * LANE

    def scale(self) -> str:
        return f"{len(self.lane_group):,} levels, folded" if self.folded else ""

    def _depths(self) -> list[int] | range:
        count = len(self.lane_group)
        if self.folded and count > _THIN_LANES:
            return [step * count // _THIN_LANES for step in range(_THIN_LANES)]
        return range(count)

    def paint(self, canvas: Canvas, top: int, visible: range) -> None:
        depths, top = self._depths(), top + PADDING
        pitch = (self.height - 2 * PADDING) / len(depths)
        first = max(0, int((visible.start - top) // pitch))
        depths = depths[first : int((visible.stop - top) // pitch) + 1]
        edges, lane_group = canvas.edges(self.view), self.lane_group
        lanes = enumerate(under_columns(lane_group.lane(depth), edges) for depth in depths)
        found = {n: columns for n, columns in lanes if columns is not None}
        marked = self.view.badges.get(self.index, ())
        badges = [(m.badge, *place) for m in marked for place in self._badges(m, canvas.viewport)]
        if found:
            events = np.full((max(found) + 1, canvas.columns), -1, np.int32)
            for n, columns in found.items():
                events[n] = columns
            dimmed = self._light(canvas, events, depths)
            if lane_group.band == Band.INSTANTS:
                self._paint_instants(canvas, events[0], dimmed[0], top)
            else:
                indented = {event for *_, event in badges}
                self._paint_lanes(canvas, events, dimmed, top + first * pitch, pitch, indented)
        for badge, x, y, _ in badges:
            canvas.badge(badge, x, top + y)

    def _light(self, canvas: Canvas, events: EventIds, depths: list[int] | range) -> Array:
        """Bring lit events to the front, and say which columns dim."""
        highlight = canvas.highlight
        if not highlight or (highlight.device_only and not self.spec.on_device):
            return np.zeros(events.shape, bool)
        dimmed = np.ones(events.shape, bool)
        for n in range(len(events)):
            lit = under_columns(
                highlight.lane(self.view, self.index, depths[n]), canvas.edges(self.view)
            )
            if lit is not None:
                dimmed[n] = lit < 0
                np.copyto(events[n], lit, where=~dimmed[n])
        return dimmed

    def _paint_lanes(
        self,
        canvas: Canvas,
        events: EventIds,
        dimmed: Mask,
        top: float,
        pitch: float,
        indented: set[int],
    ) -> None:
        # Work on runs of equal columns: there are far fewer of them, unless the view is dense.
        trace, columns = self.view.trace, canvas.columns
        flat = events.ravel()
        begins = np.empty(len(flat), bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:])
        begins[::columns] = True
        at = np.flatnonzero(begins)
        run, widths, dim = flat[at], np.diff(at, append=len(flat)), dimmed.ravel()[at]
        names = trace.name.take(run)
        fill = trace.role.take(run) * SHADES + self.view.scene.shade.take(names)
        argb = np.where(run >= 0, canvas.theme.fills[2 * dim, fill], np.uint32(0)).repeat(widths)
        edged = np.flatnonzero((run >= 0) & (widths > 3 * canvas.ratio))
        argb[at[edged] + widths[edged] - 1] = canvas.theme.fills[2 * dim[edged] + 1, fill[edged]]
        canvas.pixels(argb.reshape(events.shape), top, pitch, gap=0 if self.folded else 1)
        if self.folded:
            return
        wide = edged[widths[edged] >= _NARROWEST_LABEL * canvas.ratio]
        lane, column = np.divmod(at[wide], columns)
        parts = (
            run[wide],
            names[wide],
            canvas.viewport.left + column / canvas.ratio,
            top + lane * pitch,
        )
        inks = canvas.theme.slice_text, canvas.theme.faint
        rooms = (widths[wide] / canvas.ratio - 7).tolist()
        for event, name, x, y, room, faint in zip(
            *(p.tolist() for p in parts), rooms, dim[wide].tolist(), strict=True
        ):
            text = short_name(canvas.redact(trace.strings[name]))
            indent = 5 * (event in indented)  # clear of its badge
            canvas.text(text, x + 4 + indent, y, room - indent, inks[faint])

    def _paint_instants(self, canvas: Canvas, events: EventIds, dimmed: Mask, top: float) -> None:
        painter, theme = canvas.painter, canvas.theme
        columns = np.flatnonzero(events >= 0)
        columns = columns[np.diff(columns // int(6 * canvas.ratio), prepend=-1) > 0]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for column in columns.tolist():
            x = canvas.viewport.left + column / canvas.ratio
            painter.setBrush(QColor(theme.line if dimmed[column] else theme.faint))
            painter.drawConvexPolygon(
                [QPointF(x - 4, top + 3), QPointF(x + 4, top + 3), QPointF(x, top + 15)]
            )
        painter.restore()

    def _badges(self, placed: Badges, viewport: Viewport) -> list[tuple[float, float, int]]:
        shown = thinned(placed, viewport, self.view.offset)
        events = placed.events[shown]
        ys = (self.view.scene.lanes.depth_of[events] + 0.5) * self.lane_height
        if self.folded:
            ys = ys.clip(BADGE / 2, self.height - 2 * PADDING - BADGE / 2)
        xs = viewport.xs(placed.times[shown], self.view.offset)
        return list(zip(xs.tolist(), ys.tolist(), events.tolist(), strict=True))

    def event_at(self, viewport: Viewport, x: float, y: float) -> int | None:
        y -= PADDING
        for placed in reversed(self.view.badges.get(self.index, ())):
            reach = _REACH if placed.badge is Badge.COMPATIBILITY else BADGE / 2
            for badge_x, badge_y, event in self._badges(placed, viewport):
                if abs(badge_x - x) <= reach and abs(badge_y - y) <= BADGE / 2:
                    return event
        depths = self._depths()
        level = int(y / (self.height - 2 * PADDING) * len(depths))
        lane = self.lane_group.lane(depths[max(0, min(level, len(depths) - 1))])
        steps = np.arange(-_REACH, _REACH + 2)
        edges = np.array(
            [viewport.time(int(x) + step) - self.view.offset for step in steps.tolist()]
        )
        found = under_columns(lane, edges)
        if found is None:
            return None
        nearest_first = found[np.argsort(np.abs(steps[:-1]), kind="stable")]
        return next((event for event in nearest_first.tolist() if event >= 0), None)

"""The row of a snapshot's device: its allocations stacked as bands under the memory curves."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen

from viewer.base import formatting
from viewer.base.arrays import Array
from viewer.model.categories import Role
from viewer.model.memory import DeviceMemory
from viewer.ui.timeline.canvas import BADGE, LANE, Canvas, thinned
from viewer.ui.timeline.curves import CurveRow
from viewer.view.scene import SHADES
from viewer.view.trace_view import Badge, Badges
from viewer.view.viewport import Viewport

_HEADROOM = LANE + 6  # for the tags of the peak and of failures
_MOST_PIECES = 40_000  # of a band in a column; the smallest allocations beyond are shown as one
_LEGEND = "Bands: allocations, the oldest lowest. Line: reserved."
_COLUMN = 2  # pixels


class _Stacked(NamedTuple):
    """Pieces of bands, column by column from the bottom up."""

    column: Array
    event: Array
    top: Array  # bytes


class AllocationRow(CurveRow):
    tall = 320
    selected = -1

    @property
    def device(self) -> DeviceMemory:
        assert self.spec.memory
        return self.spec.memory

    @property
    def can_fold(self) -> bool:
        return True

    @property
    def height(self) -> int:
        return 90 if self.folded else self.tall

    @cached_property
    def _by_size(self) -> tuple[Array, ...]:
        """Event, first step, step after the last, and size of each allocation, largest first."""
        device, memory = self.device, self.view.trace.memory
        assert memory
        sizes = memory.size[device.allocations]
        order = np.argsort(-sizes, kind="stable")
        steps = (column[order].astype(np.int32) for column in (device.born, device.freed))
        return device.allocations[order], *steps, sizes[order]

    @cached_property
    def _peak(self) -> int:
        return int(self.device.allocated.argmax())

    def _steps(self, viewport: Viewport) -> Array:
        """The step that each column shows: its fullest, so that no peak hides between columns."""
        device = self.device
        edges = viewport.edges(max(1, viewport.width // _COLUMN), self.view.offset)
        at = (device.times.searchsorted(edges, "right") - 1).clip(min=0)
        steps = at[1:].copy()
        for column in np.flatnonzero(at[1:] > at[:-1]).tolist():
            steps[column] = at[column] + device.allocated[at[column] : at[column + 1] + 1].argmax()
        return steps

    def _stacked(self, steps: Array) -> _Stacked:
        events, born, freed, sizes = self._by_size
        # For each step, the first column at or after it.
        column_of = np.repeat(
            np.arange(len(steps) + 1, dtype=np.int16),
            np.diff(steps, prepend=-1, append=len(self.device.times)),
        )
        first = column_of.take(born)
        widths = column_of.take(freed) - first
        shown = np.flatnonzero(widths > 0)
        shown = shown[: np.cumsum(widths[shown]).searchsorted(_MOST_PIECES) + 1]
        shown = shown[np.argsort(events[shown])]  # the oldest lies at the bottom
        counts = widths[shown].astype(np.int64)
        column = np.arange(counts.sum()) - np.repeat(
            np.cumsum(counts) - counts - first[shown], counts
        )
        order = np.argsort(column.astype(np.int16), kind="stable")
        column, piece = column[order], np.repeat(shown, counts)[order]
        so_far = np.r_[0, np.cumsum(sizes[piece])]
        below = so_far[column.searchsorted(np.arange(len(steps)))]
        return _Stacked(column, events[piece], so_far[1:] - below[column])

    def paint(self, canvas: Canvas, top: int, visible: range) -> None:
        viewport, theme, device = canvas.viewport, canvas.theme, self.device
        rows = self.height - _HEADROOM
        steps = self._steps(viewport)
        stacked, count = self._stacked(steps), len(steps)
        scale = rows / self.limits[1]
        fills = Role.ALLOCATION * SHADES + stacked.event % SHADES
        dim: Array | int = 0
        if canvas.highlight and self.view in canvas.highlight.masks:
            dim = 2 * ~canvas.highlight.masks[self.view][stacked.event]
        colours = theme.fills[dim, fills]
        colours[stacked.event == self.selected] = QColor(theme.accent).rgba()

        # Above its bands each column has what is too small to show, the reserve, and nothing.
        edges = viewport.edges(count, self.view.offset)
        recorded = (edges[1:] >= 0) & (edges[:-1] <= self.view.scene.end)
        used = device.allocated[steps]
        reserved = np.maximum(used, device.reserved[steps])
        layers = [
            (used * scale, theme.tint(theme.faint, 0.45).rgba()),
            (reserved * scale - 1, theme.tint(theme.accent, 0.1).rgba()),
            (reserved * scale, theme.tint(theme.accent, 0.7).rgba()),
        ]
        columns = np.arange(count)
        column = np.r_[stacked.column, np.tile(columns, 4)]
        level = np.concatenate([stacked.top * scale, *(level for level, _ in layers)])
        level = np.r_[
            np.rint(level).clip(0, rows) * recorded[column[: len(level)]], np.full(count, rows)
        ]
        colours = np.r_[colours, np.repeat([*(colour for _, colour in layers), 0], count)]
        order = np.argsort(column.astype(np.int16), kind="stable")
        ends = np.maximum.accumulate((column * rows + level.astype(np.int64))[order])
        argb = colours[order].astype(np.uint32).repeat(np.diff(ends, prepend=0))
        canvas.pixels(argb.reshape(count, rows).T[::-1], top + _HEADROOM, 1)
        self._paint_tags(canvas, top, scale)

    def _paint_tags(self, canvas: Canvas, top: int, scale: float) -> None:
        viewport, theme, device = canvas.viewport, canvas.theme, self.device
        peak = int(device.allocated[self._peak])
        x = viewport.x(int(device.times[self._peak]) + self.view.offset)
        failures = self._failures(viewport)
        room = (
            failures[0][0] - viewport.left - 120 if failures else viewport.width
        )  # up to their tag
        canvas.text(_LEGEND, viewport.left + 6, top + 3, room, theme.faint)
        for at, colour in [(x, theme.text), *((at, theme.error) for at, _ in failures)]:
            canvas.painter.setPen(QPen(QColor(colour), 1, Qt.PenStyle.DashLine))
            canvas.painter.drawLine(QPointF(at, top + LANE), QPointF(at, top + self.height))
        if peak and viewport.left <= x <= viewport.left + viewport.width:
            y = max(top + _HEADROOM, top + self.height - peak * scale - LANE - 3)
            canvas.pill(f"peak {formatting.size(peak)}", x - 4, y, theme.text, 1)
        for at, _ in failures:
            canvas.badge(Badge.ERROR, at, top + 3 + LANE / 2)
        if failures:
            canvas.pill("out of memory", failures[0][0] - BADGE + 4, top + 3, theme.error, 1)

    def _failures(self, viewport: Viewport) -> list[tuple[float, int]]:
        events = self.device.out_of_memory
        placed = Badges(Badge.ERROR, self.view.trace.ts[events], events)
        shown = thinned(placed, viewport, self.view.offset)
        xs = viewport.xs(placed.times[shown], self.view.offset).tolist()
        return list(zip(xs, events[shown].tolist(), strict=True))

    def step_at(self, viewport: Viewport, x: float) -> int:
        steps = self._steps(viewport)
        return int(
            steps[
                max(0, min(int((x - viewport.left) / viewport.width * len(steps)), len(steps) - 1))
            ]
        )

    def event_at(self, viewport: Viewport, x: float, y: float) -> int | None:
        if y < _HEADROOM:
            return next(
                (event for at, event in self._failures(viewport) if abs(at - x) < BADGE), None
            )
        steps = self._steps(viewport)
        stacked = self._stacked(steps)
        here = stacked.column == int((x - viewport.left) / viewport.width * len(steps))
        wanted = (self.height - y) / (self.height - _HEADROOM) * self.limits[1]
        return next(iter(stacked.event[here & (stacked.top >= wanted)].tolist()), None)

"""The row of a snapshot's device: its allocations stacked as bands under the memory curves."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from viewer.base.arrays import Array
from viewer.model.memory import DeviceMemory
from viewer.view.curve_row import CurveRow
from viewer.view.rows import BADGE, LANE, thinned
from viewer.view.trace_view import Badge, Badges
from viewer.view.viewport import Viewport

HEADROOM = LANE + 6  # for the tags of the peak and of failures
_MOST_PIECES = 40_000  # of a band in a column; the smallest allocations beyond are shown as one
_COLUMN = 2  # pixels


class _Stacked(NamedTuple):
    """Pieces of bands, column by column from the bottom up."""

    column: Array
    event: Array
    top: Array  # bytes


class AllocationRow(CurveRow):
    tall = 320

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
    def peak(self) -> int:
        return int(self.device.allocated.argmax())

    def steps(self, viewport: Viewport) -> Array:
        """The step that each column shows: its fullest, so that no peak hides between columns."""
        device = self.device
        edges = viewport.edges(max(1, viewport.width // _COLUMN), self.view.offset)
        at = (device.times.searchsorted(edges, "right") - 1).clip(min=0)
        steps = at[1:].copy()
        for column in np.flatnonzero(at[1:] > at[:-1]).tolist():
            steps[column] = at[column] + device.allocated[at[column] : at[column + 1] + 1].argmax()
        return steps

    def stacked(self, steps: Array) -> _Stacked:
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

    def failures(self, viewport: Viewport) -> list[tuple[float, int]]:
        events = self.device.out_of_memory
        placed = Badges(Badge.ERROR, self.view.trace.ts[events], events)
        shown = thinned(placed, viewport, self.view.offset)
        xs = viewport.xs(placed.times[shown], self.view.offset).tolist()
        return list(zip(xs, events[shown].tolist(), strict=True))

    def step_at(self, viewport: Viewport, x: float) -> int:
        steps = self.steps(viewport)
        return int(
            steps[
                max(0, min(int((x - viewport.left) / viewport.width * len(steps)), len(steps) - 1))
            ]
        )

    def event_at(self, viewport: Viewport, x: float, y: float) -> int | None:
        if y < HEADROOM:
            return next(
                (event for at, event in self.failures(viewport) if abs(at - x) < BADGE), None
            )
        steps = self.steps(viewport)
        stacked = self.stacked(steps)
        here = stacked.column == int((x - viewport.left) / viewport.width * len(steps))
        wanted = (self.height - y) / (self.height - HEADROOM) * self.limits[1]
        return next(iter(stacked.event[here & (stacked.top >= wanted)].tolist()), None)

"""Rows of counters and memory curves."""

from functools import cached_property

import numpy as np

from viewer.base import formatting
from viewer.base.arrays import Array
from viewer.ui.timeline.canvas import Canvas
from viewer.ui.timeline.rows import PADDING, Row
from viewer.view.scene import Curve, highest
from viewer.view.viewport import Viewport


class CurveRow(Row):
    @property
    def height(self) -> int:
        return 40

    @cached_property
    def limits(self) -> tuple[float, float]:
        low = min(0, *(float(curve.values.min()) for curve in self.spec.curves))
        return low, max(low + 1e-9, *(float(curve.values.max()) for curve in self.spec.curves))

    def scale(self) -> str:
        return f"up to {self._spelled(self.limits[1])}"

    def _spelled(self, value: float) -> str:
        return formatting.size(value) if self.spec.in_bytes else f"{value:,.6g}"

    def levels(self, canvas: Canvas, curve: Curve, rows: int) -> Array:
        """How many pixels high the curve is in each column."""
        low, high = self.limits
        edges = canvas.edges(self.view)
        levels = np.ceil((highest(curve.times, curve.values, edges) - low) * (rows / (high - low)))
        recorded = (edges[1:] >= curve.times[0]) & (edges[:-1] <= self.view.scene.end)
        return np.where(recorded, levels.clip(1, rows), 0).astype(np.int16)

    def paint(self, canvas: Canvas, top: int, visible: range) -> None:
        rows = round((self.height - 2 * PADDING) * canvas.ratio)
        heights = np.arange(rows, 0, -1, dtype=np.int16)[:, None]
        argb = np.zeros((rows, canvas.columns), np.uint32)
        theme, front = canvas.theme, self.spec.curves[-1]
        for curve in self.spec.curves:
            fill, line = (0.4, 0.9) if curve is front else (0.13, 0.4)
            levels = self.levels(canvas, curve, rows)
            np.copyto(
                argb,
                theme.tint(theme.accent, fill).rgba(),
                where=heights < levels,
                casting="unsafe",
            )
            np.copyto(
                argb,
                theme.tint(theme.accent, line).rgba(),
                where=heights == levels,
                casting="unsafe",
            )
        canvas.pixels(argb, top + PADDING, 1 / canvas.ratio)

    def event_at(self, viewport: Viewport, x: float, y: float) -> int | None:
        curve = self.spec.curves[-1]
        at = int(curve.times.searchsorted(viewport.time(x) - self.view.offset, "right")) - 1
        return int(curve.events[at]) if at >= 0 and curve.events is not None else None

    def reading(self, time: int) -> str:
        parts = []
        for curve in reversed(self.spec.curves):
            if at := int(curve.times.searchsorted(time - self.view.offset, "right")):
                parts.append(f"{curve.name}: {self._spelled(curve.values[at - 1])}")
        return ", ".join(parts)

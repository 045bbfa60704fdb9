"""Paints a snapshot's allocations as bands."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen

from viewer.base import formatting
from viewer.base.arrays import Array
from viewer.model.categories import Role
from viewer.ui.timeline.canvas import Canvas
from viewer.view.allocation_row import HEADROOM, AllocationRow
from viewer.view.rows import BADGE, LANE
from viewer.view.scene import SHADES
from viewer.view.trace_view import Badge

_LEGEND = "Bands: allocations, the oldest lowest. Line: reserved."


def paint_allocations(row: AllocationRow, canvas: Canvas, top: int, selected: int) -> None:
    viewport, theme, device = canvas.viewport, canvas.theme, row.device
    rows = row.height - HEADROOM
    steps = row.steps(viewport)
    stacked, count = row.stacked(steps), len(steps)
    scale = rows / row.limits[1]
    fills = Role.ALLOCATION * SHADES + stacked.event % SHADES
    dim: Array | int = 0
    if canvas.highlight and row.view in canvas.highlight.masks:
        dim = 2 * ~canvas.highlight.masks[row.view][stacked.event]
    colours = theme.fills[dim, fills]
    colours[stacked.event == selected] = QColor(theme.accent).rgba()

    # Above its bands each column has what is too small to show, the reserve, and nothing.
    edges = viewport.edges(count, row.view.offset)
    recorded = (edges[1:] >= 0) & (edges[:-1] <= row.view.scene.end)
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
    canvas.pixels(argb.reshape(count, rows).T[::-1], top + HEADROOM, 1)
    _paint_tags(row, canvas, top, scale)


def _paint_tags(row: AllocationRow, canvas: Canvas, top: int, scale: float) -> None:
    viewport, theme, device = canvas.viewport, canvas.theme, row.device
    peak = int(device.allocated[row.peak])
    x = viewport.x(int(device.times[row.peak]) + row.view.offset)
    failures = row.failures(viewport)
    room = failures[0][0] - viewport.left - 120 if failures else viewport.width  # up to their tag
    canvas.text(_LEGEND, viewport.left + 6, top + 3, room, theme.faint)
    for at, colour in [(x, theme.text), *((at, theme.error) for at, _ in failures)]:
        canvas.painter.setPen(QPen(QColor(colour), 1, Qt.PenStyle.DashLine))
        canvas.painter.drawLine(QPointF(at, top + LANE), QPointF(at, top + row.height))
    if peak and viewport.left <= x <= viewport.left + viewport.width:
        y = max(top + HEADROOM, top + row.height - peak * scale - LANE - 3)
        canvas.pill(f"peak {formatting.size(peak)}", x - 4, y, theme.text, 1)
    for at, _ in failures:
        canvas.badge(Badge.ERROR, at, top + 3 + LANE / 2)
    if failures:
        canvas.pill("out of memory", failures[0][0] - BADGE + 4, top + 3, theme.error, 1)

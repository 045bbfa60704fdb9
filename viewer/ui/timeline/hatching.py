"""Paints the stretches in which device work went unrecorded."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush

from viewer.base.intervals import overlapping
from viewer.ui.timeline.canvas import Canvas
from viewer.view.rows import LANE, PADDING
from viewer.view.unrecorded_row import EXPLANATION, UnrecordedRow


def paint_hatching(row: UnrecordedRow, canvas: Canvas, top: int) -> None:
    edges, theme, top = canvas.edges(row.view), canvas.theme, top + PADDING
    hatched = overlapping(edges[:-1], edges[1:], row.stretches)
    runs = np.flatnonzero(np.diff(hatched, prepend=False, append=False)).reshape(-1, 2)
    lines, ground = (
        QBrush(theme.tint(theme.warning, 0.6), Qt.BrushStyle.BDiagPattern),
        theme.tint(theme.warning, 0.1),
    )
    label_width = canvas.text_width(EXPLANATION, theme.text) + 8
    for left, right in (canvas.viewport.left + runs / canvas.ratio).tolist():
        box = QRectF(left, top, right - left, LANE - 1)
        canvas.painter.fillRect(box, ground)
        canvas.painter.fillRect(box, lines)
        if box.width() > 2 * label_width:
            canvas.painter.fillRect(QRectF(left + 8, top, label_width, LANE - 1), ground)
            canvas.text(EXPLANATION, left + 12, top, label_width, theme.text)

"""How much of each pixel column some stretches of time cover."""

import numpy as np

from viewer.base.arrays import Array, Times
from viewer.base.intervals import Intervals, overlapping


class Coverage:
    """A frame then costs its columns, however many stretches there are."""

    def __init__(self, stretches: Intervals) -> None:
        self.stretches = starts, ends = stretches
        self._before = np.r_[0, np.cumsum(ends - starts)]

    def shares(self, edges: Times) -> Array:
        starts, ends = self.stretches
        if not len(starts):
            return np.zeros(len(edges) - 1)
        begun = starts.searchsorted(edges)
        so_far = self._before[begun] - (ends[begun - 1] - edges).clip(min=0) * (begun > 0)
        lengths = np.diff(edges)
        if lengths.all():
            return np.asarray(np.diff(so_far) / lengths)
        # Zoomed in beyond a nanosecond a column, a column has no length.
        at_point = overlapping(edges[:-1], edges[:-1], self.stretches)
        return np.where(lengths > 0, np.diff(so_far) / lengths.clip(min=1), at_point)

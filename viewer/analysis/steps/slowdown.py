"""Finds the step from which a run stays slower than it began."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from viewer.analysis.thresholds import NOTABLE_SHARE
from viewer.base.arrays import Times

MIN_STEPS = 2  # on either side; one step may be odd by chance
_OUTLIER_PERCENT = 10  # percent of the steps on either side that may be odd


def first_slow_step(durations: Sequence[int] | Times) -> int | None:
    """Return the index of the step that begins a lasting slowdown, if there is one."""
    times = np.array(durations, float)
    count = len(times)
    if count < 2 * MIN_STEPS + 1:
        return None
    # The split that leaves the least variance within its two sides.
    before = np.arange(MIN_STEPS, count - MIN_STEPS + 1)
    levels = np.log(times.clip(min=1))  # so that one huge step does not decide
    sums = np.cumsum(levels)[before - 1]
    rise = (levels.sum() - sums) / (count - before) - sums / before
    first = int(before[(rise * np.sqrt(before * (count - before))).argmax()])
    early, late = times[:first], times[first:]
    stays_above = np.percentile(late, _OUTLIER_PERCENT, method="lower") > np.percentile(
        early, 100 - _OUTLIER_PERCENT, method="higher"
    )
    # The steps of a healthy run drift by a few percent as the GPU warms up.
    is_notable = median(late) >= (1 + NOTABLE_SHARE) * median(early)
    return first if stays_above and is_notable else None

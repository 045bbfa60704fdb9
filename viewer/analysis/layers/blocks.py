"""Finds the blocks of kernels that repeat back to back inside a step."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from viewer.analysis.steps.repeats import Repeat, find_repeats, indexes_in
from viewer.base.arrays import Array, Times

# A block must cover this share of the kernels that no other block has taken yet.
MIN_BLOCK_SHARE = 0.04
# A block of more kernels is a micro-batch, or a round of an inner loop, if a shorter block
# covers this share of it.
_MAX_LAYER_KERNELS, _MIN_MICRO_BATCH_SHARE = 200, 0.25
# Prefer a block with more repeats if it covers this share of the widest block's kernels.
# The widest is then only several of it, as where two kinds of attention alternate.
_MIN_RELATIVE_COVER = 0.88


def find_blocks(
    names: Array, step_of: Array, durations: Times, max_blocks: int, min_share: float
) -> list[Repeat]:
    """Return the blocks with the most kernels, until too little is left for one with `min_share`
    of the time."""
    blocks, taken = [], 0.0
    for block in islice(_widest_first(names, step_of), max_blocks):
        blocks.append(block)
        taken += durations[indexes_in(block.starts, block.stops)[0]].sum() / max(durations.sum(), 1)
        if min_share and 1 - taken < min_share:
            break
    return blocks


def _widest_first(names: Array, step_of: Array) -> Iterator[Repeat]:
    """Yield the widest repeat, then the widest in what that leaves, and so on."""
    is_free = np.ones(len(names), bool)
    while True:
        free = np.flatnonzero(is_free)
        rest = names[free]
        breaks = (np.diff(free, prepend=0) > 1) | (np.diff(step_of[free], prepend=0) != 0)
        section = np.cumsum(breaks)
        found = find_repeats(rest, MIN_BLOCK_SHARE)
        found += [_recut(repeat, rest, section) for repeat in found]
        inside = (_back_to_back(repeat, section) for repeat in found)
        candidates = [repeat for repeat in inside if repeat and _is_varied(rest, repeat)]
        if not candidates:
            return
        best = _layer_among(candidates)
        block = Repeat(free[best.starts], free[best.stops - 1] + 1)
        is_free[indexes_in(block.starts, block.stops)[0]] = False
        yield block


def _recut(repeat: Repeat, names: Array, section: Array) -> Repeat:
    """Keep the runs that have the repeat's period exactly, and cut each from where it begins.

    The finder cuts all runs alike, which can cost each a repeat. A layer's count must be right.
    """
    period = repeat.period
    keeps = (names[period:] == names[:-period]) & (section[period:] == section[:-period])
    begins, ends = np.flatnonzero(np.diff(keeps, prepend=False, append=False)).reshape(-1, 2).T
    counts = (ends - begins) // period
    is_kept = (counts > 0) & (repeat.starts.searchsorted(ends) > repeat.starts.searchsorted(begins))
    numbers, run = indexes_in(np.zeros(is_kept.sum(), int), counts[is_kept] + 1)
    starts = begins[is_kept][run] + period * numbers
    starts = starts[np.diff(starts, prepend=-period) >= period]
    return Repeat(starts, starts + period)


def _back_to_back(repeat: Repeat, section: Array) -> Repeat:
    """Keep the repetitions that touch another one in the same section of the sequence."""
    is_whole = section[repeat.starts] == section[repeat.stops - 1]
    starts, stops = repeat.starts[is_whole], repeat.stops[is_whole]
    touches = (starts[1:] == stops[:-1]) & (section[starts[1:]] == section[starts[:-1]])
    kept = (np.r_[touches, False] | np.r_[False, touches])[: len(starts)]
    return Repeat(starts[kept], stops[kept])


def _is_varied(names: Array, repeat: Repeat) -> bool:
    """Whether a block is more than one kernel that is launched again and again."""
    return len(set(names[repeat.starts[0] : repeat.stops[0]].tolist())) > 1


def _layer_among(candidates: list[Repeat]) -> Repeat:
    """Choose the widest repeat, or a shorter one if the widest is just several of that."""
    most = max(repeat.covered for repeat in candidates)
    short = [
        r
        for r in candidates
        if r.period <= _MAX_LAYER_KERNELS and r.covered >= _MIN_MICRO_BATCH_SHARE * most
    ]
    best = max(short or candidates, key=lambda repeat: repeat.covered)
    parts = [
        repeat
        for repeat in candidates
        if len(repeat) > len(best) and repeat.covered >= _MIN_RELATIVE_COVER * best.covered
    ]
    return _layer_among(parts) if parts else best

"""Finds what repeats back to back in a sequence, though no two repetitions need be the same.

An anchor is a symbol, or a short run of symbols, that comes once in each repetition. Its
occurrences cut the sequence, and the pieces that hold nearly the same symbols are the
repetitions. One anchor is tried for each period, so the time is that of a few sorts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from viewer.base.arrays import Array, Mask, compound_key, distinct, numbered, stable_order, sums

# The share of their symbols that two repetitions have in common. A first step has extra kernels,
# and growing shapes change a few, but two different parts of a model share far less.
LIKENESS = 0.8
_ANCHOR_LENGTHS = (1, 3, 8)  # a layer may have no unique kernel, but has a unique run of them
_MAX_SEARCHED_SYMBOLS = 1 << 17  # symbols in which anchors are looked for; all are then cut by them
_SAME_PERIOD_RATIO = 1.1  # periods within this ratio are tried once


@dataclass(frozen=True)
class Repeat:
    """The repetitions of one block, in order, as ranges of indexes into the sequence.

    Each touches another. Other symbols may lie between two runs of them, as between the layers
    of one step and those of the next.
    """

    starts: Array
    stops: Array

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def period(self) -> int:
        """How many symbols a typical repetition has."""
        return int(np.sort(self.stops - self.starts)[(len(self) - 1) // 2])

    @property
    def covered(self) -> int:
        """How many symbols all repetitions have."""
        return int((self.stops - self.starts).sum())


def indexes_in(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return all indexes in some ranges, and for each the number of its range."""
    lengths = stops - starts
    piece = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(piece)) + (starts - (np.cumsum(lengths) - lengths))[piece], piece


def find_repeats(sequence: Array, min_share: float) -> list[Repeat]:
    """The repeats that each cover this share of a sequence of integers, longest period first.

    They may nest, as a step and its layers do, and one may be only several of another.
    """
    if len(sequence) < 2:
        return []
    _, symbols = numbered(sequence)
    checksums = np.r_[0, np.cumsum((symbols.astype(np.int64) + 1) ** 2)]  # up to each index
    found = (_cut_at(symbols, checksums, indexes) for indexes in _anchors(symbols, min_share))
    wide = [repeat for repeat in found if repeat and repeat.covered >= min_share * len(symbols)]
    return sorted(wide, key=lambda repeat: -repeat.period)


def _anchors(symbols: Array, min_share: float) -> Iterator[Array]:
    """Yield, for each period, the occurrences of the anchor that keeps that period longest."""
    offset = max(0, len(symbols) - _MAX_SEARCHED_SYMBOLS) // 2
    searched = min(len(symbols), _MAX_SEARCHED_SYMBOLS)
    best: dict[int, tuple[int, int, int]] = {}  # by period: the reach, an index, and the length
    keys: dict[int, Array] = {}  # by length: one for the run of symbols from each index
    for length in (length for length in _ANCHOR_LENGTHS if length < searched):
        shifted = (symbols[at : len(symbols) - length + 1 + at] for at in range(length))
        keys[length] = compound_key(np.zeros(1, np.int64), *shifted)
        first, tokens = numbered(keys[length][offset : offset + searched - length + 1])
        periods, reach = _rhythms(tokens, len(first))
        wide = np.flatnonzero(reach >= max(2, min_share * searched))
        bins = np.rint(np.log(periods[wide]) / np.log(_SAME_PERIOD_RATIO)).astype(int)
        columns = bins.tolist(), reach[wide].tolist(), first[wide].tolist()
        for period_bin, covered, index in zip(*columns, strict=True):
            if covered > best.get(period_bin, (0,))[0]:
                best[period_bin] = covered, offset + index, length
    for _, index, length in best.values():
        yield np.flatnonzero(keys[length] == keys[length][index])


def _rhythms(tokens: Array, count: int) -> tuple[Array, Array]:
    """Return each token's usual distance between occurrences, and how many symbols that covers."""
    indexes = stable_order(tokens)
    recurs = tokens[indexes[1:]] == tokens[indexes[:-1]]
    whose, gaps = tokens[indexes[1:]][recurs], np.diff(indexes)[recurs]
    counts = np.bincount(whose, minlength=count)
    middles = np.cumsum(counts) - counts + (counts - 1) // 2
    ascending = np.sort(whose.astype(np.int64) * len(tokens) + gaps) % len(tokens)  # for each token
    periods = np.where(counts > 0, np.append(ascending, 0)[middles], 0)
    is_regular = _about(gaps, periods[whose])
    return periods, sums(whose[is_regular], gaps[is_regular], count) + periods


def _about(lengths: Array, period: Array | int) -> Mask:
    close: Mask = np.minimum(lengths, period) >= LIKENESS * np.maximum(lengths, period)
    return close


def _cut_at(symbols: Array, checksums: Array, anchors: Array) -> Repeat | None:
    gaps = np.diff(anchors)
    period = int(np.sort(gaps)[(len(gaps) - 1) // 2])
    is_regular = _about(gaps, period)
    anchors = anchors[np.r_[is_regular, False] | np.r_[False, is_regular]]
    starts = _starts(symbols, anchors, period)
    following = np.r_[starts[1:], min(len(symbols), starts[-1] + period)]
    stops = np.where(_about(following - starts, period), following, starts + period)
    stops = np.minimum(stops, following)
    is_alike = _alike(symbols, starts, stops, _typical(checksums, starts, stops))
    starts, stops = starts[is_alike], stops[is_alike]
    touches = starts[1:] == stops[:-1]
    if not touches.any():
        return None
    kept = np.r_[touches, False] | np.r_[False, touches]
    return Repeat(starts[kept], stops[kept])


def _starts(symbols: Array, anchors: Array, period: int) -> Array:
    """Where the repetitions begin, since an anchor can lie anywhere in one.

    If the sequence opens with the pattern, that is where a repetition begins. Otherwise one ends
    where the pattern breaks off, because a loop's first round differs more than its last.
    """
    first, second, last, before_last = anchors[[0, 1, -1, -2]].tolist()
    if first < period and _matching(symbols[:first], symbols[second - first : second]) == first:
        lead, model = first, second - first
    else:
        rest = _matching(symbols[last : last + period], symbols[before_last:last])
        lead, model = (last - before_last - rest) % period, before_last + rest
        model = model if lead else last
    guesses = anchors - lead
    # Repetitions differ in length, so each guess moves to the nearest position like the model's.
    like = np.flatnonzero((symbols[1:] == symbols[model]) & (symbols[:-1] == symbols[model - 1]))
    like = np.r_[-2 * period, like + 1, len(symbols) + period]
    after = like.searchsorted(guesses)
    is_nearer_before = guesses - like[after - 1] < like[after] - guesses
    nearest = like[after - is_nearer_before]
    is_near = abs(nearest - guesses) <= (1 - LIKENESS) * period
    return distinct(np.where(is_near, nearest, guesses).clip(min=0))


def _matching(first: Array, second: Array) -> int:
    """How many symbols two sequences share from their beginning."""
    length = min(len(first), len(second))
    differs = first[:length] != second[:length]
    return int(differs.argmax()) if differs.any() else length


def _typical(checksums: Array, starts: Array, stops: Array) -> int:
    """Pick a piece with the commonest content, or if all differ, a late one of median length."""
    _, content = numbered(checksums[stops] - checksums[starts])
    lengths = stops - starts
    oddness = abs(lengths - np.median(lengths))
    return int(np.lexsort((-oddness, np.bincount(content)[content]))[-1])


def _alike(symbols: Array, starts: Array, stops: Array, typical: int) -> Mask:
    """Which pieces hold nearly the same symbols as the typical piece, in whatever order."""
    lengths = stops - starts
    kinds, wanted = np.unique(symbols[starts[typical] : stops[typical]], return_counts=True)
    column_of = np.full(int(symbols.max()) + 1, len(kinds))  # the last column takes the others
    column_of[kinds] = np.arange(len(kinds))
    indexes, piece = indexes_in(starts, stops)
    width = len(kinds) + 1
    counts = np.bincount(piece * width + column_of[symbols[indexes]], minlength=len(starts) * width)
    shared = np.minimum(counts.reshape(-1, width)[:, :-1], wanted).sum(axis=1)
    is_alike: Mask = shared >= LIKENESS * np.maximum(lengths, lengths[typical])
    return is_alike

"""The fast ways to join and sort give what numpy's plain ones do."""

import numpy as np
import pytest

from viewer.base import arrays
from viewer.base.intervals import intersection, union


@pytest.mark.parametrize("count", [5, 20_000])
@pytest.mark.parametrize("key_count", [0, 3, 10_000])
@pytest.mark.parametrize("spacing", [1, 1 << 16, -(1 << 40)])
def test_among_is_isin(count, key_count, spacing):
    random = np.random.default_rng(0)
    wanted, keys = (random.integers(-500, 500, n) * spacing for n in (count, key_count))
    assert arrays.among(wanted, keys).tolist() == np.isin(wanted, keys).tolist()


@pytest.mark.parametrize("keys", [[], [3, 255, 3], [256, 0], [65_536, 1, 65_535], [2, -1, 2]])
def test_sorting_small_keys(keys):
    keys = np.array(keys, np.int64)
    assert arrays.stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()
    assert arrays.distinct(keys, keys).tolist() == np.unique(keys).tolist()


@pytest.mark.parametrize("size", [0, 1 << 30])
def test_both_calls_are_made_side_by_side(size):
    calls = []
    assert arrays.beside(lambda: "other", lambda: calls.append("own"), size) == "other"
    assert calls == ["own"]
    with pytest.raises(ZeroDivisionError):
        arrays.beside(lambda: 1 / 0, list, size)


@pytest.mark.parametrize("counts", [(3, 200), (200, 3), (50, 50)])
def test_an_intersection_has_the_moments_that_both_have(counts):
    random = np.random.default_rng(0)
    starts = (random.integers(0, 2000, count) for count in counts)
    first, second = (union(s, s + random.integers(0, 1000 // len(s), len(s))) for s in starts)

    def moments(intervals):
        return [time for start, end in zip(*intervals, strict=True) for time in range(start, end)]

    shared = sorted(set(moments(first)) & set(moments(second)))
    assert moments(intersection(first, second)) == shared != []

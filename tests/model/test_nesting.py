from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewer.model import nesting


def ordered(spans):
    spans = sorted(spans, key=lambda span: (span[0], -span[1]))
    starts, lengths = np.array(spans, np.int64).reshape(-1, 2).T
    return starts, starts + lengths


def spans(shortest):
    return st.lists(st.tuples(st.integers(0, 25), st.integers(shortest, 12)), max_size=25).map(
        ordered
    )


def crossing_pairs(starts, ends):
    pairs = combinations(range(len(starts)), 2)
    return [(a, b) for a, b in pairs if starts[a] < starts[b] < ends[a] < ends[b]]


@pytest.mark.parametrize("block", [3, 1000])
@given(spans(1))
def test_crossing_finds_exactly_the_slices_that_cross(block, row):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nesting, "_BLOCK", block)
        found = set(np.flatnonzero(nesting.crossing(*row)))
    assert found == {index for pair in crossing_pairs(*row) for index in pair}


@given(spans(0).filter(lambda row: len(row[0])))
def test_no_two_slices_of_a_lane_overlap(row):
    starts, ends = row
    lanes = nesting.lanes(starts, ends)
    for a, b in combinations(range(len(starts)), 2):
        assert lanes[a] != lanes[b] or ends[a] <= starts[b]


@given(spans(1))
def test_nothing_crosses_within_a_spare_row(row):
    rows = nesting.spread(*row)
    assert all(rows[a] != rows[b] for a, b in crossing_pairs(*row))


def test_slices_that_all_cross_get_a_row_each():
    starts = np.arange(100_000)
    assert len(set(nesting.spread(starts, starts + 200_000).tolist())) == 100_000

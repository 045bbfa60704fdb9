"""What saves time on the way to a verdict leaves the answer as it is."""

import pytest

from tests.support import RECORDED, TRAIN, load
from viewer.analysis.index.trace_index import TraceIndex
from viewer.analysis.layers.finding import find_layers
from viewer.analysis.scope import Scope
from viewer.base import arrays
from viewer.base.workers import Workers
from viewer.verdicts.explain import explain

WITH_CROSSING_SLICES = TRAIN, RECORDED / "streams.pt.trace.json.gz"


@pytest.mark.parametrize("path", WITH_CROSSING_SLICES)
def test_what_a_repair_of_rows_keeps_is_still_true(path):
    document = load(path)
    kept, fresh = document.index, TraceIndex(document.index.trace)
    assert kept.waits is document.checked.original_index.waits
    assert (kept.trace.track != document.checked.original.track).any()
    assert kept.waits == fresh.waits != []
    assert repr(kept.missing_work) == repr(fresh.missing_work)


@pytest.mark.parametrize("path", WITH_CROSSING_SLICES)
def test_threads_give_the_same_verdict(path, monkeypatch):
    alone = explain(Scope(load(path).index)).as_json()
    monkeypatch.setattr(arrays, "_MIN_THREADED_ROWS", 0)
    assert explain(Scope(load(path).index)).as_json() == alone


def test_a_worker_finds_the_same_layers():
    def layers(workers):
        found = find_layers(Scope(load(TRAIN).index, workers=workers).steady)
        return [(layer.name, layer.count, layer.typical.tolist(), layer.share) for layer in found]

    with Workers(parallel=True) as pool:
        pool.run_in_process(abs, -1)
        assert layers(pool) == layers(Workers()) != []

"""Which calls wait for the GPU, and for what."""

import pytest

from tests.support import launch, op, scope_of
from viewer.analysis.caveats import caveats
from viewer.analysis.replay.building import dependencies_of
from viewer.analysis.replay.graph import Kind
from viewer.analysis.tables.registry import table_of
from viewer.model.producers.labels import LOADER_WITHOUT_WORKERS


def call(name, at, id, dur=4):
    return op(name, at, dur, "cuda_runtime", correlation=id)


@pytest.mark.parametrize(
    ("name", "copy", "blocks"),
    [
        ("cuMemcpyDtoD_v2", "Memcpy", False),
        ("cudaMemcpyPeer", "Memcpy", False),
        ("cudaMemcpy", "Memcpy DtoD (Device -> Device)", False),
        ("cudaMemcpy", "Memcpy PtoP (Device -> Device)", False),
        ("cudaMemcpy", "Memcpy DtoH (Device -> Pinned)", True),
        ("cuMemcpyDtoH_v2", "Memcpy DtoH (Device -> Pinned)", True),
        ("hipMemcpyDtoD", "Memcpy DtoD (Device -> Device)", True),
    ],
)
def test_cuda_does_not_wait_for_a_copy_between_gpus(write, name, copy, blocks):
    events = [call(name, 0, 1, 20), op(copy, 5, 9, "gpu_memcpy", pid=0, tid=7, correlation=1)]
    assert table_of(scope_of(write(events)), "syncs").row_count == blocks


@pytest.mark.parametrize(("stream", "is_said"), [(-1, True), (7, False), (9, False)])
def test_waits_for_unknown_events_are_a_caveat(write, stream, is_said):
    args = {"stream": 8, "wait_on_stream": stream, "wait_on_cuda_event_record_corr_id": 2}
    events = [*launch(1, 0, 9), call("cudaEventRecord", 10, 2), call("cudaStreamWaitEvent", 20, 3)]
    events.append(op("Stream Wait Event", 21, 1, "cuda_sync", pid=0, tid=8, correlation=3, **args))
    assert any("CUDA event wait" in text for text in caveats(scope_of(write(events)))) is is_said


@pytest.mark.parametrize(
    ("streams", "edges"), [(16, 16 * 3), (17, 16 * 3 + 1), (200, 16 * 3 + 184)]
)
def test_device_synchronizes_wait_again_only_for_the_busiest_streams(write, streams, edges):
    events = [call("cudaDeviceSynchronize", 10_000 + 20 * n, 1000 + n) for n in range(3)]
    events.append(op("ProfilerStep#1", 0, 11_000, "user_annotation"))
    for n in range(streams):
        kernel = op("gemm", 20 * n + 6, 8, "kernel", pid=0, tid=7 + n, correlation=n + 1)
        events += [call("cudaLaunchKernel", 20 * n + 1, n + 1), kernel]
    graph = dependencies_of(scope_of(write(events)))
    awaited = graph.edges.source[graph.edges.kind == Kind.SYNC]
    assert (len(awaited), len(set(awaited))) == (edges, streams)


def test_torchdatas_loader_without_workers_is_told():
    assert LOADER_WITHOUT_WORKERS in "enumerate(DataLoader)#_StatefulSingleProcessDataLoaderIter"


@pytest.mark.parametrize("options", [None, [], ["--anonymize"]])
def test_a_plain_memcpy_is_named_by_its_args(write, fix, options):
    kinds = {"copy kind": "DtoH", "src kind": "device_static", "dst kind": "pageable"}
    path = write([*launch(1, 0, 9, 5, "Memcpy", "gpu_memcpy", **kinds)])
    scope = scope_of(path if options is None else fix(path, *options, twice=False))
    assert scope.trace.name_of(scope.work[0]) == "Memcpy DtoH (Device Static -> Pageable)"
    assert table_of(scope, "syncs").row_count == 1

"""The corners of the trace event format, read as Perfetto reads them."""

from tests.support import T0, launch, load, op, strict


def arrows(path):
    index = load(path).index
    name, drawn = index.trace.name_of, index.launch_graph
    return sorted((name(a), name(b)) for a, b in zip(drawn.source, drawn.target, strict=True))


def mark(phase, at, on, **more):
    place = {"pid": on["pid"], "tid": on["tid"], "ts": T0 + at}
    return {"ph": phase, "id": 1, "cat": "job", "name": "job"} | place | more


def bound_pair(first, second):
    return [
        op(first, 0, 5) | {"bind_id": 7, "flow_out": True},
        op(second, 10, 5, tid=101) | {"bind_id": 7, "flow_in": True},
    ]


def test_a_flow_end_without_bp_binds_to_the_next_slice(write):
    send, around, after = op("send", 0, 5), op("around", 8, 4, tid=2), op("after", 20, 5, tid=2)
    events = [send, around, after, mark("s", 1, send)]
    assert arrows(write([*events, mark("f", 10, around)])) == [("send", "after")]
    assert arrows(write([*events, mark("f", 10, around, bp="e")])) == [("send", "around")]


def test_an_arrow_may_start_at_the_very_end_of_a_slice(write):
    send, receive = op("send", 0, 5), op("receive", 10, 5, tid=2)
    events = [send, receive, mark("s", 5, send), mark("f", 10, receive, bp="e")]
    assert arrows(write(events)) == [("send", "receive")]


def test_bind_ids_draw_arrows_that_a_merge_keeps_apart(write, run, tmp_path):
    first, second = write(bound_pair("a", "b")), write(bound_pair("c", "d"))
    assert arrows(first) == [("a", "b")]
    assert run("merge", first, second, "-o", tmp_path / "merged.json").status == 0
    assert arrows(tmp_path / "merged.json") == [("a", "b"), ("c", "d")]


def test_a_merge_leaves_correlation_0_meaning_none(write, run, tmp_path):
    events = [*launch(1, 0, 10), op("stray", 30, 5, "kernel", pid=0, tid=7, correlation=0)]
    run("merge", write(events), write(events), "-o", tmp_path / "merged.json")
    merged = strict(tmp_path / "merged.json")["traceEvents"]
    assert [e["args"]["correlation"] for e in merged if e["name"] == "stray"] == [0, 0]


def test_counters_that_differ_by_id_are_separate(write):
    host = op("work", 0, 10)
    samples = [
        mark("C", at, host, id=id, args={"depth": depth})
        for at, id, depth in [(1, 1, 5), (2, 2, 70), (3, 1, 6)]
    ]
    series = load(write([host, *samples])).index.trace.series
    assert sorted(one.values.tolist() for one in series) == [[5, 6], [70]]


def test_only_global_async_ids_pair_across_processes(write):
    def duration(scope):
        begin = mark("b", 0, op("", 0, 0, pid=1), id2={scope: "0x1"})
        end = mark("e", 9, op("", 0, 0, pid=2), id2={scope: "0x1"})
        for event in (begin, end):
            del event["id"]
        trace = load(write([op("work", 0, 10), begin, end])).checked.original
        return trace.dur[1]

    assert duration("global") == 9000
    assert duration("local") != 9000

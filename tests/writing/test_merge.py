from tests.support import RECORDED, as_perfetto_sees, launch, load, op, strict

DDP = RECORDED / "ddp"


def test_real_ranks_keep_every_slice_and_arrow(run, fix, tmp_path):
    merged = tmp_path / "merged.json.gz"
    assert run("merge", DDP, "-o", merged, "--also", "crossing-slices").status == 0
    apart = [as_perfetto_sees(strict(fix(p, "--also", "crossing-slices"))) for p in DDP.iterdir()]
    together = as_perfetto_sees(strict(merged))
    assert together == tuple(sorted(x for rank in apart for x in rank[part]) for part in (0, 1))
    assert load(merged).counts() == {}
    devices = run("summary", merged, "--json").files[0]["devices"]
    assert [device["name"] for device in devices] == [f"rank {n} · GPU 0" for n in range(4)]
    assert devices[2]["overlap_ns"] == 37013704


def test_bases_are_aligned_and_args_are_not_taken_for_ids(write, run, tmp_path):
    events = [op("a", 0, 1, pid=100, id=5), *launch(1, 10, 20)]
    events[0]["args"]["pid"] = 100
    write(events, "job/rank0.json", baseTimeNanoseconds=10**18)
    write(events, "job/rank1.json", baseTimeNanoseconds=10**18 - 4_000_000_123)
    assert run("merge", tmp_path / "job", "-o", tmp_path / "m.json").status == 0
    merged = strict(tmp_path / "m.json")
    slices, arrows = as_perfetto_sees(merged)
    assert [ts - 10**18 for name, ts, _ in slices if name == "a"] == [999_999_877, 5 * 10**9]
    assert len(arrows) == 2
    ops = [event for event in merged["traceEvents"] if event["name"] == "a"]
    assert ops[0]["pid"] != ops[1]["pid"]
    assert ops[0]["args"] == ops[1]["args"] == {"id": 5, "pid": 100}

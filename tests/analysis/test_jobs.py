"""Who is blamed for what in a job, each with its near miss."""

import json

import pytest

from tests import jobs
from tests.support import OUTSIDE, RECORDED, SNAPSHOT, document, launch, needs_outside, op
from viewer.analysis.scope import Query
from viewer.base.workers import Workers
from viewer.core.questions import explaining
from viewer.core.ranks import rank_scopes
from viewer.core.run import Run
from viewer.model.parts import Part
from viewer.model.rank import RankId
from viewer.verdicts.job.straggler import reason


def verdict_on(*paths, **query):
    return explaining.explain(Run.of(paths), Query(**query), None, Workers()).job


@pytest.fixture
def judge(tmp_path):
    return lambda ranks, **files: verdict_on(jobs.saved(ranks, tmp_path / "job", **files))


def ids(verdict):
    return [diagnosis.id for diagnosis in verdict.diagnoses]


def slow(which, cost):
    return lambda rank, step: cost if rank in which else 1000


def test_a_slow_cpu_is_named(judge):
    found = judge(jobs.data_parallel(pause=lambda rank, step: 500 * (rank == 1)))
    assert (found.straggler, found.because, ids(found)) == (1, Part.HOST, [])


@pytest.mark.parametrize(("cost", "expected"), [(1250, ["imbalance"]), (1150, [])])
def test_imbalance_begins_at_a_fifth(judge, cost, expected):
    found = judge(jobs.data_parallel(compute=slow({2}, cost)))
    assert (found.straggler, found.because, ids(found)) == (2, Part.COMPUTE, expected)


def test_a_rank_with_more_steps_recorded_has_no_more_to_compute(judge):
    longer = jobs.data_parallel(count=2, steps=8)[1]
    assert ids(judge([jobs.data_parallel(count=2, steps=4)[0], longer])) == []


def test_a_rank_that_stops_early_is_matched_in_the_steps_that_it_has(judge):
    whole, cut = (jobs.data_parallel(steps=n, layers=2, compute=slow({1}, 1500)) for n in (6, 4))
    found = judge([*whole[:3], cut[3]])
    assert (found.collectives, found.straggler) == (8, 1)
    assert "only in the steps where all have equally many" in found.caveats[-1]


def test_entering_late_is_nobodys_fault(judge):
    found = judge(jobs.data_parallel(steps=1, layers=4, entry=lambda rank: 9000 * (rank == 2)))
    assert (found.straggler, found.longest_wait_ns) == (None, 0)
    assert found.caveats[0].startswith("Rank 2 entered the recording 9 ms after")


def test_one_ranks_late_entry_does_not_hide_a_straggler(judge):
    late = jobs.data_parallel(
        steps=1, layers=4, compute=slow({1}, 2000), entry=lambda rank: 700 * (rank == 2)
    )
    found = judge(late)
    assert (found.straggler, found.longest_wait_ns) == (1, 1_000_000)


def test_waiting_less_in_blocking_calls_is_no_reason():
    excess = dict.fromkeys(Part, 0) | {Part.HOST: 900, Part.SYNC: -900}
    assert reason(excess, delay=1000) is None
    assert reason(excess | {Part.COMPUTE: 800}, delay=1000) is Part.COMPUTE
    assert reason(excess | {Part.SYNC: -100}, delay=1000) is Part.HOST


@pytest.mark.parametrize(("pauses", "expected"), [(3, ["rotating-straggler"]), (2, [])])
def test_ranks_must_take_turns_in_three_steps(judge, pauses, expected):
    def pause(rank, step):
        return 800 * (step - 2 == rank < pauses)

    found = judge(jobs.data_parallel(pause=pause))
    assert (found.straggler, ids(found)) == (None, expected)
    assert all("gc.collect" in diagnosis.advice_text for diagnosis in found.diagnoses)


def test_a_moments_lateness_is_no_turn(judge):
    pauses = {(0, 2): 800, (1, 3): 800, (2, 4): 20, (3, 5): 20}
    assert ids(judge(jobs.data_parallel(pause=lambda *when: pauses.get(when, 0)))) == []


def test_turns_at_computing_longer_are_no_garbage_collection(judge):
    found = judge(jobs.data_parallel(compute=lambda rank, step: 1000 + 500 * (step % 4 == rank)))
    (diagnosis,) = found.diagnoses
    assert ("batches differ" in diagnosis.advice_text, "garbage" in diagnosis.advice_text) == (
        True,
        False,
    )


@pytest.mark.parametrize("names_peers", [True, False])
@pytest.mark.parametrize(
    ("costs", "straggler"),
    [
        ([1000, 1000], None),
        ([1000] * 4, None),
        ([1000, 2000], 1),
        ([1000, 1500, 1000, 1000, 1000, 1000], 1),
        ([1000, 2000, 2000, 1000], None),
    ],
)
def test_only_a_slow_stage_is_a_pipelines_straggler(judge, costs, straggler, names_peers):
    found = judge(jobs.pipeline(costs, names_peers=names_peers))
    assert (found.straggler, found.collectives) == (straggler, 0)
    assert "rotating-straggler" not in ids(found)
    everything = 3 * 2 * 4 * (len(costs) - 1)
    if names_peers or len(costs) == 2:
        assert found.sends == everything
    else:
        assert everything / 2 < found.sends <= everything
        assert any("guess" in caveat for caveat in found.caveats)


def test_sends_without_peers_find_the_receives_that_peers_would_give(tmp_path):
    def pairs(names_peers):
        ranks = jobs.pipeline([1000, 1500, 1000, 1000], names_peers=names_peers)
        run = Run.of([jobs.saved(ranks, tmp_path / "job")])
        parts = run.with_members(run.summaries(Workers())).matched().matching.parts
        return {tuple(pair) for pair in parts[["rank", "event"]].reshape(-1, 2).tolist()}

    assert set() < pairs(names_peers=False) <= pairs(names_peers=True)


def test_the_clocks_of_a_pipeline_are_told_from_its_sends(judge):
    ranks = jobs.pipeline([1000, 1000, 2000], names_peers=True)
    found = judge(ranks, clock=lambda rank: 7_000_000 * (rank == 1), host="node{}".format)
    assert found.straggler == 2
    assert any("rank 1 is about 7 ms ahead" in caveat for caveat in found.caveats)


@pytest.mark.parametrize(("which", "straggler"), [({5}, 5), ({2, 5}, None)])
def test_a_delay_that_other_groups_pass_on_is_traced_back(judge, which, straggler):
    def grid(ranks):
        rows = {f"tp{n}": ranks[4 * n : 4 * n + 4] for n in range(2)}
        return rows | {f"dp{n}": ranks[n::4] for n in range(4)}

    found = judge(jobs.data_parallel(count=8, compute=slow(which, 1500), groups=grid))
    assert found.straggler == straggler


def test_a_broadcasts_sender_may_finish_first(write):
    args = {"Collective name": "broadcast", "Process Group Name": "0"}
    paths = [
        write(launch(1, 0, start, 10, "ncclDevKernel_Generic", **args), f"rank{rank}.json")
        for rank, start in enumerate([10, 500])
    ]
    found = verdict_on(*paths)
    assert (found.collectives, found.longest_wait_ns, found.caveats) == (1, 0, [])


def test_a_merged_trace_is_judged_as_its_ranks_are(run, tmp_path):
    ranks = jobs.data_parallel(compute=slow({2}, 1500))
    folder = jobs.saved(ranks, tmp_path / "job", lambda rank: 3_000_000 * (rank == 1), str)
    assert run("merge", folder, "-o", tmp_path / "merged.json").status == 0
    assert verdict_on(tmp_path / "merged.json") == verdict_on(folder)
    assert verdict_on(folder).straggler == 2
    for path in folder, tmp_path / "merged.json":
        scopes = [o.result for o in rank_scopes(Run.of([path]), Query(), None, Workers())]
        assert [(rank, len(scope.work)) for rank, scope in scopes] == [
            (RankId(rank), 12) for rank in range(4)
        ]


def test_ranks_may_be_marked_in_args_alone(write):
    events = []
    for number, rank in enumerate(jobs.data_parallel(compute=slow({3}, 1500))):
        for event in filter(lambda event: event["ph"] == "X", rank.events):
            args = event["args"] | {"rank": number}
            if "correlation" in args:
                args["correlation"] += 1000 * number
            events.append(event | {"pid": event["pid"] + 1000 * number, "args": args})
    assert verdict_on(write(events)).straggler == 3


def test_two_merged_traces_are_not_one_job(run, tmp_path):
    folder = jobs.saved(jobs.data_parallel(), tmp_path / "job")
    for name in "ab":
        run("merge", folder, "-o", tmp_path / f"{name}.json")
    assert verdict_on(tmp_path / "a.json", tmp_path / "b.json") is None


@pytest.mark.parametrize("value", [-1, 2**70, "x", [1], None, 1.5])
def test_odd_args_and_ranks_without_calls_do_no_harm(write, run, tmp_path, value):
    keys = "Seq", "Group size", "In msg nelems", "Dst Rank", "Process Group Name", "dtype"
    for rank in range(2):
        events = launch(1, 0, 10, 10, "ncclDevKernel_AllReduce", **dict.fromkeys(keys, value))
        write(events, f"job/rank{rank}.json")
    write([op("a", 0, 5)], "job/rank2.json")
    write(document([]), "job/rank3.json")
    job = json.loads(run("explain", tmp_path / "job", "--json").out)["job"]
    assert (job["ranks"], job["collectives"], job["straggler"]) == (4, 1, None)


def test_ranks_that_share_a_card_have_no_straggler_but_one_has_more_to_do():
    found = verdict_on(RECORDED / "ddp")
    assert (found.straggler, found.suspect, ids(found)) == (None, 2, ["imbalance"])
    assert found.entered_late is None  # though the card was busy when rank 2 began
    assert found.headline.startswith("Rank 2 computes longer")
    assert "Its batch size is 128, against 32 on rank 1." in found.headline
    assert "ank 0" not in found.headline
    assert found.as_json()["typical_rank"] == 1


def test_the_typical_rank_is_the_median_of_the_others(judge):
    found = judge(jobs.data_parallel(compute=lambda rank, step: [900, 2000, 800, 1000][rank]))
    assert (found.suspect, found.typical_rank) == (1, 0)


def test_an_even_job_has_no_suspect(judge):
    found = judge(jobs.data_parallel())
    assert (found.suspect, found.typical_rank) == (None, None)


@pytest.mark.parametrize(("late_steps", "straggler"), [({2, 4, 6, 7}, 1), ({2, 4, 6}, None)])
def test_a_straggler_is_late_in_at_least_half_of_the_steps(judge, late_steps, straggler):
    def pause(rank, step):
        return 600 * (rank == 1 and step in late_steps)

    found = judge(jobs.data_parallel(steps=8, pause=pause))
    assert (found.straggler, found.suspect) == (straggler, 1)
    assert ("mostly in 3 of 8 steps. Rank 1 is" in found.headline) == (straggler is None)


@pytest.mark.parametrize(
    ("batch", "said"),
    [
        (lambda rank, step: 64 if rank == 2 else 16, "batch size is 64, against 16"),
        (lambda rank, step: 16, "the same input shapes"),
        (lambda rank, step: 16 + step * (rank + 1), None),  # no step is typical
    ],
)
def test_the_suspects_shapes_are_compared_if_they_are_steady(judge, batch, said):
    ranks = jobs.data_parallel(compute=slow({2}, 1500))
    for number, rank in enumerate(ranks):
        labels = [event for event in rank.events if event["name"].startswith("ProfilerStep")]
        for step, label in enumerate(labels):
            shapes = {"Input Dims": [[batch(number, step), 8]], "Input type": ["float"]}
            rank.events.append(
                label | {"cat": "cpu_op", "name": "aten::relu", "dur": 1, "args": shapes}
            )
    headline = judge(ranks).headline
    assert said in headline if said else "batch" not in headline and "shapes" not in headline


@needs_outside
def test_a_late_rank_on_shared_cores_gets_a_caveat():
    assert "share one machine's cores" in verdict_on(OUTSIDE / "recorded/cpu/gloo-ddp").caveats[-1]


@needs_outside
def test_gloo_names_its_peers_in_the_op_above():
    found = verdict_on(OUTSIDE / "recorded/cpu/gloo-p2p")
    assert (found.sends, found.collectives) == (5, 3)


def test_a_step_that_is_slow_to_start_is_not_judged(judge):
    found = judge(jobs.data_parallel(pause=lambda rank, step: 9000 * (rank == step == 1)))
    assert (found.longest_wait_ns, found.collectives) == (0, 6)
    assert found.caveats == ["Step 1 is left out, as it is not steady on every rank."]


def test_a_folder_with_no_trace_has_no_ranks(run, write, tmp_path):
    write(b"x", "job/notes.txt")
    assert run("summary", tmp_path / "job", "--table", "ranks").status == 2
    write(SNAPSHOT.read_bytes(), "job/rank0.pickle")
    assert "Only traces" in run("summary", tmp_path / "job", "--table", "ranks").out


def test_tables_of_a_job_in_each_form(run, tmp_path):
    folder = jobs.saved(jobs.data_parallel(compute=slow({2}, 1500)), tmp_path / "job")
    (folder / "notes.txt").write_text("x")

    def table(name, *form):
        return run("summary", folder, "--table", name, *form).out

    text = table("ranks", "--json")
    assert text == json.dumps(json.loads(text), indent=1) + "\n"
    waits = [[row["waited_ns"] for row in file["rows"]] for file in json.loads(text)["files"]]
    assert waits == [[3_000_000, 3_000_000, 0, 3_000_000]] * 4
    assert table("ranks").count("rank 3") == table("ranks", "--csv").count("rank 3") == 1
    header, *rows = table("collectives", "--csv").splitlines()
    assert (header.startswith('"path","name"'), len(rows)) == (True, 4 * 6)


def test_the_text_tells_of_the_straggler_inside_a_merged_trace(run, tmp_path):
    folder = jobs.saved(jobs.data_parallel(compute=slow({2}, 1500)), tmp_path / "job")
    run("merge", folder, "-o", tmp_path / "merged.json")
    assert "\nrank 2 · GPU 0: where" in run("explain", tmp_path / "merged.json").out


@pytest.mark.parametrize(("impossible", "straggler"), [(2, 1), (3, None)])
def test_with_many_impossible_matches_nobody_is_blamed(judge, impossible, straggler):
    ranks = jobs.data_parallel(count=2, steps=8, compute=slow({1}, 1500))
    for event in [e for e in ranks[0].events if e["name"].startswith("nccl")][:impossible]:
        event["dur"] = 1
    assert judge(ranks).straggler == straggler

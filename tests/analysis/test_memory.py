"""Why memory ran out, and what leaks."""

import pickle
from itertools import pairwise

import pytest

import viewer
from tests.support import DATA, SNAPSHOT, load, strict

MIB = 1 << 20
FRAME = {"filename": "/srv/a/train.py", "line": 3, "name": "step"}


def entry(action, at, size, **more):
    return {
        "action": action,
        "addr": at * MIB,
        "size": size * MIB,
        "stream": 0,
        "frames": [FRAME],
    } | more


@pytest.fixture
def explained(run, write):
    def explained(entries, **parts):
        for time, own in enumerate(entries, 1):
            own["time_us"] = time
        snapshot = {"segments": [], "device_traces": [entries], **parts}
        return run("explain", write(pickle.dumps(snapshot)), "--json").files[0]

    return explained


def test_the_final_state_is_the_snapshots_own():
    with viewer.open(SNAPSHOT) as opened:
        pools = opened.table("pools")
    figures = [pools[f"{key}_bytes"].item() for key in ("reserved", "allocated", "largest_free")]
    assert figures == [199_229_440, 144_338_944, 16_777_216]


def test_the_state_is_that_of_the_failure_and_not_of_the_end(explained):
    pages = [entry("segment_map", at, 20) for at in (0, 20, 40)]
    failure = {"action": "oom", "size": 50 * MIB, "device_free": 0}
    later = [entry("free_completed", 30, 4), entry("segment_unmap", 0, 60)]
    found = explained([*pages, entry("alloc", 30, 4), failure, *later])
    assert found["verdict"] == "fragmented"
    assert "56 MiB cached, in blocks of up to 30 MiB" in found["headline"]
    assert "are on already" in found["diagnoses"][0]["advice"]


def test_a_block_of_another_stream_is_named(explained):
    failure = {"action": "oom", "size": 50 * MIB, "device_free": 0}
    found = explained([entry("segment_alloc", 0, 60, stream=7), failure])
    assert "another stream" in found["diagnoses"][0]["advice"]


@pytest.mark.parametrize(
    ("held", "verdict"),
    [
        ([1, 2, 3, 4], "leak"),
        ([1, 1, 2, 2, 3, 3, 4, 4], "leak"),
        ([0, 5, 6, 6], "steady"),
        ([1, 2, 3, 4, 4, 4, 4, 4], "steady"),  # a cache that has filled up
        ([3, 5, 2, 6, 1, 7, 4, 8], "steady"),  # the batch varies
        ([], "unknown"),
    ],
)
def test_only_a_lasting_rise_is_a_leak(held, verdict, explained):
    entries, labels = [entry("alloc", 99, 1)], []
    for step, (before, size) in enumerate(pairwise([0, *held])):
        label = {"name": f"ProfilerStep#{step}", "device": 0}
        labels.append(label | {"stage": "START", "time_us": len(entries)})
        entries += [entry("free_completed", 0, before)] * bool(step) + [entry("alloc", 0, size)]
        labels.append(label | {"stage": "END", "time_us": len(entries)})
    assert explained(entries, external_annotations=labels)["verdict"] == verdict


def test_json_stays_json_and_a_second_dump_stays_in_a_plain_copy(fix, run, write):
    folder = DATA / "answers" / "memory"
    assert strict(fix(folder / "snapshot.json", "--redact"))["tracemend"]["shared"] == ["redacted"]
    twice = (folder / "twice.pickle").read_bytes()
    assert fix(folder / "twice.pickle").read_bytes().endswith(twice[len(twice) // 2 :])
    assert load(fix(folder / "twice.pickle", "--redact")).counts() == {}
    cut = run("check", write((folder / "snapshot.json").read_bytes()[:900]))
    assert (cut.status, "snapshot as JSON, but is cut off" in cut.err) == (2, True)

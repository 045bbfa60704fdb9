"""Compression, JSON Lines, and the envelope around the events."""

import bz2
import gzip
import json
import lzma
import pickle

import pytest

import viewer
from tests.support import SNAPSHOT, TRAIN, document, launch, load, op, strict, text_of
from viewer.base.compression import USUAL_COMPRESSION, open_unpacked, zstd
from viewer.reading import refusals
from viewer.reading.chrome.envelope import head
from viewer.reading.containers import unpacked_size

EVENTS = [op("a", 0, 50), *launch(1, 10, 60)]
HEADER = {"baseTimeNanoseconds": 10**18, "distributedInfo": {"rank": 3}}
PACKERS = {"gz": gzip.compress, "zst": zstd.compress, "xz": lzma.compress, "bz2": bz2.compress}
each_packer = pytest.mark.parametrize(("suffix", "pack"), PACKERS.items())


@each_packer
def test_a_compressed_file_is_healthy_and_its_copy_keeps_the_ending(suffix, pack, write):
    text = document(EVENTS)
    with viewer.open(write(pack(text[:99]) + pack(text[99:]), f"run.json.{suffix}")) as opened:
        assert opened.counts() == {}
        saved = opened.save()
    assert saved.name == f"run.fixed.json.{suffix}"
    assert saved.read_bytes()[:2] == pack(b"")[:2]
    with open_unpacked(saved) as stream:
        assert stream.read() == text
    assert viewer.open(write(pack(SNAPSHOT.read_bytes()))).kind == "snapshot"


@each_packer
def test_cut_compression_keeps_what_came_before(suffix, pack, write):
    text = document([op(f"op{n * 7919 % 10007}", n, 1) for n in range(30_000)])
    packed = pack(text)
    cut = load(write(packed[: len(packed) * 2 // 3]))
    assert set(cut.counts()) == {
        "cut-off",
        "damaged-gzip" if suffix == "gz" else "damaged-compression",
    }
    assert 9000 < cut.event_count < 30_000


@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n\n"])
@pytest.mark.parametrize("header", [[], [HEADER]])
@pytest.mark.parametrize("ends_line", [True, False])
def test_json_lines(newline, header, ends_line, write):
    text = newline.join(map(json.dumps, [*header, *EVENTS])) + (newline if ends_line else "")
    with viewer.open(write(text.encode(), "run.jsonl")) as opened:
        assert opened.counts() == {}
        saved = opened.save()
    assert saved.suffix == ".json"
    assert strict(saved) == (HEADER if header else {}) | {"traceEvents": EVENTS}


@pytest.mark.parametrize("joints", [",,,,", "\n\n\n,", "\n\n\n\n"])
@pytest.mark.parametrize("ending", ["]", '], "a": 1}'])
def test_the_rest_of_an_array_is_not_taken_for_healthy_json_lines(joints, ending, write):
    text = "".join(
        json.dumps(e) + joint for e, joint in zip(EVENTS, [*joints, ending], strict=True)
    )
    found = load(write(text.encode()))
    assert (found.event_count, bool(found.counts())) == (len(EVENTS), True)


def test_damage_in_json_lines_has_its_true_place(write, fix):
    text = "\n".join(map(json.dumps, [*EVENTS, op("x", 70, 1, k="HERE"), op("cut", 80, 1)]))
    path = write(text.replace('"HERE"', "nan").encode()[20:-9])
    found = {finding.rule: finding for finding in load(path).findings(9)}
    assert set(found) == {"lost-text", "bare-word", "cut-off"}
    assert (found["bare-word"].offset, found["bare-word"].line) == (
        path.read_bytes().index(b"nan"),
        6,
    )
    assert len(strict(fix(path))["traceEvents"]) == 5


@pytest.mark.parametrize(
    "log",
    [
        'INFO cfg={"lr": 0.1}\n\n  ',
        '{"level": "info", "message": "start"}\n',
        "{'lr': 0.1} } {\n[rank3]: ",
        '{rank 3} "traceEvents" follow:\n',
        "[W1225 10:00:00 init.cpp:1] {\n",
    ],
)
@pytest.mark.parametrize("note", [b'"fine"', b"[1, ...]"])
def test_log_lines_before_the_header_cost_nothing(log, note, write, fix):
    text = document(EVENTS, **HEADER, note="HERE").replace(b'"HERE"', note)
    saved = strict(fix(write(log.encode() + text)))
    assert {key: saved[key] for key in HEADER} == HEADER
    assert saved["traceEvents"] == EVENTS


def test_what_is_left_of_a_header_is_kept(write, fix):
    text = document(EVENTS, deviceProperties=[{"id": 0, "name": "H100"}], **HEADER)
    saved = strict(fix(write(text[text.index(b'"name"') :])))
    assert list(saved) == [*HEADER, "traceEvents", "tracemend"]


@pytest.mark.parametrize("first", [EVENTS[:1], []])
def test_a_second_array_joins_the_first_with_the_keys_around_it(first, write, fix):
    more = (
        b', "a": 1, "traceEvents": %b, "baseTimeNanoseconds": 7}' % json.dumps(EVENTS[1:]).encode()
    )
    path = write(document(first)[:-1] + more)
    assert (load(path).counts(), load(path).checked.original.base) == ({"several-documents": 1}, 7)
    saved = strict(fix(path))
    assert (saved["traceEvents"], saved["a"]) == ([*first, *EVENTS[1:]], 1)


def test_repeated_keys_are_told_and_left_out(write, fix):
    text = document([op("a", 0, 1, k=1, deep={"x": 1}), *EVENTS], rank=1)
    text = text.replace(b'"k": 1', b'"k": 1, "k" : 2').replace(b'"x": 1', b'"x": 1, "\\u0078": nan')
    path = write(text[:-1] + b', "rank": 2, "traceEvents": null}')
    assert load(path).counts() == {"repeated-key": 3, "bare-word": 1}
    saved = strict(fix(path))
    assert (saved["rank"], saved["traceEvents"][0]["args"]) == (1, {"k": 2, "deep": {"x": "nan"}})


def test_paths_that_redaction_makes_alike_do_not_repeat_a_key(write, fix):
    saved = fix(write([op("a", 0, 1, **{"/x/y/a.py": 1, "/x/z/a.py": 2})]), "--redact")
    assert strict(saved)["traceEvents"][0]["args"] == {"a.py": 2}


@pytest.mark.parametrize("prefix", ["[rank0]: ", "2026-01-02T10:00:{:02}Z ", "{}\t", "> "])
@pytest.mark.parametrize("indent", [None, 1])
def test_a_prefix_on_every_line_is_named(prefix, indent, write, run):
    events = ",\n".join(json.dumps(event, indent=indent) for event in EVENTS)
    lines = f'{{"traceEvents": [\n{events}\n]}}'.splitlines()
    result = run(
        "check", write("\n".join(prefix.format(n) + line for n, line in enumerate(lines)).encode())
    )
    assert (result.status, "Every line has a prefix" in result.err) == (2, True)


@pytest.mark.parametrize("command", ["fix", "merge"])
@pytest.mark.parametrize("text", [document(EVENTS)[:70], document([{}])])
def test_a_copy_with_no_events_left_is_no_success(command, text, write, run, tmp_path):
    result = run(command, write(text), "-o", tmp_path / "out.json")
    assert (result.status, "No whole event is left" in result.err) == (2, True)
    assert not (tmp_path / "out.json").exists()


def test_a_header_over_its_limit_is_refused_as_that(write, run, monkeypatch):
    for module in (head, refusals):
        monkeypatch.setattr(module, "MAX_HEADER", 1 << 20)
    assert "limit for a trace's header" in run("check", write(EVENTS, note="x" * (2 << 20))).err


@pytest.mark.parametrize("export", [[[0, 5], [[0, 1], [2, 3]]], [[-1, 1, 512, 3], [9, 2, 64, 0]]])
def test_a_memory_timeline_is_refused_as_that(export, write, run):
    assert "export_memory_timeline" in run("check", write(json.dumps(export).encode())).err


@pytest.mark.parametrize("key", ["deep", "deviceProperties", "distributedInfo", "tracemend"])
@pytest.mark.parametrize("command", ["fix", "merge"])
def test_a_header_nested_1000_deep_can_be_shared(key, command, write, run, tmp_path):
    path = write(
        document(EVENTS, **{key: "HERE"}).replace(b'"HERE"', b'{"a": ' * 1000 + b"1" + b"}" * 1000)
    )
    assert run(command, path, "--redact", "-o", tmp_path / "out.json").status == 0
    assert load(tmp_path / "out.json").event_count >= len(EVENTS)


def doubled(kind, times=60):
    value = kind()
    for _ in range(times):
        value = kind([value, value])
    return value


def with_doubled_key():
    """Write the opcodes directly, since making the dict would take as long as loading it."""
    return b"\x80\x04})" + b"2\x86" * 60 + b"Ns."


ENTRY = {"action": "alloc", "addr": 1, "size": 1}
BOMBS = {
    "tuples": {"segments": [], "extra": doubled(tuple)},
    "lists": {"segments": [], "extra": doubled(list)},
    "in frames": {"device_traces": [[ENTRY | {"frames": doubled(list)}]]},
    "as an action": {"device_traces": [[ENTRY] * 3000 + [{"action": doubled(tuple)}]]},
    "as a size": {"device_traces": [[ENTRY] * 3000 + [{"action": "oom", "size": doubled(list)}]]},
    "histories": {"device_traces": [[ENTRY] * 20_000] * 200},
    "segments": {"segments": [{"blocks": [{"size": 1, "state": "active"}] * 20_000}] * 20_000},
}


@pytest.mark.parametrize("name", [*BOMBS, "as a key"])
@pytest.mark.parametrize("command", [["summary"], ["fix", "--redact"]], ids=str)
def test_a_pickle_that_shares_its_parts_without_end_is_refused(name, command, write, run):
    data = pickle.dumps(BOMBS[name], 4) if name in BOMBS else with_doubled_key()
    result = run(*command, write(data))
    assert (result.status, "repeats its own parts" in result.err) == (2, True)


def test_the_unpacked_size_is_the_stated_one_where_that_is_plausible(write, tmp_path):
    text = text_of(TRAIN)
    whole = gzip.compress(text, 1)
    assert unpacked_size(write(whole, "whole.gz")) == len(text)
    for ending in (b"\0" * 4, b"\xff" * 4):  # as a file that is cut off may have
        assert unpacked_size(write(whole[:-4] + ending, "cut.gz")) == USUAL_COMPRESSION * len(whole)
    assert unpacked_size(tmp_path / "missing.gz") == unpacked_size(write(b"", "empty.gz")) == 0

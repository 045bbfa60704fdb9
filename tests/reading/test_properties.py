"""Run at length with: packaging/test tests/reading/test_properties.py --hypothesis-profile long"""

import contextlib
import gzip
import json
import re
import tempfile
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import viewer
from tests.support import CASES, TRAIN, launch, meta, op, strict, text_of
from viewer.analysis.index.trace_index import TraceIndex
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.model.source import File
from viewer.model.trace import COLUMN_TYPES
from viewer.reading import MAX_TEXT
from viewer.reading.chrome import byte_range, head_start
from viewer.reading.chrome.assemble import read_trace
from viewer.reading.chrome.scanner import Scanner
from viewer.reading.chrome.templates import catalogue
from viewer.reading.chrome.templates.reader import TemplateReader
from viewer.reading.containers import decode
from viewer.rules import runner
from viewer.rules.findings import RepairOptions

EVENTS = [
    op("first", 0, 900, "user_annotation", dims=[[1, 2], []], types=["a", ""]),
    op('decoy"}, {"ph": "X", \\', 10, 5, items=[{"name": "a"}, {"name": "b", "id": 2}]),
    *launch(1, 20, 40, name="void f<{lambda()#1}>(é)"),
    meta("thread_name", 100, 100, name="main"),
    op("last", 60, 5.125),
]
LAYOUTS = [
    {},
    {"separators": (",", ":")},
    {"indent": 2},
    {"sort_keys": True},
    {"indent": 1, "sort_keys": True, "ensure_ascii": False},
]
SEEDS = [path.read_bytes() for path in sorted(CASES.glob("*/*")) if "want" not in path.name]
PIECES = ['"', '"', "\\", ",", ", ", ":", ": ", "{", "}", "[", "]", "\n", "/", "a", "1", " ", "\0"]
PIECES += ['"ph"', '"name"', '"pid"', '"args"', '"ts"', "...", "null", "é", "\\u", '", "', '"}']
nasty_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)


def laid_out(events, layout):
    """The text, and where each event ends in it."""
    text, ends = b'{"schemaVersion": 1, "traceEvents": [', []
    for event in events:
        text += b"," * bool(ends) + b"\n" * ("indent" in layout)
        text += json.dumps(event, **layout).encode()
        ends.append(len(text))
    return text + b'], "traceName": "a.json"}', ends


@contextlib.contextmanager
def on_disk(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "in.json")
        path.write_bytes(data)
        yield path


def entries(data, **sizes):
    with on_disk(data) as path:
        content = decode(path, Workers(), MAX_TEXT)
        trace = read_trace(content, Workers(), **sizes)
        texts = [text for _, text in trace.json_source.texts(np.arange(len(trace)))]
        content.close()
        return trace, texts


@st.composite
def mangled(draw):
    data = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        new = draw(nasty_text.map(str.encode) | st.binary(max_size=8) | st.just(b"\0" * 20))
        data = data[:at] + new + data[at + draw(st.sampled_from([0, 0, 1, 3, 60, 9999])) :]
    return data


@given(st.sampled_from(LAYOUTS), st.data())
def test_a_cut_gives_back_exactly_the_whole_events(layout, data):
    text, ends = laid_out(EVENTS, layout)
    cut = data.draw(st.integers(ends[0], len(text) - 1))
    with on_disk(text[:cut]) as path, viewer.open(path) as document:
        assert document.counts()["cut-off"] == 1
        saved = json.loads(document.save(skip=["broken-flow"]).read_bytes())
    assert saved["traceEvents"] == EVENTS[: sum(end <= cut for end in ends)]


@given(st.integers(100, 400))
def test_a_cut_gzip_gives_back_what_can_be_unpacked(cut):
    text, ends = laid_out(EVENTS, {})
    packed = gzip.compress(text)[:cut]
    available = zlib.decompressobj(31).decompress(packed)
    if b"[" in available:
        texts = entries(packed)[1]
        assert list(map(json.loads, texts)) == EVENTS[: sum(e <= len(available) for e in ends)]


@given(st.sampled_from(LAYOUTS), nasty_text, st.booleans(), st.integers(0, len(EVENTS)))
def test_unescaped_text_never_costs_another_event(layout, text, in_name, index):
    victim = op("HERE" if in_name else "x", 70, 1, note="y" if in_name else "HERE", more=1)
    data = laid_out([*EVENTS[:index], victim, *EVENTS[index:]], layout)[0]
    found = iter(map(json.loads, entries(data.replace(b"HERE", text.encode()))[1]))
    assert all(event in found for event in EVENTS)  # and in order


@given(st.sampled_from(LAYOUTS), st.data())
def test_cuts_at_both_ends_give_back_the_whole_events_between(layout, data):
    events = [EVENTS[0], *EVENTS[2:]]  # begun inside a string, the decoy would be an event
    text, ends = laid_out(events, layout)
    starts = [
        end - len(json.dumps(e, **layout).encode()) for e, end in zip(events, ends, strict=True)
    ]
    first = data.draw(st.integers(1, starts[-3]))
    last = data.draw(st.integers(ends[-2], len(text)))
    whole = [e for e, a, b in zip(events, starts, ends, strict=True) if first <= a and b <= last]
    with on_disk(text[first:last]) as path, viewer.open(path) as document:
        assert document.counts()
        saved = json.loads(document.save(skip=["broken-flow"]).read_bytes())
    assert saved["traceEvents"] == whole


@st.composite
def spliced(draw):
    """Pieces of healthy files, cut anywhere and joined."""
    pieces = []
    for _ in range(draw(st.integers(1, 3))):
        text = laid_out(EVENTS, draw(st.sampled_from(LAYOUTS)))[0]
        joints = [0, len(text), *(at for at, letter in enumerate(text) if letter in b'{[,]"')]
        cut = st.sampled_from(joints) | st.sampled_from([0, 1, len(text) - 1, len(text)])
        pieces.append(text[slice(*sorted([draw(cut), draw(cut)]))])
    return draw(st.sampled_from([b"", b",", b"\n"])).join(pieces)


@given(spliced() | mangled() | st.binary(max_size=60))
def test_any_bytes_give_a_refusal_or_a_true_account_and_a_strict_copy(data):
    with on_disk(data) as path:
        try:
            with viewer.open(path) as document:
                assert all(finding.message for finding in document.findings())
                saved = document.save()
        except TracemendError as refusal:
            message = str(refusal)
        else:
            message = "."
            if document.kind == "trace":
                events = strict(saved)["traceEvents"]
                if not document.counts():  # then the text was valid, and was all read
                    assert events == events_as_written(data)
                    assert len(events) == document.events
            with viewer.open(saved) as again:
                assert [f for f in again.findings() if f.severity == "error"] == []
                assert again.save(path.with_name("2")).read_bytes() == saved.read_bytes()
    assert message.endswith(".")


def events_as_written(data):
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    try:
        whole = json.loads(data, parse_float=Decimal)
    except ValueError:  # JSON Lines, then
        lines = [
            json.loads(line, parse_float=Decimal) for line in data.splitlines() if line.strip()
        ]
        return lines if "ph" in lines[0] else lines[1:]
    return whole if isinstance(whole, list) else whole.get("traceEvents", [whole])


@given(
    mangled().filter(lambda data: b"traceEvents" in data), st.integers(1, 600), st.integers(40, 900)
)
def test_where_chunks_fall_changes_nothing(data, chunk_bytes, range_bytes):
    def outcome(**sizes):
        try:
            trace, texts = entries(data, **sizes)
        except TracemendError as refusal:
            return str(refusal)
        damage = trace.json_source.damage
        columns = trace.phase, trace.ts, trace.dur, trace.link_id, trace.flaws, damage.kind
        offsets = damage.start, damage.end, damage.event
        return (
            texts,
            trace.json_source.envelope,
            [column.tolist() for column in (*columns, *offsets)],
        )

    assert outcome(chunk_bytes=chunk_bytes, range_bytes=range_bytes) == outcome()


def outcome_by(data, only_orjson, chunk_bytes):
    """Everything that reading gives, by templates where they apply or with orjson alone."""
    with pytest.MonkeyPatch.context() as patch, on_disk(data) as path:
        if only_orjson:
            patch.setattr(TemplateReader, "runs", lambda *_: [])
        try:
            content = decode(path, Workers(), MAX_TEXT)
            trace = read_trace(content, Workers(), chunk_bytes)
        except viewer.TracemendError as error:
            return str(error)
        columns = {name: getattr(trace, name).tolist() for name in COLUMN_TYPES}
        labels = trace.strings, trace.tracks, trace.processes
        series = [(s.name, s.memory_of, s.events.tolist(), s.values.tolist()) for s in trace.series]
        damage = trace.json_source.damage
        patches = [own.tolist() for own in (damage.start, damage.end, damage.kind, damage.event)]
        groups = runner.check(TraceIndex(trace), RepairOptions(), path).groups
        findings = [(group.rule.id, group.events.tolist()) for group in groups]
        rarities = trace.flaws.tolist(), trace.bound_to_next.tolist(), trace.bindings.tolist()
        return columns, labels, series, rarities, patches, findings


ODD_VALUES = [
    *rb"0 -0 -7 1.5 -1.5 0.0005 1.05 1. 01 00.5 1.2.3 7,25 1E2 1e-05 1e400 123456789".split(),
    *rb"8796093022208 1712195495505582.123 4611686018427387.9 9999999999999999".split(),
    *rb"12345678901234567 9223372036854775807 18446744073709551617".split(),
    *rb'null true NaN [] {} "7" "B" "f" "C" "i" "[memory]" "%d"'.split(),
    *rb'"\ud800" "\u00e9" "\q" "\":" "a\\" "a"b" "a"1"b"'.split(),
    *(b"", b"1 2", b"9" * 400, b'"\xff"', b'"\xc3\xa9"', b'"a\tb"', b'"\0"', b'"a : b"'),
    *(b'"}, {"', b'"}, {1"', b"[{}, {}]", b'1}, {"schemaVersion": 1, "traceEvents": [{"a": 1'),
    *(b'{"a": 1, "a": 2}', b"[" * 1100 + b"]" * 1100, b"[1," * 1100 + b"1" + b"]" * 1100),
]
USUAL_KEYS = [
    b"ph",
    b"cat",
    b"name",
    b"pid",
    b"ts",
    b"dur",
    b"id",
    b"bp",
    b"s",
    b"args",
    b"bind_id",
]
USUAL_KEYS += [b"correlation", b"External id", b"Total Allocated", b"Device Id", b"x"]


MEMORY = {"Device Type": 1, "Device Id": 0, "Total Allocated": 5, "Total Reserved": 9}
USUAL = [
    op("aten::mm", 0, 90, **{"External id": 1, "x": [[1, 2]]}),
    *launch(1, 5, 20),
    {k: v for k, v in op("[memory]", 7, 0, "cpu_instant_event", **MEMORY).items() if k != "dur"}
    | {"ph": "i", "s": "t"},
    meta("thread_name", 100, 100, name="main") | {"ts": 0},
    meta("process_sort_index", 100, sort_index=5) | {"ts": 0},
]
MEMBER = re.compile(rb'("[\w ]+"): ([^,{}\[\]]+)')


@st.composite
def nearly_usual(draw):
    text = json.dumps({"traceEvents": USUAL * 4}, indent=draw(st.sampled_from([None, 1]))).encode()
    for _ in range(draw(st.integers(0, 3))):
        found = draw(st.sampled_from(list(MEMBER.finditer(text))))
        key, value = b'"%b"' % draw(st.sampled_from(USUAL_KEYS)), draw(st.sampled_from(ODD_VALUES))
        member = draw(
            st.sampled_from(
                [
                    found[1] + b": " + value,
                    key + b": " + found[2],
                    found[0] + b", " + found[0],
                    found[0] + b", " + key + b": " + value,
                ]
            )
        )
        text = text[: found.start()] + member + text[found.end() :]
    return text


@given(nearly_usual() | mangled(), st.sampled_from([150, 700, 1 << 17]))
def test_both_paths_give_the_same_columns_and_findings(data, chunk_bytes):
    assert outcome_by(data, False, chunk_bytes) == outcome_by(data, True, chunk_bytes)


@pytest.mark.parametrize("value", ODD_VALUES, ids=lambda value: ascii(value[:24]))
def test_both_paths_agree_on_an_odd_value_in_each_place(value):
    usual = json.dumps(USUAL).encode()[1:-1]
    changed = (usual[: at.start(2)] + value + usual[at.end(2) :] for at in MEMBER.finditer(usual))
    data = b'{"traceEvents": [%b]}' % b", ".join(b", ".join([own, usual, usual]) for own in changed)
    assert outcome_by(data, False, 500) == outcome_by(data, True, 500)


@given(
    st.lists(
        st.builds(
            lambda kind, tid, said, more: meta(kind[0], 100, tid, **{kind[1]: said}) | more,
            st.sampled_from([("process_name", "name"), ("thread_sort_index", "sort_index")]),
            st.sampled_from([0, 100]),
            st.sampled_from(["a", "b", -3, 7, 1.5, None]),
            st.sampled_from([{"ts": 0}, {"ts": 1, "cat": "x"}, {}]),
        ),
        max_size=12,
    )
)
def test_the_last_name_of_a_row_counts_on_either_path(names):
    data = json.dumps({"traceEvents": [EVENTS[0], *names, EVENTS[0]]}).encode()
    outcome = outcome_by(data, False, 1 << 17)
    assert outcome == outcome_by(data, True, 1 << 17)
    said = [event["args"]["name"] for event in names if event["args"].get("name")]
    assert outcome[1][2][100].name == str(["", *said][-1])


@pytest.mark.parametrize("entry", [b"{}", b"null", b'{"a": 1, "b": [2, 3]}'])
def test_entries_that_are_no_events_are_parsed_in_bulk(entry):
    with on_disk(b"[" + b", ".join([entry] * 50_000) + b"]") as path:
        file = File.at(path)
        chunks = list(Scanner(file, 1).chunks(file.size, opening=True))
    assert sum(chunk.count for chunk in chunks) == 50_000
    assert sum(len(chunk.valid_texts) for chunk in chunks) < 100


@pytest.mark.parametrize("kept_bytes", [0, 20_000, 1 << 30])
def test_what_the_catalogue_remembers_changes_nothing(monkeypatch, kept_bytes):
    monkeypatch.setattr(catalogue, "_MAX_KEPT_BYTES", kept_bytes)
    whole = text_of(TRAIN)[:1_500_000]
    odd_quote = whole.replace(b'"name": "aten::view"', b'"name": "aten::"view"', 20)
    compact = whole.replace(b"},\n  {", b"},{")
    for data in (odd_quote, whole, compact, odd_quote):
        assert outcome_by(data, False, 1 << 13) == outcome_by(data, True, 1 << 13)


def test_a_catalogue_forgets_the_layouts_from_the_first_that_it_cannot_read():
    event = b'"ph": "i", "name": "%b", "pid": \0, "tid": \0\0, "ts": \0\0\0'
    first, spoiled, last = (event % name for name in (b"a", b'odd"', b"b"))
    known = catalogue.Catalogue()
    assert known.numbers([first, first, spoiled, last], b"},{").tolist() == [0, 0]
    assert known.numbers([last, first], b"},{").tolist() == [1, 0]
    assert [template.event_key.name for template in known.templates] == ["a", "b"]
    ends, digits, _ = known.fields[:, catalogue.FIELD.ts, 1]
    assert (ends, digits) == (len(last), 3)


def test_a_real_trace_is_read_by_templates_and_alike():
    data = text_of(TRAIN)
    assert outcome_by(data, False, 1 << 16) == outcome_by(data, True, 1 << 16)
    with on_disk(data) as path:
        file = File.at(path)
        chunks = list(Scanner(file, byte_range.event_near(file, 100_000)).chunks(file.size))
    assert sum(len(chunk.entries) for chunk in chunks) < 0.05 * sum(c.count for c in chunks)


@pytest.mark.parametrize("cut", [None, -20_000])
def test_reading_while_unpacking_changes_nothing(write, monkeypatch, cut):
    monkeypatch.setattr(head_start, "_LEAD", 600_000)
    path = write(gzip.compress(text_of(TRAIN).replace(b'"dur": 1.', b'"dur": x.'), 1)[:cut], "t.gz")
    early, size = head_start.HeadStart(Workers(), 7_000_000, 500_000), 500_000
    content = decode(path, Workers(), MAX_TEXT, early.watch)
    assert sum(stop - start for _, start, stop, _ in early._found) > content.plain.size - 10_000
    with_it = read_trace(content, Workers(), range_bytes=size, head_start=early)
    without = read_trace(content, Workers(), range_bytes=size)
    assert not early._found
    assert all((getattr(with_it, name) == getattr(without, name)).all() for name in COLUMN_TYPES)
    assert with_it.source.damage.start.tolist() == without.source.damage.start.tolist() != []

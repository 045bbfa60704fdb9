"""Run at length with: packaging/test tests/reading/test_properties.py --hypothesis-profile long"""

import contextlib
import gzip
import json
import tempfile
import zlib
from decimal import Decimal
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import viewer
from tests.support import CASES, launch, meta, op, strict
from viewer.base.errors import TracemendError
from viewer.base.workers import Workers
from viewer.reading import MAX_TEXT
from viewer.reading.chrome.assemble import read_trace
from viewer.reading.containers import decode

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
def test_unescaped_text_never_costs_another_event(layout, text, in_name, place):
    victim = op("HERE" if in_name else "x", 70, 1, note="y" if in_name else "HERE", more=1)
    data = laid_out([*EVENTS[:place], victim, *EVENTS[place:]], layout)[0]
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
def test_where_chunks_fall_changes_nothing(data, chunk_bytes, stretch_bytes):
    def outcome(**sizes):
        try:
            trace, texts = entries(data, **sizes)
        except TracemendError as refusal:
            return str(refusal)
        damage = trace.json_source.damage
        columns = trace.phase, trace.ts, trace.dur, trace.link_id, trace.flaws, damage.kind
        places = damage.start, damage.end, damage.event
        return (
            texts,
            trace.json_source.envelope,
            [column.tolist() for column in (*columns, *places)],
        )

    assert outcome(chunk_bytes=chunk_bytes, stretch_bytes=stretch_bytes) == outcome()

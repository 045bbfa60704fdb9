import gzip
import json

import pytest

from tests.support import T0, document, launch, load, op, strict
from viewer.base.errors import TracemendError
from viewer.reading.chrome import scanner

AROUND = [op("before", 0, 1), op("HERE", 2, 1, key="THERE", last=1), op("after", 4, 1)]

LABELS = [
    'say "hi"',
    '"quoted"',
    '5" disk',
    'unclosed "quote',
    'a "b", "c" d',
    '{"a": "b", "c": "d"}',
    '{"pid": 3, "tid": "x"}',
    '{"a": {"b": ["c", "d"]}, "name": "e"}',
    'f("x", y="z")',
    'ends with "',
    '["a", "b"]',
    'key "x": 1, "y": 2',
    'd["k"]',
    'line\none "two"\n',
    'a "b"}, c',
    "seven\0\0\0\0\0\0\0nuls",
    "C:\\new\\dir\\",
    'C:\\Users\\"x"\\a.py',
]


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("layout", [{}, {"indent": 1}, {"separators": (",", ":")}], ids=str)
def test_a_label_comes_back_as_written_wherever_it_is(label, layout, write, fix):
    events = [*AROUND, op("list", 6, 1, inputs=["", "THERE", "2"])]
    text = json.dumps({"note": "THERE", "traceEvents": events, "INFO": ["THERE", "x"]}, **layout)
    wanted = json.loads(text.replace("THERE", "HERE").replace('"HERE"', json.dumps(label)))
    saved = strict(fix(write(text.replace("THERE", "HERE").replace("HERE", label).encode())))
    del saved["tracemend"]
    assert saved == wanted


@pytest.mark.parametrize(
    ("written", "value", "rule"),
    [
        (b"[1, 2, ...]", "[1, 2, ...]", "shortened-list"),
        (b"[[1, ..., 9], [2]]", ["[1, ..., 9]", [2]], "shortened-list"),
        (b'["a", "b", ...]', '["a", "b", ...]', "shortened-list"),
        (b'"["[0, ...]", "[5, ...]"]"', "[[0, ...], [5, ...]]", "nested-quoted-list"),
        (b'"["[0, ...]", [5]]"', "[[0, ...], [5]]", "nested-quoted-list"),
        (b'"{/"a/": /"b/", /"c/": 1}"', '{"a": "b", "c": 1}', "mangled-quote"),
        (b'"a\xffb"', "a\ufffdb", "invalid-utf8"),
        (b"", None, "missing-value"),
        (b"[True, None]", [True, None], "python-literal"),
        (b"-nan", "-nan", "bare-word"),
        (b"-Infinity", "-Infinity", "bare-word"),
        (b"default pg", "default pg", "bare-word"),
        (b"[0x7f, 1]", ["0x7f", 1], "bare-word"),
        (b"7,25", 7.25, "misprinted-number"),
        (b"-1.-500", -1.5, "misprinted-number"),
        (b"0.-05", -0.005, "misprinted-number"),
        (b"[1,, 2,]", [1, 2], "misplaced-comma"),
        (b'[1 2 "a" "b"]', [1, 2, "a", "b"], "misplaced-comma"),
        (b'{ , "a": 1 "b": "c" "d": 2}', {"a": 1, "b": "c", "d": 2}, "misplaced-comma"),
        (b'{"a": "b", c d": 1}', {"a": "b", "c d": 1}, "unquoted-key"),
        (b'{"my "key"": 1}', {'my "key"': 1}, "unescaped-quote"),
    ],
)
def test_a_value_is_mended_in_args_and_on_both_sides_of_the_events(
    written, value, rule, write, fix
):
    text = json.dumps({"a": "THERE", "traceEvents": AROUND, "z": "THERE"}).encode()
    path = write(text.replace(b'"THERE"', written))
    assert list(load(path).counts()) == [rule]
    saved = json.loads(fix(path).read_bytes())
    assert [saved["a"], saved["traceEvents"][1]["args"], saved["z"]] == [
        value,
        {"key": value, "last": 1},
        value,
    ]


def test_several_kinds_meet_in_one_event(write, fix):
    mess = b'"a": , "b": [1, ...], "c": inf, "d": True,, "e": "C:\\x "y"\x01\xff"'
    path = write(document(AROUND).replace(b'"key": "THERE"', mess))
    assert len(load(path).counts()) == 9
    args = strict(fix(path))["traceEvents"][1]["args"]
    assert list(args.values()) == [None, "[1, ...]", "inf", True, 'C:\\x "y"\x01\ufffd', 1]


@pytest.mark.parametrize("value", [b'"\\ud800"', b"1e400", b"123456789012345678901234567890"])
def test_what_orjson_cannot_hold_is_healthy_and_kept(value, write, fix):
    path = write(document([*AROUND, op("x", 9, -1, key="THERE")]).replace(b'"THERE"', value))
    assert load(path).counts() == {"bad-duration": 1}
    assert fix(path).read_bytes().count(b'"key": ' + value) == 2


def test_an_id_beyond_a_double_is_written_as_a_number(write, fix):
    events = [op("Infinity", 0, 1, pid="HUGE", tid=-9)]
    saved = strict(fix(write(document(events).replace(b'"HUGE"', b"1e400"))))["traceEvents"]
    assert (saved[0]["name"], {event["pid"] for event in saved}) == ("Infinity", {10**400})


def test_findings_have_their_byte_offset_and_line(write):
    events = [op("é" * 40, n, 1) for n in range(3000)]
    text = json.dumps({"traceEvents": [*events, op("x", 4000, 1, k="THERE")]}, indent=1)
    data = json.dumps(json.loads(text), indent=1, ensure_ascii=False).encode()
    offset = data.index(b'"THERE"')
    (finding,) = load(write(data.replace(b'"THERE"', b"nan"))).findings(10)
    assert (finding.offset, finding.line) == (offset, data.count(b"\n", 0, offset) + 1)


@pytest.mark.parametrize("keep", [5, 60, 95, 118])
def test_half_an_event_costs_no_neighbour(keep, write, fix):
    parts = [json.dumps(event) for event in (*AROUND, op("end", 6, 1))]
    parts[1] = json.dumps(op("half", 2, 1, dims=[[1, 2], [3, 4], [5, 6]]))[:keep]
    path = write(('{"traceEvents": [\n' + ",\n".join(parts) + "\n]}").encode())
    assert [e["name"] for e in strict(fix(path))["traceEvents"]] == ["before", "after", "end"]


def test_two_halves_of_events_do_not_become_one(write, fix):
    data = document([*AROUND, op("end", 6, 1)])
    first, second = (
        data.index(b'"tid":', data.index(b"HERE")),
        data.rindex(b'h": "X"', 0, data.index(b"after")),
    )
    saved = strict(fix(write(data[: first + 6] + data[second:])))
    assert [event["name"] for event in saved["traceEvents"]] == ["before", "end"]


def test_a_broken_key_does_not_swallow_the_event_array(write, fix):
    path = write(document(AROUND).replace(b'hemaVersion": 1,', b""))
    assert strict(fix(path))["traceEvents"] == AROUND


def test_an_overwritten_header_costs_no_event(write, fix):
    data = document(AROUND)
    path = write(b"\0" * 50 + data[50:])
    assert [event["name"] for event in strict(fix(path))["traceEvents"]] == ["HERE", "after"]


@pytest.mark.parametrize("back", [0, 38, 40])  # inside an event, before it, before its comma
def test_a_cut_trace_followed_by_a_whole_one(back, write, fix):
    first = document(AROUND, baseTimeNanoseconds=10**18)
    second = document([op("later", 0, 1)], baseTimeNanoseconds=10**18 + 7000)
    saved = strict(fix(write(first[: first.index(b"after") - back] + second)))
    times = [(event["name"], event["ts"] - T0) for event in saved["traceEvents"]]
    assert times == [("before", 0), ("HERE", 2), ("later", 7)]


def test_documents_that_share_ids_keep_their_own_arrows(write, fix):
    later = document(launch(1, 500, 520, name="b"), baseTimeNanoseconds=9 * 86_400 * 10**9)
    path = write(document(launch(1, 0, 20, name="a"), baseTimeNanoseconds=0) + later)
    assert load(path).counts() == {"several-documents": 1, "broken-flow": 2}
    flows = [e["id"] for e in strict(fix(path))["traceEvents"] if e["ph"] != "X"]
    assert flows[0] == flows[1] != flows[2] == flows[3]


def test_a_gzip_error_keeps_what_precedes_it_and_later_members(write):
    data = document([op(f"op{n}", n, 1) for n in range(2000)])
    cut = data.index(b"op1500")
    first, second = gzip.compress(data[:cut]), gzip.compress(data[cut:])
    loaded = load(write(first[:-8] + b"\xff" * 8 + second))  # the checksum is wrong
    assert loaded.event_count == 1999
    assert loaded.counts() == {"damaged-gzip": 1, "lost-text": 1}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: gzip.compress(data.decode().encode("utf-16")),
        lambda data: gzip.compress(gzip.compress(data)),
        lambda data: gzip.compress(data) + b"\0" * 512,
    ],
)
def test_wrappings_are_healthy(wrap, write, fix):
    path = write(wrap(document(AROUND)))
    assert load(path).counts() == {}
    assert fix(path).read_bytes() == document(AROUND)


@pytest.mark.parametrize(
    ("written", "nanoseconds"),
    [
        ("1712195495519689.047", 1712195495519689047),
        ("1712195495519689.9996", 1712195495519690000),
        ("1712195495519689.5", 1712195495519689500),
        ("1.712195495519689047e15", 1712195495519689047),
        ("1712195495519689", 1712195495519689000),
        ("8796093022207.999", 8796093022207999),
        ("65.483999999999995", 65484),
    ],
)
@pytest.mark.parametrize("decoy", ["1", "1712195495519700.111"])
def test_times_come_from_the_digits(written, nanoseconds, decoy, write):
    event = f'{{"ph": "X", "name": "a", "args": {{"ts": {decoy}}}, "ts": {written}, "dur": 1}}'
    trace = load(write(f"[{event}, {event}]".encode())).checked.original
    assert trace.ts.tolist() == [nanoseconds] * 2


def test_a_megabyte_of_quotes_is_one_name(write):
    path = write(document(AROUND).replace(b'"HERE"', b'"' * 1_000_002))
    assert load(path).checked.original.name_of(1) == '"' * 1_000_000


@pytest.mark.parametrize("ending", [b'"}}]}', b""])
def test_an_event_over_the_limit_is_refused(ending, write, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_EVENT", 1 << 20)
    start = b'{"traceEvents": [{"ph": "X", "args": {"a": "'
    with pytest.raises(TracemendError, match="larger than 1 MB"):
        load(write(start + b"x" * (8 << 20) + ending))
    assert load(write(start + b"x" * 1_000_000 + b'"}}]}')).event_count == 1


@pytest.mark.parametrize("where", ["a", "key", "z"])
def test_nesting_over_the_limit_is_refused(where, write):
    text = json.dumps({"a": 0, "traceEvents": [op("x", 0, 1, key=0)], "z": 0}).encode()

    def nested(depth):
        key = f'"{where}": '.encode()
        return write(text.replace(key + b"0", key + b"[" * depth + b"]" * depth))

    assert load(nested(1000)).event_count == 1
    with pytest.raises(TracemendError, match="1,024 levels"):
        load(nested(100_000))
